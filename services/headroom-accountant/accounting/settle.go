package accounting

import (
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// settle decides candidates in the order of the rule until none is left. Only asks whose answer
// may have changed become candidates: the tail of a line that lost room, and, one at a time,
// the head of a line that gained some.
func (a *Accountant) settle() {
	for {
		a.trimTightened()
		a.offerLoosened()
		k := a.incumbents.First()
		if newcomer := a.newcomers.First(); newcomer != nil && a.progress >= a.gate && (k == nil || compareRanks(newcomer.rank, k.rank) < 0) {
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
	// Every line is judged before any grant is withdrawn, so the order of the lines does not matter.
	var doubtful []*ask
	for _, l := range a.tightened {
		l.tightened = false
		for _, k := range l.overdrawn() {
			k.takenBy = l.taker
			doubtful = append(doubtful, k)
		}
	}
	a.tightened = a.tightened[:0]
	a.reconsider(doubtful...)
}

func (a *Accountant) offerLoosened() {
	for i := 0; i < len(a.loosened); i++ {
		l := a.loosened[i]
		if k := l.firstThatFits(); k != nil {
			a.reconsider(k)
			k.wokenBy = l
		}
		l.loosened = false
		l.dropEmptyTiers()
		if len(l.tiers) == 0 && l.unseen == 0 && l.unseenOfPlaceholders == 0 && a.lines[l.meter] == l {
			delete(a.lines, l.meter)
		}
	}
	a.loosened = a.loosened[:0]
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
	slices.SortFunc(asks, byAge)
	a.reconsider(asks...)
}

// enqueue makes the ask a candidate.
func (a *Accountant) enqueue(k *ask) {
	candidates := a.newcomers
	if k.incumbent {
		candidates = a.incumbents
	}
	k.candidate = candidates.Insert(k, fitindex.Size{})
}

func (a *Accountant) dequeue(k *ask) {
	k.candidate.Remove()
	if k.wokenBy != nil {
		a.loosen(k.wokenBy)
		k.wokenBy = nil
	}
}

// withdraw undoes the ask's decision.
func (a *Accountant) withdraw(k *ask) {
	application, ownedSlot := k.book.Account.Application, false
	for _, s := range k.entries {
		s.entry.Remove()
		a.loosen(s.line)
		if k.decision != state.Granted {
			continue
		}
		s.tier.total -= s.amount
		a.observer.LimitChanged(s.line.meter.Scope)
		if s.line.slotOwners[application] == k {
			delete(s.line.slotOwners, application)
			ownedSlot = true
		}
	}
	k.decision, k.entries = "", k.entries[:0]
	if ownedSlot {
		a.reconsiderApplication(application, func(other *ask) bool { return other.decision != state.Denied })
	}
}

// decide is part 4 of the rule, for one ask.
func (a *Accountant) decide(k *ask) {
	short := a.shortLine(k)
	if short != nil && k.incumbent {
		// An incumbent does not lose to a younger one that merely was not in doubt.
		if younger := short.grantedAfter(k); len(younger) > 0 {
			a.reconsider(younger...)
			return
		}
	}
	a.dequeue(k)
	a.markChanged(k.owner)
	switch {
	case short != nil:
		k.decision = state.Denied
		amount, t := short.demand(k), short.tier(k.rank)
		k.entries = append(k.entries, lineEntry{short, t, amount, t.denied.Insert(k, fitindex.Scalar(amount))})
	case k.rank.signalOff:
		k.decision = state.SignalOff
		a.forEachDemand(k, func(_ *line, t *tier, amount int64) *fitindex.Entry[*ask] {
			return t.signalOff.Insert(k, fitindex.Scalar(-amount))
		})
	default:
		a.grant(k)
	}
}

func (a *Accountant) grant(k *ask) {
	k.decision = state.Granted
	application, ownsSlot := k.book.Account.Application, false
	a.forEachDemand(k, func(l *line, t *tier, amount int64) *fitindex.Entry[*ask] {
		t.total += amount
		a.tighten(l, state.PodRef(k.pod))
		a.observer.LimitChanged(l.meter.Scope)
		if l.meter.Resource == quota.Applications && application != "" {
			if l.slotOwners == nil {
				l.slotOwners = map[string]*ask{}
			}
			l.slotOwners[application], ownsSlot = k, true
		}
		return t.granted.Insert(k, fitindex.Size{})
	})
	if ownsSlot {
		a.reconsiderApplication(application, func(other *ask) bool { return other.decision != state.Granted })
	}
}

// forEachDemand gives the ask an entry in each line from which it needs something.
func (a *Accountant) forEachDemand(k *ask, enter func(l *line, t *tier, amount int64) *fitindex.Entry[*ask]) {
	for _, meter := range k.book.Meters {
		l := a.line(meter)
		if amount := l.demand(k); amount > 0 {
			t := l.tier(k.rank)
			k.entries = append(k.entries, lineEntry{l, t, amount, enter(l, t, amount)})
		} else if len(l.tiers) == 0 {
			a.loosen(l) // which drops the line again
		}
	}
}

// shortLine returns a line that has no room for the ask, or nil.
func (a *Accountant) shortLine(k *ask) (short *line) {
	for _, meter := range k.book.Meters {
		l := a.lines[meter]
		if l == nil {
			l = &line{meter: meter}
		}
		room := l.roomFor(k.rank)
		if !k.incumbent && !k.staysSignalOff() {
			room -= l.unseenBy(k.rank)
		}
		if demand := l.demand(k); demand == 0 || demand <= room {
			continue
		}
		if k.wasDeniedBy(meter.Scope.Limit) {
			return a.line(meter)
		}
		if short == nil {
			short = l
		}
	}
	if short == nil {
		return nil
	}
	return a.line(short.meter)
}
