package scheduling

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// longestPause is the most grant timeouts for which a gang asks for no nodes.
const longestPause = 16

// purchase is a gang's way to the nodes that it asks for. They come one by one, and those that are early
// are kept for it: from other pods by a reservation, and from scale-down by its marks. If the rest do not
// follow in time, it gives up both.
type purchase struct {
	// claim is the nodes that it counts on, which no other gang may.
	claim pools.Claim
	// grantedAt is where on STATE it got its grant.
	grantedAt uint64
	// deadline is set once a node has come, and moves whenever more of the party fits than the most so far.
	deadline time.Time
	most     int
	// resumes is set if a predecessor kept early nodes for it.
	resumes bool
	// shortfalls counts the deadlines that have passed, and it asks for nothing before asksAt.
	shortfalls int
	asksAt     time.Time
}

// noteGrant is called when the grant of a party's lead has changed.
func (s *Scheduler) noteGrant(n *gang) {
	was := n.ask.granted()
	n.followLead()
	if !was {
		n.purchase.grantedAt = s.attempts.sequence
	}
	if grant := n.ask.grant; grant != nil && grant.Decision == state.Denied {
		s.endPurchase(n)
	}
}

// notePurchase follows an attempt that has failed.
func (s *Scheduler) notePurchase(n *gang, free *seating, outlook *gangOutlook, withinQuota bool) {
	ask, p := &n.ask, &n.purchase
	denied := !withinQuota || ask.grant != nil && ask.grant.Decision == state.Denied
	if denied || !outlook.asksForNodes() {
		outlook.claim = nil
	}
	s.setClaim(n, outlook)
	if outlook.crowdedOut && !slices.Contains(s.gangs.crowdedOut, n) {
		s.gangs.crowdedOut = append(s.gangs.crowdedOut, n)
	}
	// The room that was free before is kept too, if known pools promise the rest. Otherwise the gang may be hopeless.
	kept, promised := *free, len(outlook.claim) > 0
	came := slices.DeleteFunc(slices.Clone(free.seated), func(one seated) bool { return !ask.group.granted || !s.cameFor(n, one.node.Object) })
	if !promised {
		kept.seated = came
	}
	switch {
	case !ask.group.granted || !outlook.asksForNodes() || n.party.late:
		p.deadline, p.most = time.Time{}, 0
	case len(kept.seated) > p.most && (len(came) > 0 || p.most > 0 || p.resumes || p.shortfalls > 0):
		p.deadline, p.most = s.now.Add(s.policy.Config.Settings.Signal.GrantTimeout), len(kept.seated)
		s.reviewBy(n, p.deadline)
	}
	if p.resumes = false; p.most == 0 || !withinQuota || outlook.prospect == state.Doubtful || outlook.prospect == state.Paused {
		kept.seated = nil
	}
	s.reseat(n, free, seatsOf(&kept))
}

// cameFor reports whether a node is newer than the gang's marks. Kubernetes keeps whole seconds, so within one the order on STATE decides.
func (s *Scheduler) cameFor(n *gang, node *cluster.Node) bool {
	ask := &n.ask
	since := ask.Pod.Condition.Since
	if ask.granted() {
		since = ask.grant.Since
	}
	return node.Created.After(since) || !node.Created.Before(since.Truncate(time.Second)) && s.pools.arrivals[node.Name] > n.purchase.grantedAt
}

// reviewPurchase gives up on nodes that have not all come, and asks again after the pause.
func (s *Scheduler) reviewPurchase(n *gang) {
	p := &n.purchase
	switch {
	case n.started && n.party == nil:
		p.shortfalls, p.asksAt = 0, time.Time{}
		if !n.vacancies.keepsDeclared() {
			s.setClaim(n, &gangOutlook{})
		}
		return
	case n.party == nil:
		if n.launch == nil && !n.vacancies.keepsDeclared() {
			s.endPurchase(n)
		}
		return
	case !p.deadline.IsZero() && !p.deadline.After(s.now):
		timeout := s.policy.Config.Settings.Signal.GrantTimeout
		longest := longestPause * timeout
		if p.shortfalls++; n.ask.group.verdict.prospect == state.Doubtful {
			// The pools that are known could never hold it, and no other has answered.
			timeout = longest
		}
		p.asksAt = s.now.Add(alarms.Backoff(p.shortfalls, timeout, longest))
		s.endPurchase(n)
		s.endReservation(&n.ask)
		s.regroup(&n.ask)
		s.waiting.Wake(n.ask.group.Group)
	case !p.asksAt.IsZero() && !p.asksAt.After(s.now):
		p.asksAt = time.Time{}
		s.waiting.Wake(n.ask.group.Group)
	}
	if at := alarms.Earliest(p.deadline, p.asksAt); !at.IsZero() {
		s.reviewBy(n, at)
	}
}

