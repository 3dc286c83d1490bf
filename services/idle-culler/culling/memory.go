package culling

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	// echoSlack allows for the proxy's clock and the server's. Past it, a question counts as activity.
	echoSlack = time.Second
	// maxEchoes covers the questions that can pass before the hub has collected the proxy's traffic.
	maxEchoes = 16
)

// echo is a question that the hub takes for activity. If it reached a kernel, so does the server.
type echo struct {
	from, until time.Time
	connected   bool
	// hides is the last use before it.
	hides time.Time
}

// memory is what has been learned about one run of a server.
type memory struct {
	Server
	rule rule
	// missed counts the listings that have lacked it. Paging by offset can skip a server.
	missed int

	// touched is the newest sign of any use, and worked that of a kernel or a terminal.
	touched, worked time.Time
	// sessions is negative until the server has answered.
	sessions   int
	answeredAt time.Time
	echoes     []echo
	// discounted is a time that an echo explained. A hub may go on giving it for longer than the echo is kept.
	discounted time.Time
	// masked is true if a warning has gone through the proxy since it was last asked. The hub may then miss its user's return.
	masked bool
	// rechecked is true if it has answered since it was last listed or looked up.
	rechecked bool
	// unverified is true if that answer was only Jupyter's word that its kernels are idle.
	unverified bool
	// proxyUntil is how long a server that did not answer directly is not tried that way.
	proxyUntil time.Time

	// showsWork is the server's own word, by sign and since busySince. Computing is the metrics API's.
	showsWork, computing bool
	sign                 state.WorkSign
	busySince, lastBusy  time.Time
	// measured is true if the metrics API answers for its pod, or ought to.
	measured bool
	// cpuDoubt says why there has been no sample since cpuUnseen.
	cpuDoubt  string
	cpuUnseen time.Time

	// jupyter is true if it has answered as Jupyter does, and noAPI if as something else.
	jupyter, noAPI bool
	// gpuIdleSince is since when every sample has shown its GPUs idle, and gpuUnseen since when none has shown them all.
	gpuIdleSince, gpuUnseen time.Time

	// failure says why no question has been answered since unseen.
	failure  string
	unseen   time.Time
	failures int
	retryAt  time.Time

	// warning is zero unless one stands. It has lapsed if its time passed while no pass was made.
	warning warning
	lapsed  bool
	// wanted is true while stopping the server would relieve pressure.
	wanted bool
	// extensions counts how often its user has put a stop off, the last time until extendedUntil.
	extensions    int
	extendedUntil time.Time
	// shown is the warning that the server has taken in, and ignored one that it had no way to show.
	shown, ignored warning
	// toldAt is when it was last sent a bulletin, and zero if a warning has been given since.
	toldAt time.Time

	stoppedAt time.Time
	// dryRunReported is the due time of the stop that a dry run has reported.
	dryRunReported time.Time
	// unconfirmedStop is a stop whose reply was lost.
	unconfirmedStop *Stop

	key       string
	published state.Server
}

func newMemory(server Server) *memory { return &memory{Server: server, sessions: -1} }

func (m *memory) adopt(key string, record state.Server, dryRun bool) {
	m.key, m.published = key, record
	m.touched, m.worked = latest(record.IdleSince, record.UsedBefore), record.IdleSince
	m.showsWork, m.sign, m.computing = record.Busy, record.Sign, record.Computing
	m.busySince, m.lastBusy, m.noAPI, m.gpuIdleSince = record.BusySince, record.LastBusy, record.NoAPI, record.GPUIdleSince
	m.extensions, m.extendedUntil, m.discounted = record.Extensions, record.ExtendedUntil, record.Discounted
	m.jupyter = record.Jupyter || record.Busy
	// No user saw the warning of a dry run.
	if record.WarnedOf != "" && (dryRun || !record.DryRun) {
		m.warning, m.wanted = warning{record.WarnedOf, record.Warned}, record.WarnedOf == schemas.CulledPressure
	}
	if !record.AskedUntil.IsZero() {
		m.echoes = []echo{{record.AskedFrom, record.AskedUntil, record.AskedKernel, record.UsedBefore}}
	}
}

