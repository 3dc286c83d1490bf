package scheduling_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

const tenants = `partitions: [{name: default, placementrules: [{name: provided}], queues: [{name: root, submitacl: "*", queues: [
  {name: full}, {name: owed, resources: {guaranteed: {vcore: 1000000}}}, {name: other}]}]}]`

// rig steps a scheduler by hand, to count steps where a benchmark would take the time.
type rig struct {
	*scheduling.Scheduler
	t        *testing.T
	now      time.Time
	sequence uint64
}

func newRig(t *testing.T, nodes int) *rig {
	r := &rig{Scheduler: scheduling.New(), t: t, now: time.Date(2030, 1, 7, 8, 0, 0, 0, time.UTC)}
	r.apply(state.KindConfig, state.Only, &state.Config{Version: "1", Queues: []byte(tenants)})
	r.apply(state.KindNamespace, "default", &cluster.Namespace{Name: "default"})
	for i := range nodes {
		name := fmt.Sprint("n", i)
		r.apply(state.KindNode, name, &cluster.Node{
			Name: name, Labels: map[string]string{"zone": "a"}, Allocatable: resources.FromMap(map[string]int64{"cpu": 8000, "pods": 110}),
		})
	}
	return r
}

func (r *rig) apply(kind state.Kind, key string, value any) {
	r.sequence++
	require.NoError(r.t, r.Apply(state.Record{Kind: kind, Key: key, Value: value, Sequence: r.sequence}))
}

func (r *rig) pod(name, queue string, millicores int64, edit func(*cluster.Pod)) {
	pod := &cluster.Pod{
		UID: name, Name: name, Namespace: "default", Managed: true, Created: r.now.Add(-time.Hour), Wanted: cluster.Account{Queue: "root." + queue},
		Requests: resources.FromMap(map[string]int64{"cpu": millicores, "pods": 1}),
	}
	if edit != nil {
		edit(pod)
	}
	r.apply(state.KindPod, name, pod)
}

// settle returns how many steps it took.
func (r *rig) settle() (steps int) {
	for steps = 1; r.Step(r.now).Next.Equal(r.now); steps++ {
		require.Less(r.t, steps, 10000)
	}
	return steps
}

// fill leaves one core free on each node, beside a pod that no guarantee can take.
func (r *rig) fill(nodes int) {
	for i := range nodes {
		r.pod(fmt.Sprint("resident", i), "full", 7000, func(pod *cluster.Pod) { pod.Node, pod.Priority = fmt.Sprint("n", i), 9 })
	}
	r.settle()
}

func attempted(effects scheduling.Effects, uid string) bool {
	at := slices.IndexFunc(effects.Records, func(record state.Record) bool { return record.Kind == state.KindAttempt && record.Key == uid })
	return at >= 0 && effects.Records[len(effects.Records)-1].Kind == state.KindProgress
}

func TestAnotherQueueDoesNotWaitForSearches(t *testing.T) {
	const nodes, asks = 1000, 100
	r := newRig(t, nodes)
	r.fill(nodes)
	for i := range asks { // Each is smaller than the last, so no failure tells of the next.
		r.pod(fmt.Sprintf("search%03d", i), "owed", int64(4000-i), nil)
	}
	r.Step(r.now)
	r.pod("fits", "other", 1000, nil)
	r.pod("waits", "other", 9000, nil)
	effects := r.Step(r.now)
	require.Len(t, effects.Binds, 1)
	require.True(t, attempted(effects, "waits"))
	require.Greater(t, r.settle(), 5, "the searches were not put off")

	// They are repeated once for the pod that started, and then not again while nothing changes.
	for range 100 {
		if next := r.Step(r.now).Next; !next.IsZero() {
			r.now = next
		}
	}
	require.Zero(t, r.Step(r.now).Next)
}

func TestThePodsOfAnIndexedJobShareASearch(t *testing.T) {
	const nodes = 1000
	r := newRig(t, nodes)
	r.fill(nodes)
	for i := range 2000 {
		r.pod(fmt.Sprint("indexed", i), "owed", 4000, func(pod *cluster.Pod) {
			pod.Labels = cluster.LabelsOf(map[string]string{"batch.kubernetes.io/job-completion-index": fmt.Sprint(i)})
		})
	}
	require.Equal(t, 1, r.settle())
}

func TestAnotherQueuesBindDoesNotWaitForASlot(t *testing.T) {
	r := newRig(t, 30)
	for i := range 3000 {
		r.pod(fmt.Sprint("flood", i), "full", 1, func(pod *cluster.Pod) { pod.Priority = 9 })
	}
	r.settle()
	r.pod("notebook", "other", 1, nil)
	binds := r.Step(r.now).Binds
	require.Len(t, binds, 1)
	require.Equal(t, "notebook", binds[0].Pod.Name)
}

func TestShapesAreSplitOverSeveralSteps(t *testing.T) {
	r := newRig(t, 1)
	for i := range 2000 {
		r.pod(fmt.Sprint("large", i), "full", int64(9000+i), func(pod *cluster.Pod) { pod.Labels = cluster.LabelsOf(map[string]string{"app": "a"}) })
	}
	r.settle()
	r.pod("guard", "full", 1, func(pod *cluster.Pod) {
		term := cluster.PodTerm{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "b"}}, TopologyKey: "zone"}
		pod.Node, pod.Constraints = "n0", &cluster.Constraints{AntiAffinity: []cluster.PodTerm{term}}
	})
	r.pod("fits", "other", 1000, nil)
	require.Len(t, r.Step(r.now).Binds, 1)
	require.Greater(t, r.settle(), 2)

	r.apply(state.KindNode, "big", &cluster.Node{Name: "big", Allocatable: resources.FromMap(map[string]int64{"cpu": 1 << 40, "pods": 9000})})
	placed := 0
	for busy := true; busy; {
		effects := r.Step(r.now)
		for _, bind := range effects.Binds {
			r.BindEnded(bind, state.Done, "", r.now)
		}
		placed, busy = placed+len(effects.Binds), len(effects.Binds) > 0 || effects.Next.Equal(r.now)
	}
	require.Equal(t, 2000, placed)
}
