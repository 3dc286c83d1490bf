package telemetry

import (
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxOutageCauses bounds one outage's lines where the cause keeps changing.
	maxOutageCauses = 10
	// flapInterval paces the lines about something that fails and recovers by turns, as writes
	// do while a webhook refuses one namespace's.
	flapInterval = time.Minute
)

// Outage logs the failures of something that is retried: each cause once, and the recovery once.
// It may be used from any goroutine.
type Outage struct {
	log                *slog.Logger
	failing, recovered string

	mu     sync.Mutex
	down   bool
	said   map[string]bool
	budget *rate.Limiter
}

// NewOutage takes the messages for a failure and for the recovery.
func NewOutage(log *slog.Logger, failing, recovered string) *Outage {
	return &Outage{
		log: log, failing: failing, recovered: recovered,
		said: map[string]bool{}, budget: rate.NewLimiter(rate.Every(flapInterval), maxOutageCauses),
	}
}

// Report takes the outcome of one try. Each distinct error is a cause.
func (o *Outage) Report(err error) {
	if err == nil {
		o.Clear()
		return
	}
	o.Fail(err.Error(), err.Error())
}

// Fail logs the detail, unless the cause was logged earlier in this outage.
func (o *Outage) Fail(cause, detail string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.down = true
	if o.said[cause] || len(o.said) == maxOutageCauses || !o.budget.Allow() {
		return
	}
	o.said[cause] = true
	o.log.Warn(o.failing + ": " + detail)
}

// Clear ends the outage, and reports whether there was one.
func (o *Outage) Clear() (wasDown bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.said) > 0 {
		clear(o.said)
		o.log.Info(o.recovered)
	}
	wasDown, o.down = o.down, false
	return wasDown
}