// genuine returns a time of activity, or zero if one of the culler's own questions explains it.
func (m *memory) genuine(at time.Time, byHub bool, now time.Time) time.Time {
	if slices.ContainsFunc(m.echoes, func(e echo) bool {
		return (byHub || e.connected) && !at.Before(e.from.Add(-echoSlack)) && !at.After(e.until.Add(echoSlack))
	}) {
		return time.Time{}
	}
	return notAfter(at, now)
}

func (m *memory) noteListing(now time.Time) {
	if used := m.genuine(m.LastActivity, true, now); used.IsZero() {
		m.discounted = m.LastActivity
	} else if !m.LastActivity.Equal(m.discounted) {
		m.touched = latest(m.touched, used)
	}
}

func (m *memory) noteEcho(from, until time.Time, connected bool) {
	m.echoes = append(m.echoes[max(0, len(m.echoes)+1-maxEchoes):], echo{from, until, connected, m.touched})
}

func (m *memory) noteReading(reading Reading, now time.Time) {
	m.jupyter, m.noAPI = !reading.NoAPI, reading.NoAPI
	worked := m.genuine(reading.Worked, false, now)
	moved := worked.After(m.answeredAt)
	m.worked, m.touched = latest(m.worked, worked), latest(m.touched, worked, m.genuine(reading.Touched, false, now))
	// A kernel that is gone took its time with it, so any use may have been work.
	if reading.Sessions < m.sessions || m.sessions < 0 && reading.Sessions == 0 {
		m.worked = m.touched
	}
	m.sessions, m.failure, m.unseen, m.failures, m.retryAt = reading.Sessions, "", time.Time{}, 0, time.Time{}
	if m.awaitsShell() && reading.Unverified && !moved {
		return // Jupyter has been wrong about this kernel, and has heard nothing from it since.
	}
	ended := now
	if !m.answeredAt.IsZero() && moved {
		ended = worked
	}
	m.answeredAt, m.rechecked, m.unverified = now, true, reading.Unverified
	switch {
	case reading.Busy:
		m.showWork(state.SignKernel, now)
	case reading.ShellBusy:
		m.showWork(state.SignShell, now)
	case reading.Terminal && !m.measured:
		m.showWork(state.SignTerminal, now)
	case reading.Opaque && !m.measured:
		m.showWork(state.SignOpaque, now)
	default:
		m.endWork(ended)
	}
}

func (m *memory) showWork(sign state.WorkSign, now time.Time) {
	m.showsWork, m.sign, m.busySince = true, sign, cmp.Or(m.busySince, now)
}

// endWork takes work that was going on to have lasted until ended.
func (m *memory) endWork(ended time.Time) {
	if m.showsWork {
		m.lastBusy = latest(m.lastBusy, ended)
	}
	m.showsWork, m.sign, m.busySince = false, state.SignKernel, time.Time{}
}

func (m *memory) setComputing(computing bool, now time.Time) {
	if m.computing && !computing {
		m.lastBusy = now
	}
	m.computing = computing
}

// awaitsShell reports whether only asking a kernel itself can show that its work has ended.
func (m *memory) awaitsShell() bool { return m.sign == state.SignShell && m.rule.keepBusy > 0 }

func (m *memory) stopping(now time.Time) bool {
	return m.Stopping || now.Before(m.stoppedAt.Add(stopPatience))
}

// busy reports whether there is work that keeps the server.
func (m *memory) busy() bool { return m.computing || m.showsWork && m.rule.keepBusy > 0 }

// backOff leaves a server alone for a pass, then for up to eight, so that failures cannot fill every pass.
func (m *memory) backOff(every time.Duration, now time.Time) {
	m.retryAt = now.Add(every<<min(m.failures, 3) - every/2)
	m.failures++
}
