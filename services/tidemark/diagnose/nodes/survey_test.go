package nodes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

func TestEachNodeGetsTheFirstThingThatKeepsIt(t *testing.T) {
	now := time.Date(2027, 3, 1, 6, 0, 0, 0, time.UTC)
	s := snapshot.New("tidemark-system", now)
	s.Config, _ = config.Parse(nil, []byte("pools: [{name: users, nodeSelector: {pool: users}}, {name: core, nodeSelector: {pool: core}, min: 1}]"))
	cores := func(count int64) resources.List { return resources.List{{Name: resources.CPU, Value: count * 1000}} }
	node := func(name, pool string, pods ...*cluster.Pod) *cluster.Node {
		n := &cluster.Node{Name: name, Labels: map[string]string{"pool": pool}, Created: now.Add(-time.Hour), Allocatable: cores(8)}
		for _, pod := range pods {
			pod.UID, pod.Node = pod.Name, name
			s.Pods = append(s.Pods, &snapshot.Pod{Pod: pod})
		}
		s.Nodes = append(s.Nodes, n)
		return n
	}
	bare := func(name string) *cluster.Pod { return &cluster.Pod{Name: name, Requests: cores(1)} }
	node("empty", "users", &cluster.Pod{Name: "logs", PerNode: true})
	node("movable", "users", &cluster.Pod{Name: "web", Mobility: cluster.Replaced, Requests: cores(3)})
	node("busy", "users", &cluster.Pod{Name: "db", Mobility: cluster.Replaced, Requests: cores(4)})
	node("idle", "users", bare("ada"), bare("bo"))
	node("mixed", "users", bare("cy"), bare("stranger"))
	node("rehearsed", "users", bare("dee"))
	node("exempt", "users").ScaleDownDisabled = true
	node("cordoned", "users").Cordoned = true
	node("last", "core", bare("hub"))
	node("consolidated", "", bare("job")).Labels[cluster.KarpenterPoolLabel] = "spot"
	node("stray", "")
	soon, later := now.Add(time.Minute), now.Add(time.Hour)
	servers := []api.Notebook{{PodUID: "ada", Stops: later}, {PodUID: "bo", Stops: soon}, {PodUID: "cy", Stops: soon}, {PodUID: "dee", Stops: soon, DryRun: true}}

	standings := map[string]Standing{}
	for _, n := range Survey(s, servers) {
		standings[n.Name] = n.Standing
		assert.Equal(t, n.Name != "stray", n.Managed, n.Name)
		assert.Equal(t, map[string]time.Time{"idle": later}[n.Name], n.Unpinned, n.Name)
	}
	require.Equal(t, map[string]Standing{
		"empty": Empty, "movable": Movable, "busy": Busy, "idle": Pinned, "mixed": Pinned, "rehearsed": Pinned,
		"exempt": Exempt, "cordoned": Draining, "last": AtMinimum, "consolidated": Movable, "stray": Empty,
	}, standings)
}
