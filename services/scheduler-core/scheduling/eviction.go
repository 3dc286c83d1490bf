package scheduling

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	evictionsInFlight = 32
	// usualGrace stands in for a victim's deadline until the watcher shows the real one.
	usualGrace = 30 * time.Second
	// undeletableFor is how long a pod that could not be deleted is not chosen again.
	undeletableFor = 5 * time.Minute
)

// Eviction is a graceful delete, by UID, of a pod that must give way.
type Eviction struct {
	Pod  schemas.Pod
	Node string
	// By is empty for a placeholder that only lost its quota.
	By    schemas.Pod
	Cause schemas.PreemptionCause
}

// eviction is a victim's way from being chosen to being seen to terminate. Meanwhile the core
// counts it as terminating, so that it is neither chosen again nor counted toward a guarantee.
type eviction struct {
	Eviction
	ask             schemas.Ask
	deadline        time.Time
	sent, announced bool
	failures        int
}

// evictionQueue is the evictions that wait for a slot, or pause after a failure.
type evictionQueue struct {
	waiting  []*tracked
	inFlight int
	retries  alarms.Set[*tracked]
}

func (q *evictionQueue) add(v *victim, by schemas.Pod, now time.Time) {
	for _, b := range v.budgets {
		b.Allowed--
	}
	v.eviction = &eviction{
		Eviction: Eviction{Pod: state.PodRef(v.pod), Node: v.node, By: by, Cause: v.cause},
		ask:      state.DescribeAsk(v.pod, v.account()), deadline: now.Add(usualGrace),
	}
	q.waiting = append(q.waiting, v.tracked)
}

func (q *evictionQueue) remove(t *tracked) {
	q.retries.Clear(t)
	t.eviction = nil
}

// cancel is remove for a pod that stays. It returns the pod as it really is.
func (q *evictionQueue) cancel(t *tracked) *cluster.Pod {
	q.remove(t)
	staying := *t.pod
	staying.Terminating, staying.Deadline = false, time.Time{}
	return &staying
}

// asCounted returns the pod as the core counts it.
func (t *tracked) asCounted(pod *cluster.Pod) *cluster.Pod {
	if t.eviction == nil || pod.Terminating {
		return pod
	}
	leaving := *pod
	leaving.Terminating, leaving.Deadline = true, t.eviction.deadline
	return &leaving
}

func (s *Scheduler) evict(v *victim, by schemas.Pod) {
	s.evictions.add(v, by, s.now)
	s.updateOnNode(v.tracked, v.pod, v.account())
}

func (s *Scheduler) cancelEviction(t *tracked) { s.updateOnNode(t, s.evictions.cancel(t), t.account()) }

func (s *Scheduler) startEvictions() (started []Eviction) {
	q := &s.evictions
	q.waiting = slices.AppendSeq(q.waiting, q.retries.Due(s.now))
	for ; q.inFlight < evictionsInFlight && len(q.waiting) > 0; q.waiting = q.waiting[1:] {
		switch t := q.waiting[0]; {
		case t.eviction == nil:
		case len(t.awaitedBy) == 0 && t.eviction.By.UID != "":
			s.cancelEviction(t) // whoever needed the room has gone, or found other room
		default:
			q.inFlight++
			t.eviction.sent = true
			started = append(started, t.eviction.Eviction)
		}
	}
	return started
}

// EvictionEnded takes in the result of an Eviction. Each must be reported exactly once.
func (s *Scheduler) EvictionEnded(e Eviction, result state.Result, now time.Time) {
	s.now = now
	s.evictions.inFlight--
	t := s.pods[e.Pod.UID]
	if t == nil || t.eviction == nil {
		return
	}
	switch result {
	case state.Done:
		s.events.evicted(t.eviction, s.now)
	case state.Refused:
		t.undeletableUntil = now.Add(undeletableFor)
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
