package accounting

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/schemas"
)

// line is the asks that were granted or denied on one meter.
type line struct {
	meter *quota.Meter
	// tiers is ordered best rank first.
	tiers []*tier
	// unseen is the part of the meter's room that the core may not know of yet.
	// unseenOfPlaceholders is the same for what placeholders gave up, which matters only to placeholders.
	unseen, unseenOfPlaceholders int64
	// slotOwners maps an application to the granted ask that takes its slot for all its pods.
	slotOwners map[string]*ask

	tightened, loosened bool
	// taker is the pod that last took room.
	taker schemas.Pod
}

// tier is the asks of one rank in a line, each set ordered by age.
type tier struct {
	rank    rank
	total   int64
	granted *fitindex.Index[*ask]
	// denied is sized by demand, to find the first that fits when room grows.
	denied *fitindex.Index[*ask]
	// signalOff is sized by negated demand, to find those that no longer fit when room shrinks.
	signalOff *fitindex.Index[*ask]
}

func (a *Accountant) line(meter *quota.Meter) *line {
	l := a.lines[meter]
	if l == nil {
		l = &line{meter: meter}
		a.lines[meter] = l
	}
	return l
}

func (l *line) tier(r rank) *tier {
	at, found := slices.BinarySearchFunc(l.tiers, r, func(t *tier, r rank) int { return compareRanks(t.rank, r) })
	if !found {
		l.tiers = slices.Insert(l.tiers, at, &tier{rank: r, granted: fitindex.New(byAge), denied: fitindex.New(byAge), signalOff: fitindex.New(byAge)})
	}
	return l.tiers[at]
}

func (l *line) dropEmptyTiers() {
	l.tiers = slices.DeleteFunc(l.tiers, func(t *tier) bool { return t.granted.Len()+t.denied.Len()+t.signalOff.Len() == 0 })
}

func (l *line) addUnseen(amount int64, placeholder bool) {
	if placeholder {
		l.unseenOfPlaceholders += amount
	} else {
		l.unseen += amount
	}
}

func (l *line) unseenBy(r rank) int64 {
	if r.placeholder {
		return l.unseen + l.unseenOfPlaceholders
	}
	return l.unseen
}

// room is what asks of this rank could have if there were no grants.
func (l *line) room(r rank) int64 { return l.meter.RoomFor(quota.Load{Placeholder: r.placeholder}) }

// roomFor is the meter's room less the grants of this rank and better.
func (l *line) roomFor(r rank) int64 {
	room := l.room(r)
	for _, t := range l.tiers {
		if compareRanks(t.rank, r) > 0 {
			break
		}
		room -= t.total
	}
	return room
}

// demand is what granting the ask would take.
func (l *line) demand(k *ask) int64 {
	application := k.book.Account.Application
	if l.slotOwners[application] != nil {
		return 0
	}
	return l.meter.Demand(quota.LoadOf(k.pod), application)
}

// overdrawn returns the asks that may no longer fit: in each tier the youngest grants, as many
// as it takes for the rest to fit, and the signalOff asks that are too large for what is left.
func (l *line) overdrawn() (asks []*ask) {
	var granted int64
	for _, t := range l.tiers {
		granted += t.total
		room := l.room(t.rank) - granted
		for k := range t.granted.Backward() {
			if room >= 0 {
				break
			}
			asks = append(asks, k)
			amount := k.entryIn(l).amount
			room, granted = room+amount, granted-amount
		}
		asks = slices.AppendSeq(asks, t.signalOff.Within(fitindex.Scalar(-room-1)))
	}
	return asks
}

// firstThatFits returns the first denied ask that this meter no longer stops, or nil.
func (l *line) firstThatFits() *ask {
	var granted int64
	for _, t := range l.tiers {
		granted += t.total
		for k := range t.denied.Within(fitindex.Scalar(l.room(t.rank) - l.unseenBy(t.rank) - granted)) {
			return k
		}
	}
	return nil
}

// grantedAfter returns the grants of the same rank that are younger than the ask.
func (l *line) grantedAfter(k *ask) (asks []*ask) {
	for other := range l.tier(k.rank).granted.Backward() {
		if byAge(other, k) < 0 {
			break
		}
		asks = append(asks, other)
	}
	return asks
}

func (k *ask) entryIn(l *line) lineEntry {
	return k.entries[slices.IndexFunc(k.entries, func(s lineEntry) bool { return s.line == l })]
}
