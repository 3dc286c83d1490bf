package jupyter

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var kubeSpawner = flag.String("kubespawner", "testdata/standin", "the Python `path` that has the module kubespawner")

const (
	spawnSettings = `
signal: {poolsComplete: true}
pools: [{name: users, nodeSelector: {pool: users}, allocatable: {cpu: 4}, max: 5}]
budgets:
  - {name: lessons, queue: root.class, per: user, period: month, hours: {cpu: 20}}
  - {name: closed, queue: root.closed, from: %s, until: %s, hours: {cpu: 0}}`
	spawnConfig = `
import os, sys
sys.path += %q.split(os.pathsep)
os.environ["KUBECONFIG"] = %q
c.JupyterHub.spawner_class = "kubespawner.KubeSpawner"
c.JupyterHub.cleanup_servers = False
c.JupyterHub.tornado_settings = {"slow_spawn_timeout": 0}
c.KubeSpawner.namespace, c.KubeSpawner.scheduler_name, c.KubeSpawner.port = "default", "tidemark", %s
c.Spawner.start_timeout, c.Spawner.consecutive_failure_limit = 600, 3

def choose(spawner):
    if spawner.user.name == "broken":
        raise RuntimeError("a real failure")
    queue, spawner.cpu_guarantee = {
        "greedy": ("class", 4), "huge": ("open", 64), "lost": ("nowhere", 1), "spent": ("closed", 1), "early": ("open", 1), "late": ("open", 4),
    }.get(spawner.user.name, ("class", 2))
    spawner.extra_labels = {"tidemark.dev/queue": "root." + queue}
    if spawner.user.name == "odd":
        spawner.extra_labels.update({f"label-{n}": "" for n in range(512)})
    if spawner.user.name == "early":
        spawner.volumes = [{"name": "home", "persistentVolumeClaim": {"claimName": "to-come"}}]

c.Spawner.pre_spawn_hook = choose
from tidemark_jupyter.hub import configure
configure(c, console=%q)`
)

