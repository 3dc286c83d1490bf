package culling

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Stop is a server that has been confirmed as one to stop.
type Stop struct {
	Server
	Cause schemas.CullCause
	// Message may name other people's pods. Reason never does, and is what the owner is told.
	Message, Reason string
	// Rule is a sentence for the owner.
	Rule string
	// Removes is true if the server is to be deleted too.
	Removes bool
	// AtRest is true if it has just been seen to do no work.
	AtRest bool

	idleSince, due time.Time
}

// Due returns the servers that seem due, the most overdue first. Each has yet to be confirmed.
func (s *Source) Due(now time.Time) []Server {
	var due []Server
	for _, m := range s.sorted(func(m *memory) (time.Time, bool) {
		v := s.judge(m, now)
		return latest(v.stops, m.retryAt), v.due(now) && !now.Before(m.retryAt) && !m.dryRunReported.Equal(v.stops)
	}) {
		due = append(due, m.Server)
	}
	return due
}

// Looked takes a server that was looked up afresh because it may be stopped, for pressure or else
// for being due. It returns the question, if any, that must be answered before Confirm can agree.
func (s *Source) Looked(server Server, pressure bool, now time.Time) (question Question, needed bool) {
	s.see(server, now)
	m := s.servers[server.ID]
	return Question{Server: server, MayDisturb: true, AskShells: m.awaitsShell() && !s.policy.DryRun}, s.hangsOnAnswer(m, pressure, now)
}

// Verify returns a second question if the answer to the first was only Jupyter's word. So a kernel
// itself is asked only when nothing else stands between it and a stop, and never in a dry run:
// connecting makes Jupyter drop the output that it has buffered for a tab that is away.
func (s *Source) Verify(id ID, pressure bool, now time.Time) (question Question, needed bool) {
	m := s.servers[id]
	needed = !s.policy.DryRun && m.rechecked && m.unverified && !m.showsWork && (m.rule.keepBusy > 0 || s.removal.wanted())
	needed = needed && s.hangsOnAnswer(m, pressure, now) && (!pressure || s.yields(m, s.judge(m, now), now))
	return Question{Server: m.Server, MayDisturb: true, AskShells: true}, needed
}

// hangsOnAnswer reports whether a server is about to be stopped or warned of pressure, and its answer bears on that or on its storage.
// It always does once an echo may have hidden its user from the hub.
func (s *Source) hangsOnAnswer(m *memory, pressure bool, now time.Time) bool {
	v := s.judge(m, now)
	switch {
	case m.Reach == ReachNone || !s.needsAnswer(m) && !s.removal.wanted() && len(m.echoes) == 0:
		return false
	case pressure:
		return s.mayYield(m, v, now)
	default:
		return v.due(now) && (v.cause != schemas.CulledMaxAge || s.removal.Stock && s.removal.wanted())
	}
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
	stop.AtRest = m.rechecked && (!m.unverified || s.policy.DryRun) && !m.showsWork && !m.computing && !m.noAPI && v.doubt == ""
	answered := !s.asks(m) || m.rechecked && (!m.unverified || m.showsWork || m.rule.keepBusy == 0 || s.policy.DryRun)
	idleFor := brief(now.Sub(v.idleSince))
	switch {
	case relief != "":
		if !answered || !s.yields(m, v, now) {
			return Stop{}, false
		}
		stop.Cause, stop.due = schemas.CulledPressure, pressureExpiry(m, v)
		stop.Message, stop.Reason = "idle for "+idleFor+"; "+relief, "idle for "+idleFor+", and its capacity was wanted"
	case !v.due(now):
		return Stop{}, false
	case v.cause == schemas.CulledMaxAge:
		stop.Message = "older than " + brief(m.rule.maxAge)
	case v.doubt != "":
		stop.Message = "unused for more than " + brief(max(m.rule.keepBusy, m.rule.timeout)) + " as far as can be seen; " + v.doubt
	case !answered:
		return Stop{}, false
	case v.cause == schemas.CulledBusyTooLong:
		stop.Message = "busy for more than " + brief(m.rule.keepBusy) + " with no other activity"
	case v.cause == schemas.CulledIdleGPU:
		stop.Message = fmt.Sprintf("its GPU has been idle for %s, with no other work (the limit is %s)", brief(now.Sub(m.gpuIdleSince)), brief(m.rule.gpuTimeout))
	default:
		stop.Message = fmt.Sprintf("idle for %s (the timeout is %s)", idleFor, brief(m.rule.timeout))
	}
	if s.policy.DryRun && m.unverified && m.rule.keepBusy > 0 && stop.Cause != schemas.CulledMaxAge {
		stop.Message += ", unless a kernel proves busy when it is asked"
	}
	stop.Removes = s.removesOnStop(m, stop, now)
	if stop.Removes {
		stop.Message += "; removing it deletes " + storageOf(m)
	}
	stop.Reason, stop.Rule = cmp.Or(stop.Reason, stop.Message), m.rule.inWords(stop.Cause)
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
	// Where nothing waits, the warning comes with the stop.
	if (result == state.Done || result == state.Unknown) && !m.warnedOf(stop.Cause, stop.due) {
		s.warn(m, warning{stop.Cause, now}, stop.idleSince, now)
	}
	switch {
	case s.policy.DryRun:
		m.dryRunReported = stop.due
	case result == state.Done:
		m.unconfirmedStop = &stop
		s.settle(m, true, now)
	case result == state.Unknown:
		m.unconfirmedStop = &stop
		m.backOff(s.policy.Every, now)
	default:
		m.backOff(s.policy.Every, now)
	}
}

// settle learns whether the last stop took effect. A listing says so where its reply was lost.
func (s *Source) settle(m *memory, gone bool, now time.Time) {
	if m.unconfirmedStop != nil && gone {
		stop := *m.unconfirmedStop
		m.stoppedAt = now
		s.announceStop(stop, now)
		s.noteLastUse(m.ID, s.lastUseOf(m, stop, now))
	}
	m.unconfirmedStop = nil
}
