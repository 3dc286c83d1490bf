package main

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// shortage is what the urgent pods lack.
type shortage struct {
	name string
	// freeCores is on each node, and freeQuota is for each node, under the parent of both queues.
	freeCores, freeQuota int
}

var shortages = []shortage{{"room", 0, 2}, {"quota", 2, 0}}

// load guarantees the running pods' queue half of what it uses, so that each victim has to be one that it can spare.
func (s shortage) load(t testing.TB, nodes int) *shell {
	running := nodes * podsPerFullNode
	queues := fmt.Sprintf(`partitions:
- name: default
  queues:
  - name: root
    submitacl: "*"
    queues:
    - name: shared
      resources: {max: {vcore: %d}}
      queues: [{name: steady, resources: {guaranteed: {vcore: %d}}}, {name: urgent}]
`, running+nodes*s.freeQuota, running/2)
	return newShell(t, queues, nodes, podsPerFullNode+s.freeCores, "root.shared.steady")
}

// preempt returns the time from the records of pods that all differ to the last bind, and puts the cluster back as it was.
func preempt(s *shell, count int) time.Duration {
	const patience = 10 * time.Minute
	uids := make([]string, count)
	for i := range uids {
		pod := sized(i, 1000).Queue("root.shared.urgent")
		pod.Name, pod.Spec.Priority = fmt.Sprint(urgent, i), new(int32(1000))
		uids[i] = s.create(pod)
	}
	began := s.clock
	s.runUntil(began.Add(patience), func() bool { return len(s.bound) == count })
	took := s.clock.Sub(began)
	require.Equal(s.t, count, len(s.bound), "binds")
	require.Equal(s.t, count, len(s.victims), "victims")

	s.remove(uids...)
	for _, victim := range s.victims {
		s.set(victim)
	}
	s.victims = nil
	s.runFor(time.Minute)
	return took
}

func BenchmarkPreemptions(b *testing.B) {
	for _, lacking := range shortages {
		b.Run(lacking.name, func(b *testing.B) {
			s, count := lacking.load(b, scaled(5000)), scaled(1000)
			runtime.GC()
			var took time.Duration
			for b.Loop() {
				took += preempt(s, count)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took.Seconds()*1000/float64(b.N), "ms/all")
			b.ReportMetric(float64(b.N*count)/took.Seconds(), "preemptions/s")
		})
	}
}

func TestEachUrgentPodTakesOneVictim(t *testing.T) {
	for _, lacking := range shortages {
		s := lacking.load(t, 10)
		preempt(s, 5)
		preempt(s, 5)
	}
}
