package accounting

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/lineup"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// ask is a pod that the core could not place.
type ask struct {
	owner  *tracked
	pod    *cluster.Pod
	book   *quota.Book
	turn   quota.Turn
	rights state.Rights
	// signalOff asks may not be marked, so they are judged but not subtracted. Their peers' grants
	// are not subtracted for them, which would keep changing a reason that no autoscaler acts on.
	signalOff bool
	// reserves is what the core says that the ask collects, and reservation stands for that on the meters.
	reserves    *state.Reservation
	reservation *quota.Reservation
	// incumbent means that it had a grant before this step, and losses counts the grants that it has lost in this one.
	incumbent bool
	losses    int

	// decision is empty while the ask is a candidate.
	decision  state.Decision
	candidate *lineup.ReadyEntry[*ask]
	// entries has one for each meter if the ask fits, or for the one that denied it.
	entries []lineEntry
	wokenBy *line
	takenBy schemas.Pod
}

// lineEntry is an ask's place in one line.
type lineEntry struct {
	line   *line
	tier   *tier
	amount int64
	entry  *fitindex.Entry[*ask]
}

func inOrder(a, b *ask) int { return quota.Compare(&a.turn, &b.turn) }

func (k *ask) load() quota.Load { return quota.LoadOf(k.pod) }

// toMeters is the ask as a meter sees it when it has no grant.
func (k *ask) toMeters() quota.Ask {
	return quota.Ask{Load: k.load(), Turn: &k.turn, Reservation: k.reservation}
}

func (a *Accountant) updateAsk(t *tracked) {
	waiting := t.usage == nil && t.pod != nil && t.pod.IsAsk() && t.attempt != nil && t.attempt.Outcome == state.Waiting
	if waiting || t.grant != nil {
		a.markChanged(t)
	}
	old := t.ask
	if !waiting || t.lead() != "" {
		a.timeouts.Clear(t)
		a.dropAsk(old)
		return
	}
	k := a.newAsk(t)
	if old != nil && old.asksTheSame(k) {
		old.pod = k.pod
		a.policy.Books.Close(k.book)
		return
	}
	a.dropAsk(old)
	if application := k.book.Account.Application; application != "" {
		a.applications.Add(application, k)
	}
	t.ask = k
	a.setReserved(k, true)
	a.enqueue(k)
}

// newAsk decides part 5 of the rule: whether signalling is on for the ask.
func (a *Accountant) newAsk(t *tracked) *ask {
	k := &ask{owner: t, pod: t.asking(), book: a.policy.Books.Open(t.attempt.Account), rights: t.attempt.Rights}
	k.turn = quota.TurnToGrant(k.book, k.pod, t.attempt, t.timeouts())
	k.signalOff = t.attempt.Prospect == state.AtMaximum || !a.policy.Config.Settings.Signal.OnFor(k.book.Account.Queue)
	if r := t.attempt.Reserves; r != nil && len(r.Quota) > 0 {
		k.reserves, k.reservation = r, &quota.Reservation{Turn: quota.TurnOf(k.book, k.pod, t.attempt.Application).Promoted(t.attempt.Promotion), Since: r.Since}
	}
	k.incumbent = k.hadGrant()
	return k
}

func (k *ask) hadGrant() bool {
	switch grant := k.owner.grant; {
	case k.signalOff: // An ask that may not be marked has no grant to defend.
		return false
	case grant != nil:
		return grant.Decision == state.Granted
	default: // Where the record was lost with the stream, the mark on the pod shows who had a grant.
		return k.pod.ShowsGrant()
	}
}

func (k *ask) asksTheSame(other *ask) bool {
	return k.book == other.book && k.turn.Class == other.turn.Class && k.turn.Since.Equal(other.turn.Since) && k.turn.Promotion().Equal(other.turn.Promotion()) &&
		k.rights == other.rights && k.signalOff == other.signalOff && k.reserves.Equal(other.reserves) &&
		k.pod.Priority == other.pod.Priority && k.pod.Created.Equal(other.pod.Created) && slices.Equal(k.pod.Requests, other.pod.Requests)
}

func (a *Accountant) dropAsk(k *ask) {
	if k == nil {
		return
	}
	a.applications.Remove(k.book.Account.Application, k)
	a.withdraw(k)
	a.dequeue(k)
	a.setReserved(k, false)
	a.policy.Books.Close(k.book)
	k.owner.ask = nil
}

// setReserved puts the ask's reservation on its meters, or takes it off. It is off while the ask is
// granted, since the grant is then subtracted in its place.
func (a *Accountant) setReserved(k *ask, on bool) {
	if k.reserves == nil {
		return
	}
	for _, reserved := range k.reserves.Quota {
		meter := k.book.Meter(reserved.Limit, reserved.Resource)
		if meter == nil { // the limits have changed, and the core's answer is on its way
			continue
		}
		meter.Unreserve(k.reservation)
		a.loosen(a.line(meter))
		if on {
			meter.Reserve(k.reservation, reserved.Amount)
			a.tighten(a.line(meter), state.PodRef(k.pod))
		}
	}
}

// staysSignalOff reports whether the ask was already found to fit, and may still not be marked.
func (k *ask) staysSignalOff() bool {
	return k.signalOff && k.owner.grant != nil && k.owner.grant.Decision == state.SignalOff
}

// wasDeniedBy reports whether the ask was last told that this limit is short.
// Where several limits are short, staying with that one saves rewriting the pod.
// The pod itself says which it was, in case the grant was lost with the stream.
func (k *ask) wasDeniedBy(limit schemas.Limit) bool {
	if grant := k.owner.grant; grant != nil {
		return grant.Limit == limit
	}
	return k.pod.Condition.DeniedBy != "" && k.pod.Condition.DeniedBy == state.LimitKey(limit)
}

func (k *ask) entryIn(l *line) *lineEntry {
	return &k.entries[slices.IndexFunc(k.entries, func(s lineEntry) bool { return s.line == l })]
}
