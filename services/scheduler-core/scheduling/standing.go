package scheduling

import (
	"cmp"
	"time"

	"github.com/tidemark-dev/tidemark/libs/lineup"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// standing is an ask's way to a reservation.
type standing struct {
	line  *line
	entry *lineup.WaitingEntry[*tracked]
	// A stopwatch starts when the ask is first at the front of a line of that kind, and stops when it needs no such line.
	forQuota, forRoom stopwatch
	// It is in no line until restsUntil, and is known to be able to run until vettedUntil.
	restsUntil, vettedUntil time.Time

	reservation *reservation
	// lapses counts its reservations that lapsed, and moves the times that one went to another node.
	lapses, moves int
	// tell is set if its next attempt must say whether it is behind a reservation.
	tell bool
}

type stopwatch struct {
	since time.Time
	total time.Duration
}

func (w *stopwatch) read(now time.Time) time.Duration {
	if w.since.IsZero() {
		w.since = now
	}
	return w.total + now.Sub(w.since)
}

func (w *stopwatch) stop(now time.Time) {
	if !w.since.IsZero() {
		*w = stopwatch{total: w.read(now)}
	}
}

func (s *standing) takeTell() (tell bool) {
	if s != nil {
		tell, s.tell = s.tell, false
	}
	return tell
}

// forgetLine drops what referred to the old books.
func (s *standing) forgetLine() {
	if s != nil {
		s.line, s.entry, s.reservation = nil, nil, nil
	}
}

// lineFor returns the line that a waiting ask belongs in, or the zero key.
func (s *Scheduler) lineFor(t *tracked) lineKey {
	g := t.group
	switch {
	case t.grant == nil || t.attempt == nil || t.attempt.Outcome != state.Waiting || t.grant.Never || g.placeholder || g.spent != "":
	case t.grant.Decision == state.Denied:
		return lineKey{meter: deniedBy(t)}
	case g.joining == nil:
		return lineKey{class: g.shape.Class, accelerators: g.shape.Requests.Accelerators() > 0}
	}
	return lineKey{}
}

// deniedBy returns the meter that a denied ask must get past first, or nil. That is its user's or group's if one is
// short, and else the most specific: until that has room, the ask could not use what it kept from others.
func deniedBy(t *tracked) (first *quota.Meter) {
	for meter := range t.group.book.Short(t.group.Ask()) {
		if meter.Scope.Personal() {
			return meter
		}
		first = cmp.Or(first, meter)
	}
	// The grants ahead of it may have what it needs.
	denied := t.group.book.Meter(t.grant.Limit, t.grant.Resource)
	if first == nil || denied != nil && denied.Scope.Personal() {
		return denied
	}
	return first
}

// lineUp puts a waiting ask in the line that it belongs in.
func (s *Scheduler) lineUp(t *tracked) {
	key := s.lineFor(t)
	if t.standing == nil && key == (lineKey{}) {
		return
	}
	t.standing = cmp.Or(t.standing, &standing{})
	s.lines.leave(t)
	if key.meter == nil {
		t.standing.forQuota.stop(s.now)
	}
	if key.class == nil {
		t.standing.forRoom.stop(s.now)
	}
	switch {
	case key == lineKey{}:
	case t.standing.restsUntil.After(s.now):
		s.lines.review(t, t.standing.restsUntil)
	case key.meter != nil:
		// It stands as it does with the accountant, except that an overdue or doubtful ask may reserve too.
		turn := quota.TurnToGrant(t.group.book, t.Pod, t.attempt, t.grant.Timeouts).Promoted(t.group.promotion)
		turn.Class = quota.Ordinary
		s.lines.enter(t, key, turn)
	default:
		s.lines.enter(t, key, t.group.turnOf(t))
	}
}

// rest takes an ask out of its line for a while.
func (s *Scheduler) rest(t *tracked, duration time.Duration) {
	t.standing.restsUntil, t.standing.forQuota, t.standing.forRoom = s.now.Add(duration), stopwatch{}, stopwatch{}
	s.lineUp(t)
}
