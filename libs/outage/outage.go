// Package outage logs something that keeps failing without flooding the log.
package outage

import (
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxCauses bounds one outage's lines where the cause keeps changing.
	maxCauses = 10
	// flapInterval paces the lines about something that fails and recovers by turns, as writes
	// do while a webhook refuses one namespace's.
	flapInterval = time.Minute
)

// Log logs the failures of something that is retried: each cause once, and the recovery once.
// It may be used from any goroutine.
type Log struct {
	log                *slog.Logger
	failing, recovered string

	mu     sync.Mutex
	down   bool
	said   map[string]bool
	budget *rate.Limiter
}

// NewLog takes the messages for a failure and for the recovery.
func NewLog(log *slog.Logger, failing, recovered string) *Log {
	return &Log{
		log: log, failing: failing, recovered: recovered,
		said: map[string]bool{}, budget: rate.NewLimiter(rate.Every(flapInterval), maxCauses),
	}
}

// Report takes the outcome of one try. Each distinct error is a cause.
func (o *Log) Report(err error) {
	if err == nil {
		o.Clear()
		return
	}
	o.Fail(err.Error(), err.Error())
}

// Fail logs the detail, unless the cause was logged earlier in this outage.
func (o *Log) Fail(cause, detail string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.down = true
	if o.said[cause] || len(o.said) == maxCauses || !o.budget.Allow() {
		return
	}
	o.said[cause] = true
	o.log.Warn(o.failing + ": " + detail)
}

// Clear ends the outage, and reports whether there was one.
func (o *Log) Clear() (wasDown bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.said) > 0 {
		clear(o.said)
		o.log.Info(o.recovered)
	}
	wasDown, o.down = o.down, false
	return wasDown
}
