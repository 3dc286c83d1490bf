package scheduling

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// recount counts every pod under new limits, and returns the asks that have no node, oldest first.
func (s *Scheduler) recount() (asks []*tracked) {
	if s.waiting != nil {
		for _, g := range s.waiting.groups {
			s.cluster.Release(g.shape)
			s.dropOptions(g)
		}
	}
	s.waiting, s.lines = s.newWaitlist(), newLines(s.lines.largest)
	s.cluster.SetPolicy(s.policy.Config.Partition.SpreadNodes, s.policy.Config.Partition.ResourceWeights)
	s.pools.catalog.SetSettings(s.policy.Config.Settings)
	s.holds, s.nominees.debts = alarms.Set[*tracked]{}, debts{byMeter: map[*quota.Meter]*meterDebts{}}
	for _, j := range s.joining.all {
		j.empty()
	}
	s.onNodes.ForgetQueues()
	clear(s.reserved)
	clear(s.byUnseenNamespace)
	s.attempts.progressDue = true

	var counted []*tracked
	for _, key := range slices.SortedFunc(maps.Keys(s.gangs.byID), func(a, b cluster.GangID) int { return strings.Compare(a.Key(), b.Key()) }) {
		n := s.gangs.byID[key]
		n.ask.group, n.ask.groupEntry, n.ask.state = nil, nil, idle
		n.ask.standing.forgetLine()
		s.dropSquads(n)
		n.party, n.absentModels = nil, nil
		s.gangs.touch(n)
		for _, t := range n.vacancies.held {
			t.Book = nil
			defer s.charge(t, n.account)
		}
	}
	for _, t := range s.pods {
		t.Book, t.group, t.groupEntry = nil, nil, nil
		t.standing.forgetLine()
		if t.Pod != nil && t.Pod.Managed && (t.state.onNode() || !s.retries.Has(t)) {
			counted = append(counted, t)
		}
	}
	// Oldest first, since its first pod gives an application its age.
	slices.SortFunc(counted, oldestFirst)
	var nominees []*tracked
	for _, t := range counted {
		switch {
		case t.state == nominated:
			nominees = append(nominees, t)
			fallthrough
		case t.state.assumed():
			s.charge(t, t.binding.account)
		case t.state == bound:
			s.charge(t, s.policy.Tree.AccountOf(t.Pod))
		default:
			s.release(t)
			s.enqueue(t)
			asks = append(asks, t)
		}
	}
	for _, t := range nominees {
		t.binding.debts = nil
		s.nominees.debts.open(t, make([]int64, len(t.Book.Meters)))
		s.review(t)
	}
	s.takeBackHeld(counted)
	return asks
}

// resume gives the asks back what their attempts and their pods say that they had, before anyone else is tried.
func (s *Scheduler) resume(asks []*tracked) {
	if len(asks) == 0 {
		return
	}
	s.reviewGangs()
	for _, t := range asks {
		s.resumeNomination(t)
		s.resumePreparation(t)
		s.resumeLaunch(t)
	}
	for _, t := range asks {
		if t.asker() == t || t.leads() {
			s.resumeReservation(t.asker())
		}
	}
}

// resumePreparation assumes an ask again whose volume is on its way, or whose claims are allocated, before anyone else is tried.
func (s *Scheduler) resumePreparation(t *tracked) {
	if g := t.group; t.state == inGroup && s.cluster.Obstacle(g.shape) == "" && (s.cluster.VolumeUnderway(g.shape) || s.devices.IsAllocated(t.Pod)) &&
		!s.isUnaimed(g) && g.spent == "" && g.book.Fits(g.Ask()) {
		s.placeNow(t)
	}
}
