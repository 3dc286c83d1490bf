package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// FitsEmpty reports whether a pod of the shape could run on such a node if it were empty.
// A node's own Object has only the CSI drivers that have registered. Any other is still to come, with all of them.
func (c *Cluster) FitsEmpty(shape *Shape, template *cluster.Node) bool {
	empty := Template(template, c.storage.limitsOf(template.Name))
	if node := c.nodes[template.Name]; node != nil && node.Object == template {
		empty.drivers, empty.exists = node.drivers, true
	}
	return c.Check(shape, empty) == Accepted
}

// TurnsAway says, after a subject, what keeps a pod of the shape off such a node even when it is empty, if that is something
// that an autoscaler does not foresee of a new node. Until the node has settled, its volumes and drivers may still come.
func (c *Cluster) TurnsAway(shape *Shape, object *cluster.Node, csiNode *cluster.CSINode, settled bool) (objection string) {
	csiNode = cmp.Or(csiNode, &cluster.CSINode{})
	node := Template(object, csiNode.Limits)
	node.drivers = drivers{registered: csiNode.Drivers, migrated: csiNode.Migrated}
	if refusal := c.Check(shape, node); refusal == AttachLimit || refusal == FeatureMissing || settled && (refusal == NoVolume || refusal == DriverMissing) {
		return c.objection(shape, node, refusal)
	}
	return ""
}

// overheadShare is the part of a request, as a divisor, by which an autoscaler may misjudge what a node keeps for itself.
const overheadShare = 5

// FallsShort says, after a subject, why an empty node cannot run a pod of the shape, if it could in the form
// that was expected of it, or if it is only a little too small. Otherwise it returns "".
func (c *Cluster) FallsShort(shape *Shape, object, expected *cluster.Node) string {
	var short resources.List
	for _, request := range shape.Requests {
		if lack := request.Value - expected.Allocatable.Get(request.Name); lack > 0 {
			if resources.IsDevice(request.Name) || lack > request.Value/overheadShare {
				return ""
			}
			short = append(short, resources.Amount{Name: request.Name, Value: lack})
		}
	}
	node := Template(object, nil)
	refusal := c.Check(shape, node)
	if refusal != Tainted && refusal != NoRoom {
		return ""
	}
	hoped := *expected
	if hoped.Allocatable = hoped.Allocatable.Plus(short); !c.FitsEmpty(shape, &hoped) {
		return ""
	}
	for _, request := range shape.Requests {
		if request.Value > 0 && resources.IsDevice(request.Name) && object.Allocatable.Get(request.Name) == 0 {
			return "has never advertised " + request.Name
		}
	}
	return c.objection(shape, node, refusal)
}

// MayBeTurnedAway reports whether TurnsAway could have an objection to the shape.
func (s *Shape) MayBeTurnedAway() bool {
	return len(s.constraints.Claims)+len(s.constraints.Disks)+len(s.constraints.Features) > 0
}

// Draft is a node that does not exist yet, and whose labels may not all be known.
type Draft struct {
	Labels       map[string]string
	Taints       []corev1.Taint
	Allocatable  resources.List
	AttachLimits map[string]int32
	// Slices is those of a node like it, or nil.
	Slices []*cluster.ResourceSlice
	// Open reports whether a label that is not in Labels may yet be set, and within which bounds.
	Open func(key string) (bounds []corev1.NodeSelectorRequirement, open bool)
}

const (
	// templateName is a name and a label value that no real node has and no pod asks for.
	templateName = "tidemark-new-node"
	// maxTrials bounds the combinations of labels that are tried. Past it, the pod has the benefit of the doubt.
	maxTrials = 512
)

// CheckDraft returns "" if some node that matches the draft could run a pod of the shape. Otherwise it
// returns what is wrong with the best of them, to follow a subject: "has the taint ...".
// What depends on other pods counts in the pod's favour, since they may be gone when the node comes.
// So do the features that it will declare and the CSI drivers that it will have, which no pool states.
func (c *Cluster) CheckDraft(shape *Shape, draft Draft) string {
	labels := map[string]string{}
	maps.Copy(labels, draft.Labels)
	labels[corev1.LabelHostname] = templateName
	node := Template(&cluster.Node{Name: templateName, Labels: labels, Taints: draft.Taints, Allocatable: draft.Allocatable, Slices: draft.Slices}, draft.AttachLimits)
	node.Object.Features = shape.Class.features
	choices := c.labelChoices(shape, labels, draft.Open)

	furthest, objection := Accepted, ""
	for trial := range maxTrials {
		if !choose(labels, choices, trial) {
			return objection
		}
		refusal := c.Check(shape, node)
		if refusal == Accepted || c.mayPass(shape, refusal) {
			return ""
		}
		if refusal > furthest {
			furthest, objection = refusal, c.objection(shape, node, refusal)
		}
		if refusal != NotSelected && refusal != VolumeUnreachable && refusal != NoVolume && refusal != NoDevices {
			return objection // no label changes it
		}
	}
	return ""
}

