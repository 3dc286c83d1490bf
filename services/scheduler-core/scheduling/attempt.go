package scheduling

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Any pod's start or end can shift a guarantee, so a search that one cut short is repeated on a timer.
const (
	firstReminder = time.Second
	lastReminder  = 15 * time.Second
)

// attempt finds a seat for the cohort's oldest ask, or parks the whole cohort on what stopped it.
func (s *Scheduler) attempt(c *cohort) {
	t := c.asks.First()
	s.waiting.passOn(c)
	if obstacle := s.cluster.Obstacle(c.shape); obstacle != "" {
		s.waiting.setAside(c)
		s.conclude(c, verdict{outcome: state.Blocked, message: obstacle})
		return
	}
	withinQuota := c.book.Fits(c.load())
	switch {
	case withinQuota && s.seatNow(t):
	case c.joiner != nil && withinQuota:
		s.waiting.parkForRoom(c, nobody)
		s.conclude(c, s.waitingVerdict(c))
	case c.joiner != nil:
		s.move(t, nil)
	case withinQuota && s.awaitJoiner(t):
	default:
		s.preemptOrPark(t, withinQuota)
	}
}

// seatNow places an ask if some node fits it with nothing but placeholders giving way.
func (s *Scheduler) seatNow(t *tracked) bool {
	shape := t.cohort.shape
	if !t.pod.Placeholder {
		node := s.cluster.Find(shape)
		if node == nil || s.takeSeat(t, node) {
			return node != nil
		}
		// The placeholders on that node cannot be deleted, so look for one without any in the way.
	}
	node := s.cluster.FindWhere(shape, func(node *placement.Node) bool { return s.seats.unoccupied(shape, node) })
	return node != nil && s.takeSeat(t, node)
}

func (s *Scheduler) preemptOrPark(t *tracked, withinQuota bool) {
	var found plan
	c := t.cohort
	rights := s.rightsOf(t.pod, c.book.Queue)
	search := s.newSearch(t, &rights)
	forQuota, short := search.quotaCandidates()
	if short == nil && !withinQuota {
		found.node = s.cluster.Find(c.shape)
	}
	if short == nil && found.node == nil && (s.seats.everywhere.lowest() < search.reach() || len(s.seats.placeholders) > 0 && !t.pod.Placeholder) {
		s.cluster.WatchPeers(c.shape)
		found = search.cheapestRoom(s.cluster.Nodes())
	}
	if found.node != nil && !withinQuota {
		found = search.addQuota(found, forQuota)
	}
	if found.node != nil {
		c.rebuffs = 0
		s.preempt(t, found)
		return
	}
	s.park(c, short, search)
}

func (s *Scheduler) park(c *cohort, short *quota.Meter, search *search) {
	displaces, rights := int32(nobody), search.rights
	if rights.byPriority && !search.protected {
		displaces = rights.asker.Priority
	}
	if short != nil {
		s.waiting.parkForQuota(c, short, displaces)
	} else {
		s.waiting.parkForRoom(c, displaces)
	}
	reminder := rights.delayEnds
	if search.protected || rights.guaranteed {
		c.rebuffs++
		reminder = alarms.Earliest(reminder, s.now.Add(alarms.Backoff(c.rebuffs, firstReminder, lastReminder)))
	}
	if !reminder.IsZero() {
		s.waiting.reminders.Set(c, reminder)
	}
	s.conclude(c, s.waitingVerdict(c))
}
