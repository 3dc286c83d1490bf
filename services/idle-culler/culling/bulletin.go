package culling

import (
	"cmp"
	"time"

	"github.com/tidemark-dev/tidemark/schemas"
)

// Bulletin is what a server is given to show its user, if it has Tidemark's package for that.
type Bulletin struct {
	Server
	// WarningID is empty if the last warning is withdrawn.
	WarningID string
	Cause     schemas.CullCause
	// Rule is a sentence for the user.
	Rule  string
	Stops time.Time
	// The user may put the stop off by Extension, ExtensionsLeft more times.
	Extension      time.Duration
	ExtensionsLeft int
	// ValidFor is how long to show it if nothing more is heard.
	ValidFor time.Duration
	// Stopping is true just before the stop, and has open documents saved.
	Stopping bool

	warning warning
}

// Receipt is the outcome of a Bulletin. With neither Taken nor Ignored, the server did not answer.
type Receipt struct {
	// Ignored is true if it answered, but not as the package does.
	Taken, Ignored bool
	// Kept is the WarningID to which the user has said "keep running".
	Kept        string
	From, Until time.Time
	// Disturbed is true if the bulletin went through the proxy.
	Disturbed bool
}

// Bulletins returns each warning that stands, which is how a user's answer is collected, and each withdrawal that is yet to be told.
func (s *Source) Bulletins(now time.Time) []Bulletin {
	var bulletins []Bulletin
	for _, m := range s.sorted(func(m *memory) (time.Time, bool) {
		// A new warning goes first. The rest take turns, so that silent servers cannot fill every pass.
		return m.toldAt, s.listens(m) && (m.warning.stands() || m.shown.stands()) && !m.stopping(now)
	}) {
		bulletins = append(bulletins, s.bulletin(m, m.warning))
	}
	return bulletins
}

// Farewell returns what to tell a server just before it is stopped, if anything.
func (s *Source) Farewell(stop Stop) (bulletin Bulletin, needed bool) {
	m := s.servers[stop.ID]
	w := m.warning
	if w.cause != stop.Cause {
		w = warning{stop.Cause, stop.due}
	}
	bulletin = s.bulletin(m, w)
	bulletin.Stopping = true
	return bulletin, s.listens(m)
}

func (s *Source) listens(m *memory) bool {
	return !s.policy.DryRun && m.Reach != ReachNone && !m.noAPI && (!m.warning.stands() || !m.ignored.equal(m.warning))
}

func (s *Source) bulletin(m *memory, w warning) Bulletin {
	bulletin := Bulletin{Server: m.Server, ValidFor: max(3*s.policy.Every, time.Minute), warning: w}
	if w.stands() {
		bulletin.WarningID, bulletin.Cause, bulletin.Rule, bulletin.Stops = s.warningID(m, w), w.cause, m.rule.inWords(w.cause), w.stops
		if w.cause != schemas.CulledMaxAge {
			bulletin.Extension = cmp.Or(s.policy.KeepRunning.For, m.rule.of(w.cause))
			bulletin.ExtensionsLeft = max(0, s.policy.KeepRunning.Times-m.extensions)
		}
	}
	return bulletin
}

// Told takes the outcome of a bulletin, and reports whether the user has put the stop off.
// The server is its user's to control, so the limits are kept here.
func (s *Source) Told(bulletin Bulletin, receipt Receipt) (extended bool) {
	m := s.servers[bulletin.ID]
	if m == nil || !m.Started.Equal(bulletin.Started) {
		return false
	}
	m.toldAt = receipt.Until
	if receipt.Disturbed {
		m.noteEcho(receipt.From, receipt.Until, false)
	}
	// A withdrawal is tried once, since what the server shows lapses by itself.
	if receipt.Taken || !bulletin.warning.stands() {
		m.shown = bulletin.warning
	} else if receipt.Ignored && !m.shown.stands() {
		m.ignored = bulletin.warning
	}
	m.masked = m.masked || receipt.Disturbed && m.warning.stands() && s.listens(m)
	extended = bulletin.ExtensionsLeft > 0 && receipt.Kept == bulletin.WarningID && m.warning.equal(bulletin.warning)
	if extended {
		m.extensions, m.extendedUntil = m.extensions+1, latest(m.warning.stops, receipt.Until).Add(bulletin.Extension)
		s.resume(m, "its user chose to keep it running for another "+brief(bulletin.Extension), true, receipt.Until)
	}
	if extended || receipt.Disturbed {
		s.publish(m, s.judge(m, receipt.Until))
	}
	return extended
}

// inWords is as true after the stop as before it.
func (l limits) inWords(cause schemas.CullCause) string {
	limit := brief(l.of(cause))
	switch cause {
	case schemas.CulledPressure:
		return "Servers are stopped after " + limit + " without use when their capacity is wanted."
	case schemas.CulledIdleGPU:
		return "Servers are stopped when their GPU has not been used for " + limit + "."
	case schemas.CulledMaxAge:
		return "Servers may run for at most " + limit + "."
	case schemas.CulledBusyTooLong:
		return "Servers are stopped after " + limit + " without output or other use."
	default:
		return "Servers are stopped after " + limit + " without use."
	}
}
