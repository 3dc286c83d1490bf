package culling

import (
	"cmp"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	// stopPatience is how long a server that was told to stop may go on being listed as running.
	stopPatience = 2 * time.Minute
	// maxInUse is twice the interval at which a hub hears of activity by default.
	maxInUse = 10 * time.Minute
)

// verdict is a server's standing, on what is known now.
type verdict struct {
	status state.ServerStatus
	why    string
	// idleSince is zero if idleness cannot be judged, and stops if nothing would stop it.
	idleSince, stops time.Time
	cause            schemas.CullCause
	// ends is when it reaches its maximum age.
	ends time.Time
}

func (v verdict) due(now time.Time) bool { return !v.stops.IsZero() && !now.Before(v.stops) }

func (s *Source) judge(m *memory, now time.Time) verdict {
	switch {
	case m.Stopping || now.Before(m.stoppedAt.Add(stopPatience)):
		return verdict{status: state.ServerStopping, why: "it is stopping"}
	case m.Starting:
		return verdict{status: state.ServerPending, why: "it is starting"}
	case m.rule.exempt:
		return verdict{status: state.ServerExempt, why: "it is exempt"}
	case m.Doubt != "" || m.rule.doubt != "":
		return verdict{status: state.ServerUnknown, why: cmp.Or(m.Doubt, m.rule.doubt)}
	}
	v := s.judgeUse(m, now)
	if m.rule.maxAge > 0 && !m.Started.IsZero() {
		v.ends = m.Started.Add(m.rule.maxAge)
		if v.stops.IsZero() || !v.ends.After(latest(v.stops, now)) {
			v.stops, v.cause = v.ends, schemas.CulledMaxAge
		}
	}
	return v
}

func (s *Source) judgeUse(m *memory, now time.Time) verdict {
	used := latest(m.Started, m.touched)
	if s.byKernels() {
		used = latest(m.Started, m.worked)
	}
	switch {
	case m.AgeOnly:
		return verdict{status: state.ServerExempt, why: "the idle timeout does not cover it"}
	case m.cpuDoubt != "":
		return verdict{status: state.ServerUnknown, why: m.cpuDoubt}
	case now.Before(s.recovered.Add(maxInUse)):
		return verdict{status: state.ServerUnknown, why: "its hub has only just come back, and may not have heard of its activity"}
	case used.IsZero():
		return verdict{status: state.ServerUnknown, why: "it has neither a start time nor any activity"}
	case s.byKernels() && m.Reach == ReachNone:
		return verdict{status: state.ServerUnknown, why: "activity is kernels, and the token may not ask for them (access:servers)"}
	}

	v := verdict{status: state.ServerIdle, why: "it is idle", cause: schemas.CulledIdle, idleSince: latest(used, m.lastBusy)}
	if m.Pod != nil {
		// What a pod computed before sampling began has left no trace.
		v.idleSince = latest(v.idleSince, s.watched)
	}
	v.stops = v.idleSince.Add(m.rule.timeout)
	inUse := min(maxInUse, m.rule.timeout/4)
	if m.busy() {
		v.status, v.why, v.cause, v.idleSince = state.ServerBusy, "a kernel is busy", schemas.CulledBusyTooLong, used
		if !m.kernelBusy {
			v.why = "its pod is using CPU"
		}
		v.stops = latest(latest(m.busySince, used).Add(m.rule.keepBusy), used.Add(m.rule.timeout))
	}
	// Behind an open tab, only an answer shows that the kernels are idle.
	unverified := s.byKernels() && !m.busy() && now.Sub(m.touched) < inUse && m.answeredAt.Sub(v.idleSince) < inUse
	if now.Sub(v.idleSince) < inUse || unverified && m.failure == "" {
		v.status, v.why = state.ServerActive, "it is in use"
	} else if m.failure != "" {
		v.status, v.why = state.ServerUnknown, m.failure
	}
	return v
}

func (s *Source) byKernels() bool { return s.policy.Activity == config.ActivityKernels }

// asks reports whether a server's own answer bears on whether it is idle.
func (s *Source) asks(m *memory) bool {
	return m.Reach == ReachOpen || m.Reach != ReachNone && (s.byKernels() || m.rule.keepBusy > 0)
}

func (s *Source) warnAt(m *memory, v verdict) time.Time {
	return v.stops.Add(-min(s.policy.WarnBefore, m.rule.timeout/2))
}

// Questions returns the servers to ask ahead of any stop, those that have waited longest first.
// A server is shown a token only when the answer could change what happens to it.
func (s *Source) Questions(now time.Time) []Question {
	var questions []Question
	for _, m := range s.sorted(func(m *memory) (time.Time, bool) { return latest(m.answeredAt, m.retryAt), s.asks(m) }) {
		v := s.judge(m, now)
		if v.idleSince.IsZero() || now.Before(m.retryAt) {
			continue
		}
		pressed := m.rule.pressureTimeout > 0 && now.Sub(v.idleSince) >= m.rule.pressureTimeout
		near := !now.Before(s.warnAt(m, v))
		switch {
		case m.Reach == ReachOpen:
			questions = append(questions, Question{Server: m.Server})
		case v.due(now):
			// It is asked just before the stop.
		case m.kernelBusy:
			// Had its work ended right after the last answer, it would be due now.
			if now.Sub(latest(m.answeredAt, v.idleSince)) >= m.rule.timeout {
				questions = append(questions, Question{Server: m.Server, MayDisturb: true})
			}
		case m.Reach == ReachDirect && !now.Before(m.proxyUntil) && (near || pressed):
			questions = append(questions, Question{Server: m.Server})
		case s.byKernels() && near && m.answeredAt.Before(s.warnAt(m, v)):
			// The hub's clock plays no part here, and a warning needs an answer.
			questions = append(questions, Question{Server: m.Server, MayDisturb: true})
		}
	}
	return questions
}

// Answered takes the outcome of a question.
func (s *Source) Answered(question Question, answer Answer) {
	m := s.servers[question.ID]
	if m == nil || !m.Started.Equal(question.Started) {
		return
	}
	if answer.Disturbed {
		m.echoes = append(m.echoes[max(0, len(m.echoes)+1-maxEchoes):], span{answer.From, answer.Until})
	}
	switch {
	case answer.Err == nil:
		m.noteReading(answer.Reading, answer.Until)
	case m.Reach == ReachDirect && !question.MayDisturb:
		m.proxyUntil = answer.Until.Add(m.rule.timeout)
	default:
		m.failure, m.rechecked = "its kernels cannot be read: "+answer.Err.Error(), false
		m.backOff(s.policy.Every, answer.Until)
	}
}
