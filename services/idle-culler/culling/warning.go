package culling

import (
	"fmt"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// warning is a promise that a server is not stopped for a cause before a time.
type warning struct {
	cause schemas.CullCause
	stops time.Time
}

func (w warning) stands() bool { return w.cause != "" }

func (w warning) equal(other warning) bool {
	return w.cause == other.cause && w.stops.Equal(other.stops)
}

// warnedOf reports whether the warning that stands is good for a limit that is reached at a time.
func (m *memory) warnedOf(cause schemas.CullCause, expires time.Time) bool {
	return m.warning.cause == cause && !expires.After(m.warning.stops) && !m.lapsed
}

// noticePeriod is how long a warning comes ahead of its stop.
func (s *Source) noticePeriod(m *memory, cause schemas.CullCause) time.Duration {
	return min(s.policy.WarnBefore, m.rule.of(cause)/2)
}

func (s *Source) warnAt(m *memory, v verdict) time.Time {
	return v.expires.Add(-s.noticePeriod(m, v.cause))
}

// afterNotice is when a limit can stop a server: at the time that it was warned of, or else as if it were warned now.
func (s *Source) afterNotice(m *memory, cause schemas.CullCause, expires, now time.Time) time.Time {
	switch {
	case !s.waits:
		return expires
	case m.warnedOf(cause, expires):
		return m.warning.stops
	default:
		return latest(expires, now.Add(s.noticePeriod(m, cause)))
	}
}

// reviewWarning gives, replaces or withdraws a server's warning.
func (s *Source) reviewWarning(m *memory, v verdict, now time.Time) {
	pressed := m.wanted && s.mayYield(m, v, now) && m.warnedOf(schemas.CulledPressure, pressureExpiry(m, v))
	// It may come back into sight at any time, and must not then be stopped on a warning that is long past.
	unseen := m.failure != "" && v.doubt == "" && now.Sub(m.warning.stops) > s.longGap()
	switch {
	case v.status == state.ServerStopping:
	case !v.expires.IsZero() && m.warnedOf(v.cause, v.expires) && (!unseen || v.cause == schemas.CulledMaxAge):
	case s.mayWarn(m, v, now) && (!pressed || v.stops.Before(m.warning.stops)):
		s.warn(m, warning{v.cause, latest(v.stops, now)}, v.idleSince, now)
	case m.warning.stands() && !pressed:
		s.resume(m, whyResumed(m, v), false, now)
	}
}

func (s *Source) mayWarn(m *memory, v verdict, now time.Time) bool {
	switch {
	case v.expires.IsZero() || now.Before(s.warnAt(m, v)):
		return false
	case v.cause == schemas.CulledMaxAge || v.doubt != "":
		return true
	default:
		return m.failure == "" && !s.awaitsAnswer(m, v, now)
	}
}

// awaitsAnswer reports whether the hub's word is too little to warn on, and the server has not given its own.
func (s *Source) awaitsAnswer(m *memory, v verdict, now time.Time) bool {
	doubtful := s.byKernels() || v.expired(now) || v.cause == schemas.CulledIdleGPU
	return doubtful && s.asks(m) && !m.noAPI && m.answeredAt.Before(s.warnAt(m, v))
}

func (s *Source) warn(m *memory, w warning, idleSince, now time.Time) {
	m.warning, m.lapsed, m.toldAt = w, false, time.Time{}
	// The time is rounded up, so that it is never one that has passed.
	message := "it will be stopped at " + w.stops.Add(time.Second-1).UTC().Format(time.RFC3339)
	switch w.cause {
	case schemas.CulledMaxAge:
		message = "The notebook server may run for " + brief(m.rule.maxAge) + ": " + message
	case schemas.CulledBusyTooLong:
		message = "The notebook server has long shown no output or other use: " + message + " unless it is used"
	case schemas.CulledPressure:
		message = "The notebook server seems idle, and its capacity is wanted: " + message + " unless it is used"
	case schemas.CulledIdleGPU:
		message = "The notebook server is not using its GPU: " + message + " unless it computes something"
	default:
		message = "The notebook server seems idle: " + message + " unless it is used"
	}
	notebook := s.describe(&m.Server, idleSince)
	s.effects.Announcements = append(s.effects.Announcements, state.Announcement{
		ID: s.warningID(m, w), Time: now,
		Data: schemas.NotebookIdle{Notebook: notebook, Cause: w.cause, Stops: w.stops, Message: message, DryRun: s.policy.DryRun},
	})
	if m.Pod != nil && !s.policy.DryRun {
		s.effects.Notices = append(s.effects.Notices, state.Notice{Pod: notebook.Pod, Warning: true, Reason: "NotebookIdle", Message: message})
	}
}

func whyResumed(m *memory, v verdict) string {
	switch {
	case m.lapsed:
		return "its time passed while the servers were not being watched"
	case v.status != state.ServerActive && v.status != state.ServerIdle:
		return v.why
	case m.failure != "" && !v.expires.IsZero() && m.warnedOf(v.cause, v.expires):
		return m.failure
	case m.busy() && m.warning.cause != schemas.CulledBusyTooLong:
		return "it is at work"
	case m.warning.cause == schemas.CulledPressure && !pressureExpiry(m, v).After(m.warning.stops):
		return "its capacity is no longer wanted"
	case m.warning.cause == schemas.CulledIdleGPU:
		return "its GPU is no longer seen to be idle"
	default:
		return "it has been used, or its limit has changed"
	}
}

func (s *Source) resume(m *memory, why string, kept bool, now time.Time) {
	w, notebook := m.warning, s.describe(&m.Server, time.Time{})
	m.warning = warning{}
	s.effects.Announcements = append(s.effects.Announcements, state.Announcement{
		ID: s.warningID(m, w) + "/resumed", Time: now,
		Data: schemas.NotebookResumed{Notebook: notebook, Cause: w.cause, Stops: w.stops, Kept: kept, Message: why, DryRun: s.policy.DryRun},
	})
	if m.Pod != nil && !s.policy.DryRun {
		s.effects.Notices = append(s.effects.Notices, state.Notice{Pod: notebook.Pod, Reason: "NotebookResumed", Message: "The notebook server runs on: " + why})
	}
}

func (s *Source) warningID(m *memory, w warning) string {
	return fmt.Sprintf("%s/idle/%s/%d", s.runID(&m.Server), w.cause, w.stops.UnixMilli())
}
