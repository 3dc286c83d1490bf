package watcher

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	heartbeatInterval = 500 * time.Millisecond
	// renewalGrace is how long the next watch may take to open before its feed counts as down.
	renewalGrace = 2 * time.Second
)

// heartbeat publishes the WatcherHeartbeat. The stream keeps order, and a feed reports only after it has
// queued its records, so a heartbeat is always behind what it covers.
type heartbeat struct {
	stream stream
	now    func() time.Time

	mu sync.Mutex
	// behind holds whatever keeps the view from being synced, and from when it does.
	behind map[string]time.Time
	// answers holds the last sync request that each feed has answered, and answered the last that all have.
	answers  map[string]string
	answered string
	last     state.WatcherHeartbeat
	// endings is nil for a standby.
	endings      *endings
	endingsSince time.Time
}

// newHeartbeat disowns the previous term's heartbeat before anything else is published.
func newHeartbeat(stream stream, now func() time.Time) *heartbeat {
	h := &heartbeat{stream: stream, now: now, behind: map[string]time.Time{}, answers: map[string]string{}}
	h.publish(state.WatcherHeartbeat{})
	return h
}

// expect names something that must be up before the view is synced.
// It is called only while the view is not.
func (h *heartbeat) expect(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.behind[name] = time.Time{}
}

// down says that a feed is failing, or about to list.
func (h *heartbeat) down(name string) { h.update(func() { h.behind[name] = time.Time{} }) }

// up says that something expected is up to date.
func (h *heartbeat) up(name string) { h.update(func() { delete(h.behind, name) }) }

// renewing says that a watch has ended, as each does after some minutes.
func (h *heartbeat) renewing(name string) {
	h.update(func() {
		if _, behind := h.behind[name]; !behind {
			h.behind[name] = h.now().Add(renewalGrace)
		}
	})
}

// expectAnswers names a feed without which no sync request is answered.
func (h *heartbeat) expectAnswers(name string) { h.update(func() { h.answers[name] = "" }) }

// answer says that a feed has published every write before a sync request.
func (h *heartbeat) answer(name, id string) {
	h.update(func() {
		h.answers[name] = id
		for _, other := range h.answers {
			if other != id {
				return
			}
		}
		h.answered = id
	})
}

// inherit repeats what an earlier term said.
func (h *heartbeat) inherit(earlier *state.WatcherHeartbeat) {
	h.update(func() { h.answered, h.endingsSince = earlier.Answered, earlier.EndingsSince })
}

func (h *heartbeat) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	if current := h.current(); current != h.last {
		h.publish(current)
	}
}

// beat repeats a synced heartbeat, by which readers know that the view is fresh.
func (h *heartbeat) beat() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if current := h.current(); current.Synced || current != h.last {
		h.publish(current)
	}
}

func (h *heartbeat) synced() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last.Synced
}

func (h *heartbeat) isUp(name string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, behind := h.behind[name]
	return !behind
}

// awaited names what is not up.
func (h *heartbeat) awaited() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(slices.Sorted(maps.Keys(h.behind)), ", ")
}

func (h *heartbeat) current() state.WatcherHeartbeat {
	now := h.now()
	for _, from := range h.behind {
		if !now.Before(from) {
			return state.WatcherHeartbeat{Answered: h.answered}
		}
	}
	return state.WatcherHeartbeat{Synced: true, Answered: h.answered}
}

func (h *heartbeat) publish(current state.WatcherHeartbeat) {
	h.last = current
	if h.endings != nil {
		// It is set only now, when the API server's clock is known.
		if h.endingsSince.IsZero() && current.Synced {
			h.endingsSince = h.endings.now().UTC()
		}
		current.EndingsSince = h.endingsSince
		h.endings.stamp(&current)
		if current.Synced {
			h.endingsSince = current.EndingsSince
		}
	}
	h.stream.Publish(state.Record{Kind: state.KindWatcherHeartbeat, Key: state.Only, Value: &current})
}
