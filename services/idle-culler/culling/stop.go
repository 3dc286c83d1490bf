package culling

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Stop is a server that has been confirmed as one to stop.
type Stop struct {
	Server
	Cause   schemas.CullCause
	Message string

	idleSince, due time.Time
}

// Candidate is a server that is past its pressureTimeout.
type Candidate struct {
	Server
	IdleFor time.Duration
	// Rehearsed is true if a dry run has already said that it would be stopped.
	Rehearsed bool
}

// Due returns the servers that seem due, the most overdue first. Each has yet to be confirmed.
func (s *Source) Due(now time.Time) []Server {
	var due []Server
	for _, m := range s.sorted(func(m *memory) (time.Time, bool) {
		v := s.judge(m, now)
		return latest(v.stops, m.retryAt), v.due(now) && !now.Before(m.retryAt) && !m.rehearsed.Equal(v.stops)
	}) {
		due = append(due, m.Server)
	}
	return due
}

// Candidates returns the servers that may be stopped if that relieves pressure, longest idle first.
func (s *Source) Candidates(now time.Time) []Candidate {
	var candidates []Candidate
	for _, m := range s.sorted(func(m *memory) (time.Time, bool) {
		v := s.judge(m, now)
		return v.idleSince, yields(m, v, now) && !now.Before(m.retryAt)
	}) {
		v := s.judge(m, now)
		candidates = append(candidates, Candidate{m.Server, now.Sub(v.idleSince), m.rehearsed.Equal(pressureDue(m, v)) || m.rehearsed.Equal(v.stops)})
	}
	return candidates
}

func yields(m *memory, v verdict, now time.Time) bool {
	return m.Pod != nil && m.rule.pressureTimeout > 0 && !v.idleSince.IsZero() && !m.busy() && !now.Before(pressureDue(m, v))
}

func pressureDue(m *memory, v verdict) time.Time { return v.idleSince.Add(m.rule.pressureTimeout) }

// Looked takes a server that was looked up afresh because it may be stopped, for pressure or else
// for being due. It returns the question, if any, that must be answered before Confirm can agree.
func (s *Source) Looked(server Server, pressure bool, now time.Time) (question Question, needed bool) {
	s.see(server, now)
	m := s.servers[server.ID]
	v := s.judge(m, now)
	needed = v.due(now) && v.cause != schemas.CulledMaxAge
	if pressure {
		needed = yields(m, v, now)
	}
	return Question{Server: server, MayDisturb: true}, needed && s.asks(m)
}

// Postpone leaves alone for a while a server that could not be looked up.
func (s *Source) Postpone(id ID, now time.Time) {
	if m := s.servers[id]; m != nil {
		m.backOff(s.policy.Every, now)
	}
}

// Confirm has the last word on a server that was just looked up and asked. With a relief, which
// says what stopping it achieves, it judges by pressureTimeout.
func (s *Source) Confirm(id ID, relief string, now time.Time) (Stop, bool) {
	m := s.servers[id]
	if m == nil || s.failure != "" {
		return Stop{}, false
	}
	v := s.judge(m, now)
	stop := Stop{Server: m.Server, Cause: v.cause, idleSince: v.idleSince, due: v.stops}
	answered := m.rechecked || !s.asks(m)
	idleFor := brief(now.Sub(v.idleSince))
	switch {
	case relief != "":
		if !answered || !yields(m, v, now) {
			return Stop{}, false
		}
		stop.Cause, stop.due, stop.Message = schemas.CulledPressure, pressureDue(m, v), "idle for "+idleFor+"; "+relief
	case !v.due(now):
		return Stop{}, false
	case v.cause == schemas.CulledMaxAge:
		stop.Message = "older than " + brief(m.rule.maxAge)
	case !answered:
		return Stop{}, false
	case v.cause == schemas.CulledBusyTooLong:
		stop.Message = "busy for more than " + brief(m.rule.keepBusy) + " with no other activity"
	default:
		stop.Message = fmt.Sprintf("idle for %s (the timeout is %s)", idleFor, brief(m.rule.timeout))
	}
	if m.Removes {
		stop.Message += "; removing it deletes " + storageOf(m)
	}
	return stop, true
}

func storageOf(m *memory) string {
	var claims []string
	if m.Pod != nil && m.Pod.Constraints != nil {
		for _, claim := range m.Pod.Constraints.Claims {
			claims = append(claims, claim.Name)
		}
	}
	if len(claims) == 0 {
		return "any storage of its own"
	}
	return "any storage of its own among the claims " + strings.Join(claims, ", ")
}

// Stopped takes the result of a stop. In a dry run, where none is sent, that is state.Done.
func (s *Source) Stopped(stop Stop, result state.Result, now time.Time) {
	m := s.servers[stop.ID]
	if m == nil {
		return
	}
	if result == state.Done || result == state.Unknown {
		s.warn(m, stop.Cause, stop.idleSince, stop.due, now)
	}
	switch {
	case s.policy.DryRun:
		m.rehearsed = stop.due
	case result == state.Done:
		m.stoppedAt, m.unsettled = now, nil
		s.announceStop(stop, now)
	case result == state.Unknown:
		m.unsettled = &stop
		m.backOff(s.policy.Every, now)
	default:
		m.backOff(s.policy.Every, now)
	}
}

// settle learns from a listing whether a stop whose reply was lost took effect.
func (s *Source) settle(m *memory, gone bool, now time.Time) {
	if m.unsettled != nil && gone {
		s.announceStop(*m.unsettled, now)
	}
	m.unsettled = nil
}