// mayPass reports whether a refusal could be over by the time that a new node has joined.
func (c *Cluster) mayPass(shape *Shape, refusal Refusal) bool {
	switch refusal {
	case ClaimInUse, Skewed, Affinity, AntiAffinity:
		return true
	case NoVolume:
		// A node brings its own storage capacity, and may bring local volumes.
		return slices.ContainsFunc(c.planOf(shape).unbound, func(u *unboundClaim) bool { return u.needsCapacity || u.class == nil || u.node != "" })
	default:
		return false
	}
}

// objection says, after a subject, why a node refuses a shape. It names nothing that drifts.
func (c *Cluster) objection(shape *Shape, node *Node, refusal Refusal) string {
	switch refusal {
	case Tainted:
		for _, taint := range node.Object.Taints {
			if taint.Effect != corev1.TaintEffectPreferNoSchedule && !shape.Class.tolerates(&taint) {
				return "has the taint " + taint.ToString() + ", which the pod does not tolerate"
			}
		}
	case NotSelected:
		for _, key := range slices.Sorted(maps.Keys(shape.Class.nodeSelector)) {
			if value, has := node.Object.Labels[key]; !has || value != shape.Class.nodeSelector[key] {
				return "does not match the pod's node selector " + key + "=" + shape.Class.nodeSelector[key]
			}
		}
		return "does not match the pod's node affinity" + unmet(shape.Class.required.selector, node.Object.Labels)
	case FeatureMissing:
		for _, feature := range shape.Class.features {
			if !slices.Contains(node.Object.Features, feature) {
				return "does not declare the feature " + feature + ", which the pod needs"
			}
		}
	case NoRoom:
		for _, amount := range shape.Requests {
			if amount.Value > node.Free().Get(amount.Name) {
				return "is too small for the pod's request of " + amount.String()
			}
		}
	case NoDevices:
		return "has no devices that the pod's resource claims could use"
	case VolumeUnreachable:
		return c.unreachable(shape, node)
	case NoVolume:
		for _, claim := range c.planOf(shape).unbound {
			if claim.class != nil && !claim.class.reach.matches("", node.Object.Labels) {
				return fmt.Sprintf("is outside the topology of the storage class %q%s", claim.Class, unmet(claim.class.Topology, node.Object.Labels))
			}
		}
	case AttachLimit:
		counts := map[string]int32{}
		for _, disk := range c.planOf(shape).disks {
			counts[disk.Driver]++
			if limit, limited := node.attachLimits[disk.Driver]; limited && counts[disk.Driver] > limit {
				return fmt.Sprintf("has an attach limit of %d volumes for %s, and the pod has more", limit, disk.Driver)
			}
		}
	}
	return "cannot take the pod: " + refusal.String()
}

func (c *Cluster) unreachable(shape *Shape, node *Node) string {
	plan, labels := c.planOf(shape), node.Object.Labels
	for _, v := range plan.bound {
		if !node.reaches(v) {
			return fmt.Sprintf("cannot reach the pod's volume %q%s", v.Name, unmet(v.Affinity, labels))
		}
	}
	var places []string
	for _, rule := range plan.zones {
		if !inZones([]zoneRule{rule}, labels) {
			places = append(places, formatRequirement(corev1.NodeSelectorRequirement{Key: rule.key, Operator: corev1.NodeSelectorOpIn, Values: rule.values}))
		}
	}
	return "cannot reach the pod's volumes, which need " + strings.Join(distinct(places), " and ")
}

// unmet names a requirement of the selector that the labels fail, as a clause, or returns "".
func unmet(selector *corev1.NodeSelector, labels map[string]string) string {
	for _, requirement := range requirementsOf(selector) {
		if !allOf(requirement).matches("", labels) {
			return ", which needs " + formatRequirement(requirement)
		}
	}
	return ""
}

// formatRequirement writes a requirement as kubectl does, with its first few values.
func formatRequirement(r corev1.NodeSelectorRequirement) string {
	const most = 5
	values := strings.Join(r.Values[:min(most, len(r.Values))], ",")
	if len(r.Values) > most {
		values += ",..."
	}
	switch {
	case r.Operator == corev1.NodeSelectorOpExists:
		return r.Key
	case r.Operator == corev1.NodeSelectorOpDoesNotExist:
		return "!" + r.Key
	case r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1:
		return r.Key + "=" + values
	default:
		return fmt.Sprintf("%s %s (%s)", r.Key, strings.ToLower(string(r.Operator)), values)
	}
}
