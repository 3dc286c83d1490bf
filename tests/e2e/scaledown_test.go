package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/scaledown"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/nodes"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestNodesAndDoctorSayWhatPinsADedicatedPool(t *testing.T) {
	c := labtest.New(t)
	hub, err := c.StartHub()
	require.NoError(t, err)
	stranger := lab.Pod("agent").Label("app", "agent").Annotate(cluster.SafeToEvictAnnotation, "true").On("n1")
	stranger.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	c.Create(notebookNode("n0"), notebookNode("n1"), notebookNode("n2"), stranger, lab.Raw(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: stranger.Namespace, Name: "agents"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: stranger.Labels}},
	}), lab.Config().Settings(notebookPool+hub.Settings("timeout: 4s, every: 200ms, dryRun: true")))
	require.NoError(t, hub.Spawn(t.Context(), lab.Server("ada").Tolerate("nb").On("n0")))
	hub.Set(lab.Away, "ada")
	up := c.StartUp()
	var report struct {
		Nodes []nodes.Node
		Notes []string
	}
	survey := func() {
		report.Nodes, report.Notes = nil, nil
		require.NoError(t, json.Unmarshal([]byte(printed(t, command(t, c, up, "nodes", "-o", "json"))), &report))
		require.Len(t, report.Nodes, 3)
	}

	c.Await("the notebook's pin has a time", func() bool {
		survey()
		pins := report.Nodes[0].Pins
		return len(pins) == 1 && pins[0].Notebook != nil && !pins[0].Notebook.Stops.IsZero()
	})
	assert.Equal(t, scaledown.NoController, report.Nodes[0].Pins[0].Cause)
	assert.Equal(t, scaledown.BudgetSpent, report.Nodes[1].Pins[0].Cause)
	assert.Equal(t, nodes.Empty, report.Nodes[2].Standing)
	text := printed(t, command(t, c, up, "nodes"))
	t.Log("\n" + text)
	assert.Regexp(t, `n0 +jhub/jupyter-ada +no ReplicaSet.* but for the dry run, stopped`, text)

	findings, _ := command(t, c, up, "doctor").CombinedOutput() // findings make it exit with 1
	t.Log("\n" + string(findings))
	assert.Contains(t, string(findings), "pool-pinned-by-strangers")
	assert.Contains(t, string(findings), "1 pod (default/agent)")

	c.Stop(up)
	survey()
	assert.Equal(t, nodes.Pinned, report.Nodes[0].Standing)
	assert.Contains(t, strings.Join(report.Notes, " "), "cannot reach Tidemark")
}

func TestPressureStopsOneIdleServerToAdmitAWaitingPod(t *testing.T) {
	c := labtest.New(t)
	hub, err := c.StartHub()
	require.NoError(t, err)
	c.Create(lab.Node("n0").CPU(16), limited(6).Settings(hub.Settings("timeout: 1h, pressureTimeout: 1s, every: 200ms")))
	up := c.StartUp()
	events := c.Subscribe(up.NATS)
	spawn := func(user string) { require.NoError(t, hub.Spawn(t.Context(), lab.Server(user).CPU(2).Queue("root.a"))) }
	for _, user := range []string{"ada", "bo", "cy"} {
		spawn(user)
		c.AwaitState("jupyter-"+user, lab.Bound)
	}
	c.Await("the culler watches all three", func() bool {
		servers, err := api.Get[api.List[api.Notebook]](t.Context(), api.Client{URL: up.URL}, "/servers")
		return err == nil && servers.Total == 3
	})
	hub.Set(lab.Computing, "ada")
	c.Stays("nobody is stopped", moment/2, func() bool { return len(hub.Stopped()) == 0 })
	hub.Set(lab.Away, "cy")
	c.Stays("nobody is stopped", moment/2, func() bool { return len(hub.Stopped()) == 0 })
	hub.Set(lab.Away, "bo")
	c.Stays("nobody is stopped while nobody waits", 2*time.Second, func() bool { return len(hub.Stopped()) == 0 })

	spawn("dee")
	c.AwaitState("jupyter-dee", lab.Bound)
	c.Stays("only the longest idle server is stopped", moment, func() bool { return slices.Equal(hub.Stopped(), []string{"cy"}) })
	var culled schemas.NotebookCulled
	c.Await("the stop is announced", func() bool {
		return slices.ContainsFunc(events.Events(), func(event lab.Event) bool {
			return event.Type == schemas.NameNotebookCulled.Type() && json.Unmarshal(event.Data, &culled) == nil
		})
	})
	assert.Equal(t, schemas.CulledPressure, culled.Cause)
	assert.Contains(t, culled.Message, "pod jhub/jupyter-dee is waiting, as the quota of queue root.a is full")
}

func TestNotebooksAreBoundOutOfTheAutoscalersReach(t *testing.T) {
	c := labtest.New(t)
	workbench := func(name string) *lab.PodBuilder { return lab.Pod(name).Label("notebook-name", name) }
	c.Create(lab.Node("n").CPU(8), lab.Server("ada"), workbench("kubeflow"), lab.Pod("job"),
		workbench("movable").Annotate(cluster.SafeToEvictAnnotation, "true"))
	c.StartUp()
	c.AwaitTally(lab.Tally{lab.Bound: 4})
	bound := map[string][2]string{}
	for _, pod := range c.Pods() {
		bound[pod.Name] = [2]string{pod.Annotations[cluster.DoNotDisruptAnnotation], pod.Annotations[cluster.SafeToEvictAnnotation]}
	}
	assert.Equal(t, map[string][2]string{"jupyter-ada": {"true", ""}, "kubeflow": {"true", "false"}, "movable": {"true", "true"}, "job": {}}, bound)
}
