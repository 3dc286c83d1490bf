package pressure

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// lastUser is a node in use with two cores free, and one that a single idle server pins.
func lastUser(t *testing.T, queues, settings string) *rig {
	r := newRig(t, queues, settings)
	r.node("busy", 10)
	r.pod("working", "busy", 7)
	r.server("beside-work", "busy", 1, 90)
	r.node("last", 10)
	r.server("ada", "last", 1, 20)
	return r
}

func TestTheLastUserOfANodeIsStopped(t *testing.T) {
	r := lastUser(t, roomy, fmt.Sprintf(onePool, 1, 9))
	require.Equal(t, []Relief{{[]string{"ada"}, CauseNode, "only idle servers keep node last of pool users from being removed"}}, r.choose())
}

func TestNoNodeIsEmptiedThatNothingWouldRemove(t *testing.T) {
	for _, settings := range []string{"", fmt.Sprintf(onePool, 2, 9), fixedSize + "\n" + fmt.Sprintf(onePool, 0, 9)} {
		lastUser(t, roomy, settings).expectNothing()
	}
}

func TestWhatElseKeepsANode(t *testing.T) {
	karpenter := func(n *cluster.Node) { n.Labels[cluster.KarpenterPoolLabel] = "users" }
	for name, c := range map[string]struct {
		arrange func(*rig)
		empties bool
	}{
		"a DaemonSet's pod":            {func(r *rig) { r.pod("p", "last", 1, func(p *cluster.Pod) { p.PerNode = true }) }, true},
		"a bare pod":                   {func(r *rig) { r.pod("p", "last", 1) }, false},
		"a bare pod under Karpenter":   {func(r *rig) { r.pod("p", r.node("last", 10, karpenter).Name, 1) }, true},
		"a pod that fits elsewhere":    {func(r *rig) { r.pod("p", "last", 2, movable) }, true},
		"a pod that fits nowhere else": {func(r *rig) { r.pod("p", "last", 3, movable) }, false},
		"a notebook in use that could be moved": {func(r *rig) {
			r.pod("p", "last", 1, movable, func(p *cluster.Pod) { p.Jupyter = &cluster.Jupyter{Notebook: "p"} })
		}, false},
		"a spent budget": {func(r *rig) {
			r.pod("p", "last", 1, movable)
			r.put(state.KindDisruptionBudget, "hub/all", &cluster.DisruptionBudget{Selector: &metav1.LabelSelector{}})
		}, false},
		"the node's annotation": {func(r *rig) { r.node("last", 10, func(n *cluster.Node) { n.ScaleDownDisabled = true }) }, false},
		"a seat that can move":  {func(r *rig) { r.pod("p", "last", 2, placeholder) }, true},
		"a seat with no other home": {func(r *rig) {
			r.pod("p", "last", 2, placeholder)
			r.pod("q", "busy", 1, placeholder)
		}, false},
		"a seat that would come":        {func(r *rig) { r.ask("p", 10, "", state.Granted, placeholder) }, false},
		"an ask that would come":        {func(r *rig) { r.ask("p", 10, "", state.Granted) }, false},
		"an ask that could not use it":  {func(r *rig) { r.ask("p", 11, "", state.Granted) }, true},
		"another scheduler's large pod": {func(r *rig) { r.pod("p", "", 10, movable) }, false},
		"a class in five minutes": {func(r *rig) {
			r.put(state.KindBufferStatus, "class", &state.BufferStatus{Pool: "users", Next: &state.Window{WarmFrom: noon.Add(5 * time.Minute)}})
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := lastUser(t, roomy, fmt.Sprintf(onePool, 0, 9))
			if c.arrange(r); c.empties {
				r.expect(CauseNode, []string{"ada"})
			} else {
				r.expectNothing()
			}
		})
	}
}

func TestThePoolsMinimumGoesToTheNodesWithFewestServers(t *testing.T) {
	r := lastUser(t, roomy, fmt.Sprintf(onePool, 2, 9))
	r.node("pair", 10)
	r.server("bo", "pair", 1, 80)
	r.server("cy", "pair", 1, 70)
	r.expect(CauseNode, []string{"ada"})
	r.node("empty", 10)
	r.expect(CauseNode, []string{"ada"})
	r.put(state.KindPod, "ada", nil)
	r.expectNothing()
}

func TestTheNodeWhoseUsersAreWarnedIsEmptiedFirst(t *testing.T) {
	r := lastUser(t, roomy, fmt.Sprintf(onePool, 2, 9))
	r.node("pair", 10)
	r.server("bo", "pair", 1, 40)
	r.server("cy", "pair", 1, 30)
	r.expect(CauseNode, []string{"ada"})
	r.idle[2].Warned, r.idle[3].Warned = true, true
	r.expect(CauseNode, []string{"bo", "cy"})
}
