package watcher

import (
	"sync"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// figures holds what the other services say of queues and buffers.
type figures struct {
	mu      sync.Mutex
	queues  map[string]*state.QueueStatus
	buffers map[string]*state.BufferStatus
	// beats counts the headroom-accountant's heartbeats, by which its figures are known to be current.
	beats int
}

func newFigures() *figures {
	return &figures{queues: map[string]*state.QueueStatus{}, buffers: map[string]*state.BufferStatus{}}
}

func (f *figures) apply(record state.Record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch record.Kind {
	case state.KindQueue:
		state.Mirror(f.queues, record)
	case state.KindBufferStatus:
		state.Mirror(f.buffers, record)
	case state.KindAccountantHeartbeat:
		f.beats++
	}
}

// queue returns nil for one of which nothing is said.
func (f *figures) queue(path string) (status *state.QueueStatus, beats int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.queues[state.QueueKey(path)], f.beats
}

func (f *figures) buffer(name string) *state.BufferStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.buffers[name]
}
