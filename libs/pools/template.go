package pools

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Template is what a new node of a pool would be like.
type Template struct {
	// Labels are those whose values are known.
	Labels map[string]string
	// Taints are those that are declared or reported or, with none, those that its nodes have had.
	Taints []corev1.Taint
	// Allocatable is what DaemonSets leave of the resources whose amounts are known. See Offers.
	Allocatable resources.List

	// varying bounds labels whose values differ from node to node. With no requirement, a key may have any value or none.
	varying map[string][]corev1.NodeSelectorRequirement
	// unlisted says which other labels the node may turn out to have, and ownLabels which of them no provider sets.
	unlisted  unlisted
	ownLabels map[string]bool
	// statedTaints rule a pod out. A taint that was only seen may be passing, so those that have
	// outlasted a node's start, lastingTaints, merely cast doubt.
	statedTaints, lastingTaints []corev1.Taint
	// The node has no accelerator, or no other device, that Allocatable leaves out.
	// Only nodes can show that it has none of a class: an operator who declares its size need not know of classes.
	acceleratorsKnown, devicesKnown, classesKnown bool
	// slices is nil if no node has shown what its devices are like.
	slices []*cluster.ResourceSlice
	// size is Allocatable before the DaemonSets' room, daemons, is taken from it.
	size, daemons resources.List
	attachLimits  map[string]int32
}

// Offers returns how much of a resource a new node has for pods, and whether that is known.
func (t *Template) Offers(name string) (amount int64, known bool) {
	amount, known = t.Allocatable.Lookup(name)
	if resources.IsClass(name) {
		return amount, known || t.classesKnown
	}
	if resources.IsAccelerator(name) {
		return amount, known || t.acceleratorsKnown
	}
	return amount, known || t.devicesKnown && resources.IsDevice(name)
}

// templateOf describes a new node that is of one of these instance types. It lays what is declared
// over what a lesson has, over what is reported; labels and taints that are reported need no lesson.
func (c *Catalog) templateOf(e *entry, lesson *cluster.Lesson, types []string) Template {
	t := Template{Labels: map[string]string{}, varying: map[string][]corev1.NodeSelectorRequirement{}, unlisted: anyLabels}
	switch {
	case e.object != nil && e.object.Problem != "":
		types = nil
	case e.byKarpenter() || e.declared != nil && len(lesson.Types) == 0:
		t.unlisted = providerLabels
	case len(lesson.Types) > 0:
		t.learn(lesson, e.settled, e.showsAll(types...))
	}
	if e.object != nil {
		t.require(e.object.Requirements)
		t.state(e.object.Labels, e.object.Taints)
		t.report(e.object)
	}
	t.state(e.selector(), nil)
	if e.byKarpenter() {
		t.Labels[cluster.KarpenterPoolLabel], t.ownLabels = e.object.Name, c.ownLabels
	}
	if seen, known := largestOf(lesson, types); known {
		t.see(seen, e.showsAll(types...))
	}
	if e.declared != nil {
		t.state(e.declared.Labels, e.declared.Taints)
	}
	// Karpenter picks each node for its pods, whatever size the pool is declared to have.
	if !e.byKarpenter() {
		t.declare(e.declaredSize())
	}
	return t
}

// finish takes the DaemonSets' room, once the template is otherwise whole.
func (c *Catalog) finish(t Template) Template {
	pairLabels(t.Labels)
	// What varies anyway is left out, so that a node in a new zone does not change the template.
	maps.DeleteFunc(t.varying, func(key string, bounds []corev1.NodeSelectorRequirement) bool {
		_, fixed := t.Labels[key]
		return fixed || bounds == nil && isLocation(key)
	})
	t.size = c.inventory.WithResources(t.size)
	t.daemons = c.daemonsOf(&t)
	t.Allocatable = without(t.size, t.daemons)
	return t
}

func (t *Template) learn(lesson *cluster.Lesson, settled, showsAll bool) {
	t.Taints = lesson.Taints
	if settled {
		t.lastingTaints = lesson.Taints
	}
	if len(lesson.Varying) < maxVaryingLabels {
		if t.unlisted = providerLabels; showsAll {
			t.unlisted = noLabels
		}
	}
	maps.Copy(t.Labels, lesson.Labels)
	for _, key := range lesson.Varying {
		t.varying[key] = nil
	}
}

func (t *Template) state(labels map[string]string, taints []corev1.Taint) {
	maps.Copy(t.Labels, labels)
	if taints = slices.DeleteFunc(slices.Clone(taints), isWellKnownStartupTaint); len(taints) > 0 {
		t.Taints, t.statedTaints, t.lastingTaints = taints, taints, nil
	}
}

func (t *Template) require(requirements []corev1.NodeSelectorRequirement) {
	for _, requirement := range requirements {
		t.varying[requirement.Key] = append(t.varying[requirement.Key], requirement)
		if requirement.Operator == corev1.NodeSelectorOpIn && len(requirement.Values) == 1 {
			t.Labels[requirement.Key] = requirement.Values[0]
		}
	}
}

// report takes in a group's annotations. They count a machine's GPUs, which its node may offer under other names,
// so they settle only that there are none. Cluster API may leave GPUs to a machine template, which is not read.
func (t *Template) report(group *cluster.NodeGroup) {
	t.size = group.Capacity
	counted := slices.ContainsFunc(t.size, func(a resources.Amount) bool { return resources.IsAccelerator(a.Name) })
	whole := group.Source == cluster.SourceOpenShift && t.size.Get(resources.CPU) > 0 && t.size.Get(resources.Memory) > 0
	t.acceleratorsKnown = (counted || whole) && t.size.Accelerators() == 0
}

// see lays what nodes have shown over what is reported. GPUs that they have not shown yet may still come,
// and so may any device unless they are taken to show all.
func (t *Template) see(seen cluster.InstanceType, showsAll bool) {
	if seen.Allocatable.Accelerators() > 0 {
		t.size = slices.DeleteFunc(slices.Clone(t.size), func(a resources.Amount) bool { return resources.IsAccelerator(a.Name) })
	}
	awaited := seen.MayHaveGPUs || t.size.Accelerators() > 0
	shown := slices.DeleteFunc(slices.Clone(seen.Allocatable), func(a resources.Amount) bool { return a.Value == 0 && resources.IsDevice(a.Name) })
	t.size, t.attachLimits = overlay(t.size, shown), seen.AttachLimits
	t.acceleratorsKnown, t.devicesKnown = !awaited && (showsAll || t.acceleratorsKnown), showsAll
	t.classesKnown, t.slices = !awaited && showsAll, seen.Slices
}

// declare takes in the operator's word. It leaves out the network interfaces and the like that every node of a cloud gets.
func (t *Template) declare(size resources.List) {
	if slices.ContainsFunc(size, func(a resources.Amount) bool { return resources.IsClass(a.Name) && a.Value != t.size.Get(a.Name) }) {
		t.slices = nil
	}
	// Nodes that have yet to show the declared GPUs have not shown in which form they come.
	t.classesKnown = t.classesKnown && (size.Accelerators() == 0 || t.size.Accelerators() > 0)
	t.size, t.acceleratorsKnown = overlay(t.size, size), t.acceleratorsKnown || len(size) > 0
}

func overlay(under, over resources.List) resources.List {
	if len(under) == 0 || len(over) == 0 {
		return slices.Concat(under, over)
	}
	return under.Overlaid(over)
}
