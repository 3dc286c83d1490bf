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

// attempt is part 2 of the rule. The group's oldest ask is placed, or waits for a node that is joining,
// or preempts. If it can do none of these, the whole group is blocked on what stopped it.
func (s *Scheduler) attempt(g *askGroup) {
	t := g.asks.First()
	s.waiting.passOn(g)
	if obstacle := s.cluster.Obstacle(g.shape); obstacle != "" {
		s.waiting.setAside(g)
		s.attempts.setVerdict(g, verdict{outcome: state.Blocked, message: obstacle})
		return
	}
	if !g.book.Fits(g.load()) {
		if g.joining != nil {
			s.move(t, nil)
		} else {
			s.preemptOrBlock(t, false)
		}
		return
	}
	if placed := s.placeNow(t); placed {
		return
	}
	if g.joining != nil {
		s.waiting.blockOnRoom(g, nobody)
		s.judge(g)
		return
	}
	if awaits := s.awaitJoiningNode(t); !awaits {
		s.preemptOrBlock(t, true)
	}
}

// placeNow places an ask if some node fits it with nothing but placeholders giving way, and reports whether it did.
func (s *Scheduler) placeNow(t *tracked) bool {
	shape := t.group.shape
	if !t.pod.Placeholder {
		node := s.cluster.Find(shape)
		if node == nil {
			return false
		}
		if placed := s.placeOn(t, node); placed {
			return true
		}
		// The placeholders on that node cannot be deleted, so look for one without any in the way.
	}
	node := s.cluster.FindWhere(shape, func(node *placement.Node) bool { return s.onNodes.fitsBesidePlaceholders(shape, node) })
	return node != nil && s.placeOn(t, node)
}

func (s *Scheduler) preemptOrBlock(t *tracked, withinQuota bool) {
	var found plan
	g := t.group
	rights := rightsOf(t.pod, g.book.Queue, s.policy.Config, s.now)
	search := s.newSearch(t, &rights)
	forQuota, short := search.quotaCandidates()
	if short == nil && !withinQuota {
		found.node = s.cluster.Find(g.shape)
	}
	if short == nil && found.node == nil && (s.onNodes.everywhere.lowest() < search.reach() || len(s.onNodes.placeholders) > 0 && !t.pod.Placeholder) {
		s.cluster.WatchPeers(g.shape)
		found = search.cheapestRoom(s.cluster.Nodes())
	}
	if found.node != nil && !withinQuota {
		found = search.addQuota(found, forQuota)
	}
	if found.node != nil {
		g.failedSearches = 0
		s.preempt(t, found)
		return
	}
	s.block(g, short, search)
}

func (s *Scheduler) block(g *askGroup, short *quota.Meter, search *search) {
	displaces, rights := int32(nobody), search.rights
	if rights.byPriority && !search.protected {
		displaces = rights.asker.Priority
	}
	if short != nil {
		s.waiting.blockOnQuota(g, short, displaces)
	} else {
		s.waiting.blockOnRoom(g, displaces)
	}
	reminder := rights.delayEnds
	if search.protected || rights.guaranteed {
		g.failedSearches++
		reminder = alarms.Earliest(reminder, s.now.Add(alarms.Backoff(g.failedSearches, firstReminder, lastReminder)))
	}
	if !reminder.IsZero() {
		s.waiting.reminders.Set(g, reminder)
	}
	s.judge(g)
}
