package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

// observer checks every version of every pod, in etcd's order. It shares no code with the product.
// Its watch never lists again, so it misses nothing: a gap is itself reported.
type observer struct {
	mutex sync.Mutex
	pods  map[types.UID]*corev1.Pod
	// waiters holds the asks that outrank others, also for a while after they have ceased to wait.
	waiters map[types.UID]*waiter
	// mixed is true while the last release may lead.
	mixed      bool
	violations []string
	counts     activity
	runs       map[types.UID]*run
}

// activity shows that the checks had something to check. PlainlyNeeded counts the preemptions
// whose preemptor was kept out by bound pods alone.
type activity struct{ Binds, Marks, Resets, Preemptions, PlainlyNeeded, Culls, MembersBound, MembersStopped int }

func observe(t *testing.T, c *labtest.Case) *observer {
	o := &observer{pods: map[types.UID]*corev1.Pod{}, waiters: map[types.UID]*waiter{}, runs: map[types.UID]*run{}}
	empty, err := c.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Empty(t, empty.Items)
	source := cache.NewListWatchFromClient(c.Client.CoreV1().RESTClient(), "pods", "", fields.Everything())
	changes, err := watchtools.NewRetryWatcherWithContext(logr.NewContext(t.Context(), logr.Discard()), empty.ResourceVersion, source)
	require.NoError(t, err)
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		for change := range changes.ResultChan() {
			o.take(change)
		}
	})
	return o
}

func (o *observer) take(change watch.Event) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	pod, isPod := change.Object.(*corev1.Pod)
	if !isPod {
		o.violations = append(o.violations, fmt.Sprint("the observer's watch has a gap: ", change.Object))
		return
	}
	before, gone := o.pods[pod.UID], change.Type == watch.Deleted
	if o.pods[pod.UID] = pod; gone {
		delete(o.pods, pod.UID)
	}
	if before == nil {
		before = &corev1.Pod{}
	}
	o.followWaiters()
	o.followRun(pod, gone)
	if before.Spec.NodeName == "" && pod.Spec.NodeName != "" {
		o.counts.Binds++
		o.checkBind(pod)
	}
	o.checkCondition(before, pod)
	if before.DeletionTimestamp == nil && (gone || pod.DeletionTimestamp != nil) {
		o.checkEnd(pod)
	}
}

func (o *observer) report(pod *corev1.Pod, format string, details ...any) {
	o.violations = append(o.violations, time.Now().Format("15:04:05.000 ")+pod.Name+" "+fmt.Sprintf(format, details...))
}

func (o *observer) checkBind(pod *corev1.Pod) {
	others := slices.DeleteFunc(slices.Collect(maps.Values(o.pods)), func(other *corev1.Pod) bool { return other == pod || !holdsRoom(other) })
	if isMember(pod) {
		o.counts.MembersBound++
	}
	if !fitsNode(pod, pod.Spec.NodeName, others) {
		o.report(pod, "overfilled node %s", pod.Spec.NodeName)
	}
	if !fitsQuota(pod, others) {
		o.report(pod, "exceeded a quota in %s", pod.Labels[lab.QueueLabel])
	}
}

func (o *observer) checkCondition(before, pod *corev1.Pod) {
	was, is := lab.StateOf(before), lab.StateOf(pod)
	switch {
	case is == lab.Contradicted && was != is:
		o.report(pod, "is bound, and was called unscheduled")
	case pod.Labels[roleLabel] == standing && was != lab.Untouched && !o.mixed:
		o.report(pod, "was rewritten, from %s to %s, though its verdict stayed true", was, is)
	case is == lab.Marked && was != is:
		o.counts.Marks++
	case was == lab.Marked && is == lab.QuotaExceeded:
		o.counts.Resets++
	}
}

// checkEnd looks for the cause of a deletion.
func (o *observer) checkEnd(pod *corev1.Pod) {
	disruption := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget })
	switch role := pod.Labels[roleLabel]; {
	case isPlaceholder(pod), pod.Annotations[endedAnnotation] != "":
	case role == idle && disruption < 0 && time.Since(pod.CreationTimestamp.Time) >= idleTimeout:
		o.counts.Culls++
	case role == job && disruption >= 0:
		o.checkPreemption(pod, pod.Status.Conditions[disruption].Message)
	case role == member && disruption >= 0 && strings.Contains(pod.Status.Conditions[disruption].Message, brokenWords):
		o.counts.MembersStopped++
	default:
		o.report(pod, "was stopped without cause")
	}
}

func (o *observer) setMixed(mixed bool) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.mixed = mixed
}

func (o *observer) isMixed() bool {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.mixed
}

func (o *observer) snapshot() (pods []*corev1.Pod, violations []string, counts activity) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return slices.Collect(maps.Values(o.pods)), slices.Clone(o.violations), o.counts
}
