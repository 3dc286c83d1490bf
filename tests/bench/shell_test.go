package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

// shell steps the core as its service does, against an API server that answers at once. Its clock
// runs while the core works and skips the time between, so a core that falls behind its timers does so here too.
type shell struct {
	t    testing.TB
	core *scheduling.Scheduler
	// due is when the core asked to be stepped, or zero.
	clock, due time.Time
	inbox      []state.Record
	sequence   uint64
	pods       map[string]*cluster.Pod

	// What the core has done, by UID: when it sent a bind, and when it first said that a pod waits.
	bound, waits map[string]time.Time
	victims      []*cluster.Pod
	records      int
	steps        int
	busy         time.Duration
}

const podsPerFullNode = 30

// newShell settles a core on the spare node and on nodes of so many cores, each with 30 pods of one core in a queue.
func newShell(t testing.TB, queues string, nodes, cores int, queue string) *shell {
	s := &shell{t: t, core: scheduling.New(), clock: now, pods: map[string]*cluster.Pod{}, bound: map[string]time.Time{}, waits: map[string]time.Time{}}
	s.send(state.KindConfig, state.Only, &state.Config{Version: "1", Queues: []byte(queues)})
	s.send(state.KindNamespace, "default", &cluster.Namespace{Name: "default"})
	s.send(state.KindNode, spare, trim.Node(spareNode()))
	for i := range nodes {
		s.send(state.KindNode, nodeName(i), trim.Node(&lab.Node(nodeName(i)).CPU(cores).Offer(corev1.ResourceMemory, "256Gi").Node))
	}
	for i := range nodes * podsPerFullNode {
		s.create(sized(i, 1000).Queue(queue).On(nodeName(i / podsPerFullNode)))
	}
	s.runFor(time.Minute)
	return s
}

func (s *shell) send(kind state.Kind, key string, value any) {
	s.sequence++
	s.inbox = append(s.inbox, state.Record{Kind: kind, Key: key, Value: value, Sequence: s.sequence})
}

func (s *shell) create(described *lab.PodBuilder) (uid string) {
	pod := trimmed(&described.Pod)
	pod.Created = s.clock
	s.set(pod)
	return pod.UID
}

func (s *shell) set(pod *cluster.Pod) {
	s.pods[pod.UID] = pod
	s.send(state.KindPod, pod.UID, pod)
}

func (s *shell) remove(uids ...string) {
	for _, uid := range uids {
		delete(s.pods, uid)
		delete(s.bound, uid)
		delete(s.waits, uid)
		s.send(state.KindPod, uid, nil)
	}
}

func (s *shell) runFor(duration time.Duration) { s.runUntil(s.clock.Add(duration), nil) }

// runUntil returns early once done, if given, is true. A step is not interrupted, so the clock may pass the end.
func (s *shell) runUntil(end time.Time, done func() bool) {
	for s.clock.Before(end) && (done == nil || !done()) {
		switch {
		case len(s.inbox) > 0 || !s.due.IsZero() && !s.due.After(s.clock):
			s.step()
		case !s.due.IsZero() && s.due.Before(end):
			s.clock = s.due
		default:
			s.clock = end
		}
	}
}

func (s *shell) step() {
	began := time.Now()
	for _, record := range s.inbox {
		if err := s.core.Apply(record); err != nil {
			require.NoError(s.t, err)
		}
	}
	effects := s.core.Step(s.clock.Add(time.Since(began)))
	took := time.Since(began)
	s.inbox, s.due, s.clock = nil, effects.Next, s.clock.Add(took)
	s.steps, s.busy, s.records = s.steps+1, s.busy+took, s.records+len(effects.Records)

	for _, record := range effects.Records {
		if attempt := state.ValueOf[state.Attempt](record); attempt != nil && attempt.Outcome == state.Waiting && s.waits[record.Key].IsZero() {
			s.waits[record.Key] = s.clock
		}
	}
	for _, bind := range effects.Binds {
		s.core.BindEnded(bind, state.Done, "", s.clock)
		pod := *s.pods[bind.Pod.UID]
		pod.Node, pod.ChargedTo, s.bound[pod.UID] = bind.Node, &bind.Account, s.clock
		s.set(&pod)
	}
	for _, eviction := range effects.Evictions {
		s.core.EvictionEnded(eviction, state.Done, s.clock)
		s.victims = append(s.victims, s.pods[eviction.Pod.UID])
		s.remove(eviction.Pod.UID)
	}
}
