package culler

import (
	"sync"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

// sharedView is a culling.View that the worker writes and the runners read. A read may first take in the devices that have changed.
type sharedView struct {
	mu   sync.Mutex
	view *culling.View
}

func (s *sharedView) Apply(record state.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view.Apply(record)
}

func (s *sharedView) Configure(configured *config.Config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view.Configure(configured)
}

func (s *sharedView) Join(namespace string, server *culling.Server) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view.Join(namespace, server)
}

func (s *sharedView) HubPods(namespace string) []*cluster.Pod {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view.HubPods(namespace)
}

func (s *sharedView) Notebooks() []culling.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view.Notebooks()
}

func (s *sharedView) Notebook(notebook *cluster.Notebook) (culling.Server, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view.Notebook(notebook)
}
