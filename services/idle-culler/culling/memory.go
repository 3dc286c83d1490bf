package culling

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// echoSlack allows for the proxy's clock. Past it, a question counts as activity.
	echoSlack = time.Second
	// maxEchoes covers the questions that can pass before the hub has collected the proxy's traffic.
	maxEchoes = 16
)

type span struct{ from, until time.Time }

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
	echoes     []span
	// rechecked is true if it has answered since it was last listed or looked up.
	rechecked bool
	// proxyUntil is how long a server that did not answer directly is not tried that way.
	proxyUntil time.Time

	kernelBusy, cpuBusy bool
	busySince, lastBusy time.Time
	// cpuDoubt says why there has been no sample since cpuUnseen.
	cpuDoubt  string
	cpuUnseen time.Time

	// failure says why the last question got no answer.
	failure  string
	failures int
	retryAt  time.Time

	warned, stoppedAt time.Time
	// rehearsed is the due time of the stop that a dry run has reported.
	rehearsed time.Time
	// unsettled is a stop whose reply was lost.
	unsettled *Stop

	key       string
	published state.Server
}

func newMemory(server Server) *memory { return &memory{Server: server, sessions: -1} }

func (m *memory) adopt(key string, record state.Server) {
	m.key, m.published = key, record
	m.touched, m.worked = record.IdleSince, record.IdleSince
	m.kernelBusy, m.busySince, m.lastBusy, m.warned = record.Busy, record.BusySince, record.LastBusy, record.Warned
	if !record.AskedUntil.IsZero() {
		m.echoes = []span{{record.AskedFrom, record.AskedUntil}}
	}
}

// noteListing takes the platform's word, less the activity that the culler itself caused.
func (m *memory) noteListing(now time.Time) {
	ours := slices.ContainsFunc(m.echoes, func(echo span) bool {
		return !m.LastActivity.Before(echo.from.Add(-echoSlack)) && !m.LastActivity.After(echo.until.Add(echoSlack))
	})
	if !ours {
		m.touched = latest(m.touched, notAfter(m.LastActivity, now))
	}
}

func (m *memory) noteReading(reading Reading, now time.Time) {
	worked := notAfter(reading.Worked, now)
	m.worked, m.touched = latest(m.worked, worked), latest(m.touched, worked, notAfter(reading.Touched, now))
	// A kernel that is gone took its time with it, so any use may have been work.
	if reading.Sessions < m.sessions || m.sessions < 0 && reading.Sessions == 0 {
		m.worked = m.touched
	}
	ended := now
	if !m.answeredAt.IsZero() && worked.After(m.answeredAt) {
		ended = worked
	}
	m.setBusy(&m.kernelBusy, reading.Busy && m.rule.keepBusy > 0, ended, now)
	m.sessions, m.answeredAt, m.rechecked = reading.Sessions, now, true
	m.failure, m.failures, m.retryAt = "", 0, time.Time{}
}

// setBusy sets one of the two signs of work. Work that was going on is taken to have lasted until ended.
func (m *memory) setBusy(sign *bool, busy bool, ended, now time.Time) {
	if *sign && !busy {
		m.lastBusy = latest(m.lastBusy, ended)
	}
	*sign = busy
	if !m.busy() {
		m.busySince = time.Time{}
	} else if m.busySince.IsZero() {
		m.busySince = now
	}
}

func (m *memory) busy() bool { return m.kernelBusy || m.cpuBusy }

// backOff leaves a server alone for a pass, then for up to eight, so that failures cannot fill every pass.
func (m *memory) backOff(every time.Duration, now time.Time) {
	m.retryAt = now.Add(every<<min(m.failures, 3) - every/2)
	m.failures++
}
