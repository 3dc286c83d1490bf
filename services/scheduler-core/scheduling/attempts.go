package scheduling

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// verdict is the part of an attempt that a whole group shares.
type verdict struct {
	outcome       state.Outcome
	prospect      state.Prospect
	node, message string
	pools         []string
	rights        state.Rights
	misses        []state.Miss
}

func verdictOf(a *state.Attempt) verdict {
	return verdict{a.Outcome, a.Prospect, a.Node, a.Message, a.Pools, a.Rights, a.Misses}
}

func (v verdict) equal(other verdict) bool {
	return v.outcome == other.outcome && v.prospect == other.prospect && v.node == other.node && v.message == other.message &&
		v.rights == other.rights && slices.Equal(v.pools, other.pools) &&
		slices.EqualFunc(v.misses, other.misses, func(a, b state.Miss) bool { return a.Node == b.Node })
}

// attempts keeps the attempts on STATE, and the progress that vouches for them, in line with the pods.
type attempts struct {
	stale []*tracked
	// sequence is the last record applied, and decided the last as of which every ask has been tried.
	sequence, decided uint64
	progressDue       bool
	records           []state.Record
}

func (a *attempts) noteRecord(record state.Record) {
	a.sequence = max(a.sequence, record.Sequence)
	a.progressDue = a.progressDue || record.Kind.Publisher() == state.Watcher && record.Kind != state.KindWatcherHeartbeat
}

// touch notes that the pod's attempt may have to change.
func (a *attempts) touch(t *tracked) {
	if n := t.standsFor; n != nil {
		if n.party == nil {
			return
		}
		t = n.party.members[0]
	}
	if !t.attemptStale {
		t.attemptStale = true
		a.stale = append(a.stale, t)
	}
}

// adopt takes over a predecessor's record, so that an unchanged one is not published again.
func (a *attempts) adopt(t *tracked, attempt *state.Attempt) {
	t.attempt, t.distrust = attempt, distrustOf(attempt)
	a.touch(t)
}

func (s *Scheduler) setVerdict(g *askGroup, v verdict) {
	if g.verdict.equal(v) {
		return
	}
	g.verdict = v
	s.waiting.fronts.count(g)
	for t := range g.asks.All() {
		s.attempts.touch(t)
	}
	if g.gang != nil {
		for _, t := range g.gang.party.members {
			s.attempts.touch(t)
		}
	}
}

func (a *attempts) add(record state.Record) {
	a.records, a.progressDue = append(a.records, record), true
}

// publishStale publishes the attempts that changed, then the progress. This is part 1 of the rule: nothing is
// called waiting before it has been tried. It does not wait for other asks, but the progress stands still while busy.
func (s *Scheduler) publishStale(busy bool) {
	a := &s.attempts
	a.stale = slices.DeleteFunc(a.stale, func(t *tracked) bool {
		if ask := t.asker(); ask.state == inGroup && ask.group.Active() {
			return false
		}
		if t.attemptStale = false; t.state == refused || t.state == queueHeld || t.state == withGang || t.state == inGroup {
			s.abandonClaims(t)
		}
		switch {
		case t.state.assumed(): // its attempt was published with its placement
		case t.state == refused:
			blocked := state.Attempt{Outcome: state.Blocked, Message: t.refusal, Never: t.queueless}
			if t.distrust.wasRefused() {
				blocked.Node = t.distrust.node
			}
			a.publish(t, s.now, blocked)
		case t.state == queueHeld:
			a.publish(t, s.now, state.Attempt{Outcome: state.QueueHeld, Message: t.refusal, Account: t.account()})
		case t.asker().state == inGroup:
			s.publishWaiting(t)
		case t.state == withGang:
			a.publish(t, s.now, state.Attempt{Outcome: t.gang.excuse.outcome, Message: t.gang.excuse.message, Account: t.account()})
		case t.attempt != nil:
			t.attempt = nil
			a.records = append(a.records, state.Record{Kind: state.KindAttempt, Key: t.uid})
			s.pods.forgetIfUnused(t)
		}
		return true
	})
	if !busy {
		a.decided = a.sequence
	}
	if a.progressDue {
		a.progressDue = busy
		a.records = append(a.records, state.Record{Kind: state.KindProgress, Key: state.Only, Value: &state.Progress{Sequence: a.decided, Devices: s.devices.DeviceCapacity()}})
	}
}

func (s *Scheduler) publishWaiting(t *tracked) {
	ask := t.asker()
	g, v := ask.group, ask.group.verdict
	if v.outcome == "" {
		return // its search was put off, and its verdict will touch it again
	}
	attempt := state.Attempt{
		Outcome: v.outcome, Prospect: v.prospect, Node: v.node, Message: v.message, Pools: v.pools, Account: g.book.Account, Application: g.book.Since(),
		Promotion: g.promotion,
	}
	attempt.Never = v.outcome == state.Blocked && t.Pod.Constraints != nil && t.Pod.Constraints.Unsupported != ""
	if g.gang != nil {
		attempt.Gang = g.gang.describe(t)
	}
	if g.gang == nil || t.leads() {
		attempt.Rights, attempt.Misses, attempt.Reserves = v.rights, v.misses, g.reservation.describe()
		if tell := ask.standing.takeTell(); v.outcome == state.Waiting && (tell || !saysTheSame(t.attempt, &attempt)) {
			attempt.Behind = s.reservationsAhead(ask)
		}
	}
	s.attempts.publish(t, s.now, attempt)
	if t.leads() {
		g.gang.followLead()
	}
}

func saysTheSame(old, attempt *state.Attempt) bool {
	return old != nil && verdictOf(old).equal(verdictOf(attempt)) && old.Account.Equal(attempt.Account) && old.Application.Equal(attempt.Application) &&
		old.Gang.Equal(attempt.Gang) && old.Reserves.Equal(attempt.Reserves) && old.Behind == attempt.Behind && old.Never == attempt.Never &&
		old.Promotion.Equal(attempt.Promotion) && slices.Equal(old.Displaces, attempt.Displaces) && len(attempt.Victims) == 0
}

// publish does nothing if the standing record says the same.
func (a *attempts) publish(t *tracked, now time.Time, attempt state.Attempt) {
	if saysTheSame(t.attempt, &attempt) {
		return
	}
	attempt.ID, attempt.At = a.sequence, now
	if old := t.attempt; old != nil {
		attempt.ID = max(attempt.ID, old.ID+1)
	}
	t.attempt = &attempt
	a.add(state.Record{Kind: state.KindAttempt, Key: t.uid, Value: t.attempt})
}
