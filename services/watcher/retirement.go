package watcher

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/queueobjects"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// idleBeats is how many of the headroom-accountant's heartbeats must find a deleted queue without pods before it goes.
const idleBeats = 3

// retirement forgets the deleted queues that are no longer in use. The headroom-accountant's figures lack the pods that
// the scheduler-core has not tried, as when they are gated or it is away, so the API server has the last word.
type retirement struct {
	queues    *queueObjects
	unbound   source
	namespace string
	trouble   *kube.Trouble
	// idleSince has the heartbeat at which each deleted queue was first seen without pods.
	idleSince map[string]int
	// notBefore follows a list of pods that let no queue go.
	notBefore time.Time
}

func newRetirement(env environment, queues *queueObjects) *retirement {
	return &retirement{
		queues: queues, namespace: env.namespace, trouble: kube.NewTrouble(env.log, "list the pods that wait in a deleted Queue"),
		unbound: sourceOf(env.kube.CoreV1().Pods(""), selector{fields: "spec.nodeName=,spec.schedulerName=" + cluster.SchedulerName}),
	}
}

func (r *retirement) run(ctx context.Context) {
	every(queuesTick, func() {
		tree := r.treeIfAnyIsIdle()
		if tree == nil {
			return
		}
		awaited, err := r.awaitedQueues(ctx, tree)
		if ctx.Err() != nil {
			return
		}
		if r.trouble.Report(err); err != nil || !r.retire(awaited) {
			r.notBefore = time.Now().Add(lookAgainEvery)
		}
	})(ctx)
}

// treeIfAnyIsIdle returns the queues in force if the figures would let one go, and the time is right.
func (r *retirement) treeIfAnyIsIdle() *queues.Tree {
	q, now := r.queues, time.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, idle := r.withoutIdle(nil); !idle || now.Before(r.notBefore) || q.edits.pending() || !q.edits.rested(now) {
		return nil
	}
	tree := queues.New(q.inForce)
	namespaces, _ := q.problems.seenNamespaces()
	for _, namespace := range namespaces {
		tree.SetNamespace(namespace.Name, namespace)
	}
	return tree
}

// awaitedQueues returns the paths to which the rules send pods that have no node.
func (r *retirement) awaitedQueues(ctx context.Context, tree *queues.Tree) (map[string]bool, error) {
	awaited := map[string]bool{}
	_, err := r.unbound.list(ctx, func(page []object) error {
		for _, o := range page {
			if pod := trim.PodFor(r.namespace, o.(*corev1.Pod)); pod != nil && pod.Buffer == "" && !pod.Terminating {
				awaited[tree.AccountOf(pod).Queue] = true
			}
		}
		return nil
	})
	return awaited, err
}

func (r *retirement) retire(awaited map[string]bool) bool {
	q := r.queues
	q.mu.Lock()
	defer q.mu.Unlock()
	kept, retired := r.withoutIdle(awaited)
	if retired {
		q.judged = kept
		q.compile()
	}
	return retired
}

// withoutIdle is called with the lock held. While the objects cannot be listed, nobody is known to have meant a deletion, so all stay.
func (r *retirement) withoutIdle(awaited map[string]bool) (kept []state.QueueObject, retired bool) {
	q, before := r.queues, r.idleSince
	r.idleSince = nil
	if !q.compiled || q.access != readable || !slices.ContainsFunc(q.judged, func(o state.QueueObject) bool { return o.Abandoned() }) {
		return nil, false
	}
	r.idleSince = map[string]int{}
	return queueobjects.Retire(q.judged, func(o *state.QueueObject) bool {
		standing, beats := q.figures.queue(o.Path())
		if o.InForce && (standing == nil || standing.Running+standing.Waiting+len(standing.Used) > 0 || awaited[o.Path()]) {
			return false
		}
		since, was := before[o.Name]
		if !was {
			since = beats
		}
		r.idleSince[o.Name] = since
		return beats-since >= idleBeats
	})
}
