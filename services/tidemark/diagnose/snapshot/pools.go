package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// SourceNodes is the source of a pool that nothing declares or reports, and that only its nodes show.
const SourceNodes cluster.PoolSource = "nodes"

// Pool is a pool with its nodes, in whatever phase.
type Pool struct {
	*pools.Pool
	Nodes []*cluster.Node
}

// namingLabels are those from which a node's pool is guessed, best first.
var namingLabels = []string{
	cluster.KarpenterPoolLabel, "kubernetes.azure.com/agentpool", "agentpool", "eks.amazonaws.com/nodegroup",
	"alpha.eksctl.io/nodegroup-name", "cloud.google.com/gke-nodepool", "hypershift.openshift.io/nodePool",
	"doks.digitalocean.com/node-pool", "kops.k8s.io/instancegroup", "hub.jupyter.org/node-purpose",
}

// Pools returns the pools that Tidemark would know, then those of the remaining nodes,
// so that every node is in exactly one.
func (s *Snapshot) Pools() []*Pool {
	catalog := s.Catalog()
	known, guessed := map[*pools.Pool]*Pool{}, map[string]*Pool{}
	var all []*Pool
	for _, pool := range catalog.Pools() {
		known[pool] = &Pool{Pool: pool}
		all = append(all, known[pool])
	}
	for _, node := range s.Nodes {
		pool := known[catalog.PoolOf(node.Name)]
		if pool == nil {
			name, selector := guessPool(node)
			if guessed[name] == nil {
				guessed[name] = &Pool{Pool: &pools.Pool{Name: name, Source: SourceNodes, Selector: selector}}
			}
			pool = guessed[name]
			phase, _ := catalog.PhaseOf(node.Name)
			pool.learn(node, phase)
		}
		pool.Nodes = append(pool.Nodes, node)
	}
	for _, name := range slices.Sorted(maps.Keys(guessed)) {
		all = append(all, guessed[name])
	}
	return all
}

// Catalog returns the pools as Tidemark's services would see them.
func (s *Snapshot) Catalog() *pools.Catalog {
	catalog := pools.New()
	catalog.SetSettings(s.Config.Settings)
	apply := func(kind state.Kind, key string, value any) {
		catalog.Apply(state.Record{Kind: kind, Key: key, Value: value})
	}
	apply(state.KindAutoscalerStatus, state.Only, s.Autoscaler)
	apply(state.KindLessons, state.Only, s.Lessons)
	for _, group := range s.Groups {
		apply(group.Record, strings.TrimPrefix(group.Namespace+"/"+group.Name, "/"), group.NodeGroup)
	}
	for _, set := range s.DaemonSets {
		apply(state.KindDaemonSet, set.Namespace+"/"+set.Name, set)
	}
	s.applyDevices(catalog.Apply)
	for _, node := range s.Nodes {
		apply(state.KindNode, node.Name, node)
	}
	for _, pod := range s.Pods {
		apply(state.KindPod, pod.UID, pod.Pod)
	}
	catalog.Advance(s.Taken)
	return catalog
}

// guessPool falls back on the node's taints, which are what sets it apart for a scheduler.
func guessPool(node *cluster.Node) (name string, selector map[string]string) {
	for _, label := range namingLabels {
		if value := node.Labels[label]; value != "" {
			return value, map[string]string{label: value}
		}
	}
	var taints []string
	for _, taint := range LastingTaints(node.Taints) {
		taints = append(taints, taint.ToString())
	}
	slices.Sort(taints)
	return "(" + cmp.Or(strings.Join(taints, ","), "unnamed") + ")", nil
}

// learn counts a node, and keeps the taints that all usable ones have.
func (p *Pool) learn(node *cluster.Node, phase pools.Phase) {
	switch phase {
	case pools.Joining:
		p.Joining++
	case pools.Standby:
		p.Standby++
	case pools.Usable:
		if p.Size == 0 {
			p.Template.Taints = LastingTaints(node.Taints)
		}
		p.Template.Taints = slices.DeleteFunc(p.Template.Taints, func(t corev1.Taint) bool { return !slices.Contains(node.Taints, t) })
		p.Size, p.Total = p.Size+1, p.Total.Plus(node.Allocatable)
	}
}

// LastingTaints returns the taints that keep pods off by design, and not for the state that a node is in.
func LastingTaints(taints []corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(taint corev1.Taint) bool {
		domain, name, _ := strings.Cut(taint.Key, "/")
		return taint.Effect == corev1.TaintEffectPreferNoSchedule || taint.Key == cluster.ToBeDeletedTaint || name == "agent-not-ready" ||
			slices.Contains([]string{"node.kubernetes.io", "node.cloudprovider.kubernetes.io", "node.cluster.x-k8s.io", "karpenter.sh"}, domain) ||
			strings.HasSuffix(domain, "-taint.cluster-autoscaler.kubernetes.io")
	})
}
