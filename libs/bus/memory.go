package bus

import (
	"sync"
	"time"
)

// Memory is what one service remembers of its public events from session to session, in order to
// say what was lost with STATE. The zero value is ready, and a nil Memory remembers nothing.
type Memory struct {
	mu      sync.Mutex
	backlog backlog
	stored  time.Time
}

func (m *Memory) keep(b backlog, stored time.Time) {
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.backlog, m.stored = b, stored
	}
}

// recall gives the zero time if nothing was kept.
func (m *Memory) recall() (b backlog, stored time.Time) {
	if m == nil {
		return b, stored
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.backlog, m.stored
}
