package pools

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// maxIdleShapes bounds what is remembered of pools that are gone.
const maxIdleShapes = 256

// learnedShape is what a pool's nodes have shown of it. It stands while the pool has no usable node.
type learnedShape struct {
	// labels are those that all the nodes share, and varying the keys of the others.
	labels  map[string]string
	varying map[string]bool
	// taints are those that all the nodes share.
	taints []corev1.Taint
	// sizes and devices are by instance type, and keep the types that the pool no longer has.
	sizes   map[string]nodeSize
	devices map[string]resources.List
}

// nodeSize is the most that any of some nodes offers.
type nodeSize struct {
	allocatable resources.List
	// attachLimits has the drivers that limit every one of the nodes.
	attachLimits map[string]int32
}

func (c *Catalog) keepLearned() {
	if len(c.learned) > len(c.entries)+maxIdleShapes {
		maps.DeleteFunc(c.learned, func(name string, _ *learnedShape) bool { return c.byName[name] == nil })
	}
	for _, e := range c.entries {
		if c.learned[e.name] == nil {
			c.learned[e.name] = &learnedShape{sizes: map[string]nodeSize{}, devices: map[string]resources.List{}}
		}
		e.learned = c.learned[e.name]
	}
}

func instanceType(node *cluster.Node) string {
	return cmp.Or(node.Labels[corev1.LabelInstanceTypeStable], node.Labels[corev1.LabelInstanceType])
}

// noteDevices reports whether the node shows devices that its type was not known to have.
func (l *learnedShape) noteDevices(node *cluster.Node) bool {
	kind := instanceType(node)
	devices := devicesIn(node.Allocatable)
	if devices.FitsIn(l.devices[kind]) {
		return false
	}
	l.devices[kind] = largest(l.devices[kind], devices)
	return true
}

// learn reads the usable nodes of a pool, of which there is at least one. Their order does not matter.
func (l *learnedShape) learn(nodes []*node, attachLimits map[string]map[string]int32) {
	// Labels are many, so each node's are read once. They are learned afresh when no earlier node remains.
	if !slices.ContainsFunc(nodes, func(n *node) bool { return n.learnedBy == l }) {
		l.labels, l.varying = map[string]string{}, map[string]bool{}
		maps.Copy(l.labels, nodes[0].object.Labels)
	}
	l.taints = slices.DeleteFunc(slices.Clone(nodes[0].object.Taints), isTransient)
	sizes := map[string]nodeSize{}
	for _, n := range nodes {
		if n.learnedBy != l {
			n.learnedBy = l
			l.noteLabels(n.object.Labels)
		}
		l.taints = slices.DeleteFunc(l.taints, func(taint corev1.Taint) bool {
			return !slices.Contains(n.object.Taints, taint) || !slices.Contains(n.firstTaints, taint)
		})
		own := nodeSize{n.object.Allocatable, attachLimits[n.object.Name]}
		if others, seen := sizes[n.instanceType]; seen {
			own = own.or(others)
		}
		sizes[n.instanceType] = own
	}
	maps.Copy(l.sizes, sizes)
	slices.SortFunc(l.taints, func(a, b corev1.Taint) int { return strings.Compare(a.ToString(), b.ToString()) })
}

func (l *learnedShape) noteLabels(labels map[string]string) {
	for key, shared := range l.labels {
		if value, has := labels[key]; !has || value != shared || isLocation(key) {
			l.varying[key] = true
			delete(l.labels, key)
		}
	}
	for key := range labels {
		if _, shared := l.labels[key]; !shared {
			l.varying[key] = true
		}
	}
}

// isTransient reports whether a taint tells of one node's present state, and so nothing of the next node.
func isTransient(taint corev1.Taint) bool {
	return strings.HasPrefix(taint.Key, "node.kubernetes.io/") || taint.Key == cluster.DeletionCandidateTaint ||
		strings.HasPrefix(taint.Key, "status-taint.cluster-autoscaler.kubernetes.io/")
}

// sizeOf returns the most that a node of any of these types offers, and whether each has been seen.
func (l *learnedShape) sizeOf(types []string) (most nodeSize, known bool) {
	for i, kind := range types {
		one, seen := l.sizes[kind]
		if !seen {
			return nodeSize{}, false
		}
		one.allocatable = largest(one.allocatable, l.devices[kind])
		if i > 0 {
			one = one.or(most)
		}
		most = one
	}
	return most, len(types) > 0
}

func (s nodeSize) or(other nodeSize) nodeSize {
	either := nodeSize{largest(s.allocatable, other.allocatable), s.attachLimits}
	if maps.Equal(s.attachLimits, other.attachLimits) {
		return either
	}
	either.attachLimits = map[string]int32{}
	for driver, limit := range s.attachLimits {
		if otherLimit, limited := other.attachLimits[driver]; limited {
			either.attachLimits[driver] = max(limit, otherLimit)
		}
	}
	return either
}

// largest returns the greater amount of each resource.
func largest(a, b resources.List) resources.List {
	if len(b) == 0 || slices.Equal(a, b) {
		return a
	}
	amounts := a.Map()
	for _, amount := range b {
		amounts[amount.Name] = max(amounts[amount.Name], amount.Value)
	}
	return resources.FromMap(amounts)
}
