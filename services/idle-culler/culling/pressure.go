package culling

import (
	"time"

	"github.com/tidemark-dev/tidemark/schemas"
)

// Candidate is a server that is past its pressureTimeout, or within a notice of it.
type Candidate struct {
	Server
	IdleFor time.Duration
	// Warned is true if it has been told that its capacity is wanted.
	Warned bool
	// DryRunReported is true if a dry run has already said that it would be stopped.
	DryRunReported bool
}

// Candidates returns the servers that may be stopped if that relieves pressure, longest idle first.
func (s *Source) Candidates(now time.Time) []Candidate {
	var candidates []Candidate
	for _, m := range s.sorted(func(m *memory) (time.Time, bool) {
		v := s.judge(m, now)
		// One that does not answer could not be stopped, and would only displace those who are warned instead.
		return v.idleSince, s.mayYield(m, v, now) && !now.Before(m.retryAt) && (m.failure == "" || !s.asks(m))
	}) {
		v := s.judge(m, now)
		expires := pressureExpiry(m, v)
		candidates = append(candidates, Candidate{
			Server: m.Server, IdleFor: now.Sub(v.idleSince), Warned: m.warnedOf(schemas.CulledPressure, expires),
			DryRunReported: m.dryRunReported.Equal(expires) || m.dryRunReported.Equal(v.stops),
		})
	}
	return candidates
}

// Wanted takes all the candidates whose going would relieve pressure. Any other that was warned of that runs on.
func (s *Source) Wanted(ids map[ID]bool) {
	for id, m := range s.servers {
		m.wanted = ids[id]
	}
}

// Press takes candidates that are of use only together. It warns them of one time, the first at
// which each has had its notice, and reports whether that has come. One that was not warned must
// just have been looked up and asked.
func (s *Source) Press(ids []ID, now time.Time) (due bool) {
	var stops time.Time
	for _, id := range ids {
		m := s.servers[id]
		v := s.judge(m, now)
		if !s.mayYield(m, v, now) || !m.warnedOf(schemas.CulledPressure, pressureExpiry(m, v)) && s.asks(m) && !m.rechecked {
			return false
		}
		stops = latest(stops, s.pressureStop(m, v, now))
	}
	for _, id := range ids {
		m := s.servers[id]
		v := s.judge(m, now)
		goesSooner := !v.expires.IsZero() && m.warnedOf(v.cause, v.expires) && !m.warning.stops.After(stops)
		if w := (warning{schemas.CulledPressure, stops}); now.Before(stops) && !goesSooner && !m.warning.equal(w) {
			s.warn(m, w, v.idleSince, now)
		}
	}
	return !now.Before(stops)
}

// pressureStop is the first time at which pressure may stop a server. A warning of another cause is notice too.
func (s *Source) pressureStop(m *memory, v verdict, now time.Time) time.Time {
	expires := pressureExpiry(m, v)
	stops := s.afterNotice(m, schemas.CulledPressure, expires, now)
	switch {
	case v.expires.IsZero() || !m.warnedOf(v.cause, v.expires):
		return stops
	case s.waits && v.expired(now):
		// Were this warning replaced too, pressure that comes and goes would start its notice again for ever.
		return latest(expires, m.warning.stops)
	default:
		return latest(expires, notAfter(stops, m.warning.stops))
	}
}

// mayYield reports whether a server has been idle for long enough to be warned of pressure.
func (s *Source) mayYield(m *memory, v verdict, now time.Time) bool {
	if s.waits {
		now = now.Add(s.noticePeriod(m, schemas.CulledPressure))
	}
	return m.Pod != nil && m.rule.pressureTimeout > 0 && !v.idleSince.IsZero() && !m.busy() && !now.Before(pressureExpiry(m, v))
}

// yields reports whether pressure may stop a server now.
func (s *Source) yields(m *memory, v verdict, now time.Time) bool {
	return s.mayYield(m, v, now) && !now.Before(s.pressureStop(m, v, now))
}

func pressureExpiry(m *memory, v verdict) time.Time {
	return latest(v.idleSince.Add(m.rule.pressureTimeout), m.extendedUntil)
}
