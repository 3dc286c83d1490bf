package doctor

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

// pool is a pool with the pods on it that a scheduler had a choice about.
type pool struct {
	*snapshot.Pool
	pods []*snapshot.Pod
}

func (p *pool) subject() string { return "pool " + p.Name }

func (e *exam) findPools() {
	e.poolOf = map[string]*pool{}
	for _, found := range e.Pools() {
		p := &pool{Pool: found}
		e.pools = append(e.pools, p)
		for _, node := range p.Nodes {
			e.poolOf[node.Name] = p
		}
	}
	for _, pod := range e.Pods {
		if p := e.poolOf[pod.Node]; p != nil && !pod.PerNode && !pod.Terminating {
			p.pods = append(p.pods, pod)
		}
	}
}

func tolerates(tolerations []corev1.Toleration, taints []corev1.Taint) bool {
	_, repelled := schedulinghelpers.FindMatchingUntoleratedTaint(logr.Discard(), snapshot.LastingTaints(taints), tolerations, nil, true)
	return !repelled
}

func selects(placement snapshot.Placement, name string, labels map[string]string) bool {
	affinity := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: placement.NodeAffinity}}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	matches, _ := nodeaffinity.NewRequiredNodeAffinity(placement.NodeSelector, affinity).Match(node) // a malformed term matches nothing
	return matches
}

func mayUse(placement snapshot.Placement, node *cluster.Node) bool {
	return tolerates(placement.Tolerations, node.Taints) && selects(placement, node.Name, node.Labels)
}

// selectedBy goes by the labels that the pool's nodes are known to have.
func (p *pool) selectedBy(placement snapshot.Placement) bool {
	return selects(placement, "", p.Template.Labels) ||
		slices.ContainsFunc(p.Nodes, func(node *cluster.Node) bool { return selects(placement, node.Name, node.Labels) })
}

func (p *pool) admits(placement snapshot.Placement) bool {
	return tolerates(placement.Tolerations, p.Template.Taints) && p.selectedBy(placement)
}

// placementsOf returns each placement once, so that thousands of like pods cost as much as one.
func placementsOf(pods []*snapshot.Pod) (placements []snapshot.Placement) {
	seen := map[string]bool{}
	for _, pod := range pods {
		key, _ := json.Marshal(pod.Placement) // plain data, which cannot fail to encode
		if !seen[string(key)] {
			seen[string(key)], placements = true, append(placements, pod.Placement)
		}
	}
	return placements
}

// strays returns the placeholders on nodes that none of the users may use, and those nodes.
func (e *exam) strays(placeholders, users []*snapshot.Pod) (pods []*snapshot.Pod, nodes []string) {
	placements, barred := placementsOf(users), map[string]bool{}
	for _, pod := range placeholders {
		barred[pod.Node] = false
	}
	for _, node := range e.Nodes {
		if _, held := barred[node.Name]; held && !slices.ContainsFunc(placements, func(p snapshot.Placement) bool { return mayUse(p, node) }) {
			barred[node.Name], nodes = true, append(nodes, node.Name)
		}
	}
	return filter(placeholders, func(pod *snapshot.Pod) bool { return barred[pod.Node] }), nodes
}

// commonest returns the largest group of pods that request the same.
func commonest(pods []*snapshot.Pod) (largest []*snapshot.Pod) {
	bySize := map[string][]*snapshot.Pod{}
	for _, pod := range pods {
		size := pod.Requests.String()
		bySize[size] = append(bySize[size], pod)
	}
	for _, size := range slices.Sorted(maps.Keys(bySize)) {
		group := bySize[size]
		if len(group) > len(largest) || len(group) == len(largest) && group[0].Requests.FitsIn(largest[0].Requests) {
			largest = group
		}
	}
	return largest
}
