package service

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

// stuckAfter is far longer than any turn of a loop. Past it only a restart helps.
const stuckAfter = 2 * time.Minute

// status is what a service is doing, as /readyz prints it.
type status string

const (
	statusConnecting status = "connecting to NATS"
	statusStandby    status = "waiting for the Lease"
	statusReplaying  status = "catching up with STATE"
	statusStale      status = "waiting for the watcher to be in sync"
	statusLeaseLate  status = "late in renewing the Lease"
	statusStarting   status = "leading, but not yet at work"
	statusWorking    status = "at work"
	statusStopping   status = "ending its term"
)

// health is what a service shows to other goroutines.
type health struct {
	mu     sync.Mutex
	status status
	// turned is when the loop last began a turn, and heartbeatSeen when the last heartbeat that made
	// the view fresh arrived, or else when the loop began. Both are zero outside a term.
	turned, heartbeatSeen time.Time
}

func (h *health) set(now status) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.status = now
}

func (h *health) setClocks(turned, heartbeatSeen time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.turned, h.heartbeatSeen = turned, heartbeatSeen
}

func (h *health) ready(standbyCounts bool) (bool, string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.status == statusWorking || standbyCounts && h.status == statusStandby, string(h.status)
}

func (h *health) atWork() float64 {
	if working, _ := h.ready(false); working {
		return 1
	}
	return 0
}

func (h *health) live(now time.Time) (bool, string) {
	if busy := h.busyFor(now); busy > stuckAfter {
		return false, "its worker has not returned for " + wording.Duration(busy.Round(time.Second))
	}
	return true, "ok"
}

// busyFor is how long ago the loop began its last turn, or 0 outside a term.
func (h *health) busyFor(now time.Time) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.turned.IsZero() {
		return 0
	}
	return now.Sub(h.turned)
}

func (h *health) viewAgeSeconds() float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.heartbeatSeen.IsZero() {
		return 0
	}
	return time.Since(h.heartbeatSeen).Seconds()
}

// checkHandler answers 200 if every service passes and 503 if not, with a line for each.
func checkHandler(runners []*runner, check func(*runner) (bool, string)) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		code := http.StatusOK
		var body strings.Builder
		for _, r := range runners {
			passed, why := check(r)
			sign := "+"
			if !passed {
				code, sign = http.StatusServiceUnavailable, "-"
			}
			fmt.Fprintf(&body, "[%s] %s: %s\n", sign, r.definition.Name, why)
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body.String())
	}
}
