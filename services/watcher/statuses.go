package watcher

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// At most statusesPerPass of one resource are written in each statusPass.
	statusPass, statusesPerPass = 500 * time.Millisecond, 10
	// statusPause is the least time between two writes to one object, unless its condition has changed.
	statusPause = 5 * time.Second
)

// status is that of an object of Tidemark's own API. It is for people, and no decision reads it.
type status struct {
	name, uid string
	condition metav1.Condition
	// fields has all but the condition. If it is nil, they are not known yet, and stay as they are.
	fields map[string]any
}

// shownStatus is what an object has.
type shownStatus struct {
	uid        string
	conditions []metav1.Condition
	fields     map[string]any
	written    time.Time
	failed     bool
}

// statuses writes the statuses of one resource where they differ from what is wanted, at a limited rate.
type statuses struct {
	resource schema.GroupVersionResource
	client   dynamic.Interface
	mayWrite func() bool
	trouble  *kube.Trouble
	wanted   func() []status
	// outdated is set by whatever may have changed what is wanted.
	outdated atomic.Bool

	mu    sync.Mutex
	shown map[string]shownStatus
}

func newStatuses(env environment, resource schema.GroupVersionResource, wanted func() []status) *statuses {
	return &statuses{
		resource: resource, client: env.kube.Dynamic, mayWrite: env.mayWrite, wanted: wanted, shown: map[string]shownStatus{},
		trouble: kube.NewTrouble(env.log, "write the status of "+resource.GroupResource().String()),
	}
}

func (s *statuses) see(object *unstructured.Unstructured) {
	fields, _, _ := unstructured.NestedMap(object.Object, "status")
	var conditions []metav1.Condition
	_ = json.Unmarshal(toJSON(fields["conditions"]), &conditions) // What cannot be read is written again.
	delete(fields, "conditions")
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.shown[object.GetName()]
	s.shown[object.GetName()] = shownStatus{string(object.GetUID()), conditions, fields, before.written, before.failed}
	s.outdated.Store(true)
}

// keepOnly forgets the objects that are gone.
func (s *statuses) keepOnly(exists func(name string) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.shown, func(name string, _ shownStatus) bool { return !exists(name) })
}

func (s *statuses) forget(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.shown, name)
}

func (s *statuses) run(ctx context.Context) {
	every(statusPass, func() {
		if !s.mayWrite() || !s.outdated.Swap(false) {
			return
		}
		for _, write := range s.due(s.wanted(), time.Now()) {
			if s.mayWrite() && ctx.Err() == nil {
				s.write(ctx, write)
			}
		}
	})(ctx)
}

type statusWrite struct {
	name string
	shownStatus
	// rank is 0 for a new condition, which goes before new figures.
	rank int
}

// due returns the writes of one pass, longest waiting first.
func (s *statuses) due(wanted []status, now time.Time) (writes []statusWrite) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, want := range wanted {
		shown := s.shown[want.name]
		write := statusWrite{name: want.name, shownStatus: shown}
		write.conditions = slices.Clone(shown.conditions)
		if want.fields != nil {
			write.fields = want.fields
		}
		if !meta.SetStatusCondition(&write.conditions, want.condition) {
			write.rank = 1
		}
		if shown.uid != want.uid || write.rank == 1 && sameFields(write.fields, shown.fields) {
			continue
		}
		s.outdated.Store(true)
		if write.rank == 0 && !shown.failed || now.Sub(shown.written) >= statusPause {
			writes = append(writes, write)
		}
	}
	slices.SortFunc(writes, func(a, b statusWrite) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), a.written.Compare(b.written), cmp.Compare(a.name, b.name))
	})
	return writes[:min(len(writes), statusesPerPass)]
}

func (s *statuses) write(ctx context.Context, write statusWrite) {
	ctx, cancel := context.WithTimeout(ctx, state.PatientTimeout)
	defer cancel()
	whole := map[string]any{"conditions": write.conditions}
	maps.Copy(whole, write.fields)
	patch := toJSON([]map[string]any{{"op": "test", "path": "/metadata/uid", "value": write.uid}, {"op": "add", "path": "/status", "value": whole}})
	_, err := s.client.Resource(s.resource).Patch(ctx, write.name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	if !apierrors.IsNotFound(err) {
		s.trouble.Report(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if shown := s.shown[write.name]; shown.uid == write.uid {
		if err == nil {
			shown = write.shownStatus
		}
		shown.written, shown.failed = time.Now(), err != nil
		s.shown[write.name] = shown
	}
}

func sameFields(a, b map[string]any) bool {
	return len(a)+len(b) == 0 || string(toJSON(a)) == string(toJSON(b))
}

func toJSON(value any) []byte {
	text, _ := json.Marshal(value) // It is given only text, numbers and conditions.
	return text
}

func conditionOf(kind string, holds bool, generation int64, reason, message string) metav1.Condition {
	condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, ObservedGeneration: generation, Reason: reason, Message: message}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	return condition
}
