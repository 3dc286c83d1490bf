package scheduling

import (
	"cmp"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fairqueue"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// A hung bind keeps its seat in the API server. The chart's priority level has more seats than
	// there are patient slots, or than one tenant can have of both kinds.
	promptSlots, patientSlots = 192, 96
	// slowFor is how long pods like one whose bind timed out are bound patiently from the start.
	slowFor = 2 * time.Minute
)

// bindQueue is the writes that wait for one of the slots. Tenants take turns, and within one the most important goes first.
//
// A hung admission webhook holds a bind for up to half a minute. So a bind that has timed out is
// repeated as a patient one, in slots of its own, and the pods that are like it follow it there.
type bindQueue struct {
	prompt, patient *fairqueue.Queue[queuedWrite]
	slow            alarms.Set[likeness]
	count           uint64
}

// likeness is what a webhook can select pods by: their namespace, and the labels that their controller gives them all.
type likeness struct {
	namespace string
	labels    cluster.Labels
}

var perPodLabels = []string{batchv1.JobCompletionIndexAnnotation, appsv1.PodIndexLabel, appsv1.StatefulSetPodNameLabel, "spark-exec-id"}

func likenessOf(pod *cluster.Pod) likeness {
	var shared []byte
	for key, value := range pod.Labels.All() {
		if !slices.Contains(perPodLabels, key) {
			shared = cluster.AppendLabel(shared, key, value)
		}
	}
	return likeness{pod.Namespace, cluster.Labels(shared)}
}

// queuedWrite is the next write of a pod, or else one that undoes a write to its volumes or its claims.
type queuedWrite struct {
	pod      *tracked
	undo     *VolumeBind
	release  *ClaimRelease
	priority int32
	// repeats is true for a bind in doubt, which goes first since its pod can be told nothing until it ends.
	repeats, patient bool
	tenant           fairqueue.Tenant
}

func newBindQueue() bindQueue {
	compare := func(a, b queuedWrite) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), order.TrueFirst(a.repeats, b.repeats))
	}
	return bindQueue{prompt: fairqueue.New(compare), patient: fairqueue.New(compare)}
}

func (q *bindQueue) push(t *tracked) {
	t.state = awaitingWrite
	q.pushFor(t, t.binding.account)
}

func (q *bindQueue) pushFor(t *tracked, account cluster.Account) {
	q.count++
	write := queuedWrite{pod: t, priority: t.Pod.Priority, repeats: t.binding != nil && t.binding.doubt.exists(), tenant: writerOf(account, t.Pod.Namespace)}
	t.queued = q.prompt.Push(write.tenant, write)
}

// pushUndo goes ahead of the pod's next attempt, which reads what it writes.
func (q *bindQueue) pushUndo(undo VolumeBind) {
	q.count++
	q.prompt.Push(undo.tenant, queuedWrite{undo: &undo, priority: math.MaxInt32, tenant: undo.tenant})
}

func (q *bindQueue) pushRelease(release *ClaimRelease) {
	q.count++
	q.prompt.Push(release.tenant, queuedWrite{release: release, priority: math.MaxInt32, tenant: release.tenant})
}

// start returns the next write for which there is a slot. The slot is taken until done.
func (q *bindQueue) start() (write queuedWrite, ok bool) {
	for {
		write, ok = q.prompt.Start(promptSlots)
		if !ok {
			return q.patient.Start(patientSlots)
		}
		t := write.pod
		if t == nil || t.binding != nil && t.binding.volumes != nil || q.slow.Next().IsZero() || !q.slow.Has(likenessOf(t.Pod)) {
			return write, true
		}
		q.prompt.Done(write.tenant)
		write.patient = true
		t.queued = q.patient.Push(write.tenant, write)
	}
}

func (q *bindQueue) done(tenant fairqueue.Tenant, patient bool) {
	if patient {
		q.patient.Done(tenant)
	} else {
		q.prompt.Done(tenant)
	}
}

// noteDuration takes in how long the API server had a write for the pod.
func (q *bindQueue) noteDuration(pod *cluster.Pod, result state.Result, took time.Duration, now time.Time) {
	if result != state.Postponed && took >= state.PromptTimeout-timeoutSlack {
		q.slow.Set(likenessOf(pod), now.Add(slowFor))
	}
}

func (q *bindQueue) forgetSlow(now time.Time) {
	for like := range q.slow.Due(now) {
		q.slow.Clear(like)
	}
}

// writerOf is whose turn a write takes.
func writerOf(account cluster.Account, namespace string) fairqueue.Tenant {
	return fairqueue.In(namespace, account.Queue, account.User)
}
