package scheduling

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/lineup"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// lines finds the ask that has been first in line for long enough to reserve.
//
// The accountant's answer says what an ask lacks. One that is denied waits in the line of the meter that is short, and
// any other in the line of the nodes that it may use. So time spent marked counts only toward room.
type lines struct {
	byKey   map[lineKey]*line
	forRoom []*line
	// largest is the most that any node has had of each resource.
	largest fitindex.Size

	// stale is the lines that may have another first. The alarms are for lines and for single asks.
	stale    []*line
	alarms   alarms.Set[*line]
	toReview alarms.Set[*tracked]
}

// lineKey has a meter, or else a class of nodes.
type lineKey struct {
	meter *quota.Meter
	class *placement.Class
	// devices keeps a pod that waits for CPUs from standing ahead of one that waits for GPUs.
	devices bool
}

type line struct {
	lineKey
	asks lineup.Waiting[*tracked]
	// collectors is those of them that reserve what the line waits for. No other begins to before pausedUntil.
	collectors  []*tracked
	pausedUntil time.Time
	stale       bool
}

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

// forgetLine drops what referred to the old ledger.
func (s *standing) forgetLine() {
	if s != nil {
		s.line, s.entry, s.reservation = nil, nil, nil
	}
}

func newLines(largest fitindex.Size) *lines {
	return &lines{byKey: map[lineKey]*line{}, largest: largest}
}

func (ls *lines) enter(t *tracked, key lineKey, turn quota.Turn) {
	l := ls.byKey[key]
	if l == nil {
		l = &line{lineKey: key}
		ls.byKey[key] = l
		if key.meter == nil {
			ls.forRoom = append(ls.forRoom, l)
		}
	}
	t.standing.line, t.standing.entry = l, l.asks.Add(t, turn, t.group.shape.Size)
	if t.reservation().serves(key) {
		l.collectors = append(l.collectors, t)
	}
	ls.touch(l)
}

func (ls *lines) leave(t *tracked) {
	if t.standing == nil || t.standing.line == nil {
		return
	}
	l := t.standing.line
	t.standing.entry.Remove()
	t.standing.line, t.standing.entry = nil, nil
	l.collectors = multimap.Without(l.collectors, t)
	ls.touch(l)
}

// touch does nothing for a line that is nil.
func (ls *lines) touch(l *line) {
	if l != nil && !l.stale {
		l.stale, ls.stale = true, append(ls.stale, l)
	}
}

func (ls *lines) forget(l *line) {
	ls.alarms.Clear(l)
	delete(ls.byKey, l.lineKey)
	if l.meter == nil {
		ls.forRoom = multimap.Without(ls.forRoom, l)
	}
}

// review has an ask's line and reservation looked at again, at the given time.
func (ls *lines) review(t *tracked, at time.Time) { ls.toReview.Set(t, at) }

func (ls *lines) quotaFreed(meters []*quota.Meter) {
	for _, meter := range meters {
		ls.touch(ls.byKey[lineKey{meter: meter}])
	}
}

func (ls *lines) roomFreed(node *placement.Node) {
	for _, l := range ls.forRoom {
		if !l.asks.Empty() && l.class.Admits(node) {
			ls.touch(l)
		}
	}
}

func (ls *lines) noteNode(node *cluster.Node) {
	ls.largest = ls.largest.Negated().Min(fitindex.SizeOf(node.Allocatable).Negated()).Negated()
}

// first returns the first ask of the line that does not reserve yet, or nil.
func (ls *lines) first(l *line) *tracked {
	search := lineup.Search[*tracked]{Room: ls.largest, Accept: func(t *tracked) bool { return !slices.Contains(l.collectors, t) }}
	if l.meter != nil {
		search.Room = fitindex.Unlimited
	}
	return l.asks.First(search)
}

func (ls *lines) next(now time.Time) time.Time {
	if len(ls.stale) > 0 {
		return now
	}
	return alarms.Earliest(ls.alarms.Next(), ls.toReview.Next())
}

