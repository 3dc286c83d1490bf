package scheduling

import (
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
)

func (s *Scheduler) newSearch(t *tracked, g *askGroup, rights *preemption.Rights) *preemption.Search {
	ask := preemption.Ask{
		Ask: g.Ask(), Book: g.book, Shape: g.shape, Gang: t.Gang(),
		Collected: func(node *placement.Node) resources.List { return s.reserved.collectedFrom(g, node) },
		Sharers:   s.sharersOf,
	}
	return preemption.NewSearch(s.onNodes, s.protections, ask, rights, s.now)
}

func (s *Scheduler) sharersOf(r *preemption.Resident) (sharers []*preemption.Resident) {
	for _, uid := range s.devices.Sharers(r.Pod) {
		sharers = append(sharers, &s.pods[uid].Resident)
	}
	return sharers
}

// displacingSearch may take placeholders alone.
func (s *Scheduler) displacingSearch(t *tracked) *preemption.Search {
	return s.newSearch(t, t.group, preemption.NoRights(t.Pod, t.group.book.Queue))
}

// preemptingSearch has all the rights that the group's first ask has by now.
func (s *Scheduler) preemptingSearch(g *askGroup) *preemption.Search {
	return s.newSearch(g.asks.First(), g, new(preemption.RightsOf(g.Turn.Pod, g.book.Queue, s.policy.Config, g.distrust.mayPreemptFrom(), s.now)))
}

// searchSome makes the searches that wait, and at least one however much the step has spent.
func (s *Scheduler) searchSome() {
	q := &s.waiting.Searches
	repeated := 0
	for first := true; first || !q.Spent(); first = false {
		s.reviewGangs()
		g, repeat := q.Take(s.now)
		if g == nil {
			break
		}
		before := q.Work
		q.Served, q.Work = g, q.Work+attemptWork
		s.waiting.Wake(g)
		s.attempt(askGroupOf(g))
		q.Served = nil
		if repeat {
			repeated += q.Work - before
		}
		if s.attemptSome(); s.work >= workPerStep {
			break // what the search set off comes first
		}
	}
	q.Rest(repeated, s.now)
}
