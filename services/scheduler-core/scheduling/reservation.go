package scheduling

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/lineup"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// reservation is the quota and the room that one unit of work collects. Both are sums, and room may be on
// several nodes, so nothing but the choice of seats depends on the unit being one pod.
//
// Two cannot wait for each other: room is collected only by an ask that has its quota, and the earlier
// of two reservations is not stopped by the later.
type reservation struct {
	quota.Reservation
	owner *tracked
	// until is when it lapses if it goes on holding others up, so that a pod which never ends cannot stop a line for good.
	// announcedUntil lags behind it, to spare the records.
	until, announcedUntil time.Time
	quota                 []portion
	seats                 []seat
	seatOn                map[*placement.Node]resources.List
	seated                time.Time
	// A gang's is early if it only keeps the nodes that have come for it, and collects once it has been first in line for room.
	// It then chooses its nodes afresh if it moves, and more of them if it has lost a seat.
	early, collects, moves, lostSeat bool
	// surveyed is when it last looked at the other asks and the other nodes.
	surveyed time.Time
	// standsAside lets the next in line reserve another node, once this one has been long in coming free.
	standsAside bool
	// told lists the asks whose attempts name it.
	told map[*tracked]struct{}
}

func (t *tracked) reservation() *reservation {
	if t.standing == nil {
		return nil
	}
	return t.standing.reservation
}

// serves reports whether the reservation, which may be nil, collects what a line waits for.
func (r *reservation) serves(key lineKey) bool {
	if r == nil || key.meter == nil {
		return r != nil && len(r.seats) > 0
	}
	return slices.ContainsFunc(r.quota, func(kept portion) bool { return kept.meter == key.meter })
}

func (r *reservation) describe() *state.Reservation {
	if r == nil {
		return nil
	}
	described := &state.Reservation{Since: r.Since, Until: r.announcedUntil, Early: r.early}
	for _, kept := range r.quota {
		described.Quota = append(described.Quota, state.ReservedQuota{Limit: kept.meter.Scope.Limit, Resource: kept.meter.Resource, Amount: kept.amount})
	}
	for _, seat := range r.seats[:min(len(r.seats), seatsDescribed)] {
		described.Room = append(described.Room, state.ReservedRoom{Node: seat.node.Name, Requests: seat.requests})
	}
	return described
}

// patience is how long the ask's next reservation may last.
func (s *Scheduler) patience(t *tracked) time.Duration {
	return alarms.Backoff(t.standing.lapses+1, s.policy.Config.Settings.Reservation.Timeout, yamlfile.MaxDuration)
}

func (s *Scheduler) openReservation(t *tracked, since, until time.Time) *reservation {
	if t.standing.reservation == nil {
		t.standing.reservation = &reservation{
			Reservation: quota.Reservation{Turn: t.group.turnOf(t), Since: since}, owner: t,
			until: until, announcedUntil: until, surveyed: s.now, told: map[*tracked]struct{}{},
		}
	}
	return t.standing.reservation
}

// reserve has the first of a line collect what it waits for. If there is nothing to collect, it lets the next
// be first, unless that is only because every node is contested.
func (s *Scheduler) reserve(t *tracked, l *line) (contested bool) {
	if l.meter != nil {
		s.openReservation(t, s.now, s.now.Add(s.patience(t))).keep(l.meter)
	} else if t.standsFor != nil {
		if s.collect(t.standsFor) {
			return true
		}
	} else if node, contested := s.chooseSeat(t); node != nil {
		s.takeSeat(s.openReservation(t, s.now, s.now.Add(s.patience(t))), node)
	} else if contested {
		return true
	}
	s.reviewReservation(t)
	if t.reservation().serves(l.lineKey) {
		s.tellNext(t.reservation(), l)
	} else {
		s.rest(t, s.policy.Config.Settings.Reservation.After)
	}
	s.regroup(t)
	return false
}

