package drafting

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/observing"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

var epoch = time.Date(2027, 3, 1, 10, 17, 3, 0, time.UTC)

// rig plays an API server, and the shell that feeds an observer from it.
type rig struct {
	t        *testing.T
	now      time.Time
	options  observing.Options
	observer *observing.Observer
	// lines is the journal. watching is false before the first run and in a gap.
	lines    []string
	watching bool
	nodes    map[string]*corev1.Node
	pods     map[string]*corev1.Pod
}

func newRig(t *testing.T) *rig {
	return &rig{t: t, now: epoch.Add(-time.Hour), nodes: map[string]*corev1.Node{}, pods: map[string]*corev1.Pod{}, options: observing.Options{
		GroupOf: func(n *cluster.Node) journal.Group { return journal.Group{Name: n.Labels["agentpool"]} },
	}}
}

// at moves the clock to a time since the epoch.
func (r *rig) at(since time.Duration) *rig {
	r.now = epoch.Add(since)
	return r
}

func (r *rig) stamp() metav1.Time { return metav1.NewTime(r.now.Truncate(time.Second)) }

func (r *rig) flush() {
	for _, entry := range r.observer.Take() {
		line, err := json.Marshal(entry)
		require.NoError(r.t, err)
		r.lines = append(r.lines, string(line))
	}
}

func (r *rig) entries(visit func(journal.Entry)) error {
	for _, line := range r.lines {
		var entry journal.Entry
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			return err
		}
		visit(entry)
	}
	return nil
}

// run starts a process, which knows only the journal.
func (r *rig) run() {
	r.observer = observing.New(r.options)
	require.NoError(r.t, r.entries(r.observer.Apply))
	r.observer.Start(r.now)
	r.list()
}

func (r *rig) list() {
	r.observer.BeginList()
	for _, name := range slices.Sorted(maps.Keys(r.nodes)) {
		r.observer.Node(r.nodes[name].DeepCopy(), false, r.now)
	}
	for _, name := range slices.Sorted(maps.Keys(r.pods)) {
		r.observer.Pod(r.pods[name].DeepCopy(), false, r.now)
	}
	r.observer.EndList(r.now)
	r.observer.Regain(journal.Relisted, r.now)
	r.flush()
	r.watching = true
}

func (r *rig) stop() {
	if r.watching {
		r.observer.Tick(r.now)
		r.flush()
	}
	r.watching = false
}

func quantities(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range slices.Chunk(pairs, 2) {
		list[corev1.ResourceName(pair[0])] = resource.MustParse(pair[1])
	}
	return list
}

func (r *rig) addNode(name, group string, changes ...func(*corev1.Node)) {
	r.nodes[name] = &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name + r.now.String()), CreationTimestamp: r.stamp(), Labels: map[string]string{"agentpool": group, corev1.LabelHostname: name},
		},
		Status: corev1.NodeStatus{Allocatable: quantities("cpu", "4", "memory", "16Gi", "pods", "110")},
	}
	r.editNode(name, changes...)
}

func (r *rig) editNode(name string, changes ...func(*corev1.Node)) {
	for _, change := range changes {
		change(r.nodes[name])
	}
	if r.watching {
		r.observer.Node(r.nodes[name].DeepCopy(), false, r.now)
		r.flush()
	}
}

func (r *rig) removeNode(name string) {
	if r.watching {
		r.observer.Node(r.nodes[name], true, r.now)
		r.flush()
	}
	delete(r.nodes, name)
}

func (r *rig) addPod(name string, changes ...func(*corev1.Pod)) {
	r.pods[name] = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: "default", UID: types.UID(name + r.now.String()), CreationTimestamp: r.stamp(), Labels: map[string]string{}, Annotations: map[string]string{},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: "work", Resources: corev1.ResourceRequirements{Requests: quantities("cpu", "1")}}}},
	}
	r.editPod(name, changes...)
}

func (r *rig) editPod(name string, changes ...func(*corev1.Pod)) {
	for _, change := range changes {
		change(r.pods[name])
	}
	if r.watching {
		r.observer.Pod(r.pods[name].DeepCopy(), false, r.now)
		r.flush()
	}
}

func (r *rig) deletePod(name string) {
	if r.watching {
		r.observer.Pod(r.pods[name], true, r.now)
		r.flush()
	}
	delete(r.pods, name)
}

func (r *rig) on(node string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.NodeName = node
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: r.stamp()}}
	}
}

func (r *rig) marked(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: r.stamp()}}
}

func (r *rig) succeeded(p *corev1.Pod) {
	p.Status.Phase = corev1.PodSucceeded
	p.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: r.stamp()}}}}
}

func requesting(pairs ...string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = quantities(pairs...) }
}

func ownedBy(kind string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}} }
}

func inGang(name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Annotations["scheduling.k8s.io/group-name"] = name }
}

// result is a recording as the simulator reads it.
type result struct {
	*scenario.Scenario
	draft *Draft
	jobs  []workload.Job
	// text is all that was written.
	text string
}

func (r *rig) finish() result {
	r.stop()
	var pods, text bytes.Buffer
	draft, err := Make(r.entries, &pods)
	require.NoError(r.t, err)
	require.NoError(r.t, draft.WriteScenario(&text))
	s, problems := scenario.Read("scenario.yaml", text.Bytes())
	require.Empty(r.t, problems.String(), text.String())
	file := workload.File{Name: WorkloadName, Content: io.NewSectionReader(bytes.NewReader(pods.Bytes()), 0, int64(pods.Len()))}
	jobs, err := workload.Build(s, file, func(warning string) { r.t.Error(warning) })
	require.NoError(r.t, err)
	return result{s, draft, jobs, text.String() + pods.String() + strings.Join(r.lines, "\n")}
}

func (r result) job(name string) workload.Job {
	return r.jobs[slices.IndexFunc(r.jobs, func(job workload.Job) bool { return job.Name == name })]
}

func (r result) pool(name string) scenario.Pool { return r.Pools[slices.Index(r.PoolNames(), name)] }
