package scheduling

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/disruption"
	"github.com/tidemark-dev/tidemark/libs/fairqueue"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
)

const (
	evictionsInFlight = 96
	// usualGrace stands in for a victim's deadline until the watcher shows the real one.
	usualGrace = 30 * time.Second
	// undeletableFor is how long a pod that could not be deleted is not chosen again.
	undeletableFor = 5 * time.Minute
	// fairTries is how often a victim's delete is tried before time counts against it.
	fairTries = 4
)

// Eviction is a graceful delete, by UID, of a pod that must give way.
type Eviction struct {
	Pod  schemas.Pod
	Node string
	// By is empty for a placeholder that only lost its quota.
	By    schemas.Pod
	Cause schemas.PreemptionCause
	// SameOwner means that both pods are one user's in one namespace, and SameQueue that they share a queue.
	SameOwner, SameQueue bool
	// Tenant is whose turn the write takes.
	Tenant fairqueue.Tenant
}

// eviction is a victim's way from being chosen to being seen to terminate. Meanwhile the core
// counts it as terminating, so that it is neither chosen again nor counted toward a guarantee.
type eviction struct {
	Eviction
	ask             schemas.Ask
	deadline        time.Time
	sent, announced bool
	// inherited means that only a predecessor may have sent it.
	inherited bool
	// whole means that the rest of its gang goes with it.
	whole    bool
	failures int
	budgets  []*disruption.Budget
	queued   *fairqueue.Entry[*tracked]
}

// evictionQueue is the evictions that wait for a slot, or pause after a failure.
type evictionQueue struct {
	waiting *fairqueue.Queue[*tracked]
	retries alarms.Set[*tracked]
}

// add is given no preemptor for a placeholder that only lost its quota.
func (q *evictionQueue) add(v *preemption.Victim, by *tracked, now time.Time) {
	for _, b := range v.Budgets {
		b.Allowed--
	}
	t := trackedOf(v.Resident)
	account := t.account()
	e := Eviction{Pod: state.PodRef(v.Pod), Node: v.Node, Cause: v.Cause, Tenant: writerOf(account, v.Pod.Namespace)}
	if by != nil {
		e.By, e.Tenant, e.SameQueue = state.PodRef(by.Pod), writerOf(by.account(), v.Pod.Namespace), by.account().Queue == account.Queue
		e.SameOwner = v.Book != nil && by.Pod.Namespace == v.Pod.Namespace && by.account().User == account.User
	}
	t.eviction = &eviction{Eviction: e, ask: state.DescribeAsk(v.Pod, account), deadline: now.Add(usualGrace), budgets: v.Budgets, whole: v.Whole}
	q.push(t)
}

func (q *evictionQueue) push(t *tracked) { t.eviction.queued = q.waiting.Push(t.eviction.Tenant, t) }

func (q *evictionQueue) remove(t *tracked) {
	q.retries.Clear(t)
	t.eviction.queued.Remove()
	t.eviction = nil
}

// cancel is remove for a pod that stays. It returns the pod as it really is.
func (q *evictionQueue) cancel(t *tracked) *cluster.Pod {
	for _, b := range t.eviction.budgets {
		b.Allowed++
	}
	q.remove(t)
	return staying(t.Pod)
}

// staying undoes withEviction.
func staying(counted *cluster.Pod) *cluster.Pod {
	pod := *counted
	pod.Terminating, pod.Deadline = false, time.Time{}
	return &pod
}

// withEviction returns the pod as the core counts it.
func (t *tracked) withEviction(pod *cluster.Pod) *cluster.Pod {
	if t.eviction == nil || pod.Terminating {
		return pod
	}
	leaving := *pod
	leaving.Terminating, leaving.Deadline = true, t.eviction.deadline
	return &leaving
}

func (s *Scheduler) evict(v *preemption.Victim, by *tracked) {
	s.evictions.add(v, by, s.now)
	t := trackedOf(v.Resident)
	s.updateOnNode(t, t.Pod, t.account())
}

func (s *Scheduler) cancelEviction(t *tracked) { s.updateOnNode(t, s.evictions.cancel(t), t.account()) }

// retryEvictions comes before all that goes by deadlines. After an outage in which no delete could be
// tried, a victim would otherwise pass for stuck, and another pod be stopped in its place.
func (s *Scheduler) retryEvictions() {
	for t := range s.evictions.retries.Due(s.now) {
		if t.eviction.inherited {
			s.cancelEviction(t)
			continue
		}
		s.evictions.push(t)
		if t.eviction.failures < fairTries {
			t.eviction.deadline = s.now.Add(usualGrace)
			s.updateOnNode(t, staying(t.Pod), t.account())
		}
	}
}

func (s *Scheduler) startEvictions() (started []Eviction) {
	q := &s.evictions
	for {
		t, ok := q.waiting.Start(evictionsInFlight)
		switch {
		case !ok:
			return started
		case len(t.awaitedBy) == 0 && t.eviction.By.UID != "" && (!t.eviction.whole || t.gang == nil || !t.gang.run.cut) && !s.paysDebt(t):
			q.waiting.Done(t.eviction.Tenant)
			s.cancelEviction(t) // whoever needed the room has gone, or found other room
		default:
			if t.eviction.sent = true; t.eviction.whole && t.gang != nil {
				t.gang.run.cut = true
			}
			started = append(started, t.eviction.Eviction)
		}
	}
}

// EvictionEnded takes in the result of an Eviction. Each must be reported exactly once.
func (s *Scheduler) EvictionEnded(e Eviction, result state.Result, now time.Time) {
	s.now = now
	s.evictions.waiting.Done(e.Tenant)
	t := s.pods[e.Pod.UID]
	if t == nil || t.eviction == nil {
		return
	}
	switch result {
	case state.Done:
		s.events.evicted(t.eviction, s.now)
	case state.Refused:
		t.UndeletableUntil = now.Add(undeletableFor)
		s.cancelEviction(t)
	default:
		t.eviction.failures++
		s.evictions.retries.Set(t, now.Add(alarms.Backoff(t.eviction.failures, firstRetry, lastRetry)))
	}
}

// endEviction is called when the watcher shows a victim terminating or gone.
func (s *Scheduler) endEviction(t *tracked) {
	if t.eviction == nil {
		return
	}
	if t.eviction.sent {
		s.events.evicted(t.eviction, s.now)
	}
	s.evictions.remove(t)
}

func (e *eviction) event() schemas.AskPreempted {
	return schemas.AskPreempted{Ask: e.ask, Node: e.Node, By: e.By, Cause: e.Cause}
}
