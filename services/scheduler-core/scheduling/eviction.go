package scheduling

import (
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
	// immovableFor is how long a pod that could not be deleted is not chosen again.
	immovableFor = 5 * time.Minute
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

type evictionQueue struct {
	waiting  []*tracked
	inFlight int
	retries  alarms.Set[*tracked]
}

func (s *Scheduler) evict(v *victim, by schemas.Pod) {
	t := v.tracked
	for _, b := range v.budgets {
		b.Allowed--
	}
	t.eviction = &eviction{
		Eviction: Eviction{Pod: state.PodRef(t.pod), Node: t.node, By: by, Cause: v.cause},
		ask:      state.DescribeAsk(t.pod, t.account()), deadline: s.now.Add(usualGrace),
	}
	s.reseat(t, t.pod, t.account())
	s.evictions.waiting = append(s.evictions.waiting, t)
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

func (s *Scheduler) startEvictions() {
	q := &s.evictions
	for t := range q.retries.Due(s.now) {
		q.waiting = append(q.waiting, t)
	}
	for ; q.inFlight < evictionsInFlight && len(q.waiting) > 0; q.waiting = q.waiting[1:] {
		switch t := q.waiting[0]; {
		case t.eviction == nil:
		case len(t.awaitedBy) == 0 && t.eviction.By.UID != "":
			s.pardon(t) // whoever needed the room has gone, or found other room
		default:
			q.inFlight++
			t.eviction.sent = true
			s.effects.Evictions = append(s.effects.Evictions, t.eviction.Eviction)
		}
	}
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
		s.announceEviction(t)
	case state.Refused:
		t.immovableUntil = now.Add(immovableFor)
		s.pardon(t)
	default:
		t.eviction.failures++
		s.evictions.retries.Set(t, now.Add(alarms.Backoff(t.eviction.failures, firstRetry, lastRetry)))
	}
}

func (s *Scheduler) pardon(t *tracked) { s.reseat(t, s.cancelEviction(t), t.account()) }

// cancelEviction returns the pod as it really is.
func (s *Scheduler) cancelEviction(t *tracked) *cluster.Pod {
	s.evictions.retries.Clear(t)
	t.eviction = nil
	staying := *t.pod
	staying.Terminating, staying.Deadline = false, time.Time{}
	return &staying
}

// endEviction is called when the watcher shows a victim terminating or gone.
func (s *Scheduler) endEviction(t *tracked) {
	if t.eviction == nil {
		return
	}
	if t.eviction.sent {
		s.announceEviction(t)
	}
	s.evictions.retries.Clear(t)
	t.eviction = nil
}

func (s *Scheduler) announceEviction(t *tracked) {
	if e := t.eviction; !e.announced {
		e.announced = true
		s.announcePreempted(e.event())
	}
}

func (e *eviction) event() schemas.AskPreempted {
	return schemas.AskPreempted{Ask: e.ask, Node: e.Node, By: e.By, Cause: e.Cause}
}
