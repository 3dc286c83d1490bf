package placement

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
)

// maxOmissions bounds what a shape remembers, since it is not told which of its pods has left.
const maxOmissions = 64

// sharing lets pods have one shape though they differ in labels that no selector reads.
type sharing struct {
	// read counts the existing terms that read each key.
	read map[labelKey]int
	// omitted files each omission under each of its keys, for its namespace and for anyNamespace.
	omitted multimap.Sets[labelKey, *omission]
	split   []*Shape
	// These are scratch space.
	kept    []byte
	leftOut []string
}

// labelKey is a key of pods' labels in one namespace, or in anyNamespace.
type labelKey struct{ namespace, key string }

// omission is the shapes that left one set of keys out of some pod's labels. A workload's pods have
// the same keys, so a new shape joins one omission instead of being filed under each key.
type omission struct{ shapes map[*Shape]struct{} }

// AcquireShared is Acquire, but the shape is also that of pods which differ only in labels that no selector
// reads, such as the index in a Job. It lasts until one does, so the caller must follow TakeSplit.
func (c *Cluster) AcquireShared(pod *cluster.Pod) *Shape {
	kept, leftOut := c.sharing.sortLabels(pod, constraintsOf(pod))
	shape := c.acquire(pod, true, kept)
	if len(leftOut) == 0 {
		return shape
	}
	k := c.newKey("omission").text(pod.Namespace).texts(leftOut)
	if r := c.shared.refs[string(k)]; r != nil && slices.Contains(shape.omissions, r.value.(*omission)) {
		return shape
	}
	if len(shape.omissions) == maxOmissions {
		c.Release(shape)
		return c.Acquire(pod)
	}
	o := share(&c.shared, &shape.refs, k, func(owner *ref) *omission { return c.sharing.newOmission(owner, pod.Namespace, leftOut) })
	o.shapes[shape], shape.omissions = struct{}{}, append(shape.omissions, o)
	return shape
}

// TakeSplit returns, oldest first, the shapes in use that left out a label which a selector now reads.
// Any Add, Replace, Nominate or change of a node can cause that. From then on such a shape fits no node,
// so each of its pods must be acquired again.
func (c *Cluster) TakeSplit() []*Shape {
	split := slices.DeleteFunc(c.sharing.split, func(shape *Shape) bool { return shape.users == 0 })
	c.sharing.split = nil
	slices.SortFunc(split, oldestFirst)
	return split
}

// sortLabels packs the labels that an existing term or one of own reads, and lists the keys of the rest.
// Both are valid until the next call.
func (s *sharing) sortLabels(pod *cluster.Pod, own *cluster.Constraints) (kept []byte, leftOut []string) {
	s.kept, s.leftOut = s.kept[:0], s.leftOut[:0]
	for key, value := range pod.Labels.All() {
		if s.read[labelKey{pod.Namespace, key}] > 0 || s.read[labelKey{anyNamespace, key}] > 0 || anySelectorReads(own, key) {
			s.kept = cluster.AppendLabel(s.kept, key, value)
		} else {
			s.leftOut = append(s.leftOut, key)
		}
	}
	return s.kept, s.leftOut
}

// anySelectorReads includes the terms that read only other pods, which a sibling is as soon as one is placed.
func anySelectorReads(c *cluster.Constraints, key string) bool {
	byTerm := func(term cluster.PodTerm) bool { return reads(term.Selector, key) }
	return slices.ContainsFunc(c.Affinity, byTerm) || slices.ContainsFunc(c.AntiAffinity, byTerm) ||
		slices.ContainsFunc(c.Spread, func(spread cluster.Spread) bool { return reads(spread.Selector, key) })
}

func reads(selector *metav1.LabelSelector, key string) bool {
	if selector == nil {
		return false
	}
	_, has := selector.MatchLabels[key]
	return has || slices.ContainsFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool { return e.Key == key })
}

func (s *sharing) newOmission(owner *ref, namespace string, keys []string) *omission {
	o, filed := &omission{shapes: map[*Shape]struct{}{}}, make([]labelKey, 0, 2*len(keys))
	for _, key := range keys {
		filed = append(filed, labelKey{namespace, key}, labelKey{anyNamespace, key})
	}
	for _, key := range filed {
		s.omitted.Add(key, o)
	}
	owner.ends = append(owner.ends, func() {
		for _, key := range filed {
			s.omitted.Remove(key, o)
		}
	})
	return o
}

// startReading splits the shapes that left out a key which the matcher reads, and returns what ends the reading.
func (c *Cluster) startReading(m *podMatcher) (end func()) {
	requirements, _ := m.selector.Requirements()
	var keys []labelKey
	for _, namespace := range m.scope(len(requirements)) {
		for i := range requirements {
			keys = append(keys, labelKey{namespace, requirements[i].Key()})
		}
	}
	for _, key := range keys {
		if multimap.Count(c.sharing.read, key, 1) > 1 {
			continue
		}
		for o := range c.sharing.omitted[key] {
			for shape := range o.shapes {
				c.unlist(shape)
				shape.split, c.sharing.split = true, append(c.sharing.split, shape)
			}
		}
	}
	return func() {
		for _, key := range keys {
			multimap.Count(c.sharing.read, key, -1)
		}
	}
}
