package watcher

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// patientLooks is how often in a row the requests may be forbidden before their seats are given up.
// An API server that is starting forbids everything.
const patientLooks = 5

var warmObjectKind = kindOf(state.KindWarmObject, cluster.WarmRequests.GroupResource().String(), trimWith(trim.WarmObject))

// warmObjects is the sink of WarmRequest objects. It publishes them, and keeps their statuses.
type warmObjects struct {
	store     *store
	figures   *figures
	statuses  *statuses
	migration *migration
	refusals  int

	mu   sync.Mutex
	live map[string]warmObject
}

type warmObject struct {
	*cluster.WarmRequest
	generation int64
}

func newWarmObjects(env environment, store *store, figures *figures) *warmObjects {
	w := &warmObjects{store: store, figures: figures, migration: newMigration(env), live: map[string]warmObject{}}
	w.statuses = newStatuses(env, cluster.WarmRequests, w.wantedStatuses)
	return w
}

func (w *warmObjects) replace(ctx context.Context, from source) (string, error) {
	listed := map[string]bool{}
	from.listed = func(o object) {
		listed[o.GetName()] = true
		w.see(o)
	}
	version, err := w.store.replace(ctx, from)
	if err == nil {
		w.refusals = 0
		w.keepOnly(listed)
	}
	w.migration.possible.Store(err == nil)
	return version, err
}

func (w *warmObjects) withdraw(ctx context.Context, refusal error) {
	if w.refusals++; apierrors.IsNotFound(refusal) || w.refusals >= patientLooks {
		w.store.withdraw(ctx, refusal)
		w.keepOnly(nil)
	}
}

func (w *warmObjects) keepOnly(names map[string]bool) {
	w.statuses.keepOnly(func(name string) bool { return names[name] })
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.live, func(name string, _ warmObject) bool { return !names[name] })
}

func (w *warmObjects) put(o object, arrived bool) {
	w.store.put(o, arrived)
	w.see(o)
}

func (w *warmObjects) see(o object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.live[o.GetName()] = warmObject{trim.WarmObject(o.(*unstructured.Unstructured)), o.GetGeneration()}
	w.statuses.see(o.(*unstructured.Unstructured))
}

func (w *warmObjects) remove(o object) {
	w.store.remove(o)
	w.statuses.forget(o.GetName())
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.live, o.GetName())
}

func (w *warmObjects) wantedStatuses() (wanted []status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, o := range w.live {
		if s, known := o.status(w.figures.buffer(cluster.WarmBuffer(name))); known {
			wanted = append(wanted, s)
		}
	}
	return wanted
}

// status reports false while the buffer, which may be nil, is not yet that of this generation.
func (o warmObject) status(buffer *state.BufferStatus) (s status, known bool) {
	s = status{name: o.Name, uid: o.UID, fields: map[string]any{}}
	ready := func(holds bool, reason, message string) {
		s.condition = conditionOf("Ready", holds, o.generation, reason, message)
	}
	if o.Problem != "" {
		ready(false, "Invalid", o.Problem)
		return s, true
	}
	if buffer == nil || len(buffer.Open) != 1 || !buffer.Open[0].End.Equal(o.Spec.Expires) || buffer.Open[0].Seats != o.Spec.Seats {
		return s, false
	}
	taken := buffer.Open[0].Taken
	s.fields = map[string]any{"warm": buffer.Warm, "pending": buffer.Pending, "taken": taken, "expires": o.Spec.Expires.Format(time.RFC3339)}
	switch {
	case buffer.Warm >= o.Spec.Seats-taken:
		ready(true, "Warm", "Every seat that is not taken is warm")
	case buffer.Problem != "":
		ready(false, "Hindered", fmt.Sprintf("%.1000s", buffer.Problem))
	default:
		ready(false, "Warming", "Seats are on their way")
	}
	return s, true
}
