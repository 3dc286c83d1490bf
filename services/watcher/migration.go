package watcher

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const migrateEvery, migrateAgainAfter = time.Second, 30 * time.Second

// migration copies the warm requests that are ConfigMaps to WarmRequest objects. The autoscale-signaler
// deletes a ConfigMap once it has seen the copy, so no seat is lost in between, and one that cannot be copied still works.
type migration struct {
	client   dynamic.Interface
	mayWrite func() bool
	trouble  *kube.Trouble
	// possible is true while the objects can be listed.
	possible atomic.Bool

	mu sync.Mutex
	// waiting has the requests that are yet to be copied, by the names of their ConfigMaps.
	waiting map[string]*uncopied
}

type uncopied struct {
	*cluster.WarmRequest
	tried time.Time
}

func newMigration(env environment) *migration {
	return &migration{
		client: env.kube.Dynamic, mayWrite: env.mayWrite, waiting: map[string]*uncopied{},
		trouble: kube.NewTrouble(env.log, "turn a warm request's ConfigMap into a WarmRequest"),
	}
}

// see takes in any ConfigMap of Tidemark's namespace, or nil for one that is gone.
func (m *migration) see(name string, configMap *corev1.ConfigMap) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.waiting, name)
	if configMap == nil {
		return
	}
	if request := trim.WarmRequest(configMap); request != nil && request.Problem == "" {
		m.waiting[name] = &uncopied{WarmRequest: request}
	}
}

// forgetAll comes before a list.
func (m *migration) forgetAll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.waiting)
}

func (m *migration) run(ctx context.Context) {
	every(migrateEvery, func() {
		m.mu.Lock()
		waiting := maps.Clone(m.waiting)
		m.mu.Unlock()
		for name, request := range waiting {
			now := time.Now()
			if !m.possible.Load() || !m.mayWrite() || now.Sub(request.tried) < migrateAgainAfter || !request.Spec.Expires.After(now) {
				continue
			}
			request.tried = now
			err := m.copy(ctx, request.WarmRequest)
			m.trouble.Report(err)
			m.mu.Lock()
			if err == nil && m.waiting[name] == request {
				delete(m.waiting, name)
			}
			m.mu.Unlock()
		}
	})(ctx)
}

// copy overwrites an object of the same name, as a second request under one name always has.
func (m *migration) copy(ctx context.Context, stored *cluster.WarmRequest) error {
	ctx, cancel := context.WithTimeout(ctx, state.PatientTimeout)
	defer cancel()
	objects := m.client.Resource(cluster.WarmRequests)
	wanted, invalid := trim.MigratedWarmObject(stored)
	existing, err := objects.Get(ctx, stored.Name, metav1.GetOptions{})
	switch {
	case invalid == nil && apierrors.IsNotFound(err):
		_, err = objects.Create(ctx, wanted, metav1.CreateOptions{})
	case invalid == nil && err == nil && !trim.WarmObject(existing).Replaces(stored):
		wanted.SetResourceVersion(existing.GetResourceVersion())
		_, err = objects.Update(ctx, wanted, metav1.UpdateOptions{})
	}
	return cmp.Or(invalid, err)
}
