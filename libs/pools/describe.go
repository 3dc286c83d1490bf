package pools

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// describe builds a pool's value from its descriptions and its nodes.
func (c *Catalog) describe(e *entry) *Pool {
	pool := &Pool{Name: e.name, Source: cluster.SourceClusterAutoscaler, Declared: e.declared, Object: e.object, Reported: e.reported}
	if e.object != nil {
		pool.Source = e.object.Source
	} else if e.declared != nil {
		pool.Source = cluster.SourceDeclared
	}
	usable := make([]*node, 0, len(e.nodes))
	var total resources.Tally
	for _, n := range e.nodes {
		switch n.phase {
		case Usable:
			usable = append(usable, n)
			total.Add(n.object.Allocatable)
		case Joining:
			pool.Joining++
		case Standby:
			pool.Standby++
		}
	}
	pool.Size, pool.Total = len(usable), total.View()
	if pool.Size > 0 {
		e.learned.learn(usable, c.attachLimits)
	}
	pool.setLimits()
	pool.setBackoff()
	pool.Selector, pool.Template = e.selector(), e.template()
	pool.Template.Allocatable = without(pool.Template.Allocatable, c.daemonsOf(&pool.Template))
	return pool
}

func (p *Pool) setLimits() {
	if p.Declared != nil {
		p.Min, p.Max = p.Declared.Min, p.Declared.Max
	}
	if object := p.Object; object != nil {
		if object.Min != nil {
			p.Min = *object.Min
		}
		if object.Max != nil || object.Problem != "" {
			p.Max = object.Max
		}
		// Karpenter's usage includes nodes that are starting or leaving, which must not take back a mark.
		if p.Size >= object.Nodes && p.Joining == 0 {
			p.Exhausted = object.Exhausted
		}
	}
	if least := sumOf(p.Reported, func(group cluster.GroupStatus) *int { return group.Min }); least != nil {
		p.Min = *least
	}
	if most := sumOf(p.Reported, func(group cluster.GroupStatus) *int { return group.Max }); most != nil {
		p.Max = most
	}
}

// sumOf adds up a limit over the groups of a pool, one to a zone. It is nil unless each gives it.
func sumOf(groups []cluster.GroupStatus, limit func(cluster.GroupStatus) *int) *int {
	if len(groups) == 0 {
		return nil
	}
	sum := 0
	for _, group := range groups {
		if limit(group) == nil {
			return nil
		}
		sum += *limit(group)
	}
	return &sum
}

func (p *Pool) setBackoff() {
	if at := slices.IndexFunc(p.Reported, func(group cluster.GroupStatus) bool { return group.BackedOff }); at >= 0 {
		p.Backoff = "Cluster Autoscaler has backed off from pool " + p.Name + " after a failed scale-up"
		if cause := p.Reported[at].Error; cause != "" {
			p.Backoff += ": " + strings.TrimSuffix(cause, ".")
		}
		p.Backoff += "."
	}
}

func (e *entry) byKarpenter() bool {
	return e.object != nil && e.object.Source == cluster.SourceKarpenter
}

func (e *entry) selector() map[string]string {
	switch {
	case e.declared != nil && len(e.declared.NodeSelector) > 0:
		return e.declared.NodeSelector
	case e.byKarpenter():
		return map[string]string{cluster.KarpenterPoolLabel: e.object.Name}
	case e.object != nil && len(e.object.Labels) > 0:
		return e.object.Labels
	case len(e.reported) > 0:
		if name, label := shortName(e.reported[0].Name); label != "" {
			return map[string]string{label: name}
		}
	}
	for _, label := range poolLabels {
		if name, shared := e.learned.labels[label]; shared {
			return map[string]string{label: name}
		}
	}
	return nil
}

// statedSize is each resource as declared, else as reported.
func (e *entry) statedSize() (size resources.List) {
	if e.object != nil {
		size = e.object.Capacity
	}
	if e.declared != nil {
		size = overlay(size, e.declared.Allocatable)
	}
	return size
}

func overlay(under, over resources.List) resources.List {
	if len(under) == 0 {
		return over
	}
	amounts := under.Map()
	maps.Copy(amounts, over.Map())
	return resources.FromMap(amounts)
}

// template lays what is declared over what is reported, over what was learned. It includes the DaemonSets' room.
func (e *entry) template() Template {
	t := Template{Labels: map[string]string{}, Varying: map[string][]corev1.NodeSelectorRequirement{}, Unlisted: AnyLabels}
	unreadable := e.object != nil && e.object.Problem != ""
	if e.declared != nil && !unreadable {
		t.Unlisted = SystemLabels
	}
	types := slices.Sorted(maps.Keys(e.learned.sizes))
	switch {
	case unreadable:
		types = nil
	case e.byKarpenter():
		// Karpenter picks each node for its pods, so those it has say nothing of other types.
		t.Unlisted, types = SystemLabels, allowedTypes(e.object)
	case e.learned.labels != nil:
		t.Unlisted, t.Taints = NoLabels, e.learned.taints
		maps.Copy(t.Labels, e.learned.labels)
		for key := range e.learned.varying {
			t.Varying[key] = nil
		}
		if len(types) > 1 {
			t.unfix(corev1.LabelInstanceTypeStable, corev1.LabelInstanceType)
		}
	}
	if e.object != nil {
		t.require(e.object.Requirements)
		t.state(e.object.Labels, e.object.Taints)
	}
	t.state(e.selector(), nil)
	if e.byKarpenter() {
		t.Labels[cluster.KarpenterPoolLabel] = e.object.Name
	}
	if e.declared != nil {
		t.state(e.declared.Labels, e.declared.Taints)
	}
	// What varies anyway is left out, so that a node in a new zone does not change the template.
	maps.DeleteFunc(t.Varying, func(key string, bounds []corev1.NodeSelectorRequirement) bool {
		_, fixed := t.Labels[key]
		return fixed || bounds == nil && isLocation(key)
	})

	learned, known := e.learned.sizeOf(types)
	stated := e.statedSize()
	t.Allocatable = overlay(learned.allocatable, stated)
	t.DevicesKnown = known || e.declared != nil && len(e.declared.Allocatable) > 0 || stated.Get(resources.CPU) > 0 && stated.Get(resources.Memory) > 0
	if len(learned.attachLimits) > 0 {
		t.AttachLimits = learned.attachLimits
	}
	return t
}

func (t *Template) state(labels map[string]string, taints []corev1.Taint) {
	maps.Copy(t.Labels, labels)
	if len(taints) > 0 {
		t.Taints = taints
	}
	if len(t.Taints) == 0 {
		t.Taints = nil
	}
}

func (t *Template) unfix(keys ...string) {
	for _, key := range keys {
		delete(t.Labels, key)
		t.Varying[key] = nil
	}
}

func (t *Template) require(requirements []corev1.NodeSelectorRequirement) {
	for _, requirement := range requirements {
		t.Varying[requirement.Key] = append(t.Varying[requirement.Key], requirement)
		if requirement.Operator == corev1.NodeSelectorOpIn && len(requirement.Values) == 1 {
			t.Labels[requirement.Key] = requirement.Values[0]
		}
	}
}

// allowedTypes returns the instance types to which a NodePool is limited, or nil.
func allowedTypes(object *cluster.NodeGroup) []string {
	for _, requirement := range object.Requirements {
		if requirement.Key == corev1.LabelInstanceTypeStable && requirement.Operator == corev1.NodeSelectorOpIn {
			return requirement.Values
		}
	}
	return nil
}
