package pools

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// These bound one lesson. Past them it says less, which counts in a pod's favour.
const maxVaryingLabels, maxInstanceTypes = 512, 128

// origin is what is behind the pool now.
func (e *entry) origin() (origin cluster.Origin) {
	if e.declared != nil {
		origin.Selector = labels.Set(e.declared.NodeSelector).String()
	}
	if e.object != nil {
		origin.Revision = e.object.Revision
	}
	for _, group := range e.reported {
		origin.Groups = append(origin.Groups, group.Name)
	}
	return origin
}

// recall returns the part of a lesson that still holds for the pool. An object or a status that is
// away for a while, as when the autoscaler restarts, replaces nothing.
func (e *entry) recall(lesson *cluster.Lesson) *cluster.Lesson {
	now := e.origin()
	if lesson == nil || lesson.Origin.Selector != now.Selector {
		return &cluster.Lesson{Origin: now}
	}
	was := lesson.Origin
	lacks := func(some, others []string) bool {
		return slices.ContainsFunc(others, func(group string) bool { return !slices.Contains(some, group) })
	}
	revised := was.Revision != "" && now.Revision != "" && was.Revision != now.Revision
	// A group's successor may have come before it went.
	if revised || len(now.Groups) > 0 && lacks(now.Groups, was.Groups) {
		now.After = was.After
		// The nodes that are left would teach the old lesson again, unless their own group stays.
		for _, n := range e.nodes {
			if revised || !e.inOneOf(was.Groups, n) {
				now.After = max(now.After, n.object.Created.Unix())
			}
		}
		return &cluster.Lesson{Origin: now}
	}
	now.Revision, now.After = cmp.Or(now.Revision, was.Revision), was.After
	if !lacks(was.Groups, now.Groups) {
		now.Groups = was.Groups
	}
	if reflect.DeepEqual(now, was) {
		return lesson
	}
	recalled := *lesson
	recalled.Origin = now
	return &recalled
}

// inOneOf reports whether a node is in a group that the pool has now, and that has one of these names.
func (e *entry) inOneOf(names []string, n *node) bool {
	for i := range e.groups {
		if slices.Contains(names, e.reported[i].Name) && e.groups[i].has(n) {
			return true
		}
	}
	return false
}

func instanceType(node *cluster.Node) string {
	return cmp.Or(node.Labels[corev1.LabelInstanceTypeStable], node.Labels[corev1.LabelInstanceType])
}

// learn returns the pool's lesson with what its nodes show now, or the same one if that is nothing new. Their order does not matter.
func (c *Catalog) learn(e *entry) *cluster.Lesson {
	old := e.lesson
	teachers := make([]*node, 0, len(e.nodes))
	for _, n := range e.nodes {
		if n.teaches && (old.Origin.After == 0 || n.object.Created.Unix() > old.Origin.After) {
			teachers = append(teachers, n)
		}
	}
	if len(teachers) == 0 {
		return c.weighAbsences(e, old, nil)
	}
	lesson := &cluster.Lesson{Origin: old.Origin, Types: c.learnTypes(old, teachers)}
	// Karpenter picks each node for its pods, so one's labels and taints say nothing of the next.
	if !e.byKarpenter() {
		lesson.Labels, lesson.Varying = learnLabels(old, teachers)
		lesson.Taints = learnTaints(old.Taints, teachers)
	}
	if lesson = c.weighAbsences(e, lesson, teachers); reflect.DeepEqual(lesson, old) {
		lesson = old
	}
	for _, n := range teachers {
		n.taught = lesson
	}
	return lesson
}

// learnLabels only ever moves a label from shared to varying. Labels are many, so each node's are read once.
func learnLabels(old *cluster.Lesson, teachers []*node) (shared map[string]string, varying []string) {
	teachers = slices.DeleteFunc(slices.Clone(teachers), func(n *node) bool { return n.taught == old })
	if len(teachers) == 0 {
		return old.Labels, old.Varying
	}
	if shared = maps.Clone(old.Labels); len(old.Types) == 0 {
		shared = maps.Clone(teachers[0].object.Labels)
	}
	keys := map[string]bool{}
	for key := range shared {
		keys[key] = true
	}
	for _, n := range teachers {
		maps.DeleteFunc(shared, func(key, value string) bool {
			own, has := n.object.Labels[key]
			return !has || own != value || isLocation(key)
		})
		for key := range n.object.Labels {
			keys[key] = true
		}
	}
	maps.DeleteFunc(keys, func(key string, _ bool) bool {
		_, isShared := shared[key]
		return isShared || isLocation(key)
	})
	varying = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(old.Varying), maps.Keys(keys)))))
	return orNil(shared), varying[:min(len(varying), maxVaryingLabels)]
}

