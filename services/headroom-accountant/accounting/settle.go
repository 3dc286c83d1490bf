package accounting

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// rebalanceAfter is how long after a change a line is checked for grants that should move to a lower share.
// Any pod's start or end shifts the shares, and the check costs far more than the change.
const rebalanceAfter = time.Second

// settle decides candidates in the order of the rule until none is left. Only asks whose answer
// may have changed become candidates: the tail of a line that lost room, and, one at a time,
// the head of a line that gained some.
func (a *Accountant) settle(now time.Time) {
	for l := range a.rebalances.Due(now) {
		l.rebalancing = true
		a.loosen(l)
	}
	for {
		a.trimTightened()
		a.offerLoosened(now)
		k := a.incumbents.First()
		if newcomer := a.newcomers.First(); newcomer != nil && a.progress >= a.gate && (k == nil || quota.CompareRanks(&newcomer.turn, &k.turn) < 0) {
			k = newcomer
		}
		if k == nil {
			return
		}
		a.decide(k)
	}
}

func (a *Accountant) tighten(l *line, by schemas.Pod) {
	l.taker = by
	if !l.tightened {
		l.tightened = true
		a.tightened = append(a.tightened, l)
	}
}

func (a *Accountant) loosen(l *line) {
	if !l.loosened {
		l.loosened = true
		a.loosened = append(a.loosened, l)
	}
}

func (a *Accountant) trimTightened() {
	for i := 0; i < len(a.tightened); i++ {
		l := a.tightened[i]
		l.tightened = false
		for k := l.overdrawn(); k != nil; k = l.overdrawn() {
			a.takeBack(k, l.taker)
		}
		a.reconsider(l.outgrown()...)
	}
	a.tightened = a.tightened[:0]
}

func (a *Accountant) offerLoosened(now time.Time) {
	for i := 0; i < len(a.loosened); i++ {
		l := a.loosened[i]
		switch k := l.firstAdmitted(); {
		case k != nil:
			a.reconsider(k)
			k.wokenBy = l
		case l.rebalancing:
			l.rebalancing = false
		case len(l.tiers) > 1 && l.total > 0 && !a.rebalances.Has(l):
			a.rebalances.Set(l, now.Add(rebalanceAfter))
		}
		l.loosened = false
		if len(l.tiers) == 0 && l.unseen == 0 && l.unseenOfPlaceholders == 0 && a.lines[l.meter] == l {
			delete(a.lines, l.meter)
		}
	}
	a.loosened = a.loosened[:0]
}

func (a *Accountant) takeBack(k *ask, by schemas.Pod) {
	if k.decision == state.Granted {
		k.losses, k.takenBy = k.losses+1, by
		a.reconsider(k)
	}
}

func (a *Accountant) reconsider(asks ...*ask) {
	for _, k := range asks {
		if k.decision != "" {
			a.withdraw(k)
			a.enqueue(k)
		}
	}
}

func (a *Accountant) reconsiderApplication(application string, affected func(*ask) bool) {
	asks := slices.DeleteFunc(slices.Collect(maps.Keys(a.applications[application])), func(k *ask) bool { return k.decision == "" || !affected(k) })
	slices.SortFunc(asks, func(x, y *ask) int { return cluster.CompareAge(x.pod, y.pod) })
	a.reconsider(asks...)
}

// enqueue makes the ask a candidate.
func (a *Accountant) enqueue(k *ask) {
	candidates := a.newcomers
	if k.incumbent {
		candidates = a.incumbents
	}
	k.candidate = candidates.Add(k, k.turn)
}

func (a *Accountant) dequeue(k *ask) {
	k.candidate.Remove()
	if k.wokenBy != nil {
		a.loosen(k.wokenBy)
		k.wokenBy = nil
	}
}

// reweigh is called when the shares of the book's queues have changed.
func (a *Accountant) reweigh(book *quota.Book) {
	a.incumbents.Reweigh(book.Leaf)
	a.newcomers.Reweigh(book.Leaf)
}

// withdraw undoes the ask's decision.
func (a *Accountant) withdraw(k *ask) {
	application, granted, ownedSlot := k.book.Account.Application, k.decision == state.Granted, false
	for _, e := range k.entries {
		e.line.leave(k, e)
		a.loosen(e.line)
		if !granted {
			continue
		}
		a.observer.LimitChanged(e.line.meter.Scope)
		if e.line.slotOwners[application] == k {
			delete(e.line.slotOwners, application)
			ownedSlot = true
		}
	}
	k.decision, k.entries = "", k.entries[:0]
	if granted {
		k.book.Unpromise(k.load())
		a.reweigh(k.book)
		a.setReserved(k, true)
	}
	if ownedSlot {
		a.reconsiderApplication(application, func(other *ask) bool { return other.decision != state.Denied })
	}
}

// decide is part 4 of the rule, for one ask.
func (a *Accountant) decide(k *ask) {
	a.dequeue(k)
	a.markChanged(k.owner)
	yielding, short := a.findHeadroom(k)
	switch {
	case short != nil:
		k.decision = state.Denied
		l := a.line(short)
		l.enter(k, l.demand(k))
	case k.signalOff:
		k.decision = state.SignalOff
		a.enterLines(k)
	default:
		for _, holder := range yielding {
			// One that gives its place to a promoted ask must not find another in quota that is reserved.
			holder.incumbent = holder.incumbent && (k.turn.Promotion().IsZero() || holder.book.Queue != k.book.Queue)
			a.takeBack(holder, state.PodRef(k.pod))
		}
		a.grant(k)
	}
}

func (a *Accountant) grant(k *ask) {
	k.decision = state.Granted
	a.setReserved(k, false)
	a.enterLines(k)
	k.book.Promise(k.load())
	a.reweigh(k.book)
	application, ownsSlot := k.book.Account.Application, false
	for _, e := range k.entries {
		l := e.line
		a.tighten(l, state.PodRef(k.pod))
		a.observer.LimitChanged(l.meter.Scope)
		if l.meter.Resource == quota.Applications && application != "" {
			if l.slotOwners == nil {
				l.slotOwners = map[string]*ask{}
			}
			l.slotOwners[application], ownsSlot = k, true
		}
	}
	if ownsSlot {
		a.reconsiderApplication(application, func(other *ask) bool { return other.decision != state.Granted })
	}
}

// enterLines gives the ask an entry in each line from which it needs something.
func (a *Accountant) enterLines(k *ask) {
	for _, meter := range k.book.Meters {
		l := a.line(meter)
		if amount := l.demand(k); amount > 0 {
			l.enter(k, amount)
		} else if len(l.tiers) == 0 {
			a.loosen(l) // which drops the line again
		}
	}
}

// findHeadroom returns the grants that must make way for the ask, or else a meter that has no room for it.
func (a *Accountant) findHeadroom(k *ask) (yielding []*ask, short *quota.Meter) {
	if outgrown := k.book.Outgrown(k.load()); outgrown != nil {
		return nil, outgrown
	}
	for _, meter := range k.book.Meters {
		l := a.lines[meter]
		if l == nil {
			l = &line{meter: meter}
		}
		switch holders, admitted := l.admits(k); {
		case admitted:
			yielding = append(yielding, holders...)
		case k.wasDeniedBy(meter.Scope.Limit):
			return nil, meter
		case short == nil:
			short = meter
		}
	}
	return yielding, short
}
