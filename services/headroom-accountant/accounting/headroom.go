package accounting

import (
	"cmp"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// This file answers three questions about one line: whether it has headroom for an ask, which grant
// it can no longer afford, and which denied ask it could now admit. The last two must agree with
// the first, or an ask would be decided again without end.

// mostLosses bounds a step, however the shares and guarantees shift in it. An ask that has lost its
// grant so often gets one again only from headroom that nobody has.
const mostLosses = 4

// admits reports whether the line has headroom for an ask that is not granted, and whose grants must make way.
func (l *line) admits(k *ask) (yielding []*ask, admitted bool) {
	if yielding, admitted = l.admitsInTurn(k); admitted || k.turn.Promotion().IsZero() || k.signalOff || k.losses > 0 {
		return yielding, admitted
	}
	// No reservation takes a standing grant away, so none keeps a promoted ask from those of its own queue.
	if l.total > l.meter.RoomFor(quota.Ask{Load: k.load(), Granted: true}) {
		return nil, false // they rest on rights to preempt, which it may lack
	}
	return l.takeGrants(k, l.demand(k), slices.DeleteFunc(slices.Clone(l.tiers), func(t *tier) bool {
		return t.total == 0 || t.queue != k.book.Queue || !k.mayTakeFrom(t.last())
	}))
}

func (l *line) admitsInTurn(k *ask) (yielding []*ask, admitted bool) {
	demand := l.demand(k)
	if demand == 0 {
		return nil, true
	}
	asked := k.toMeters()
	asked.Granted = k.incumbent
	preemptible := k.book.Queue.Preemptible(l.meter, k.pod.Priority, k.rights, demand)
	room := l.meter.RoomFor(asked) + preemptible
	if !k.incumbent && !k.staysSignalOff() {
		room -= l.unseenBy(k)
	}
	switch {
	case k.losses >= mostLosses:
		return nil, demand <= room-preemptible-l.total
	case demand <= room-l.total || demand > room:
		return nil, demand <= room
	case k.signalOff:
		return nil, demand <= room-l.grantedAhead(l.rankOf(k))
	}
	lack, own := demand-(room-l.total), l.rankOf(k)
	var tiers []*tier
	for _, t := range l.tiers {
		switch {
		case t.total == 0:
		case k.incumbent && k.losses == 0 && t.rank == own && l.preemptible(t, 0) > preemptible:
			lack -= t.total // as in overdrawn
		case k.losses > 0 && t.rank == own && t.leaf != k.turn.Leaf: // it has just lost to such a peer
		case k.mayTakeFrom(t.last()):
			tiers = append(tiers, t)
		}
	}
	return l.takeGrants(k, lack, tiers)
}

// mayTakeFrom reports whether the ask may have another's grant.
func (k *ask) mayTakeFrom(holder *ask) bool {
	if holder.reservation != nil && holder.reservation.Stops(k.toMeters()) {
		return false
	}
	// An incumbent does not lose to a younger one that merely was not in doubt.
	return quota.MayTakeGrant(&k.turn, &holder.turn) || k.incumbent && k.turn.Leaf == holder.turn.Leaf && inOrder(k, holder) < 0
}

// takeGrants picks the last grants of the tiers until they make up for the lack. Each that goes lowers the
// share of its queue, so they are taken out for a moment to see whether the next may go too.
func (l *line) takeGrants(k *ask, lack int64, tiers []*tier) (taken []*ask, enough bool) {
	var available int64
	for _, t := range tiers {
		available += t.total
	}
	for available >= lack && lack > 0 && len(tiers) > 0 {
		last := slices.MaxFunc(tiers, func(a, b *tier) int { return inOrder(a.last(), b.last()) }).last()
		e := last.entryIn(l)
		last.book.Unpromise(last.load())
		if !k.mayTakeFrom(last) {
			tiers = slices.DeleteFunc(tiers, func(t *tier) bool { return !k.mayTakeFrom(t.last()) })
			last.book.Promise(last.load())
			continue
		}
		e.entry.Remove()
		taken, lack, available = append(taken, last), lack-e.amount, available-e.amount
		tiers = slices.DeleteFunc(tiers, func(t *tier) bool { return t.fitting.Len() == 0 })
	}
	for _, holder := range taken {
		e := holder.entryIn(l)
		e.entry = e.tier.fitting.Insert(holder, fitindex.Size{})
		holder.book.Promise(holder.load())
	}
	return taken, lack <= 0
}

// overdrawn returns the grant to take back first, or nil if all fit. A grant must fit beside those of a
// better rank, and beside those of its own that could preempt no more than it could.
func (l *line) overdrawn() *ask {
	if l.total <= l.meter.Room()-l.meter.Placeholders {
		return nil
	}
	type granted struct {
		*tier
		room int64
	}
	var tiers []granted
	for _, t := range l.tiers {
		if t.total > 0 {
			room := l.meter.RoomFor(quota.Ask{Load: t.last().load(), Granted: true})
			tiers = append(tiers, granted{t, room + l.preemptible(t, 0)})
		}
	}
	slices.SortStableFunc(tiers, func(a, b granted) int { return cmp.Or(a.rank.compare(b.rank), cmp.Compare(a.room, b.room)) })
	var total int64
	for _, t := range tiers {
		if total += t.total; total > t.room {
			tiers = slices.DeleteFunc(tiers, func(other granted) bool { return other.room > t.room })
			return slices.MaxFunc(tiers, func(a, b granted) int {
				x, y := a.last(), b.last()
				return cmp.Or(quota.CompareRanks(&x.turn, &y.turn), order.TrueFirst(x.reservation != nil, y.reservation != nil), inOrder(x, y))
			}).last()
		}
	}
	return nil
}

// outgrown returns the asks that may not be marked and may no longer fit.
func (l *line) outgrown() (asks []*ask) {
	if l.signalOff == 0 {
		return nil
	}
	l.eachTier(func(t *tier, ahead, _ int64) {
		if last := t.last(); t.signalOff && last != nil {
			room := l.meter.RoomFor(last.toMeters()) - ahead
			if largest := -t.fitting.Least()[0]; largest > room {
				asks = slices.AppendSeq(asks, t.fitting.Within(fitindex.Scalar(-room-l.preemptible(t, largest)-1)))
			}
		}
	})
	return asks
}

// firstAdmitted returns the first denied ask that this meter no longer stops, or nil. One that would need
// the grants of its peers is considered only when rebalancing, and only if it is first in line or promoted.
func (l *line) firstAdmitted() *ask {
	var head *ask
	var fitting []*ask
	l.eachTier(func(t *tier, ahead, ofPeers int64) {
		if t.signalOff {
			ofPeers = 0
		}
		least := t.denied.Least()[0]
		mayFit := least <= l.meter.Max && least <= l.meter.Room()-ahead-ofPeers+l.preemptible(t, least)
		if !mayFit && (!l.rebalancing || ofPeers == 0) {
			return
		}
		for first := range t.denied.Within(fitindex.Scalar(l.meter.Max)) {
			if l.rebalancing && ofPeers > 0 && (head == nil || inOrder(first, head) < 0) {
				head = first
			}
			if l.rebalancing && ofPeers > 0 && !t.promotion.IsZero() {
				fitting = append(fitting, first)
			}
			if found := l.firstFitting(t, first, ahead+ofPeers); found != nil {
				fitting = append(fitting, found)
			}
			break
		}
	})
	if head != nil {
		fitting = append(fitting, head)
	}
	for len(fitting) > 0 {
		k := slices.MinFunc(fitting, inOrder)
		if _, admitted := l.admits(k); admitted {
			return k
		}
		fitting = slices.DeleteFunc(fitting, func(other *ask) bool { return other == k })
	}
	return nil
}

// firstFitting returns the first of a tier's denied asks that fits beside so many grants. None has more room than the first.
func (l *line) firstFitting(t *tier, first *ask, granted int64) *ask {
	granted += l.unseenBy(first)
	room := l.meter.RoomFor(first.toMeters()) - granted
	preemptible := l.preemptible(t, t.denied.Least()[0])
	for {
		narrowed := room
		for k := range t.denied.Within(fitindex.Scalar(min(l.meter.Max, room+preemptible))) {
			demand, own := k.entries[0].amount, l.meter.RoomFor(k.toMeters())-granted
			if demand <= own+l.preemptible(t, demand) {
				return k
			}
			if narrowed = min(room, own); narrowed < room {
				break
			}
		}
		if narrowed == room {
			return nil
		}
		room = narrowed
	}
}

// eachTier visits the tiers with the sums of the grants of a better rank and of the same.
func (l *line) eachTier(visit func(t *tier, ahead, ofPeers int64)) {
	var ahead int64
	for rest := l.tiers; len(rest) > 0; {
		var ofPeers int64
		peers := 0
		for ; peers < len(rest) && rest[peers].rank == rest[0].rank; peers++ {
			ofPeers += rest[peers].total
		}
		for _, t := range rest[:peers] {
			visit(t, ahead, ofPeers)
		}
		ahead, rest = ahead+ofPeers, rest[peers:]
	}
}
