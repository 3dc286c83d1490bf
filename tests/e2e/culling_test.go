package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var notebookCRD = openCRD("kubeflow.org", "Notebook", "Namespaced")

// serveAt creates a pod whose notebook server listens at a port on loopback.
func serveAt(t *testing.T, c *labtest.Case, pod *lab.PodBuilder, port string) {
	t.Helper()
	number, err := strconv.ParseInt(port, 10, 32)
	require.NoError(t, err)
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "notebook-port", ContainerPort: int32(number)}}
	c.Create(pod)
	c.AwaitState(pod.Name, lab.Bound)
	_, err = c.Client.CoreV1().Pods(pod.Namespace).Patch(t.Context(), pod.Name, types.MergePatchType,
		[]byte(`{"status": {"podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}]}}`), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
}

// awaitCulled returns the event that says a server was stopped, and requires that a warning came first.
func awaitCulled(t *testing.T, c *labtest.Case, events *lab.Subscriber, server string) (event lab.Event, culled schemas.NotebookCulled) {
	t.Helper()
	find := func(name schemas.Name) int {
		return slices.IndexFunc(events.Events(), func(e lab.Event) bool {
			var about schemas.Notebook
			return e.Type == name.Type() && json.Unmarshal(e.Data, &about) == nil && about.User+about.Server == server
		})
	}
	c.Await(server+" is announced as culled", func() bool { return find(schemas.NameNotebookCulled) >= 0 })
	warned, at := find(schemas.NameNotebookIdle), find(schemas.NameNotebookCulled)
	require.True(t, 0 <= warned && warned < at, "%s was warned first", server)
	event = events.Events()[at]
	require.NoError(t, json.Unmarshal(event.Data, &culled))
	return event, culled
}

