package watcher

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queueobjects"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// ownRig is a rig whose API server has Tidemark's definitions.
type ownRig struct {
	*rig
	own *dynamicfake.FakeDynamicClient
}

func newOwnRig(t *testing.T, objects ...runtime.Object) ownRig {
	r := ownRig{newRig(t, objects...), dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(),
		map[schema.GroupVersionResource]string{cluster.Queues: "QueueList", cluster.WarmRequests: "WarmRequestList"})}
	r.env.kube.Dynamic = r.own
	r.own.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		err := r.faults[action.GetVerb()+" "+action.GetResource().Resource]
		return err != nil, nil, err
	})
	return r
}

func (r ownRig) apply(name, cores string) {
	queues := r.own.Resource(cluster.Queues)
	object, err := queues.Get(r.t.Context(), name, metav1.GetOptions{})
	if err != nil {
		object = new(unstructured.Unstructured)
		object.SetGroupVersionKind(cluster.API.WithKind("Queue"))
		object.SetName(name)
		object.SetUID(types.UID(name))
	}
	object.SetGeneration(object.GetGeneration() + 1)
	object.Object["spec"] = map[string]any{"parent": "root", "max": map[string]any{"cpu": cores}}
	if err != nil {
		_, err = queues.Create(r.t.Context(), object, metav1.CreateOptions{})
	} else {
		_, err = queues.Update(r.t.Context(), object, metav1.UpdateOptions{})
	}
	require.NoError(r.t, err)
	synctest.Wait()
}

func (r ownRig) inForce() (queues []string) {
	for _, spec := range held[state.Config](r.rig, state.KindConfig, state.Only).Objects {
		queues = append(queues, spec.Path+" "+spec.Max.String())
	}
	return queues
}

// recounts lets time pass, and counts the configurations that have been published.
func (r ownRig) recounts(wait time.Duration) int {
	return len(slices.DeleteFunc(r.after(wait), func(line string) bool { return line != "config current" }))
}

func (r ownRig) statusWrites() int {
	return len(slices.DeleteFunc(r.own.Actions(), func(action clienttesting.Action) bool { return action.GetSubresource() != "status" }))
}

// account plays a headroom-accountant that is at work for a while.
func (r ownRig) account(path string, running int, span time.Duration) {
	r.worker.Apply(state.Record{Kind: state.KindQueue, Key: path, Value: &state.QueueStatus{Name: path, Standing: state.Standing{Share: state.Share{Running: running}}}})
	for range span / state.HeartbeatInterval {
		r.worker.Apply(state.Record{Kind: state.KindAccountantHeartbeat, Key: state.Only, Value: &state.Heartbeat{}})
		r.after(state.HeartbeatInterval)
	}
}

func TestEditsThatComeTogetherAreOneConfigurationAndStatusesAreRationed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newOwnRig(t)
		r.start()
		r.after(time.Minute)
		assert.Empty(t, r.calls("create", "configmaps")[1:], "without Queues, only the configuration is saved")
		for i := range 200 {
			r.apply(fmt.Sprint("team-", i), "2")
			time.Sleep(50 * time.Millisecond)
		}
		assert.Equal(t, 1, r.recounts(editsQuiet+time.Second))
		assert.Len(t, r.inForce(), 200)
		assert.LessOrEqual(t, r.statusWrites(), 3*statusesPerPass)
		assert.Zero(t, r.recounts(time.Minute), "a status is no edit")
		assert.Equal(t, 200, r.statusWrites())

		before := r.statusWrites()
		for running := range 30 {
			r.account("root.team-0", running, 0)
			r.after(time.Second)
		}
		assert.InDelta(t, 6, r.statusWrites()-before, 1)
		r.after(time.Minute)
		before = r.statusWrites()
		assert.NotContains(t, r.start(), "config current")
		assert.Zero(t, r.recounts(time.Minute))
		assert.Equal(t, before, r.statusWrites(), "a new term rewrites nothing")
	})
}

func TestARestlessQueueHoldsNobodyBackAndCausesFewRecounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, edits := newOwnRig(t), 0
		r.start()
		flap := func(every, span time.Duration) (recounts int) {
			for range span / every {
				edits++
				r.apply("restless", fmt.Sprint(edits))
				recounts += r.recounts(every)
			}
			return recounts
		}
		for i, every := range []time.Duration{time.Second, 4 * time.Second} {
			r.apply("calm", fmt.Sprint(i+1))
			flap(every, 4*time.Second)
			assert.Contains(t, r.inForce(), fmt.Sprintf("root.calm %d cpu", i+1))
			flap(every, time.Minute)
			assert.LessOrEqual(t, flap(every, time.Minute), 3)
		}
		r.after(restlessWait)
		assert.Contains(t, r.inForce(), fmt.Sprintf("root.restless %d cpu", edits))
	})
}

