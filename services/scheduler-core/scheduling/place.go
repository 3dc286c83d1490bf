package scheduling

import (
	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
)

// attempt is part 2 of the rule. The group's oldest ask is placed, or waits for a node that is joining,
// or preempts. If it can do none of these, the whole group is blocked on what stopped it.
func (s *Scheduler) attempt(g *askGroup) {
	t := g.asks.First()
	s.waiting.PassOn(g.Group)
	if g.gang != nil {
		s.attemptParty(g.gang)
		return
	}
	if g.split {
		s.reshape(g)
		return
	}
	if obstacle := s.cluster.Obstacle(g.shape); obstacle != "" {
		s.waiting.SetAside(g.Group)
		s.setVerdict(g, verdict{outcome: state.Blocked, message: obstacle})
		return
	}
	if moved := s.aim(g); moved {
		return
	}
	if g.spent != "" {
		s.awaitBudget(g)
		return
	}
	withinQuota := g.book.Fits(g.Ask())
	switch {
	case withinQuota && s.placeNow(t):
	case s.cluster.Undecided(g.shape):
		s.awaitTurn(g)
	case s.abandonClaims(t):
	case g.distrust.wasRefused():
		s.rehearse(t, g.book.Account)
	case withinQuota && g.joining != nil:
		s.waiting.BlockOnRoom(g.Group, preemption.Nobody)
		s.judge(g)
	case withinQuota && s.awaitJoiningNode(t):
	default:
		s.preemptOrBlock(t, withinQuota)
	}
}

// placeNow places an ask if some node fits it with nothing but placeholders giving way, and reports whether it did.
func (s *Scheduler) placeNow(t *tracked) bool {
	g := t.group
	if s.placeDaemon(t) {
		return true
	}
	if !g.placeholder && !g.distrust.wasRefused() {
		node := s.find(g, nil)
		if node == nil {
			return false
		}
		if placed := s.placeOn(t, node); placed {
			return true
		}
		// The placeholders on that node cannot be deleted, so look for one without any in the way.
	}
	node := s.find(g, func(node *placement.Node) bool { return s.onNodes.FitsBesidePlaceholders(g.shape, node) })
	return node != nil && s.placeOn(t, node)
}

// find returns the best node that fits the group beside what is reserved, and that the caller accepts if it has a say.
func (s *Scheduler) find(g *askGroup, accept func(*placement.Node) bool) *placement.Node {
	return s.cluster.FindWhere(g.shape, func(node *placement.Node) bool {
		s.work++
		return preemption.FitsBeside(g.shape, node, s.reserved.From(g.Group, node)) && (accept == nil || accept(node))
	})
}

func (s *Scheduler) preemptOrBlock(t *tracked, withinQuota bool) {
	g, searches := t.group, &s.waiting.Searches
	search := s.preemptingSearch(g)
	short := search.BeyondReach()
	remembers := withinQuota && g.reservation == nil && !g.placeholder
	var found preemption.Plan
	switch {
	case short != nil || withinQuota && !search.MayFindRoom():
	case remembers && s.waiting.failures.Foretell(search, s.now):
	case !searches.Allows(g.Group):
		s.blockOn(g, search.FirstShort(), preemption.Nobody)
		searches.PutOff(g.Group)
		return
	default:
		found, short = s.findPlan(g, search, withinQuota)
		searches.Work += search.Visits
		if remembers && found.Node == nil {
			s.waiting.failures.Note(search)
		}
	}
	switch {
	case s.cluster.Undecided(g.shape):
		// A victim may have been taken, or a node passed over, only for lack of time.
		s.awaitTurn(g)
	case found.Node != nil:
		g.Succeeded()
		s.preempt(t, found)
	case g.joining == nil && s.preemptOnOtherModel(t):
	case short != nil && g.joining != nil:
		s.move(t, nil)
	case short == nil && !withinQuota && g.joining == nil && s.awaitJoiningNode(t):
	default:
		s.block(g, short, search)
	}
}

// findPlan returns the cheapest plan, or else the meter that preemption cannot relieve, if that is the trouble.
func (s *Scheduler) findPlan(g *askGroup, search *preemption.Search, withinQuota bool) (found preemption.Plan, short *quota.Meter) {
	forQuota, short := search.QuotaCandidates()
	if short != nil {
		return preemption.Plan{}, short
	}
	if !withinQuota {
		found.Node = s.find(g, nil)
	}
	if found.Node == nil && search.MayFindRoom() {
		s.cluster.WatchPeers(g.shape)
		found = search.CheapestRoom(s.cluster.Nodes())
	}
	if found.Node != nil && !withinQuota {
		found = search.AddQuota(found, forQuota)
	}
	return found, nil
}

func (s *Scheduler) blockOn(g *askGroup, short *quota.Meter, displaces int32) {
	if short != nil {
		s.waiting.BlockOnQuota(g.Group, short, displaces)
	} else {
		s.waiting.BlockOnRoom(g.Group, displaces)
	}
}

// settleRights says what the accountant may count on preempting for a group that found no victims. It returns the
// priority below which running pods count as room for the group.
func (s *Scheduler) settleRights(g *askGroup, short *quota.Meter, search *preemption.Search) (displaces int32) {
	rights := search.Rights
	g.rights = rights.Rights
	// The accountant goes by sums. Where those promise more than the pods can give, it must not count on any.
	if misleading := short != nil && search.SumsSuffice(); misleading || len(g.book.Meters) == 0 {
		g.rights, search.Protected = state.Rights{}, search.Protected || misleading
	}
	if rights.ByPriority && !search.Protected {
		return g.Turn.Pod.Priority
	}
	return preemption.Nobody
}

// remindOf has a blocked group's search repeated where it could succeed though nothing is freed.
func (s *Scheduler) remindOf(g *askGroup, search *preemption.Search) {
	if at := alarms.Earliest(search.Rights.DelayEnds, search.RetryAt); !at.IsZero() {
		s.waiting.Delays.Set(g.Group, at)
	}
	if search.Protected || search.Rights.ByGuarantee {
		s.waiting.Searches.Remind(g.Group, s.now)
	}
}

func (s *Scheduler) block(g *askGroup, short *quota.Meter, search *preemption.Search) {
	s.blockOn(g, short, s.settleRights(g, short, search))
	s.remindOf(g, search)
	s.watchOtherModels(g)
	s.judge(g)
	if short != nil && g.reservation != nil {
		s.lines.review(g.reservation.owner, s.now)
	}
}
