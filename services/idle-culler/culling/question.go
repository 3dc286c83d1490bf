package culling

import (
	"cmp"
	"errors"
	"time"
)

// Questions returns the servers to ask ahead of any stop, those that have waited longest first.
// A server is shown a token only when the answer could change what happens to it.
func (s *Source) Questions(now time.Time) []Question {
	var questions []Question
	for _, m := range s.sorted(func(m *memory) (time.Time, bool) { return latest(m.answeredAt, m.retryAt), s.asks(m) || m.masked }) {
		if question, needed := s.question(m, now); needed && !now.Before(m.retryAt) {
			questions = append(questions, question)
		}
	}
	return questions
}

func (s *Source) question(m *memory, now time.Time) (question Question, needed bool) {
	v := s.judge(m, now)
	question.Server = m.Server
	switch {
	case v.due(now) && !m.dryRunReported.Equal(v.stops):
		return question, false // It is asked just before the stop.
	case v.idleSince.IsZero():
		// A Notebook's use is followed also while something else keeps it.
		return question, m.Reach == ReachOpen && (v.doubt != "" || m.computing)
	}
	// Had its work ended right after the last answer, it would be due now.
	mayHaveEnded := m.busy() && (now.Sub(latest(m.answeredAt, v.idleSince)) >= m.rule.timeout ||
		!s.gpuExpiry(m).IsZero() && now.Sub(latest(m.answeredAt, m.gpuIdleSince)) >= m.rule.gpuTimeout)
	near := !v.expires.IsZero() && !now.Before(s.warnAt(m, v))
	holdsUpWarning := near && s.awaitsAnswer(m, v, now)
	awaited := holdsUpWarning || m.masked || m.failure != "" && (near || s.mayYield(m, v, now))
	question.MayDisturb, question.AskShells = awaited, (mayHaveEnded || holdsUpWarning) && m.awaitsShell() && !s.policy.DryRun
	switch {
	case m.Reach == ReachOpen:
		return question, true
	case v.due(now):
		return question, false // A dry run has reported it.
	case m.noAPI && m.failure == "":
		return question, false // It has nothing to say, and might take a question for a visit.
	case m.busy():
		question.MayDisturb = true
		return question, mayHaveEnded || awaited
	case m.Reach == ReachDirect && !now.Before(m.proxyUntil) && (near || s.mayYield(m, v, now)):
		return question, true
	default:
		return question, awaited
	}
}

// Answered takes the outcome of a question.
func (s *Source) Answered(question Question, answer Answer) {
	m := s.servers[question.ID]
	if m == nil || !m.Started.Equal(question.Started) {
		return
	}
	m.masked = false
	if answer.NoAPI && m.jupyter {
		answer.Err = errors.New("it has stopped answering as Jupyter does")
	}
	switch {
	case !s.needsAnswer(m) && !s.removal.wanted():
		// It was asked only for the use that a bulletin may have hidden from the hub.
		m.touched, m.noAPI = latest(m.touched, m.genuine(answer.Touched, false, answer.Until)), answer.NoAPI && answer.Err == nil
	case answer.Err == nil:
		m.noteReading(answer.Reading, answer.Until)
	case m.Reach == ReachDirect && !question.MayDisturb:
		m.proxyUntil = answer.Until.Add(m.rule.timeout)
	default:
		m.failure, m.unseen, m.rechecked = "its kernels cannot be read: "+answer.Err.Error(), cmp.Or(m.unseen, answer.Until), false
		m.backOff(s.policy.Every, answer.Until)
	}
	// The reading was taken before its own echo, so nothing in it is discounted for that.
	if answer.Disturbed || answer.Connected {
		m.noteEcho(answer.From, answer.Until, answer.Connected)
	}
	if answer.Connected {
		// Echoes back to back would hide someone who is at work.
		m.retryAt = latest(m.retryAt, answer.Until.Add(2*echoSlack))
	}
}
