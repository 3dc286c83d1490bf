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

var signs = map[state.WorkSign]string{
	state.SignKernel:   "a kernel is busy",
	state.SignShell:    "a kernel is too busy to answer",
	state.SignTerminal: "a terminal is open, and nothing measures what runs in it",
	state.SignOpaque:   "it is no Jupyter server, and nothing measures what runs in it",
}

// verdict is a server's standing, on what is known now.
type verdict struct {
	status state.ServerStatus
	why    string
	// idleSince is zero if idleness cannot be judged.
	idleSince time.Time
	// expires is when the limit of cause is reached, and stops when its notice has run out too. They are zero if nothing would stop it.
	expires, stops time.Time
	cause          schemas.CullCause
	// ends is when it reaches its maximum age.
	ends time.Time
	// doubt says why work could go unseen. Only keepBusy or maxAge then stops it.
	doubt string
}

func (v verdict) expired(now time.Time) bool { return !v.expires.IsZero() && !now.Before(v.expires) }

func (v verdict) due(now time.Time) bool { return !v.stops.IsZero() && !now.Before(v.stops) }

func (s *Source) judge(m *memory, now time.Time) verdict {
	switch {
	case m.stopping(now):
		return verdict{status: state.ServerStopping, why: "it is stopping"}
	case m.Starting:
		return verdict{status: state.ServerPending, why: "it is starting"}
	case m.rule.exempt:
		return verdict{status: state.ServerExempt, why: "it is exempt"}
	case m.Doubt != "" || m.rule.mayBeExempt:
		return verdict{status: state.ServerUnknown, why: cmp.Or(m.Doubt, m.rule.doubt)}
	}
	v := s.judgeUse(m, now)
	if !v.expires.IsZero() {
		v.expires = latest(v.expires, m.extendedUntil)
	}
	if m.rule.maxAge > 0 && !m.Started.IsZero() {
		v.ends = m.Started.Add(m.rule.maxAge)
		if v.expires.IsZero() || !v.ends.After(latest(v.expires, now)) {
			v.expires, v.cause = v.ends, schemas.CulledMaxAge
		}
	}
	if !v.expires.IsZero() {
		v.stops = s.afterNotice(m, v.cause, v.expires, now)
	}
	return v
}

func (s *Source) judgeUse(m *memory, now time.Time) verdict {
	used := s.lastUsed(m)
	inUse := min(maxInUse, m.rule.timeout/4)
	kept := m.keptUntil(used)
	doubt := cmp.Or(m.rule.doubt, m.cpuDoubt)
	if s.lacksScopes(m) {
		doubt = "its kernels may not be read: the token lacks " + scopesInWords(m.Lacks)
	} else if m.failure != "" && !kept.IsZero() && !now.Before(kept) {
		doubt = cmp.Or(doubt, m.failure)
	}
	switch {
	case m.AgeOnly:
		return verdict{status: state.ServerExempt, why: "the idle timeout does not cover it"}
	case s.catchingUp(now):
		return verdict{status: state.ServerUnknown, why: "its hub has only just come back, and may not have heard of its activity"}
	case m.computing && now.Sub(used) >= inUse:
		return verdict{status: state.ServerBusy, why: "its pod is using CPU"}
	case m.computing:
		return verdict{status: state.ServerActive, why: "it is in use"}
	case doubt != "" && now.Sub(latest(m.Started, m.touched)) < inUse:
		return verdict{status: state.ServerActive, why: "it is in use", doubt: doubt}
	case doubt != "":
		return verdict{status: state.ServerUnknown, why: doubt, doubt: doubt, expires: kept, cause: schemas.CulledBusyTooLong}
	case used.IsZero():
		return verdict{status: state.ServerUnknown, why: "it has neither a start time nor any activity"}
	}

	v := verdict{status: state.ServerIdle, why: "it is idle", cause: schemas.CulledIdle, idleSince: latest(used, m.lastBusy)}
	if m.measured {
		// What a pod computed before sampling began has left no trace.
		v.idleSince = latest(v.idleSince, s.watched)
	}
	v.expires = v.idleSince.Add(m.rule.timeout)
	if unused := s.gpuExpiry(m); !unused.IsZero() && unused.Before(v.expires) {
		v.expires, v.cause = unused, schemas.CulledIdleGPU
	}
	if m.busy() {
		v = verdict{status: state.ServerBusy, why: signs[m.sign], cause: schemas.CulledBusyTooLong, idleSince: used, expires: kept}
		if m.measured && !kept.IsZero() {
			v.expires = latest(kept, s.watched.Add(m.rule.timeout))
		}
	}
	// Behind an open tab, only an answer shows that the kernels are idle.
	unverified := s.byKernels() && !m.noAPI && !m.busy() && now.Sub(m.touched) < inUse && m.answeredAt.Sub(v.idleSince) < inUse
	if now.Sub(v.idleSince) < inUse || unverified && m.failure == "" {
		v.status, v.why = state.ServerActive, "it is in use"
	} else if m.failure != "" {
		v.status, v.why = state.ServerUnknown, m.failure
	}
	return v
}

// lastUsed is the newest sign of what the policy takes for use.
func (s *Source) lastUsed(m *memory) time.Time {
	if s.byKernels() && m.Reach != ReachNone && !m.noAPI {
		return latest(m.Started, m.worked)
	}
	return latest(m.Started, m.touched)
}

// keptUntil is when keepBusy runs out for work that is unmeasured or unseen, or zero for never.
func (m *memory) keptUntil(used time.Time) time.Time {
	used = latest(used, m.lastBusy)
	if m.failure != "" {
		used = latest(used, m.touched)
	}
	if m.Reach == ReachOpen {
		// Nothing else tells of its use, so it may have been in use until it went out of sight.
		used = latest(used, m.unseen)
	}
	if m.rule.keepBusy == forever || used.IsZero() {
		return time.Time{}
	}
	return latest(latest(used, m.busySince).Add(m.rule.keepBusy), used.Add(m.rule.timeout))
}

func (s *Source) byKernels() bool { return s.policy.Activity == config.ActivityKernels }

func (s *Source) catchingUp(now time.Time) bool { return now.Before(s.recovered.Add(maxInUse)) }

// needsAnswer reports whether a server's own answer bears on whether it is idle.
func (s *Source) needsAnswer(m *memory) bool {
	return m.Reach == ReachOpen || s.byKernels() || m.rule.keepBusy > 0
}

func (s *Source) asks(m *memory) bool { return m.Reach != ReachNone && s.needsAnswer(m) }

func (s *Source) lacksScopes(m *memory) bool { return m.Reach == ReachNone && s.needsAnswer(m) }
