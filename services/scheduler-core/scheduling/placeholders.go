package scheduling

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/schemas"
)

// The placement engine is told that a placeholder requests nothing, so nodes are filtered and
// scored for a real pod as if placeholders were absent. The seating keeps what they really use.

// footprintOf is a pod as the placement engine sees it.
func footprintOf(pod *cluster.Pod) *cluster.Pod {
	if !pod.Placeholder {
		return pod
	}
	weightless := *pod
	weightless.Requests = nil
	return &weightless
}

// unoccupied reports whether the shape fits beside the node's placeholders.
func (s *seating) unoccupied(shape *placement.Shape, node *placement.Node) bool {
	row := s.on(node.Name)
	if row.placeholders == 0 {
		return true
	}
	for _, wanted := range shape.Requests {
		if wanted.Value > node.Free().Get(wanted.Name)-row.spare.Get(wanted.Name) {
			return false
		}
	}
	return true
}

// takeSeat places an ask on a node that fits it, displacing the placeholders in its way.
func (s *Scheduler) takeSeat(t *tracked, node *placement.Node) bool {
	if s.seats.unoccupied(t.cohort.shape, node) {
		s.assume(t, node)
		return true
	}
	search := s.newSearch(t, &rights{asker: t.pod, queue: t.cohort.book.Queue})
	candidates, _ := search.candidates(slices.DeleteFunc(slices.Clone(s.seats.on(node.Name).pods), func(t *tracked) bool { return !t.pod.Placeholder }))
	victims, enough := search.makeRoom(node, candidates)
	if enough {
		s.preempt(t, plan{node, victims})
	}
	return enough
}

// evictCrowded removes, newest first, the placeholders whose quota real pods have taken.
func (s *Scheduler) evictCrowded() {
	if s.crowded.IsZero() || s.crowded.After(s.now) {
		return
	}
	s.crowded = time.Time{}
	for _, t := range slices.Backward(slices.SortedFunc(slices.Values(s.seats.placeholders), oldestFirst)) {
		switch {
		case t.book == nil || t.pod.Terminating || !t.book.Crowded(quota.LoadOf(t.pod)):
		case t.immovableUntil.After(s.now):
			s.crowded = alarms.Earliest(s.crowded, t.immovableUntil)
		case t.revocable():
			s.requeue(t)
		default:
			s.evict(&victim{tracked: t, cause: schemas.PreemptedAsPlaceholder}, schemas.Pod{})
		}
	}
}
