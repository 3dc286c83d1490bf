package scheduling

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
)

// trialWork is what a party that does not fit costs, in visits, besides the nodes and pods that are looked at.
const trialWork = 200

// attemptParty is attempt for a gang: the whole party is placed, or has all its victims, or is blocked.
func (s *Scheduler) attemptParty(n *gang) {
	p, g, searches := n.party, n.ask.group, &s.waiting.Searches
	if obstacle := s.obstacleTo(p); obstacle != p.obstacle {
		p.obstacle = obstacle
		s.gangs.touch(n)
	}
	if p.obstacle != "" {
		s.noteFailure(n)
		s.waiting.SetAside(g.Group)
		s.endPurchase(n)
		s.setVerdict(g, verdict{outcome: state.Blocked, message: p.obstacle})
		return
	}
	// Trials that fail are as dear as searches for victims, and wait their turn with those.
	if p.failed && !p.late && g.reservation == nil && g.spent == "" && !searches.Allows(g.Group) {
		s.waiting.SetAside(g.Group)
		searches.Repeat(g.Group)
		return
	}
	if changed := s.aimParty(n); changed {
		return
	}
	if g.spent != "" {
		s.endPurchase(n)
		s.awaitBudget(g)
		return
	}
	seater, withinQuota := s.newSeater(n), g.book.Fits(g.Ask())
	defer func() { s.work += seater.visits }()
	free := seater.seatWhole()
	switch {
	case withinQuota && free.whole():
		s.launchParty(n, free, false)
		return
	case p.late && s.launchSome(n, free):
		return
	case s.isUndecided(p):
		s.awaitTurn(g)
		return
	}
	free, outlook := seater.shortfall(free)
	if withinQuota && s.mayStartInDebt(n, &free, &outlook) {
		s.launchParty(n, free, false)
		return
	}

	search := s.preemptingSearch(g)
	short := search.BeyondReach()
	if short == nil && !outlook.prospect.HasNode() && (!withinQuota || search.MayFindRoom()) {
		if _, short = search.QuotaCandidates(); short == nil {
			if found := seater.seatWithVictims(search); s.isUndecided(p) {
				s.awaitTurn(g)
				return
			} else if found.whole() {
				g.Succeeded()
				s.launchParty(n, found, !withinQuota)
				return
			}
		}
	}
	if short == nil && free.whole() {
		short = search.FirstShort()
	}
	searches.Work += trialWork + seater.visits + search.Visits
	s.noteFailure(n)
	s.blockParty(n, short, search, &free, &outlook)
}

// obstacleTo says why no node would help a party, or returns "". A late member holds up no other.
func (s *Scheduler) obstacleTo(p *party) (obstacle string) {
	for _, q := range p.squads {
		for _, place := range q.places {
			switch cause := s.obstacleFor(place.shape); {
			case cause == "" && p.late:
				return ""
			case cause == "" || obstacle != "":
			case place.member == nil:
				obstacle = "Its gang cannot start because of a role that it declares. " + cause
			default:
				obstacle = heldUpBy(place.pod, cause)
			}
		}
	}
	return obstacle
}

func (s *Scheduler) obstacleFor(shape *placement.Shape) string {
	if obstacle := s.cluster.Obstacle(shape); obstacle != "" || !s.cluster.ClaimTaken(shape) {
		return obstacle
	}
	return claimTaken
}

// noteFailure is called each time that a party cannot start. The first time, it lets other members take the place of those that never could.
func (s *Scheduler) noteFailure(n *gang) {
	p := n.party
	if p.failed {
		return
	}
	p.failed = true
	s.gangs.touch(n)
	signals := s.policy.Config.Settings.Signal.OnFor(n.account.Queue)
	for _, q := range p.squads {
		homeless := s.pools.anyHost(q.shape()) == "" && (!signals || s.pools.catalog.Outlook(s.cluster, q.shape()).Prospect == state.NoPoolMatches)
		for _, place := range q.places {
			if t := place.member; t != nil && (homeless || s.obstacleFor(place.shape) != "") {
				t.sidelined = true
			}
		}
	}
}

// launchSome starts those members of a late party that fit, as far as the quota goes, and reports whether there were any.
func (s *Scheduler) launchSome(n *gang, free seating) bool {
	g := n.ask.group
	kept, _ := n.vacancies.kept()
	var sum resources.List
	free.seated = slices.DeleteFunc(slices.Clone(free.seated), func(one seated) bool {
		ask, more := g.Ask(), sum.Plus(one.pod.Charges())
		if ask.Requests = more.Minus(kept).Positive(); !g.book.Fits(ask) {
			return true
		}
		sum = more
		return false
	})
	if len(free.seated) > 0 {
		s.launchParty(n, free, false)
	}
	return len(free.seated) > 0
}

// blockParty files a party under what it lacks, gives it its verdict, and has it keep what it may of the room that it found.
func (s *Scheduler) blockParty(n *gang, short *quota.Meter, search *preemption.Search, free *seating, outlook *gangOutlook) {
	g := n.ask.group
	displaces := s.settleRights(g, short, search)
	if short != nil {
		s.waiting.BlockOnQuota(g.Group, short, displaces)
	} else {
		s.blockOnSlots(n, displaces, outlook)
	}
	s.remindOf(g, search)
	s.watchOtherModels(g)
	if outlook.drifts {
		s.waiting.Searches.Remind(g.Group, s.now)
	}
	outlook.verdict = g.withinModels(outlook.verdict)
	outlook.rights, outlook.misses = g.rights, g.misses
	s.setVerdict(g, outlook.verdict)
	s.notePurchase(n, free, outlook, short == nil)
	if short != nil && g.reservation != nil {
		s.lines.review(&n.ask, s.now)
	}
}

// blockOnSlots has a party woken by the count of its main squad's slots where that is what it lacks, and else by any room that frees up.
func (s *Scheduler) blockOnSlots(n *gang, displaces int32, outlook *gangOutlook) {
	p, g := n.party, n.ask.group
	if p.late || g.reservation != nil {
		s.waiting.BlockOnAnyRoom(g.Group, displaces, s.now)
		return
	}
	if p.census == nil {
		p.census = s.cluster.AcquireCensus(p.main.shape(), n.spec.Topology)
	}
	switch most, count := p.census.Most(), len(p.main.places); {
	// Where pods could give way, the count of free slots rules nothing out.
	case most >= count || p.main.absent != nil || s.onNodes.Lowest() < displaces:
		s.waiting.BlockOnAnyRoom(g.Group, displaces, s.now)
	case outlook.beyondPools > 0:
		// With so many more, the pools could add the rest.
		s.waiting.BlockOnSlots(g.Group, p.census, min(count, most+outlook.beyondPools), displaces)
	default:
		s.waiting.BlockOnSlots(g.Group, p.census, count, displaces)
	}
}
