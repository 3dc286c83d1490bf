package pools

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Outlook is what the pools can do for pods of one shape.
type Outlook struct {
	Prospect state.Prospect
	// Pools names, in order, those that could host the pod and can grow; for AtMaximum, those that cannot grow.
	Pools []string
	// Message is whole sentences that change only with their cause. It is empty for CanGrow.
	Message string
}

// maxNamed bounds the pools that one message names.
const maxNamed = 4

// Outlook runs the placement checks on each pool's template. The shape must have been acquired. The answer
// stands until Revision changes or the shape is woken.
func (c *Catalog) Outlook(nodes *placement.Cluster, shape *placement.Shape) Outlook {
	var growing, full, objections []string
	for _, pool := range c.Pools() {
		switch objection := nodes.CheckDraft(shape, pool.Template.draft(shape.Requests)); {
		case objection != "":
			objections = append(objections, "A new node of pool "+pool.Name+" "+objection+".")
		case pool.fullFor(shape.Requests):
			full = append(full, pool.Name)
		default:
			growing = append(growing, pool.Name)
		}
	}
	if len(growing) > 0 || len(c.pools) == 0 && !c.basis.complete {
		return Outlook{Prospect: state.CanGrow, Pools: growing}
	}

	outlook := Outlook{Prospect: state.NoPoolMatches}
	switch {
	case len(full) > 0:
		names := strings.Join(full[:min(len(full), maxNamed)], ", ")
		if len(full) > maxNamed {
			names += " and others"
		}
		outlook = Outlook{state.AtMaximum, full, "Every pool that could host this pod is at its maximum: " + names + ". Raise the maximum, or wait for room."}
	case len(objections) == 0:
		outlook.Message = "No pool is declared or discovered, so no node can be added for this pod."
	default:
		if len(objections) > maxNamed {
			objections = append(objections[:maxNamed], "The other pools cannot host it either.")
		}
		outlook.Message = "No pool could host this pod. " + strings.Join(objections, " ")
	}
	if !c.basis.complete {
		return Outlook{Prospect: state.Doubtful, Message: outlook.Message + " A node is requested in case there is a pool that Tidemark does not know."}
	}
	return outlook
}

// draft has enough of each resource whose amount is not known.
func (t *Template) draft(requests resources.List) placement.Draft {
	allocatable := slices.Clone(requests)
	for i := range allocatable {
		if amount, known := t.Offers(allocatable[i].Name); known {
			allocatable[i].Value = amount
		}
	}
	return placement.Draft{Labels: t.Labels, Taints: t.Taints, Allocatable: allocatable, AttachLimits: t.AttachLimits, Open: t.open}
}

// synonyms are labels that always have the value of a standard one.
var synonyms = map[string]string{
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	"topology.ebs.csi.aws.com/zone":     corev1.LabelTopologyZone,
	"topology.gke.io/zone":              corev1.LabelTopologyZone,
}

func (t *Template) open(key string) (bounds []corev1.NodeSelectorRequirement, open bool) {
	standard, isSynonym := synonyms[key]
	if !isSynonym {
		return t.Varying[key], t.Varies(key)
	}
	if value, known := t.Labels[standard]; known {
		return []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}, true
	}
	bounds = slices.Concat(t.Varying[key], t.Varying[standard])
	for i := range bounds {
		bounds[i].Key = key
	}
	return bounds, true
}
