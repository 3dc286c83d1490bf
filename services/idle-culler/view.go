package culler

import (
	"sync"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

// sharedView is a culling.View that the worker writes and the runners read.
type sharedView struct {
	mu   sync.RWMutex
	view *culling.View
}

func (s *sharedView) Apply(record state.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view.Apply(record)
}

func (s *sharedView) Join(namespace string, server *culling.Server) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.view.Join(namespace, server)
}

func (s *sharedView) Notebooks() []culling.Server {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.view.Notebooks()
}

func (s *sharedView) Notebook(notebook *cluster.Notebook) (culling.Server, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.view.Notebook(notebook)
}
