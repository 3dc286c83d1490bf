package pools

import (
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Outlook is what the pools can do for pods of one shape.
type Outlook struct {
	Prospect state.Prospect
	// Pools names, in order, those that could host the pod and can grow; for Paused and AtMaximum, those that are so.
	Pools []string
	// Message is whole sentences that change only with their cause. It is empty for CanGrow.
	Message string
}

// maxNamed bounds the pools that one message names.
const maxNamed = 4

// answer is what one pool can do for a pod. The best comes last.
type answer int

const (
	refuses answer = iota
	atMaximum
	// unlikely is a pool whose nodes have a taint that the pod does not tolerate, and that nothing declares.
	unlikely
	paused
	grows
)

// Outlook runs the placement checks on each pool's options. The shape must have been acquired. The answer
// stands until Revision changes or the shape is woken.
func (c *Catalog) Outlook(nodes *placement.Cluster, shape *placement.Shape) Outlook {
	var names, causes [grows + 1][]string
	for _, pool := range c.Pools() {
		best, cause := pool.answerTo(nodes, shape)
		names[best], causes[best] = append(names[best], pool.Name), append(causes[best], cause)
	}
	if len(names[grows]) > 0 || len(c.pools) == 0 && !c.basis.complete {
		return Outlook{Prospect: state.CanGrow, Pools: names[grows]}
	}
	outlook := Outlook{Prospect: state.NoPoolMatches}
	switch {
	case len(names[paused]) > 0:
		return Outlook{state.Paused, names[paused], firstFew(causes[paused], " ", " The other pools are paused too.")}
	case len(names[unlikely]) > 0:
		return Outlook{Prospect: state.Doubtful, Message: firstFew(causes[unlikely], " ", "")}
	case len(names[atMaximum]) > 0:
		full := firstFew(causes[atMaximum], ", ", " and others")
		outlook = Outlook{state.AtMaximum, names[atMaximum], "Every pool that could host this pod is at its maximum: " + full + ". Raise the maximum, or wait for room."}
	case len(names[refuses]) > 0:
		outlook.Message = "No pool could host this pod. " + firstFew(causes[refuses], " ", " The other pools cannot host it either.")
	default:
		outlook.Message = "No pool is declared or discovered, so no node can be added for this pod."
	}
	if !c.basis.complete {
		return Outlook{Prospect: state.Doubtful, Message: outlook.Message + " A node is requested in case there is a pool that Tidemark does not know."}
	}
	return outlook
}

func firstFew(causes []string, separator, rest string) string {
	if len(causes) <= maxNamed {
		return strings.Join(causes, separator)
	}
	return strings.Join(causes[:maxNamed], separator) + rest
}

// answerTo returns the answer of the pool's best option, and its cause.
func (p *Pool) answerTo(nodes *placement.Cluster, shape *placement.Shape) (best answer, cause string) {
	for i := range p.options {
		if answer, why := p.options[i].answerTo(nodes, shape); i == 0 || answer > best {
			best, cause = answer, why
		}
		if best == grows {
			break
		}
	}
	return best, cause
}

func (o *option) answerTo(nodes *placement.Cluster, shape *placement.Shape) (answer, string) {
	draft := o.template.draft(shape.Requests)
	if objection := nodes.CheckDraft(shape, draft); objection != "" {
		return refuses, "A new node of pool " + o.pool + " " + objection + "."
	}
	if limit := o.limitFor(shape.Requests); limit != "" {
		return atMaximum, limit
	}
	if draft.Taints = o.template.lastingTaints; len(draft.Taints) > 0 {
		if objection := nodes.CheckDraft(shape, draft); objection != "" {
			return unlikely, "Each node of pool " + o.pool + " " + objection + "."
		}
	}
	if o.pause != "" {
		return paused, o.pause
	}
	return grows, ""
}

// draft has enough of each resource whose amount is not known.
func (t *Template) draft(requests resources.List) placement.Draft {
	allocatable := slices.Clone(requests)
	for i := range allocatable {
		if amount, known := t.Offers(allocatable[i].Name); known {
			allocatable[i].Value = amount
		}
	}
	return placement.Draft{Labels: t.Labels, Taints: t.statedTaints, Allocatable: allocatable, AttachLimits: t.attachLimits, Slices: t.slices, Open: t.open}
}