func TestTheSpawnPageSaysWhy(t *testing.T) {
	b, installation, c, ctx := labtest.StartBrowser(t), install(t), labtest.New(t), t.Context()
	day := func(days int) string { return time.Now().AddDate(0, 0, days).Format(time.DateOnly) }
	holder := lab.Pod("rival-holder").CPU(4).Queue("root.class").User("rival")
	c.Create(lab.Config(lab.Queue("class").MaxCPU(4).Set("limits", []map[string]any{
		{"limit": "staff", "users": []string{"rival"}, "maxresources": map[string]string{"vcore": "4"}},
		{"limit": "students", "users": []string{"*"}, "maxresources": map[string]string{"vcore": "2"}},
	}), lab.Queue("open"), lab.Queue("closed")).Settings(fmt.Sprintf(spawnSettings, day(-2), day(2))))
	up := c.StartUp()
	// The pool's first node gives it a boot time.
	cloud := c.StartCloud(lab.QuickScans(), lab.Node("users").CPU(4).Label("pool", "users").Pool(5, 6*time.Second))
	c.Create(holder)

	// No container runs in the lab, so this answers for every server.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "The server runs.") }))
	t.Cleanup(server.Close)
	pods := c.Client.CoreV1().Pods(metav1.NamespaceDefault)
	run := func(pod string) {
		c.AwaitState(pod, lab.Bound)
		_, err := pods.Patch(ctx, pod, types.MergePatchType, []byte(`{"status": {"podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}],
			"containerStatuses": [{"name": "notebook", "ready": true, "state": {"running": {}}}]}}`), metav1.PatchOptions{}, "status")
		require.NoError(t, err)
	}
	kubeconfig, err := c.Kubeconfig(lab.Admin)
	require.NoError(t, err)
	installation.Config += fmt.Sprintf(spawnConfig, absolute(t, *kubeSpawner), kubeconfig, strings.TrimPrefix(server.URL, "http://127.0.0.1:"), up.URL)
	installation.Config += "\nc.JupyterHub.load_roles.append({'name': 'staff', 'users': ['ada'], 'scopes': ['admin:servers', 'access:servers']})"
	hopeless := map[string][]string{
		"greedy": {"cannot start, because it asks for more CPU than your own limit allows at all"},
		"huge":   {"cannot start, because no machine here suits it", "pool users"},
		"lost":   {"cannot start, because it is not allowed here", "root.nowhere"},
		"odd":    {"cannot start, because it is not allowed here", "labels"},
		"spent":  {"cannot start, because its budget is used up", "no CPU-hours at all"},
	}
	hub, err := installation.StartJupyterHub(ctx, t.TempDir(), []string{"ada", "broken", "early", "late", "greedy", "huge", "lost", "odd", "spent"})
	require.NoError(t, err)
	closeWithTest(t, hub.JupyterProcess)
	spawn := func(user string) error { return hub.Call(ctx, http.MethodPost, "users/"+user+"/server", nil) }
	follow := func(user string) { b.Open(originOf(hub) + "/hub/spawn-pending/" + user) }
	newTab(b, "about:blank")
	logIn(b, hub, "ada")

	t.Log("What can never start fails, leaves no pod, and neither counts as a failure nor ends a run of them.")
	_ = spawn("broken") // The hub may answer before or after the failure.
	require.NoError(t, spawn("early"))
	for user := range hopeless {
		require.NoError(t, spawn(user))
	}
	for user, texts := range hopeless {
		follow(user)
		b.AwaitText("body", texts...)
		c.Await("the pod of "+user+" goes", func() bool {
			left, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=jupyter-" + user})
			return err == nil && len(left.Items) == 0
		})
	}
	follow("greedy")
	b.AwaitText("body", "Spawn failed", hopeless["greedy"][0])
	picture(t, b, "never")
	_ = spawn("broken")
	c.Await("the hub has counted two failures", func() bool { return strings.Contains(hub.Log(), "2 consecutive spawns failed") })
	assert.Equal(t, 1, strings.Count(hub.Log(), "consecutive spawn"))

	t.Log("A claim that is yet to come is no never.")
	follow("early")
	b.AwaitText("#progress-message", "waits for something that it needs")

	t.Log("A wait for quota says whose limit is full, the place and the budget, and names nobody.")
	c.AwaitState(holder.Name, lab.Bound)
	ahead := lab.Pod("rival-ahead").CPU(2).Queue("root.class").User("rival-too")
	c.Create(ahead)
	c.AwaitState(ahead.Name, lab.State("QuotaExceeded"))
	// Age is known to the second.
	created := time.Now().Unix()
	c.Await("a second has passed", func() bool { return time.Now().Unix() > created })
	b.Open(originOf(hub) + "/hub/spawn")
	b.AwaitText("#progress-message", "The shared limit of class has too little CPU left", "number 2 in line", "You have 20 of your 20 CPU-hours left", "at 05:45")
	picture(t, b, "quota")
	plain := func() {
		assert.NotRegexp(t, "rival|Warning|UTC", b.Read(`document.querySelector("#progress-log").textContent`))
	}
	plain()
	c.Delete(holder)
	b.AwaitText("#progress-message", "has a machine")
	run("jupyter-ada")
	b.AwaitText("body", "The server runs.")

	t.Log("A cold start is no warning.")
	cloud.HoldBoots(true)
	require.NoError(t, spawn("late"))
	follow("late")
	b.AwaitText("#progress-message", "A new machine is being started", "first in line")
	b.Await(`/It is due (at|on) |longer than usual/.test(document.querySelector("#progress-log").textContent)`, "true")
	picture(t, b, "cold")
	c.Await("Kubernetes has the warning", func() bool {
		events, err := c.Client.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=jupyter-late,type=" + corev1.EventTypeWarning})
		return err == nil && len(events.Items) > 0
	})

	t.Log("While Tidemark hangs, the page says what the pod does, and a server that gets a node starts.")
	up.Pause()
	defer up.Resume()
	b.Await(`document.querySelector("#progress-message").textContent + "$"`, "A new machine is being started for your server.$")
	plain()
	c.Delete(ahead)
	c.Create(lab.Node("spare").CPU(4))
	require.NoError(t, pods.Bind(ctx, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "jupyter-late"}, Target: corev1.ObjectReference{Name: "spare"}}, metav1.CreateOptions{}))
	run("jupyter-late")
	b.AwaitText("body", "The server runs.")
	assert.Equal(t, 1, strings.Count(hub.Log(), "gives no answer"))
}
