package scheduling

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/waiting"
)

// seatsPerQueue bounds the nodes on which one queue's asks collect room at once.
const seatsPerQueue = 4

// seatsDescribed bounds a gang's seats in its attempt. A successor finds the rest by trying it.
const seatsDescribed = 16

// seat is reserved room on a node.
type seat struct {
	node     *placement.Node
	requests resources.List
}

// on is the room that the reservation, which may be nil, has on a node.
func (r *reservation) on(node *placement.Node) resources.List {
	if r == nil {
		return nil
	}
	return r.seatOn[node]
}

// reservedRoom has the reservation that keeps room on each node. A node has at most one.
type reservedRoom map[*placement.Node]*reservation

// On implements waiting.Reservations.
func (x reservedRoom) On(node *placement.Node) bool { return x[node] != nil }

// From is the room on a node that the group may not use, whether or not it is free yet.
func (x reservedRoom) From(g *waiting.Group, node *placement.Node) resources.List {
	if r := x[node]; r != nil && !g.Late() && r.Stops(g.Ask()) {
		return r.on(node)
	}
	return nil
}

// collectedFrom is the part of that which is free now. The rest is no claim on what an ask frees by preemption.
func (x reservedRoom) collectedFrom(g *askGroup, node *placement.Node) resources.List {
	collected := slices.Clone(x.From(g.Group, node))
	for i, amount := range collected {
		collected[i].Value = min(amount.Value, max(0, node.Free().Get(amount.Name)))
	}
	return collected
}

// seatOf is the room that an ask must collect on a node.
func (s *Scheduler) seatOf(t *tracked, node *placement.Node) resources.List {
	return s.devices.ToReserve(t.group.shape.Demand, t.Pod.Requests, node.Name)
}

// takeSeat takes the node from any reservation that is behind this one.
func (s *Scheduler) takeSeat(r *reservation, node *placement.Node) {
	if other := s.reserved[node]; other != nil {
		s.unseat(other, node)
	}
	s.setSeats(r, seat{node, s.seatOf(r.owner, node)})
}

// unseat takes one node from a reservation.
func (s *Scheduler) unseat(r *reservation, node *placement.Node) {
	s.setSeats(r, slices.DeleteFunc(slices.Clone(r.seats), func(seat seat) bool { return seat.node == node })...)
	s.lines.review(r.owner, s.now)
	if r.lostSeat = true; r.collects && s.counting() {
		s.waiting.Wake(r.owner.group.Group)
	}
}

// mayTakeSeat reports whether the ask's queue has the quota to use another seat, and is not at its limit of them.
func (s *Scheduler) mayTakeSeat(t *tracked) bool {
	all, seats := t.group.Ask(), 0
	for node, r := range s.reserved {
		// A gang counts once.
		if r.seats[0].node == node && r.owner != t && r.owner.group.book.Queue == t.group.book.Queue && !r.standsAside && r.Stops(t.inOrder()) {
			seats++
			// The accountant has already added up the asks that it granted.
			if !r.owner.granted() {
				all.Requests = all.Requests.Plus(r.owner.Pod.Charges())
			}
		}
	}
	if seats > 0 && !t.granted() {
		for meter := range t.group.book.Short(all) {
			if !meter.Scope.Personal() {
				return false
			}
		}
	}
	return seats < seatsPerQueue
}

// setSeats opens only the nodes on which less is kept, or a gang would wake itself by keeping what it has.
func (s *Scheduler) setSeats(r *reservation, seats ...seat) {
	old := r.seats
	r.seats, r.seatOn = seats, make(map[*placement.Node]resources.List, len(seats))
	for _, seat := range seats {
		r.seatOn[seat.node], s.reserved[seat.node] = s.devices.Widen(seat.requests, seat.node.Name), r
	}
	for _, seat := range old {
		kept, stays := r.seatOn[seat.node]
		if !stays {
			delete(s.reserved, seat.node)
		}
		if !stays || !seat.requests.FitsIn(kept) {
			s.cluster.Open(seat.node)
			s.tellAgain(r)
		}
	}
	if len(old) == 0 || r.owner.standsFor == nil {
		r.seated, r.standsAside = s.now, false
	}
}

