package scheduling

import (
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// verdict is the part of an attempt that a whole cohort shares.
type verdict struct {
	outcome       state.Outcome
	prospect      state.Prospect
	node, message string
	// pools has a name on each line.
	pools string
}

func (s *Scheduler) conclude(c *cohort, v verdict) {
	if c.verdict == v {
		return
	}
	c.verdict = v
	for t := range c.asks.All() {
		s.needsAnswer(t)
	}
}

func (s *Scheduler) needsAnswer(t *tracked) {
	if !t.unanswered {
		t.unanswered = true
		s.unanswered = append(s.unanswered, t)
	}
}

// adoptAttempt takes over a predecessor's record, so that an unchanged one is not published again.
func (s *Scheduler) adoptAttempt(uid string, attempt *state.Attempt) {
	if attempt != nil {
		t := s.track(uid)
		t.attempt = attempt
		s.needsAnswer(t)
	}
}

// answer publishes the attempts that changed, then the progress that vouches for them.
// It runs only when no ask can be placed, so nothing is called waiting before its turn.
func (s *Scheduler) answer() {
	for _, t := range s.unanswered {
		t.unanswered = false
		switch {
		case t.binding != nil:
		case t.refusal != "":
			s.publishAttempt(t, state.Attempt{Outcome: state.Blocked, Message: t.refusal})
		case t.cohort != nil:
			v := t.cohort.verdict
			s.publishAttempt(t, state.Attempt{
				Outcome: v.outcome, Prospect: v.prospect, Node: v.node, Message: v.message, Account: t.cohort.book.Account,
				Pools: strings.FieldsFunc(v.pools, func(r rune) bool { return r == '\n' }),
			})
		case t.attempt != nil:
			t.attempt = nil
			s.effects.Records = append(s.effects.Records, state.Record{Kind: state.KindAttempt, Key: t.uid})
			s.forgetIfUnused(t)
		}
	}
	s.unanswered = nil
	if s.progressDue {
		s.progressDue = false
		progress := &state.Progress{Sequence: s.position}
		s.effects.Records = append(s.effects.Records, state.Record{Kind: state.KindProgress, Key: state.Only, Value: progress})
	}
}

func (s *Scheduler) publishAttempt(t *tracked, attempt state.Attempt) {
	attempt.ID, attempt.At = s.position, s.now
	if old := t.attempt; old != nil {
		if old.Outcome == attempt.Outcome && old.Prospect == attempt.Prospect && old.Node == attempt.Node && old.Message == attempt.Message &&
			old.Account.Equal(attempt.Account) && slices.Equal(old.Pools, attempt.Pools) && slices.Equal(old.Displaces, attempt.Displaces) &&
			len(attempt.Victims) == 0 {
			return
		}
		attempt.ID = max(attempt.ID, old.ID+1)
	}
	t.attempt = &attempt
	s.progressDue = true
	s.effects.Records = append(s.effects.Records, state.Record{Kind: state.KindAttempt, Key: t.uid, Value: t.attempt})
}