// learnTaints returns the taints that all the usable nodes have had from their start.
func learnTaints(old []corev1.Taint, teachers []*node) (taints []corev1.Taint) {
	teachers = slices.DeleteFunc(slices.Clone(teachers), func(n *node) bool { return n.phase != Usable })
	if len(teachers) == 0 {
		return old
	}
	for _, taint := range teachers[0].object.Taints {
		if !isTransient(taint) && !slices.ContainsFunc(teachers, func(n *node) bool {
			return !slices.Contains(n.object.Taints, taint) || !slices.Contains(n.firstTaints, taint)
		}) {
			taints = append(taints, taint)
		}
	}
	slices.SortFunc(taints, func(a, b corev1.Taint) int { return strings.Compare(a.ToString(), b.ToString()) })
	return taints
}

// learnTypes lets the nodes of a type replace what was known of it, but for what comes late or drops out for a while.
func (c *Catalog) learnTypes(lesson *cluster.Lesson, teachers []*node) map[string]cluster.InstanceType {
	old := lesson.Types
	types := map[string]cluster.InstanceType{}
	for _, n := range teachers {
		seen := types[n.instanceType]
		seen.Allocatable = largest(seen.Allocatable, n.object.Allocatable)
		seen.AttachLimits = highest(seen.AttachLimits, c.attachLimits[n.object.Name])
		seen.MayHaveGPUs = seen.MayHaveGPUs || n.hintsAtGPUs
		types[n.instanceType] = seen
	}
	for name, seen := range types {
		// Accelerators give way to others, as when a GPU is cut into slices.
		resliced := seen.Allocatable.Accelerators() > 0
		kept := slices.DeleteFunc(slices.Clone(old[name].Allocatable), func(a resources.Amount) bool {
			return !resources.IsDevice(a.Name) || seen.Allocatable.Get(a.Name) > 0 || resliced && resources.IsAccelerator(a.Name)
		})
		seen.Allocatable = largest(seen.Allocatable, kept)
		seen.MayHaveGPUs = seen.MayHaveGPUs && seen.Allocatable.Accelerators() == 0
		limits := map[string]int32{}
		maps.Copy(limits, old[name].AttachLimits)
		maps.Copy(limits, seen.AttachLimits)
		seen.Slices = learnSlices(lesson, name, teachers)
		seen.AttachLimits, seen.Settled, seen.Lapses = orNil(limits), old[name].Settled, old[name].Lapses
		types[name] = seen
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if _, present := types[name]; !present && len(types) < maxInstanceTypes {
			types[name] = old[name]
		}
	}
	return types
}

// largestOf returns the most that a node of any of these types offers, and whether each has been seen.
func largestOf(lesson *cluster.Lesson, types []string) (most cluster.InstanceType, known bool) {
	for i, name := range types {
		one, seen := lesson.Types[name]
		if !seen {
			return cluster.InstanceType{}, false
		}
		limits := maps.Clone(highest(one.AttachLimits, most.AttachLimits))
		maps.DeleteFunc(limits, func(driver string, _ int32) bool {
			_, limitsOne := one.AttachLimits[driver]
			_, limitsOthers := most.AttachLimits[driver]
			return !limitsOne || i > 0 && !limitsOthers
		})
		most = cluster.InstanceType{Allocatable: largest(most.Allocatable, one.Allocatable), AttachLimits: limits, MayHaveGPUs: most.MayHaveGPUs || one.MayHaveGPUs}
	}
	if len(types) == 1 {
		most.Slices = lesson.Types[types[0]].Slices
	}
	return most, len(types) > 0
}

// largest returns the greater amount of each resource.
func largest(a, b resources.List) resources.List {
	if len(b) == 0 || slices.Equal(a, b) {
		return a
	}
	return a.Covering(b)
}

// highest returns the greater limit of each driver. It may be one of its arguments.
func highest(a, b map[string]int32) map[string]int32 {
	if len(b) == 0 || maps.Equal(a, b) {
		return a
	}
	limits := maps.Clone(b)
	for driver, limit := range a {
		limits[driver] = max(limits[driver], limit)
	}
	return limits
}

// orNil gives an empty map the form in which it comes back from storage.
func orNil[V any](values map[string]V) map[string]V {
	if len(values) == 0 {
		return nil
	}
	return values
}
