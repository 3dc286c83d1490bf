package scheduling

import (
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// Follow counts what has been applied and decides nothing, which leaves little to do for the first Step.
// It is for a standby: the core's own records are applied after the last call.
func (s *Scheduler) Follow(now time.Time) {
	s.advance(now)
	if s.counting() {
		s.ringAlarms()
		s.next()
	}
	for _, t := range s.attempts.stale {
		t.attemptStale = false
	}
	s.attempts.stale = nil
	s.charges.forget()
	// The leader may die before it has announced the latest ends.
	s.events.announcements = slices.DeleteFunc(s.events.announcements, func(a state.Announcement) bool { return now.Sub(a.Time) > lastBinds })
}

// takeOver goes on from a predecessor's records. It returns the asks, oldest first.
func (s *Scheduler) takeOver() (asks []*tracked) {
	s.leading = true
	s.events.inherited(s.pods, s.now)
	for _, t := range s.pods {
		if t.Pod != nil && t.Pod.IsAsk() {
			asks = append(asks, t)
		}
	}
	slices.SortFunc(asks, oldestFirst)
	s.inheritCharges(asks)
	s.journal.takeOver(s.resumeBind)
	for _, t := range asks {
		if t.state.assumed() {
			s.recheckBind(t)
		}
		s.regroup(t)
		s.attempts.touch(t)
		s.resumeEvictions(t)
	}
	// A standby has reviewed none, so these are all.
	slices.SortFunc(s.gangs.stale, func(a, b *gang) int { return strings.Compare(a.id.Key(), b.id.Key()) })
	for _, n := range s.gangs.stale {
		n.withholdTogether()
	}
	return asks
}
