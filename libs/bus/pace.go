package bus

import "time"

const (
	// A publisher is busy from busyRecords in a paceWindow on, and then sends a batch every gatherFor.
	busyRecords, paceWindow = 50, 100 * time.Millisecond
	gatherFor               = 20 * time.Millisecond
)

// pace lets a busy publisher's records gather, since a batch wakes every reader whatever its size.
// Any other publisher never waits.
type pace struct {
	windowBegan, lastSent, busyUntil time.Time
	records                          int
}

func (p *pace) sent(records int, now time.Time) {
	if now.Sub(p.windowBegan) >= paceWindow {
		p.windowBegan, p.records = now, 0
	}
	p.lastSent = now
	p.records += records
	if p.records >= busyRecords {
		p.busyUntil = p.windowBegan.Add(2 * paceWindow)
	}
}

// delay is how long the next batch should wait, or not above zero.
func (p *pace) delay(now time.Time) time.Duration {
	if now.After(p.busyUntil) {
		return 0
	}
	return gatherFor - now.Sub(p.lastSent)
}