func TestCullingARealHub(t *testing.T) {
	const timeout = 4 * time.Second
	c, ctx, dir := labtest.New(t), t.Context(), t.TempDir()
	tidemark, err := lab.Binary(ctx, "tidemark")
	require.NoError(t, err)
	scopes := []string{"list:users", "read:users:activity", "read:servers", "delete:servers"}
	var narrowed []string
	for _, scope := range scopes {
		narrowed = append(narrowed, scope+"!user=visitor")
	}
	users := []string{"idle", "computing", "unseen", "shell", "typing@example.org", "visitor"}
	stockToken, cullerToken, lenderToken := rand.Text(), rand.Text(), rand.Text()
	hub, err := lab.StartJupyterHub(ctx, dir, users,
		lab.HubService{Name: "stock", Token: stockToken, Scopes: scopes},
		lab.HubService{Name: "culler", Token: cullerToken, Scopes: append(slices.Clone(scopes), "access:servers", "tokens")},
		lab.HubService{Name: "lender", Token: lenderToken, Scopes: append(slices.Clone(scopes), "access:servers", "tokens", "proxy")},
		lab.HubService{Name: "managed", Scopes: narrowed, Command: []string{tidemark, "cull", "--timeout=4", "--cull_every=1", "--keep-busy=0"}})
	labtest.Need(t, err)
	t.Cleanup(func() {
		if assert.NoError(t, hub.Close()); t.Failed() {
			t.Log(hub.Tail(60))
		}
	})
	runs := func(user string) bool {
		ready, err := hub.Runs(ctx, user)
		require.NoError(t, err)
		return ready
	}
	begin := map[string]func(lab.Jupyter, context.Context) error{
		"idle": lab.Jupyter.Rest, "computing": lab.Jupyter.Compute, "unseen": lab.Jupyter.ComputeUnseen,
		"shell": func(j lab.Jupyter, ctx context.Context) error {
			return j.Call(ctx, http.MethodPost, "api/terminals", nil)
		},
	}
	var spawns sync.WaitGroup
	for _, user := range users {
		spawns.Go(func() {
			if user == "visitor" {
				// The hub's own service may stop this one before it is seen to be ready.
				assert.NoError(t, hub.Call(ctx, http.MethodPost, "users/visitor/server", nil))
			} else if assert.NoError(t, hub.Spawn(ctx, user)) && begin[user] != nil {
				assert.NoError(t, begin[user](hub.Server(user), ctx))
			}
		})
	}
	c.Create(lab.Node("node"))
	up := c.StartUp()
	events := c.Subscribe(up.NATS)
	spawns.Wait()
	require.False(t, t.Failed())

	port, err := hub.PortOf(ctx, "idle")
	require.NoError(t, err)
	serveAt(t, c, lab.Pod("jupyter-idle").Annotate("hub.jupyter.org/username", "idle"), port)

	done, typist := make(chan struct{}), sync.WaitGroup{}
	stopTyping := sync.OnceFunc(func() { close(done); typist.Wait() })
	defer stopTyping()
	keystroke := func() {
		assert.NoError(t, hub.Server("typing@example.org").Call(ctx, http.MethodGet, "api/contents", nil))
	}
	keystroke()
	typist.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(300 * time.Millisecond):
				keystroke()
			}
		}
	})
	tokenFile := filepath.Join(dir, "token")
	require.NoError(t, os.WriteFile(tokenFile, []byte(stockToken+"\n"), 0o600))
	c.Create(lab.Config().Settings(fmt.Sprintf(
		"culling: {hubs: [{url: %q, tokenFile: %q, namespace: default, timeout: %s, every: 300ms, exempt: {users: [visitor]}}]}", hub.URL, tokenFile, timeout)))

	c.AwaitLog(up, "the token lacks the scopes access:servers, tokens")
	c.AwaitLog(up, "state is unknown", "may not be read")
	c.Stays("nothing is stopped unseen", timeout, func() bool { return runs("idle") })
	assert.Contains(t, c.Page(up, "/metrics"), `scope="access:servers"`)
	for _, name := range []string{"status", "doctor"} {
		output, err := command(t, c, up, name).Output()
		assert.Error(t, err, name)
		assert.Contains(t, string(output), "access:servers", name)
	}
	require.NoError(t, os.WriteFile(tokenFile, []byte(cullerToken), 0o600))

	event, culled := awaitCulled(t, c, events, "idle")
	assert.False(t, runs("idle"))
	assert.Equal(t, schemas.CulledIdle, culled.Cause)
	assert.EqualValues(t, 1000, culled.Freed["cpu"])
	assert.Contains(t, event.TraceParent, telemetry.TraceID(culled.Pod.UID))
	c.Await("the pod is told", func() bool {
		told, err := c.Client.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{FieldSelector: "reason=NotebookIdle"})
		return err == nil && len(told.Items) > 0
	})
	// Nothing deletes that pod with its server, so it is one that the hub has forgotten.
	c.Await("the pod that is left is pointed out", func() bool {
		output, _ := command(t, c, up, "doctor").Output() // It fails for any finding.
		return strings.Contains(string(output), "kubectl -n default delete pod jupyter-idle")
	})
	c.Await("the hub's own service stops the visitor", func() bool { return strings.Contains(hub.Log(), `msg="stopped a server" user=visitor`) })
	c.Await("each kind of work is found", func() bool {
		servers := c.Page(up, "/api/v1/servers")
		return strings.Contains(servers, "a kernel is busy") && strings.Contains(servers, "too busy to answer") && strings.Contains(servers, "a terminal is open")
	})
	atWork := func() bool { return runs("computing") && runs("unseen") && runs("shell") }
	assert.True(t, atWork() && runs("typing@example.org"))
	assert.NotContains(t, c.Page(up, "/metrics"), "tidemark_cull_missing_scope{")
	assert.NotContains(t, up.Log(), cullerToken)
	c.Stop(up)

	// The drop-in finds the servers in the proxy's table, and so needs no working proxy URL.
	stopTyping()
	nowhere := httptest.NewServer(http.NotFoundHandler())
	defer nowhere.Close()
	c.Await("the drop-in stops the one who has left", func() bool {
		command := exec.CommandContext(ctx, tidemark, "cull", "--timeout=1", "--once", "--proxy-url="+nowhere.URL)
		command.Env = append(os.Environ(), "JUPYTERHUB_API_TOKEN="+lenderToken, "JUPYTERHUB_API_URL="+hub.URL)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "unknown=0")
		return !runs("typing@example.org")
	})
	assert.True(t, atWork())
}

func TestRemovingStorageAtARealHub(t *testing.T) {
	const named = "gpu!user=a b"
	c, ctx, dir, token := labtest.New(t), t.Context(), t.TempDir(), rand.Text()
	hub, err := lab.StartJupyterHub(ctx, dir, []string{"ada", "never-came"}, lab.HubService{Name: "culler", Token: token, Scopes: []string{
		"list:users", "read:users", "read:servers", "delete:servers", "delete:users", "access:servers", "tokens",
	}})
	labtest.Need(t, err)
	t.Cleanup(func() { assert.NoError(t, hub.Close()) })
	up := c.StartUp()
	require.NoError(t, hub.Call(ctx, http.MethodPost, "users/ada/servers/"+url.PathEscape(named), nil))
	tokenFile := filepath.Join(dir, "token")
	require.NoError(t, os.WriteFile(tokenFile, []byte(token), 0o600))
	settings := func(removal string) *lab.ConfigBuilder {
		return lab.Config().Settings(fmt.Sprintf("culling: {hubs: [{url: %q, tokenFile: %q, timeout: 1s, every: 200ms, %s}]}", hub.URL, tokenFile, removal))
	}
	has := func(user, server string) bool {
		var model struct{ Servers map[string]any }
		return hub.Call(ctx, http.MethodGet, "users/"+user+"?include_stopped_servers=1", &model) == nil && (server == "" || model.Servers[server] != nil)
	}

	c.Create(settings("removeUsers: true, removeNamedServers: true"))
	c.Await("status says why", func() bool {
		output, _ := command(t, c, up, "status").Output() // It may fail while the server starts.
		return strings.Contains(string(output), "remove nothing without removeAfter")
	})
	c.AwaitLog(up, "stopped a server", named)
	c.Stays("nothing is removed", moment, func() bool { return has("ada", named) && has("never-came", "") })

	c.Create(settings("removeNamedServers: true, removeAfter: 2s"))
	c.Await("the named server is removed", func() bool { return !has("ada", named) })
	assert.True(t, has("ada", ""))

	c.Create(settings("removeUsers: true, removeAfter: 2s"))
	c.Await("the users are removed", func() bool { return !has("ada", "") && !has("never-came", "") })
}

