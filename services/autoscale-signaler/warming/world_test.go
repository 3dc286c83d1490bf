package warming

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const home = "tidemark-system"

func cores(count int64) resources.List {
	return resources.List{{Name: resources.CPU, Value: 1000 * count}}
}

func at(clock string) time.Time {
	t, _ := time.Parse(time.DateTime, "2027-02-02 "+clock+":00") // A Tuesday.
	return t
}

// world is an API server, a stream and a clock around a Warmer. Tests play the scheduler.
type world struct {
	testing.TB
	warmer *Warmer
	now    time.Time
	next   time.Time
	pools  []Pool

	pods    map[string]*corev1.Pod
	serial  int
	stream  map[[2]string]state.Record
	backlog []state.Record
	// lagging holds the watcher's records back, and answer may replace the result of a write.
	lagging bool
	answer  func(*Write) (result state.Result, applied bool)

	creates int
	resized []schemas.BufferResized
}

func newWorld(t testing.TB, settings string) *world {
	w := &world{
		TB: t, warmer: New(home), now: at("07:00"), pods: map[string]*corev1.Pod{}, stream: map[[2]string]state.Record{},
		pools: []Pool{{
			Name: "lab", Selector: map[string]string{"pool": "lab"}, Labels: map[string]string{"pool": "lab"}, Room: cores(30),
			Taints: []corev1.Taint{{Key: "lab", Value: "yes", Effect: corev1.TaintEffectNoSchedule}}, UsualBoot: 6 * time.Minute, SlowBoot: 8 * time.Minute,
		}},
	}
	w.configure(settings)
	w.publish(state.KindNamespace, "class", &cluster.Namespace{Name: "class"})
	return w
}

func (w *world) publish(kind state.Kind, key string, value any) {
	w.backlog = append(w.backlog, state.Record{Kind: kind, Key: key, Value: value})
}

func (w *world) configure(settings string) {
	_, problems := config.Parse(nil, []byte(settings))
	require.Empty(w, problems.Errors())
	w.publish(state.KindConfig, state.Only, &state.Config{Version: config.Digest(nil, []byte(settings)), Settings: []byte(settings)})
}

func (w *world) node(name string, change ...func(*cluster.Node)) {
	node := &cluster.Node{Name: name, Labels: map[string]string{"pool": "lab"}}
	for _, apply := range change {
		apply(node)
	}
	w.publish(state.KindNode, name, node)
}

func (w *world) put(pod *corev1.Pod) {
	if pod.UID == "" {
		w.serial++
		pod.UID, pod.CreationTimestamp = types.UID(fmt.Sprint("uid-", w.serial)), metav1.NewTime(w.now)
	}
	w.pods[pod.Name] = pod
	w.publish(state.KindPod, string(pod.UID), trim.PodFor(home, pod))
}

func (w *world) remove(name string) {
	w.publish(state.KindPod, string(w.pods[name].UID), nil)
	delete(w.pods, name)
}

// user adds a real pod of one core, which is pending if node is empty.
func (w *world) user(name, node string, change ...func(*corev1.Pod)) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "hub", Name: name}, Spec: corev1.PodSpec{
		SchedulerName: cluster.SchedulerName, NodeName: node, Tolerations: []corev1.Toleration{{Key: "lab", Operator: corev1.TolerationOpExists}},
		Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cores(1).Kubernetes()}}},
	}}
	for _, apply := range change {
		apply(pod)
	}
	w.put(pod)
}

func (w *world) bind(name, node string) {
	pod := w.pods[name].DeepCopy()
	pod.Spec.NodeName, pod.Status = node, corev1.PodStatus{Phase: corev1.PodRunning}
	w.put(pod)
}

// fill binds pending placeholders to a node.
func (w *world) fill(node string, count int) {
	for _, name := range w.seats("")[:count] {
		w.bind(name, node)
	}
}

// arrive is a user who displaces a placeholder, with a step after each thing that the watcher sees.
func (w *world) arrive(name, node string) {
	w.user(name, "")
	w.settle()
	w.remove(w.seats(node)[0])
	w.settle()
	w.bind(name, node)
	w.settle()
}

// seats returns the names of the placeholders on any of the nodes, or of all.
func (w *world) seats(nodes ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.pods)), func(name string) bool {
		return w.pods[name].Namespace != home || len(nodes) > 0 && !slices.Contains(nodes, w.pods[name].Spec.NodeName)
	})
}

func (w *world) status(name string) state.BufferStatus {
	status := state.ValueOf[state.BufferStatus](w.stream[[2]string{string(state.KindBufferStatus), name}])
	require.NotNil(w, status, "the status of %s", name)
	return *status
}

func (w *world) store(record state.Record) {
	key := [2]string{string(record.Kind), record.Key}
	w.stream[key] = record
	if record.Value == nil {
		delete(w.stream, key)
	}
}

// restart starts a new term, on a stream that has lost the statuses if wiped is set.
func (w *world) restart(wiped bool) {
	w.warmer = New(home)
	for _, key := range slices.SortedFunc(maps.Keys(w.stream), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		if record := w.stream[key]; wiped && record.Kind == state.KindBufferStatus {
			delete(w.stream, key)
		} else {
			w.warmer.Apply(record)
		}
	}
}

// step reports whether there were writes.
func (w *world) step() bool {
	if !w.lagging {
		for _, record := range w.backlog {
			w.store(record)
			w.warmer.Apply(record)
		}
		w.backlog = nil
	}
	w.warmer.SetPools(w.pools)
	effects := w.warmer.Step(w.now)
	require.LessOrEqual(w, len(effects.Writes), maxInFlight)
	require.True(w, effects.Next.IsZero() || effects.Next.After(w.now), "the next step is due at once")
	w.next = effects.Next
	for _, record := range effects.Records {
		w.store(record)
	}
	for _, announcement := range effects.Announcements {
		w.resized = append(w.resized, announcement.Data.(schemas.BufferResized))
	}
	for _, write := range effects.Writes {
		result, applied := state.Done, true
		if w.answer != nil {
			result, applied = w.answer(write)
		}
		switch held := w.pods[write.Name]; {
		case !applied:
		case write.Request:
			w.publish(state.KindWarmRequest, home+"/"+write.Name, nil)
		case write.Create != nil && held == nil:
			w.creates++
			w.put(write.Create)
		case held != nil && string(held.UID) == write.UID:
			w.remove(write.Name)
		}
		w.warmer.Ended(write, result, "the webhook says no", w.now)
	}
	return len(effects.Writes) > 0
}

func (w *world) settle() {
	for steps := 0; w.step(); steps++ {
		require.Less(w, steps, 1000, "the warmer never rests")
	}
}

// until moves the clock, stepping only when the warmer asked for it.
func (w *world) until(end time.Time) {
	for w.settle(); !w.next.IsZero() && !w.next.After(end); w.settle() {
		w.now = w.next
	}
	w.now = end
}

func (w *world) request(name string, spec cluster.WarmSpec) {
	object, err := trim.WarmConfigMap(name, spec)
	require.NoError(w, err)
	object.UID, object.CreationTimestamp = types.UID(name), metav1.NewTime(w.now)
	w.publish(state.KindWarmRequest, home+"/"+object.Name, trim.WarmRequest(object))
}
