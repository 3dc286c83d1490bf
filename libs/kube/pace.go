package kube

import (
	"math"
	"time"
)

const (
	// paceWindow is how often the pace changes at most. It is the API server's least Retry-After.
	paceWindow = time.Second
	// slowestPace still gives every tenant a turn, and asks next to nothing of the server.
	slowestPace = 5
	// paceRecovery is how much the pace grows in a window without a 429.
	paceRecovery = 1.25
	// paceLifted is how long after the last 429 there is no limit any more.
	paceLifted = 30 * time.Second
)

// pace is the rate of calls that an overloaded API server allows: halved when it answers 429, and
// then raised step by step. The zero value sets no limit.
type pace struct {
	// cut is the rate that was set at cutAt.
	cut   float64
	cutAt time.Time
	// calls counts those in the window that began at windowAt, and before those in the one ahead of it.
	calls, before int
	windowAt      time.Time
}

func (p *pace) noteCall(now time.Time) {
	p.advance(now)
	p.calls++
}

func (p *pace) advance(now time.Time) {
	switch age := now.Sub(p.windowAt); {
	case age >= 2*paceWindow:
		p.calls, p.before, p.windowAt = 0, 0, now
	case age >= paceWindow:
		p.calls, p.before, p.windowAt = 0, p.calls, p.windowAt.Add(paceWindow)
	}
}

// noteOverload counts the answers of one window as one, since they are to calls that were sent together.
func (p *pace) noteOverload(now time.Time) {
	if now.Sub(p.cutAt) >= paceWindow {
		p.advance(now)
		sent := float64(max(p.calls, p.before)) / paceWindow.Seconds()
		p.cut, p.cutAt = max(slowestPace, min(sent, p.limit(now))/2), now
	}
}

// limit is in calls a second.
func (p *pace) limit(now time.Time) float64 {
	calm := now.Sub(p.cutAt)
	if calm >= paceLifted {
		return math.Inf(1)
	}
	return p.cut * math.Pow(paceRecovery, float64(calm/paceWindow))
}