func TestCullingNotebookObjects(t *testing.T) {
	c, ctx, dir := labtest.New(t), t.Context(), t.TempDir()
	_, err := lab.Program(ctx, "jupyterhub")
	labtest.Need(t, err)
	client, err := dynamic.NewForConfig(c.Config)
	require.NoError(t, err)
	notebooks := client.Resource(cluster.Notebooks).Namespace(metav1.NamespaceDefault)
	create := func(resource dynamic.ResourceInterface, text string) {
		var object unstructured.Unstructured
		require.NoError(t, yaml.Unmarshal([]byte(text), &object.Object))
		require.NoError(t, lab.Until(ctx, func() error {
			_, err := resource.Create(ctx, &object, metav1.CreateOptions{})
			return err
		}))
	}
	stopped := func(name string) bool {
		object, err := notebooks.Get(ctx, name, metav1.GetOptions{})
		require.NoError(t, err)
		return trim.Notebook(object).Stopped
	}

	var servers [2]*lab.JupyterProcess
	var starts sync.WaitGroup
	for i, name := range []string{"resting", "working"} {
		starts.Go(func() {
			server, err := lab.StartNotebookServer(ctx, dir, metav1.NamespaceDefault, name)
			if assert.NoError(t, err) {
				t.Cleanup(func() { assert.NoError(t, server.Close()) })
				if servers[i] = server; name == "working" {
					assert.NoError(t, server.Compute(ctx))
				}
			}
		})
	}
	// This stands in for two more: one with no kernels, and one behind a login page.
	others := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/guarded/") {
			_, _ = io.WriteString(w, "<html>Log in</html>")
		} else if strings.HasSuffix(r.URL.Path, "/kernels") {
			_, _ = io.WriteString(w, "[]")
		} else {
			http.NotFound(w, r)
		}
	}))
	defer others.Close()
	otherPort := fmt.Sprint(netip.MustParseAddrPort(others.Listener.Addr().String()).Port())

	create(client.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}), notebookCRD)
	for _, name := range []string{"resting", "working", "guarded", "seated", "podless"} {
		create(notebooks, "{apiVersion: kubeflow.org/v1, kind: Notebook, metadata: {name: "+name+"}}")
	}
	c.Create(lab.Node("node").CPU(8), limited(1).Settings(
		"culling: {notebooks: {timeout: 2s, every: 200ms, overrides: [{queue: root.a, timeout: 1h, pressureTimeout: 1s}]}}"))
	up := c.StartUp()
	events := c.Subscribe(up.NATS)
	starts.Wait()
	require.False(t, t.Failed())
	pod := func(name, queue string) *lab.PodBuilder {
		return lab.Pod(name+"-0").Label("notebook-name", name).Queue(queue)
	}
	serveAt(t, c, pod("seated", "root.a"), otherPort)
	serveAt(t, c, pod("guarded", "root.free"), otherPort)
	serveAt(t, c, pod("working", "root.free"), servers[1].Port)
	serveAt(t, c, pod("resting", "root.free"), servers[0].Port)

	_, culled := awaitCulled(t, c, events, "default/resting")
	assert.True(t, stopped("resting"))
	assert.Equal(t, "root.free", culled.Queue)
	c.AwaitLog(up, "state is unknown", "not what Jupyter sends")
	kept := func() bool { return !stopped("working") && !stopped("guarded") && !stopped("podless") }
	c.Stays("the others run on", 2*moment, func() bool { return kept() && !stopped("seated") })

	c.Create(inA("waiting", 1))
	_, culled = awaitCulled(t, c, events, "default/seated")
	assert.Equal(t, schemas.CulledPressure, culled.Cause)
	assert.True(t, stopped("seated") && kept())
}