// reviewSeats gives up room that the ask could not use, and moves to a node that looks far more likely to empty.
// So a pod that never ends keeps the ask waiting only until it is much older than the pods elsewhere.
// It stays twice as long after each move, or it could always leave a node just before that empties.
func (s *Scheduler) reviewSeats(r *reservation, surveys bool) {
	if len(r.seats) == 0 {
		return
	}
	t, current := r.owner, r.seats[0].node
	mayMove := surveys && s.now.Sub(r.seated) >= alarms.Backoff(t.standing.moves+1, s.policy.Config.Settings.Reservation.After, yamlfile.MaxDuration)
	if t.standsFor != nil {
		s.reviewGangSeats(r, mayMove)
		return
	}
	wait, possible := s.waitOn(current, s.seatOf(t, current))
	switch {
	case t.grant.Decision == state.Denied || t.group.joining != nil || !possible || !t.group.shape.Class.Admits(current):
		s.setSeats(r)
	case mayMove:
		if node, _ := s.chooseSeat(t); node != nil {
			if shorter, _ := s.waitOn(node, s.seatOf(t, node)); shorter < wait/2 {
				s.takeSeat(r, node)
				t.standing.moves++
			}
		}
	}
}

// chooseSeat returns the node on which room for the ask is likely to free up first, or nil.
// It is contested if some node would have done, but is for an ask ahead of this one.
func (s *Scheduler) chooseSeat(t *tracked) (best *placement.Node, contested bool) {
	if !s.mayTakeSeat(t) {
		return nil, true
	}
	var ahead []*tracked
	for _, l := range s.lines.forRoom {
		first := s.lines.first(l)
		if first != nil && len(l.collectors) == 0 && !l.pausedUntil.After(s.now) && quota.Compare(first.inOrder().Turn, t.inOrder().Turn) < 0 {
			ahead = append(ahead, first)
		}
	}
	least, shape := math.Inf(1), t.group.shape
	for node := range s.cluster.Nodes() {
		s.waiting.Searches.Work++
		holder := s.reserved[node]
		if !shape.Class.Admits(node) || !shape.Requests.FitsIn(node.Object.Allocatable) {
			continue
		}
		wanted := s.seatOf(t, node)
		if wanted.FitsIn(node.Free()) && holder == nil {
			continue
		}
		wait, possible := s.waitOn(node, wanted)
		switch {
		case !possible || wait >= least || !s.pools.couldHost(node, shape):
		case holder != nil && holder.Stops(t.inOrder()),
			slices.ContainsFunc(ahead, func(other *tracked) bool { return s.pools.couldHost(node, other.group.shape) }):
			contested = true
		default:
			best, least = node, wait
		}
	}
	return best, contested
}

// waitOn guesses how long it takes until the node has room, and reports whether it ever could. Nothing says
// when a pod will end, but one that has run for long tends to run on. So the guess is the sum of the ages of
// the pods that must end, if the youngest end first.
func (s *Scheduler) waitOn(node *placement.Node, requests resources.List) (seconds float64, possible bool) {
	age := func(t *tracked) float64 {
		if t.Pod.Terminating && !t.Overdue(s.now) {
			return 0
		}
		return 1 + max(0, s.now.Sub(alarms.Latest(t.Pod.Created, t.Pod.Scheduled)).Seconds())
	}
	pods := slices.DeleteFunc(slices.Collect(s.podsOn(node.Name)), func(t *tracked) bool { return t.Pod.PerNode || t.Pod.Placeholder })
	s.waiting.Searches.Work += len(pods)
	slices.SortFunc(pods, func(a, b *tracked) int { return cmp.Or(cmp.Compare(age(a), age(b)), oldestFirst(b, a)) })
	var free resources.Tally
	free.Add(node.Free())
	for _, t := range pods {
		lacking := func(used resources.Amount) bool { return free.Get(used.Name) < requests.Get(used.Name) }
		if slices.ContainsFunc(t.Pod.Requests, lacking) {
			free.Add(t.Pod.Requests)
			seconds += age(t)
		}
	}
	return seconds, node.Object != nil && requests.FitsIn(free.View())
}