func (s *Scheduler) endPurchase(n *gang) {
	n.purchase.deadline, n.purchase.most = time.Time{}, 0
	if n.vacancies.debtIn == "" {
		s.setClaim(n, &gangOutlook{})
	}
}

// setClaim keeps no claim on pools that have no limit.
func (s *Scheduler) setClaim(n *gang, outlook *gangOutlook) {
	had, has := len(n.purchase.claim) > 0, outlook.bounded && len(outlook.claim) > 0
	if n.purchase.claim = nil; has {
		n.purchase.claim = outlook.claim
	}
	switch {
	case had && !has:
		s.gangs.claimants = multimap.Without(s.gangs.claimants, n)
		s.wakeCrowdedOut()
	case has && !had:
		for _, other := range s.gangs.claimants {
			if other.yieldsTo(&n.ask.group.Turn) {
				s.waiting.Wake(other.ask.group.Group)
			}
		}
		s.gangs.claimants = append(s.gangs.claimants, n)
	}
}

func (s *Scheduler) wakeCrowdedOut() {
	for _, n := range s.gangs.crowdedOut {
		if n.ask.state == inGroup && s.counting() {
			s.waiting.Wake(n.ask.group.Group)
		}
	}
	s.gangs.crowdedOut = nil
}

// mayStartInDebt reports whether a party may start though some absent members have no room. No mark can ask for a pod that
// does not exist, so the gang starts if nodes can be added for them, and they ask for those themselves. Where no known pool
// promises that, one gang of a queue may try, or drivers could fill a cluster that cannot grow.
func (s *Scheduler) mayStartInDebt(n *gang, free *seating, outlook *gangOutlook) bool {
	if n.party.late || free.whole() || slices.ContainsFunc(free.missing, func(q *squad) bool { return q.absent == nil }) {
		return false
	}
	signals := s.policy.Config.Settings.Signal.OnFor(n.account.Queue) && outlook.asksForNodes()
	switch {
	case s.guessesAmiss(n, free) && !s.couldSeat(n, true):
		n.vacancies.roomless = true
	case signals && len(outlook.claim) > 0 && outlook.prospect != state.Paused:
		s.setClaim(n, outlook)
	case signals && outlook.prospect != state.Paused && s.gangs.debtors[n.account.Queue] == nil:
		s.gangs.debtors[n.account.Queue] = n
	default:
		if signals {
			// A mark would buy nothing, since every pod that exists fits.
			outlook.prospect, outlook.crowdedOut, outlook.drifts = state.AtMaximum, true, true
			outlook.message = "No room is free for the members of " + n.name() + " that do not exist yet, and another gang already waits for nodes for its own."
		}
		return false
	}
	n.vacancies.debtIn = n.account.Queue
	return true
}

// guessesAmiss reports whether the absent members, of which only a sum is declared, may have nodes after all: with other tolerations, or in other sizes.
func (s *Scheduler) guessesAmiss(n *gang, free *seating) bool {
	return !slices.ContainsFunc(free.missing, func(q *squad) bool { return !q.absent.Guessed }) &&
		(n.party.total.FitsIn(s.cluster.Allocatable()) || len(s.pools.catalog.Pools()) > 1)
}

func (s *Scheduler) endDebt(n *gang) {
	queue := n.vacancies.debtIn
	if n.vacancies.debtIn = ""; s.gangs.debtors[queue] == n {
		delete(s.gangs.debtors, queue)
		s.wakeCrowdedOut()
	}
}
