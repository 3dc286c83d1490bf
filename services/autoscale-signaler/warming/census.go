package warming

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// census keeps a buffer's placeholders counted and in order, so that no step has to visit them all.
// A placeholder is filed again when it, its node's state, its buffer's seat or its write changes.
type census struct {
	// present counts those that are not terminating, and warm all that are warm.
	present, warm int

	// These cover the ones that are neither terminating nor outdated. Only the counts of current are set.
	current          state.BufferStatus
	marked, hindered *fitindex.Index[*placeholder]
	charges          chargeCensus

	// These hold the ones that could be deleted, the first to go first.
	outdated, pending *fitindex.Index[*placeholder]
	bound             shrinkOrder
}

// placeholder is one of Tidemark's own pods, and how it was last filed.
type placeholder struct {
	*cluster.Pod
	warm, current bool
	charges       resources.List
	places        []*fitindex.Entry[*placeholder]
	inShrinkOrder *fitindex.Entry[*placeholder]
}

func oldestFirst(a, b *placeholder) int   { return cluster.CompareAge(a.Pod, b.Pod) }
func youngestFirst(a, b *placeholder) int { return oldestFirst(b, a) }

func newCensus() census {
	return census{
		charges:  chargeCensus{},
		marked:   fitindex.New(func(a, b *placeholder) int { return b.Condition.Since.Compare(a.Condition.Since) }),
		hindered: fitindex.New(oldestFirst),
		outdated: fitindex.New(oldestFirst),
		pending: fitindex.New(func(a, b *placeholder) int {
			return cmp.Or(order.FalseFirst(a.Marked(), b.Marked()), youngestFirst(a, b))
		}),
		bound: newShrinkOrder(),
	}
}

func (w *Warmer) file(b *buffer, p *placeholder) {
	c, n := &b.census, w.nodes[p.Node]
	p.warm, p.current = p.Running && n.state() == usable, !p.Terminating && !b.outdates(p.Pod, n)
	p.charges = w.chargesOf(p.UID, nil)
	c.count(p, 1)
	if p.current && p.Marked() {
		p.enter(c.marked)
	}
	if p.current && p.Hindrance() != "" {
		p.enter(c.hindered)
	}
	switch {
	case p.Terminating || b.writes[p.Name] != nil:
	case !p.current:
		p.enter(c.outdated)
	case p.Node == "":
		p.enter(c.pending)
	default:
		c.bound.add(p, n)
	}
}

func (p *placeholder) enter(index *fitindex.Index[*placeholder]) {
	p.places = append(p.places, index.Insert(p, fitindex.Size{}))
}

func (c *census) unfile(p *placeholder) {
	c.count(p, -1)
	c.bound.remove(p)
	for _, place := range p.places {
		place.Remove()
	}
	p.places = nil
}

func (w *Warmer) refile(b *buffer, p *placeholder) {
	b.census.unfile(p)
	w.file(b, p)
}

func (c *census) count(p *placeholder, sign int) {
	if !p.Terminating {
		c.present += sign
	}
	if p.warm {
		c.warm += sign
	}
	if p.current {
		c.charges.count(p.charges, sign)
		var one state.BufferStatus
		one.Count(p.Pod, p.warm)
		c.current.Bound += sign * one.Bound
		c.current.Pending += sign * one.Pending
		c.current.Warm += sign * one.Warm
		c.current.Marked += sign * one.Marked
	}
}

// outdates is false while the buffer's pool is unknown, which may be a passing fault of discovery.
func (b *buffer) outdates(pod *cluster.Pod, n *node) bool {
	if n.state() == cordoned {
		// The replacement of a placeholder that tolerates the cordon would only come back to this node.
		cordon := []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
		if b.seat == nil || !tolerates(b.seat.tolerations, cordon) {
			return true
		}
	}
	return b.queueMissing || b.seat != nil && pod.Labels.Get(cluster.RevisionLabel) != b.seat.revision
}