// reviewReservation brings a waiting ask's reservation, if it has one, in line with its grant, the nodes and the time.
// The caller must regroup the ask.
func (s *Scheduler) reviewReservation(t *tracked) {
	r, settings := t.reservation(), s.policy.Config.Settings.Reservation
	if r == nil {
		return
	}
	s.attempts.touch(t)
	surveys := s.now.Sub(r.surveyed) >= settings.After || !r.until.After(s.now) && r.surveyed.Before(r.until)
	if surveys {
		s.survey(r)
	}
	booting := len(r.quota) > 0 && t.granted() && !t.grant.Overdue && !t.paused()
	switch {
	case !r.until.After(s.now) && !booting:
		if l := t.standing.line; l != nil {
			l.pausedUntil = s.now.Add(settings.Timeout)
		}
		s.endReservation(t)
		// It rests longer than its line, so that the next in line gets a turn too.
		s.rest(t, settings.Timeout+s.patience(t))
		t.standing.lapses++
		return
	case t.grant == nil:
	case t.attempt.Outcome != state.Waiting || t.grant.Never || !s.couldRun(t, true):
		s.endReservation(t)
		return
	default:
		s.reviewQuota(r)
		s.reviewSeats(r, surveys)
	}
	if len(r.quota)+len(r.seats) == 0 {
		s.endReservation(t)
		return
	}
	next := r.surveyed.Add(settings.After)
	if r.until.After(s.now) {
		next = alarms.Earliest(next, r.until)
	}
	s.lines.review(t, next)
}

// survey puts off the lapse of a reservation that holds nobody up, and tells more of its line.
func (s *Scheduler) survey(r *reservation) {
	harmless, patience := !s.holdsUpOthers(r), s.patience(r.owner)
	r.surveyed = s.now
	r.standsAside = harmless && len(r.seats) > 0 && s.now.Sub(r.Since) >= s.policy.Config.Settings.Reservation.Timeout
	if harmless {
		r.until = s.now.Add(patience)
	}
	if r.until.Sub(r.announcedUntil) > patience/2 {
		r.announcedUntil = r.until
	}
	if l := r.owner.standing.line; l != nil {
		s.tellNext(r, l)
	}
}

// holdsUpOthers reports whether some ask would fit what the reservation has collected so far.
func (s *Scheduler) holdsUpOthers(r *reservation) bool {
	someone := func(l *line, room fitindex.Size, fits func(*askGroup) bool) bool {
		return l != nil && l.asks.First(lineup.Search[*tracked]{Room: room, Accept: func(t *tracked) bool {
			s.waiting.Searches.Work++
			return t != r.owner && fits(t.group)
		}}) != nil
	}
	for _, kept := range r.quota {
		if someone(s.lines.byKey[lineKey{meter: kept.meter}], fitindex.Unlimited, func(g *askGroup) bool {
			return g.book.Fits(quota.Ask{Load: g.Ask().Load, Granted: true})
		}) {
			return true
		}
	}
	for _, seat := range r.seats {
		for _, l := range s.lines.forRoom {
			if someone(l, seat.node.Room(), func(g *askGroup) bool { return s.cluster.Fits(g.shape, seat.node) }) {
				return true
			}
		}
	}
	return false
}

// endReservation frees what the ask collected, if anything. The caller must regroup it, or take it out of its group.
func (s *Scheduler) endReservation(t *tracked) {
	if t.standing != nil {
		s.lines.toReview.Clear(t)
	}
	r := t.reservation()
	if r == nil {
		return
	}
	t.standing.reservation = nil
	if s.counting() {
		s.dropQuota(r, func(portion) bool { return true })
		s.setSeats(r)
	}
}

// resumeReservation takes up the reservation that the ask's attempt tells of, before anyone else is tried.
func (s *Scheduler) resumeReservation(t *tracked) {
	if t.state != inGroup || t.attempt == nil || t.attempt.Reserves == nil || t.group.spent != "" || t.group.book.Outgrown(quota.LoadOf(t.Pod)) != nil {
		return
	}
	was := t.attempt.Reserves
	t.standing = cmp.Or(t.standing, &standing{})
	r := s.openReservation(t, was.Since, was.Until)
	for _, kept := range was.Quota {
		if meter := t.group.book.Meter(kept.Limit, kept.Resource); meter != nil {
			r.keep(meter)
		}
	}
	var seats []seat
	for _, kept := range was.Room {
		if node := s.cluster.Node(kept.Node); node != nil && s.reserved[node] == nil {
			seats = append(seats, seat{node, kept.Requests})
		}
	}
	s.setSeats(r, seats...)
	r.early, r.collects, r.lostSeat = was.Early, !was.Early && len(seats) > 0, true
	if was.Early && t.standsFor != nil {
		// The first trial must not take it that no node has come.
		t.standsFor.purchase.resumes = true
	}
	s.regroup(t)
	s.lines.review(t, s.now)
}