// lineFor returns the line that a waiting ask belongs in, or the zero key.
func (s *Scheduler) lineFor(t *tracked) lineKey {
	g := t.group
	switch {
	case t.grant == nil || t.attempt == nil || t.attempt.Outcome != state.Waiting || t.grant.Never || g.placeholder:
	case t.grant.Decision == state.Denied:
		return lineKey{meter: deniedBy(t)}
	case g.joining == nil:
		return lineKey{class: g.shape.Class, devices: g.shape.Requests.Devices() > 0}
	}
	return lineKey{}
}

// deniedBy returns the meter that a denied ask must get past first, or nil. That is its user's or group's if one is
// short, and else the most specific: until that has room, the ask could not use what it kept from others.
func deniedBy(t *tracked) (first *quota.Meter) {
	for meter := range t.group.book.Short(t.group.ask()) {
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
		turn := quota.TurnToGrant(t.group.book, t.pod, t.attempt, t.grant.Timeouts)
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

// reviewLines does as much as the step has time for, and reports whether it did anything.
func (s *Scheduler) reviewLines() (reviewed bool) {
	ls, searches := s.lines, &s.waiting.searches
	if searches.spent() {
		return false
	}
	for t := range ls.toReview.Due(s.now) {
		if reviewed = true; t.state == waiting {
			s.reviewReservation(t)
			s.regroup(t)
		}
		if searches.spent() {
			break
		}
	}
	for l := range ls.alarms.Due(s.now) {
		ls.touch(l)
	}
	for len(ls.stale) > 0 && !searches.spent() {
		l := ls.stale[0]
		l.stale, ls.stale, reviewed = false, ls.stale[1:], true
		if l.asks.Empty() {
			ls.forget(l)
		} else {
			s.reviewLine(l)
		}
	}
	return reviewed
}

func (s *Scheduler) reviewLine(l *line) {
	after, t := s.policy.Config.Settings.Reservation.After, s.lines.first(l)
	switch {
	case t == nil:
		return
	case l.pausedUntil.After(s.now):
		s.lines.alarms.Set(l, l.pausedUntil)
		return
	case s.lineFor(t) != l.lineKey:
		s.lineUp(t)
		return
	case s.waitsForCollector(t, l):
		return
	case !t.standing.vettedUntil.After(s.now) && !s.couldRun(t, l.meter != nil):
		s.rest(t, after)
		return
	}
	watch := &t.standing.forRoom
	if l.meter != nil {
		watch = &t.standing.forQuota
	}
	if left := after - watch.read(s.now); left > 0 {
		t.standing.vettedUntil = s.now.Add(left)
		s.lines.alarms.Set(l, t.standing.vettedUntil)
		return
	}
	// Each reservation costs a wait of its own, so however one ends, it cannot begin again at once.
	if contested := s.reserve(t, l); contested {
		s.lines.alarms.Set(l, s.now.Add(after))
	} else {
		*watch = stopwatch{}
	}
}

// waitsForCollector reports whether an ask is not first in line yet, since one ahead of it collects what it needs.
func (s *Scheduler) waitsForCollector(t *tracked, l *line) bool {
	return slices.ContainsFunc(l.collectors, func(collector *tracked) bool {
		r := collector.reservation()
		if !r.serves(l.lineKey) || !r.Stops(t.inOrder()) {
			return false
		}
		return l.meter != nil || !r.standsAside && slices.ContainsFunc(r.seats, func(seat seat) bool { return s.pools.couldHost(seat.node, t.group.shape) })
	})
}

// couldRun reports whether an existing node could host the ask or, if that counts, a new one is to be expected.
func (s *Scheduler) couldRun(t *tracked, onNewNode bool) bool {
	g, settings := t.group, &s.policy.Config.Settings
	if onNewNode && (g.joining != nil || t.attempt.Prospect == state.CanGrow && settings.Signal.OnFor(g.book.Account.Queue) && !t.grant.Overdue) {
		return true
	}
	s.waiting.searches.work++
	if s.now.Sub(g.homeless) < settings.Reservation.After || !g.shape.Size.Within(s.lines.largest) {
		return false
	}
	for node := range s.cluster.Nodes() {
		s.waiting.searches.work++
		if s.pools.couldHost(node, g.shape) {
			if _, possible := s.waitOn(node, g.shape.Requests); possible {
				return true
			}
		}
	}
	g.homeless = s.now
	return false
}
