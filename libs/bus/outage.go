package bus

import (
	"log/slog"
	"sync"
)

// maxOutageLines bounds an outage's lines where the error's text keeps changing.
const maxOutageLines = 10

// Outage logs each distinct failure once, and one line when it is over.
type Outage struct {
	Log *slog.Logger
	// Failing and Recovered are the two messages.
	Failing, Recovered string

	mu   sync.Mutex
	seen map[string]bool
}

// Report logs err, unless it was logged earlier in this outage.
func (o *Outage) Report(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.seen[err.Error()] || len(o.seen) == maxOutageLines {
		return
	}
	if o.seen == nil {
		o.seen = map[string]bool{}
	}
	o.seen[err.Error()] = true
	o.Log.Warn(o.Failing, "error", err)
}

// Clear ends the outage, and reports whether there was one.
func (o *Outage) Clear() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.seen == nil {
		return false
	}
	o.seen = nil
	o.Log.Info(o.Recovered)
	return true
}
