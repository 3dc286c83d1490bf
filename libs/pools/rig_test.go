package pools

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	complete = "signal: {poolsComplete: true}\n"
	gpu      = cluster.DefaultGPU
	zone     = corev1.LabelTopologyZone
)

var noon = time.Date(2031, 3, 1, 12, 0, 0, 0, time.UTC)

type (
	labelSet = map[string]string
	amounts  = map[string]int64
)

// rig feeds a catalog and a placement cluster as the core does.
type rig struct {
	*Catalog
	t     *testing.T
	nodes *placement.Cluster
}

func newRig(t *testing.T, settings string) *rig {
	r := &rig{Catalog: New(), t: t, nodes: placement.New()}
	r.configure(settings)
	r.Advance(noon)
	return r
}

func (r *rig) configure(settings string) {
	parsed, problems := config.Parse(nil, []byte(settings))
	require.NotNil(r.t, parsed, "%v", problems)
	r.SetSettings(parsed.Settings)
}

func (r *rig) put(kind state.Kind, key string, value any) {
	record := state.Record{Kind: kind, Key: key, Value: value}
	r.Apply(record)
	r.nodes.Apply(record)
}

// node puts a node of four cores that joined at noon.
func (r *rig) node(name string, labels labelSet, changes ...func(*cluster.Node)) {
	node := &cluster.Node{Name: name, Labels: labels, Created: noon, Allocatable: resources.FromMap(amounts{"cpu": 4000, "pods": 110})}
	for _, change := range changes {
		change(node)
	}
	r.put(state.KindNode, name, node)
}

func (r *rig) report(groups ...cluster.GroupStatus) {
	r.put(state.KindAutoscalerStatus, "status", &cluster.AutoscalerStatus{Groups: groups})
}

func (r *rig) outlook(requests amounts, constraints cluster.Constraints) Outlook {
	shape := r.nodes.Acquire(&cluster.Pod{Namespace: "ns", Requests: resources.FromMap(requests), Constraints: &constraints})
	defer r.nodes.Release(shape)
	return r.Outlook(r.nodes, shape)
}

func (r *rig) prospect(requests amounts) state.Prospect {
	return r.outlook(requests, cluster.Constraints{}).Prospect
}

func (r *rig) selecting(selector labelSet) state.Prospect {
	return r.outlook(nil, cluster.Constraints{NodeSelector: selector}).Prospect
}

// claim puts a claim that is bound to a disk, and returns its use.
func (r *rig) claim(name string, affinity *corev1.NodeSelector) cluster.ClaimUse {
	r.put(state.KindVolume, name, &cluster.Volume{Name: name, Affinity: affinity, Disk: cluster.Disk{Driver: "disks.example", Handle: name}})
	r.put(state.KindClaim, "ns/"+name, &cluster.Claim{Namespace: "ns", Name: name, Volume: name, Bound: true})
	return cluster.ClaimUse{Name: name}
}

func requirement(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: operator, Values: values}
}

func matching(requirements ...corev1.NodeSelectorRequirement) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: requirements}}}
}

func notReady(node *cluster.Node) { node.NotReady = true }

func withGPU(node *cluster.Node) {
	node.Allocatable = node.Allocatable.Plus(resources.List{resources.Whole(gpu, 1)})
}

func tainted(key string) func(*cluster.Node) {
	return func(node *cluster.Node) {
		node.Taints = append(node.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

// offering adds to what a node has.
func offering(more amounts) func(*cluster.Node) {
	return func(node *cluster.Node) { node.Allocatable = node.Allocatable.Plus(resources.FromMap(more)) }
}

func createdAt(at time.Time) func(*cluster.Node) {
	return func(node *cluster.Node) { node.Created = at }
}