func TestALastGoodQueueOutlivesTheStreamItsCopyAndItsDefinition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newOwnRig(t)
		r.apply("vision", "2")
		r.start()
		r.after(time.Second)
		r.apply("vision", "lots")
		assert.Zero(t, r.recounts(time.Minute))
		assert.Equal(t, 1, r.logged("a Queue is refused"))
		want := []string{"root.vision 2 cpu"}

		require.NoError(t, r.api.CoreV1().ConfigMaps(system).Delete(t.Context(), queueobjects.LastGoodName, metav1.DeleteOptions{}))
		r.start()
		r.after(time.Second)
		assert.Equal(t, want, r.inForce())

		r.stop()
		clear(r.stream.held)
		r.fail("list queues", errors.New("overloaded"))
		assert.NotContains(t, append(r.start(), r.after(time.Minute)...), "synced", "limits may be missing")
		r.fail("list queues", errAbsent)
		assert.Contains(t, r.after(ownBackoff.Cap), "synced")
		r.account("root.vision", 0, time.Minute)
		assert.Equal(t, want, r.inForce())
		problems := held[state.Problems](r.rig, state.KindProblems, state.Only).Items
		require.Len(t, problems, 1)
		assert.Equal(t, state.ProblemQueuesUnreadable, problems[0].Code)
		assert.True(t, problems[0].Failing)
	})
}

func TestADeletedQueueGoesOnlyOnceItIsKnownToBeIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newOwnRig(t)
		r.apply("vision", "2")
		r.start()
		r.account("root.vision", 0, time.Minute)
		require.NoError(t, r.own.Resource(cluster.Queues).Delete(t.Context(), "vision", metav1.DeleteOptions{}))
		assert.Zero(t, r.recounts(time.Hour), "the figures of an accountant that is away prove nothing")
		r.account("root.vision", 1, time.Minute)
		assert.Len(t, r.inForce(), 1)
		assert.Equal(t, state.ProblemQueueDeleted, held[state.Problems](r.rig, state.KindProblems, state.Only).Items[0].Code)

		gated := pod("gated", "")
		gated.Namespace, gated.Spec.SchedulingGates = "vision", []corev1.PodSchedulingGate{{Name: "admission"}}
		require.NoError(t, r.api.Tracker().Add(gated))
		lists := len(r.calls("list", "pods"))
		r.account("root.vision", 0, time.Minute)
		assert.Len(t, r.inForce(), 1, "the figures lack a pod that has not been tried")
		assert.LessOrEqual(t, len(r.calls("list", "pods"))-lists, 2)
		require.NoError(t, r.api.CoreV1().Pods("vision").Delete(t.Context(), gated.Name, metav1.DeleteOptions{}))
		r.fail("list pods", errors.New("overloaded"))
		r.account("root.vision", 0, time.Minute)
		assert.Len(t, r.inForce(), 1)
		r.fail("list pods", nil)
		r.account("root.vision", 0, lookAgainEvery+state.HeartbeatInterval)
		assert.Empty(t, r.inForce())
		assert.Empty(t, r.stream.held[state.KindQueueObject])
		assert.Empty(t, r.stream.held[state.KindProblems])
		r.start()
		assert.Empty(t, r.inForce())
	})
}

func TestAQueueWaitsForItsNameAndAnswersASettingThatNamesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "vision"}}
		r := newOwnRig(t, namespace, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: system, Name: config.ConfigMapName},
			Data:       map[string]string{config.SettingsFile: "signal: {disabledQueues: [root.vision]}"},
		})
		r.apply("vision", "2")
		r.fail("list namespaces", errors.New("overloaded"))
		r.start()
		r.fail("list namespaces", nil)
		r.after(time.Minute)
		assert.Empty(t, r.inForce())
		assert.Equal(t, state.QueueNameTaken, held[state.QueueObject](r.rig, state.KindQueueObject, "vision").Reason)
		r.watch("namespaces").Delete(namespace)
		r.after(time.Minute)
		assert.Len(t, r.inForce(), 1)
		assert.Empty(t, r.stream.held[state.KindProblems])
	})
}

func TestASummaryShowsWhatIsLimited(t *testing.T) {
	used := resources.FromMap(map[string]int64{"cpu": 1500, "memory": 1 << 30, "pods": 2})
	assert.Equal(t, "cpu 1500m/4", summaryOf(used, resources.FromMap(map[string]int64{"cpu": 4000})))
	assert.Equal(t, "cpu 1500m, memory 1Gi", summaryOf(used, nil))
	assert.Equal(t, "nothing", summaryOf(nil, nil))
}
