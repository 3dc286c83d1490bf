package e2e

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

const waitingForPreemption lab.State = "WaitingForPreemption"

// createPriorities must come well before the pods that use them, since admission learns of them a moment later.
func createPriorities(c *labtest.Case) {
	for name, value := range map[string]int32{"low": -10, "high": 10} {
		c.Create(lab.Raw(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value}))
	}
}

func ranked(class string, pod *lab.PodBuilder) *lab.PodBuilder {
	pod.Spec.PriorityClassName = class
	return pod
}

// evicted returns the pods that Tidemark has asked the API server to delete, once for each request.
func evicted(c *labtest.Case) (names []string) {
	for _, write := range c.Writes("pods", "") {
		if write.Verb == "delete" {
			names = append(names, write.Name)
		}
	}
	return names
}

func TestVictimsAreToldAndThePreemptorWaitsUnmarkedAcrossARestart(t *testing.T) {
	c := labtest.New(t)
	createPriorities(c)
	c.Create(limited(16), lab.Node("only").CPU(4))
	product := c.StartProduct()
	events := c.Subscribe(product.NATS.URL)
	c.Create(inA("batch", 1).StopAfter(time.Hour).Copies(4)...)
	c.AwaitTally(lab.Tally{lab.Bound: 4})

	c.Create(ranked("high", inA("urgent", 2)))
	c.AwaitState("urgent", waitingForPreemption)
	c.Await("two victims are deleted", func() bool { return len(evicted(c)) >= 2 })
	victims := evicted(c)
	for _, name := range victims {
		victim := getPod(t, c, name)
		assert.Equal(t, new(int64(corev1.DefaultTerminationGracePeriodSeconds)), victim.DeletionGracePeriodSeconds)
		target := conditionOf(t, victim, corev1.DisruptionTarget)
		assert.Equal(t, corev1.ConditionTrue, target.Status)
		assert.Equal(t, corev1.PodReasonPreemptionByScheduler, target.Reason)
		awaitPodEvent(t, c, name, "Preempted")
		awaitEvent(c, events, schemas.NameAskPreempted, name)
	}
	assert.Equal(t, "only", getPod(t, c, "urgent").Status.NominatedNodeName)

	// Half of the room is free while the core is away, and another pod wants it.
	end := func(name string) {
		require.NoError(t, c.Client.CoreV1().Pods(metav1.NamespaceDefault).Delete(t.Context(), name, *metav1.NewDeleteOptions(0)))
	}
	c.Stop(product.Core)
	end(victims[0])
	c.Create(inA("returning", 1))
	c.Start(product.Core)
	c.AwaitState("returning", lab.Marked)
	settle(c)
	assert.Equal(t, "only", getPod(t, c, "urgent").Status.NominatedNodeName)

	end(victims[1])
	c.AwaitHistory("urgent", waitingForPreemption, lab.Bound)
	settle(c)
	c.AwaitHistory("returning", lab.Marked)
	assert.Len(t, evicted(c), 2)
	announced := slices.DeleteFunc(events.Events(), func(e lab.Event) bool { return e.Type != schemas.NameAskPreempted.Type() })
	require.Len(t, announced, 2)
	for _, event := range announced {
		var preempted schemas.AskPreempted
		require.NoError(t, json.Unmarshal(event.Data, &preempted))
		assert.Equal(t, []string{"urgent", "only", "Priority"}, []string{preempted.By.Name, preempted.Node, string(preempted.Cause)})
	}
}

func TestADisruptionBudgetSteersTheChoiceOfVictim(t *testing.T) {
	c := labtest.New(t)
	createPriorities(c)
	c.Create(limited(16))
	// The nodes differ only in what the budget of their least important pod allows.
	allowances := map[string]int32{"spent": 0, "spare": 1}
	for name, allowed := range allowances {
		c.Create(nodeFor(name).CPU(2), lab.Raw(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
			Spec: policyv1.PodDisruptionBudgetSpec{
				MinAvailable: new(intstr.FromInt32(1 - allowed)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"budget": name}},
			},
			Status: policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, DisruptionsAllowed: allowed, CurrentHealthy: 1, ExpectedPods: 1},
		}))
	}
	c.StartProduct()
	for name := range allowances {
		c.Create(ranked("low", inA(name+"-guarded", 1)).Label("budget", name).Select("for", name), inA(name+"-plain", 1).Select("for", name))
	}
	c.AwaitTally(lab.Tally{lab.Bound: 4})

	for name := range allowances {
		c.Create(ranked("high", inA(name+"-urgent", 1)).Select("for", name))
		c.AwaitState(name+"-urgent", lab.Bound)
	}
	assert.ElementsMatch(t, []string{"spent-plain", "spare-guarded"}, evicted(c))
}

func TestANamespacesQuotaAnnotationLimitsItsQueue(t *testing.T) {
	c := labtest.New(t)
	c.Create(lab.Node("big").CPU(16), lab.Raw(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "team", Annotations: map[string]string{"yunikorn.apache.org/namespace.quota": `{"cpu": "2"}`},
	}}))
	c.Create(lab.Pod("job").In("team").Copies(4)...)
	c.Create(lab.Pod("outsider").CPU(8))
	c.StartProduct()
	c.AwaitTally(lab.Tally{lab.Bound: 3, lab.QuotaExceeded: 2})
	c.AwaitState("outsider", lab.Bound)

	_, err := c.Client.CoreV1().Namespaces().Patch(t.Context(), "team", types.MergePatchType,
		[]byte(`{"metadata":{"annotations":{"yunikorn.apache.org/namespace.quota":"{\"cpu\": \"3\"}"}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	c.AwaitTally(lab.Tally{lab.Bound: 4, lab.QuotaExceeded: 1})
	assert.Zero(t, c.Entries()[lab.Marked])
}

func TestRemovingAQueueUnderRunningPodsKillsAndLosesNothing(t *testing.T) {
	c := labtest.New(t)
	c.Create(limited(3), lab.Node("big").CPU(16))
	c.Create(inA("job", 1).Copies(4)...)
	c.StartProduct()
	c.AwaitTally(lab.Tally{lab.Bound: 3, lab.QuotaExceeded: 1})

	c.Create(lab.Config(lab.Queue("free")))
	c.AwaitState("job-4", lab.Blocked)
	assert.Contains(t, conditionOf(t, getPod(t, c, "job-4"), corev1.PodScheduled).Message, "root.a")

	// The queue returns with less than its pods use, and they still count.
	c.Create(limited(2))
	c.AwaitState("job-4", lab.QuotaExceeded)
	settle(c)
	assert.Empty(t, evicted(c))
	c.Create(limited(4))
	c.AwaitTally(lab.Tally{lab.Bound: 4})
}
