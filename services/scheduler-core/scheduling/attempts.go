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
}

func verdictOf(a *state.Attempt) verdict {
	return verdict{a.Outcome, a.Prospect, a.Node, a.Message, a.Pools}
}

func (v verdict) equal(other verdict) bool {
	return v.outcome == other.outcome && v.prospect == other.prospect && v.node == other.node && v.message == other.message && slices.Equal(v.pools, other.pools)
}

// attempts keeps the attempts on STATE, and the progress that vouches for them, in line with the pods.
type attempts struct {
	stale []*tracked
	// sequence is the last record applied. It is published as progress once everything up to it is decided.
	sequence    uint64
	progressDue bool
	records     []state.Record
}

func (a *attempts) noteRecord(record state.Record) {
	a.sequence = max(a.sequence, record.Sequence)
	a.progressDue = a.progressDue || record.Kind.Publisher() == state.Watcher && record.Kind != state.KindWatcherHeartbeat
}

// touch notes that the pod's attempt may have to change.
func (a *attempts) touch(t *tracked) {
	if !t.attemptStale {
		t.attemptStale = true
		a.stale = append(a.stale, t)
	}
}

// adopt takes over a predecessor's record, so that an unchanged one is not published again.
func (a *attempts) adopt(t *tracked, attempt *state.Attempt) {
	t.attempt = attempt
	a.touch(t)
}

func (a *attempts) setVerdict(g *askGroup, v verdict) {
	if g.verdict.equal(v) {
		return
	}
	g.verdict = v
	for t := range g.asks.All() {
		a.touch(t)
	}
}

// publishStale publishes the attempts that changed, then the progress. This is part 1 of the rule:
// it runs only when no ask can be placed, so nothing is called waiting before it has been tried.
func (a *attempts) publishStale(pods podSet, now time.Time) {
	for _, t := range a.stale {
		t.attemptStale = false
		switch {
		case t.state.assumed(): // its attempt was published with its placement
		case t.state == refused:
			a.publish(t, now, state.Attempt{Outcome: state.Blocked, Message: t.refusal})
		case t.state == waiting:
			v := t.group.verdict
			a.publish(t, now, state.Attempt{
				Outcome: v.outcome, Prospect: v.prospect, Node: v.node, Message: v.message, Pools: v.pools, Account: t.group.book.Account,
			})
		case t.attempt != nil:
			t.attempt = nil
			a.records = append(a.records, state.Record{Kind: state.KindAttempt, Key: t.uid})
			pods.forgetIfUnused(t)
		}
	}
	a.stale = nil
	if a.progressDue {
		a.progressDue = false
		a.records = append(a.records, state.Record{Kind: state.KindProgress, Key: state.Only, Value: &state.Progress{Sequence: a.sequence}})
	}
}

// publish does nothing if the standing record says the same.
func (a *attempts) publish(t *tracked, now time.Time, attempt state.Attempt) {
	attempt.ID, attempt.At = a.sequence, now
	if old := t.attempt; old != nil {
		if verdictOf(old).equal(verdictOf(&attempt)) && old.Account.Equal(attempt.Account) && slices.Equal(old.Displaces, attempt.Displaces) && len(attempt.Victims) == 0 {
			return
		}
		attempt.ID = max(attempt.ID, old.ID+1)
	}
	t.attempt = &attempt
	a.progressDue = true
	a.records = append(a.records, state.Record{Kind: state.KindAttempt, Key: t.uid, Value: t.attempt})
}
