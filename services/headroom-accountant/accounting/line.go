package accounting

import (
	"cmp"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// line is the asks that were granted or denied on one meter.
type line struct {
	meter *quota.Meter
	// tiers is ordered best rank first.
	tiers []*tier
	byKey map[tierKey]*tier
	// total is what is granted, and signalOff counts the asks that fit but may not be marked.
	total     int64
	signalOff int
	// unseen is the part of the meter's room that the core may not know of yet.
	// unseenOfPlaceholders is the same for what placeholders gave up, which matters only to placeholders.
	unseen, unseenOfPlaceholders int64
	// slotOwners maps an application to the granted ask that takes its slot for all its pods.
	slotOwners map[string]*ask

	tightened, loosened bool
	// rebalancing is set while grants may move between peers whose shares have shifted.
	rebalancing bool
	// taker is the pod that last took room.
	taker schemas.Pod
}

// tierKey is all that tells asks apart on a meter, but for their age and size.
type tierKey struct {
	leaf        *quota.Queue
	class       quota.Class
	priority    int32
	promotion   state.Promotion
	rights      state.Rights
	reservation *quota.Reservation
	signalOff   bool
}

// rank is the part of the order that does not shift with the shares, as the meter's queue sees it.
type rank struct {
	class    quota.Class
	priority int64
}

func (r rank) compare(other rank) int {
	return cmp.Or(cmp.Compare(r.class, other.class), cmp.Compare(other.priority, r.priority))
}

// tier is the asks of one key in a line, each set in order.
type tier struct {
	tierKey
	queue *quota.Queue
	rank  rank
	total int64
	// fitting is the granted asks. If they may not be marked it is sized by negated demand, to find
	// those that no longer fit when room shrinks.
	fitting *fitindex.Index[*ask]
	// denied is sized by demand, to find the first that fits when room grows.
	denied *fitindex.Index[*ask]
}

func (a *Accountant) line(meter *quota.Meter) *line {
	l := a.lines[meter]
	if l == nil {
		l = &line{meter: meter}
		a.lines[meter] = l
	}
	return l
}

func (l *line) rankOf(k *ask) rank { return rank{k.turn.Class, k.turn.PriorityIn(l.meter.Scope.Queue)} }

// enter files the ask under its decision.
func (l *line) enter(k *ask, amount int64) {
	t, index, size := l.tierOf(k), (*fitindex.Index[*ask])(nil), fitindex.Size{}
	switch k.decision {
	case state.Denied:
		index, size = t.denied, fitindex.Scalar(amount)
	case state.SignalOff:
		index, size = t.fitting, fitindex.Scalar(-amount)
		l.signalOff++
	default:
		index, t.total, l.total = t.fitting, t.total+amount, l.total+amount
	}
	k.entries = append(k.entries, lineEntry{l, t, amount, index.Insert(k, size)})
}

// leave undoes enter.
func (l *line) leave(k *ask, e lineEntry) {
	e.entry.Remove()
	switch k.decision {
	case state.SignalOff:
		l.signalOff--
	case state.Granted:
		e.tier.total, l.total = e.tier.total-e.amount, l.total-e.amount
	}
	if e.tier.fitting.Len()+e.tier.denied.Len() == 0 {
		delete(l.byKey, e.tier.tierKey)
		l.tiers = multimap.Without(l.tiers, e.tier)
	}
}

func (l *line) tierOf(k *ask) *tier {
	key := tierKey{k.turn.Leaf, k.turn.Class, k.pod.Priority, k.turn.Promotion(), k.rights, k.reservation, k.signalOff}
	t := l.byKey[key]
	if t == nil {
		t = &tier{tierKey: key, queue: k.book.Queue, rank: l.rankOf(k), fitting: fitindex.New(inOrder), denied: fitindex.New(inOrder)}
		at, _ := slices.BinarySearchFunc(l.tiers, t.rank, func(other *tier, r rank) int { return cmp.Or(other.rank.compare(r), -1) })
		l.tiers = slices.Insert(l.tiers, at, t)
		if l.byKey == nil {
			l.byKey = map[tierKey]*tier{}
		}
		l.byKey[key] = t
	}
	return t
}

func (t *tier) last() *ask {
	for k := range t.fitting.Backward() {
		return k
	}
	return nil
}

func (l *line) addUnseen(amount int64, placeholder bool) {
	if placeholder {
		l.unseenOfPlaceholders += amount
	} else {
		l.unseen += amount
	}
}

func (l *line) unseenBy(k *ask) int64 {
	if k.pod.Placeholder {
		return l.unseen + l.unseenOfPlaceholders
	}
	return l.unseen
}

// demand is what granting the ask would take.
func (l *line) demand(k *ask) int64 {
	if l.slotOwners[k.book.Account.Application] != nil {
		return 0
	}
	return k.book.Demand(l.meter, k.load())
}

// preemptible is what the tier's asks could have by preemption, if they demand so much more.
func (l *line) preemptible(t *tier, demand int64) int64 {
	return t.queue.Preemptible(l.meter, t.priority, t.rights, demand)
}

// grantedAhead is the sum of the grants of a better rank.
func (l *line) grantedAhead(r rank) (granted int64) {
	for _, t := range l.tiers {
		if t.rank.compare(r) >= 0 {
			break
		}
		granted += t.total
	}
	return granted
}
