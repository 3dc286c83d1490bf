package watcher

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const system = "tidemark-system"

var errAbsent = apierrors.NewNotFound(corev1.Resource("things"), "")

// memoryStream keeps the last value of each subject, and a line for each record published.
type memoryStream struct {
	mu    sync.Mutex
	held  map[state.Kind]map[string]bus.Encoded
	lines []string
}

func (s *memoryStream) Drain(ctx context.Context) error { return ctx.Err() }

func (s *memoryStream) Publish(records ...state.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, record := range records {
		if s.held[record.Kind] == nil {
			s.held[record.Kind] = map[string]bus.Encoded{}
		}
		switch value := record.Value.(type) {
		case nil:
			delete(s.held[record.Kind], record.Key)
			s.lines = append(s.lines, fmt.Sprintf("delete %s %s", record.Kind, record.Key))
		case *state.WatcherHeartbeat:
			line := map[bool]string{true: "synced", false: "unsynced"}[value.Synced]
			s.lines = append(s.lines, strings.TrimSpace(line+" "+value.Answered))
		case bus.Encoded:
			s.held[record.Kind][record.Key] = value
			s.lines = append(s.lines, fmt.Sprintf("%s %s", record.Kind, record.Key))
		}
	}
}

func (s *memoryStream) take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := s.lines
	s.lines = nil
	return lines
}

func held[T any](r *rig, kind state.Kind, key string) *T {
	r.stream.mu.Lock()
	defer r.stream.mu.Unlock()
	value := new(T)
	require.NoError(r.t, json.Unmarshal(r.stream.held[kind][key], value), "%s %s", kind, key)
	return value
}

// rig runs terms of the watcher on a fake API server and, inside synctest, a fake clock. The server begins without the device API.
type rig struct {
	t      *testing.T
	api    *fake.Clientset
	stream *memoryStream
	env    environment
	worker *worker
	stop   func()

	mu      sync.Mutex
	out     bytes.Buffer
	faults  map[string]error
	watches map[string]*watch.RaceFreeFakeWatcher
}

func newRig(t *testing.T, objects ...runtime.Object) *rig {
	r := &rig{
		t: t, api: fake.NewSimpleClientset(objects...), stop: func() {},
		stream: &memoryStream{held: map[state.Kind]map[string]bus.Encoded{}},
		faults: map[string]error{}, watches: map[string]*watch.RaceFreeFakeWatcher{},
	}
	for _, kind := range deviceKinds(r.api) {
		r.faults["list "+kind.resource] = errAbsent
	}
	r.env = environment{
		stream: r.stream, mayWrite: func() bool { return true }, kube: &kube.Client{Interface: r.api}, namespace: system,
		log: slog.New(slog.NewTextHandler(r, nil)), metrics: newMetrics(prometheus.NewRegistry()),
	}
	r.api.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		err := r.faults[action.GetVerb()+" "+action.GetResource().Resource]
		return err != nil, nil, err
	})
	// Watches say only what a test sends, so that a test can also make them lag.
	r.api.PrependWatchReactor("*", func(action clienttesting.Action) (bool, watch.Interface, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		resource := action.GetResource().Resource
		// Warm requests, lessons and spending are ConfigMaps too.
		if only := action.(clienttesting.WatchAction).GetWatchRestrictions(); only.Labels != nil && !only.Labels.Empty() {
			resource += " by label"
		} else if name, named := only.Fields.RequiresExactMatch("metadata.name"); named && (name == cluster.LessonsName || name == cluster.SpendingName) {
			resource = name
		}
		events := watch.NewRaceFreeFake()
		// A watch without bookmarks only tries the permission.
		if action.(clienttesting.WatchActionImpl).ListOptions.AllowWatchBookmarks {
			r.watches[resource] = events
		}
		return true, events, r.faults["watch "+resource]
	})
	t.Cleanup(func() { r.stop() })
	return r
}

// start begins a term as the service shell does, and returns what it then publishes.
func (r *rig) start(standing ...state.Record) []string {
	r.stop()
	r.stream.take()
	var inherited []service.Inherited
	for _, kind := range Service().Inherit {
		for key, data := range r.stream.held[kind] {
			inherited = append(inherited, service.Inherited{Kind: kind, Key: key, Digest: data.Digest(), Note: Service().Note(kind, data)})
		}
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	r.worker = newWorker(ctx, r.env, nil, inherited)
	r.stop = func() {
		cancel()
		r.worker.Close()
	}
	for _, record := range standing {
		r.worker.Apply(record)
	}
	r.worker.Step(time.Now())
	return r.after(0)
}

// after lets time pass, and returns what was published, with repeats of a heartbeat folded.
func (r *rig) after(duration time.Duration) []string {
	time.Sleep(duration)
	synctest.Wait()
	return slices.Compact(r.stream.take())
}

func (r *rig) fail(call string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults[call] = err
}

func (r *rig) watch(resource string) *watch.RaceFreeFakeWatcher {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.watches[resource]
}

func (r *rig) calls(verb, resource string) (matching []clienttesting.Action) {
	for _, action := range r.api.Actions() {
		if action.Matches(verb, resource) {
			matching = append(matching, action)
		}
	}
	return matching
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.out.Write(line)
}

func (r *rig) logged(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.out.String(), text)
}

func pod(uid, node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "pod-" + uid, UID: types.UID(uid), CreationTimestamp: metav1.Unix(time.Now().Unix(), 0)},
		Spec:       corev1.PodSpec{SchedulerName: cluster.SchedulerName, NodeName: node},
	}
}
