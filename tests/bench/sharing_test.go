package main

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/accounting"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/reporting"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

// sharing is many tenants under one maximum. Each has as many pods waiting as the average one has
// running, all of one core. A tenth of those hold grants, which use up the maximum.
type sharing struct {
	name              string
	tenants, podsEach int
	// settings returns the rest of the shared queue's keys, and own gives a pod to a tenant.
	settings func(s sharing) string
	own      func(pod *lab.PodBuilder, tenant int) *lab.PodBuilder
}

var sharings = []sharing{
	{
		name: "fair-users", tenants: 1000, podsEach: 10,
		settings: func(sharing) string { return "properties: {application.sort.policy: fair}" },
		own: func(pod *lab.PodBuilder, tenant int) *lab.PodBuilder {
			return pod.Queue("root.shared").User(fmt.Sprint("u", tenant)).Label("applicationId", fmt.Sprint("a", tenant))
		},
	},
	{
		name: "guaranteed-leaves", tenants: 200, podsEach: 50,
		settings: func(s sharing) string {
			var leaves strings.Builder
			for i := range s.tenants {
				fmt.Fprintf(&leaves, "{name: q%d, resources: {guaranteed: {vcore: %d}}}, ", i, s.podsEach)
			}
			return "queues: [" + leaves.String() + "]"
		},
		own: func(pod *lab.PodBuilder, tenant int) *lab.PodBuilder {
			return pod.Queue(fmt.Sprint("root.shared.q", tenant)).User(fmt.Sprint("u", tenant))
		},
	},
}

// shared is the accountant, settled on a sharing.
type shared struct {
	loaded
	t        testing.TB
	headroom int
	holders  map[string]bool
	changes  int
}

func (s sharing) load(t testing.TB) *shared {
	running := s.tenants * s.podsEach
	l := &shared{loaded: loaded{scheduler: scheduling.New(), accountant: accounting.New()}, t: t, headroom: running / 10, holders: map[string]bool{}}
	l.reporter = reporting.New(l.accountant)
	both := func(kind state.Kind, key string, value any) {
		record := l.next(kind, key, value)
		require.NoError(t, errors.Join(l.scheduler.Apply(record), l.accountant.Apply(record)))
		l.reporter.Apply(record)
	}
	queues := fmt.Sprintf("partitions: [{name: default, queues: [{name: root, submitacl: '*', queues: [{name: shared, resources: {max: {vcore: %d}}, %s}]}]}]",
		running+l.headroom, s.settings(s))
	both(state.KindConfig, state.Only, &state.Config{Version: "1", Queues: []byte(queues)})
	both(state.KindNamespace, "default", &cluster.Namespace{Name: "default"})
	for i := range running / s.podsEach {
		both(state.KindNode, nodeName(i), trim.Node(&lab.Node(nodeName(i)).CPU(s.podsEach).Node))
	}
	for i := range 2 * running {
		pod, tenant := sized(i, 1000), i%s.tenants
		// Waiting pods that preempted would not be the accountant's to decide on.
		pod.Spec.Priority, pod.Spec.PreemptionPolicy = new(int32(i%3*100)), new(corev1.PreemptNever)
		if i < running {
			pod.On(nodeName(i / s.podsEach))
			// The first half of the tenants get half as much again, from the second.
			if i < running/2 {
				tenant %= (s.tenants + 1) / 2
			}
		}
		record := trimmed(&s.own(pod, tenant).Pod)
		if i < running {
			l.pods = append(l.pods, record)
		}
		both(state.KindPod, record.UID, record)
	}
	records, placed := l.settle()
	require.Zero(t, placed)
	for _, record := range records {
		require.NoError(t, l.accountant.Apply(l.next(record.Kind, record.Key, record.Value)))
	}
	l.step(l.headroom)
	require.Equal(t, running, l.changes, "every waiting pod is granted or denied")
	l.changes = 0
	return l
}

// step checks that the grants use up the maximum, whoever gets them.
func (l *shared) step(headroom int) {
	for due := true; due; {
		effects := l.accountant.Step(now)
		for _, record := range effects.Records {
			if grant := state.ValueOf[state.Grant](record); grant != nil && grant.Decision == state.Granted {
				l.holders[record.Key] = true
			} else {
				delete(l.holders, record.Key)
			}
		}
		l.changes, due = l.changes+len(effects.Records), effects.Next.Equal(now)
	}
	l.reporter.Step(now)
	if len(l.holders) != headroom {
		l.t.Fatalf("%d pods hold a grant, want %d", len(l.holders), headroom)
	}
}

// endAndReturn is two events: a running pod ends, which frees a grant, and takes it back.
func (l *shared) endAndReturn(i int) {
	pod := l.pods[i*7919%len(l.pods)]
	for taken, value := range []any{nil, pod} {
		record := l.next(state.KindPod, pod.UID, value)
		_ = l.accountant.Apply(record)
		_ = l.accountant.Apply(l.next(state.KindProgress, state.Only, &state.Progress{Sequence: record.Sequence}))
		l.step(l.headroom + 1 - taken)
	}
}

func BenchmarkSharedQuotaEvent(b *testing.B) {
	for _, s := range sharings {
		b.Run(s.name, func(b *testing.B) {
			s.tenants = scaled(s.tenants)
			l := s.load(b)
			runtime.GC()
			for i := 0; b.Loop(); i++ {
				l.endAndReturn(i)
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(2*b.N), "µs/event")
			b.ReportMetric(float64(l.changes)/float64(2*b.N), "grants/event")
		})
	}
}

func TestASharedMaximumStaysFull(t *testing.T) {
	for _, s := range sharings {
		s.tenants = 4
		l := s.load(t)
		for i := range 10 {
			l.endAndReturn(i)
		}
	}
}
