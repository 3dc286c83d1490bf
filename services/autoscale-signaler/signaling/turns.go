package signaling

import (
	"cmp"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fairqueue"
	"github.com/tidemark-dev/tidemark/schemas"
)

// urgency orders patches. A reset saves money, a mark saves someone's time, and the rest only explain.
type urgency int

const (
	reset urgency = iota
	mark
	explanation
)

// slots is how many patches of each urgency may be in flight, of which one queue gets a third. Each
// urgency has its own, and the less urgent have fewer, so that a reset never waits behind them for
// a slot, nor long for the client's rate limit.
var slots = [...]int{reset: 96, mark: 48, explanation: 12}

// turn is an ask's claim to be patched.
type turn struct {
	ask     *ask
	pod     *cluster.Pod
	urgency urgency
	tenant  fairqueue.Tenant
	entry   *fairqueue.Entry[*turn]
}

// turns decides which patch goes next. A queue's patches wait for its own more urgent ones, but
// not for another queue's.
type turns [len(slots)]*fairqueue.Queue[*turn]

func newTurns() (q turns) {
	for u := range q {
		q[u] = fairqueue.New(func(a, b *turn) int { return cmp.Compare(b.pod.Priority, a.pod.Priority) }).
			ThenBy(func(a, b *turn) int { return cluster.CompareAge(a.pod, b.pod) })
	}
	return q
}

func (q turns) push(t *turn) {
	t.entry = q[t.urgency].Push(t.tenant, t)
	q.holdLessUrgent(t.tenant.Queue)
}

// remove does nothing to a turn that is nil or has started.
func (q turns) remove(t *turn) {
	if t != nil {
		t.entry.Remove()
		q.holdLessUrgent(t.tenant.Queue)
	}
}

// start returns nil if no patch may start.
func (q turns) start() *turn {
	for u, waiting := range q {
		if t, started := waiting.Start(slots[u]); started {
			q.holdLessUrgent(t.tenant.Queue)
			return t
		}
	}
	return nil
}

func (q turns) done(t *turn) { q[t.urgency].Done(t.tenant) }

func (q turns) holdLessUrgent(queue string) {
	held := false
	for _, waiting := range q {
		waiting.Hold(queue, held)
		held = held || waiting.Has(queue)
	}
}

// TenantOf says whose turn it takes to write to a pending pod, or about it.
func (s *Signaler) TenantOf(pod schemas.Pod) fairqueue.Tenant {
	if a := s.asks[pod.UID]; a != nil && a.attempt != nil && a.attempt.Account.Queue != "" {
		return fairqueue.In(pod.Namespace, a.attempt.Account.Queue, a.attempt.Account.User)
	}
	return fairqueue.In(pod.Namespace, "", "")
}
