package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/accounting"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/reporting"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

var now = time.Date(2030, 1, 7, 8, 0, 0, 0, time.UTC)

// loaded is the core and the accountant, settled on a large cluster.
type loaded struct {
	large
	scheduler  *scheduling.Scheduler
	accountant *accounting.Accountant
	reporter   *reporting.Reporter
	sequence   uint64
	pods       []*cluster.Pod
	granted    int
	// standing is what a standby would hold.
	standing []state.Record
}

func trimmed(pod *corev1.Pod) *cluster.Pod {
	pod.UID, pod.CreationTimestamp = "uid-"+types.UID(pod.Name), metav1.NewTime(now)
	// The API server adds these to every pod.
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute})
	}
	return trim.Pod(pod)
}

func (l *loaded) next(kind state.Kind, key string, value any) state.Record {
	l.sequence++
	return state.Record{Kind: kind, Key: key, Value: value, Sequence: l.sequence}
}

func load(t testing.TB, nodes int) *loaded {
	l := &loaded{large: large{nodes}, scheduler: scheduling.New(), accountant: accounting.New()}
	l.reporter = reporting.New(l.accountant)
	both := func(kind state.Kind, key string, value any) {
		record := l.next(kind, key, value)
		require.NoError(t, errors.Join(l.scheduler.Apply(record), l.accountant.Apply(record)))
		l.reporter.Apply(record)
		l.standing = append(l.standing, record)
	}
	both(state.KindConfig, state.Only, &state.Config{Version: "1", Queues: []byte(l.queuesFile())})
	both(state.KindNamespace, "default", &cluster.Namespace{Name: "default"})
	for i := range nodes {
		both(state.KindNode, nodeName(i), trim.Node(l.node(i)))
	}
	for i := range l.running() + l.waiting() {
		pod := trimmed(l.pod(i))
		l.pods = append(l.pods, pod)
		both(state.KindPod, pod.UID, pod)
	}
	records, placed := l.settle()
	require.Zero(t, placed)
	for _, record := range records {
		record = l.next(record.Kind, record.Key, record.Value)
		require.NoError(t, l.accountant.Apply(record))
		l.standing = append(l.standing, record)
	}
	for _, grant := range l.accountant.Step(now).Records {
		if state.ValueOf[state.Grant](grant).Decision == state.Granted {
			l.granted++
		}
		grant = l.next(grant.Kind, grant.Key, grant.Value)
		require.NoError(t, l.scheduler.Apply(grant))
		l.standing = append(l.standing, grant)
	}
	l.reporter.Step(now)
	l.settle()
	return l
}

// settle steps the core until it rests, with every bind succeeding at once.
func (l *loaded) settle() (records []state.Record, placed int) {
	for {
		effects := l.scheduler.Step(now)
		records, placed = append(records, effects.Records...), placed+len(effects.Binds)
		for _, bind := range effects.Binds {
			l.scheduler.BindEnded(bind, state.Done, "", now)
		}
		if len(effects.Binds) == 0 && !effects.Next.Equal(now) {
			return records, placed
		}
	}
}

// The benchmarks mean something only if the cluster is as full as it is said to be.
func TestTheLargeClusterHasGrantsAndDenials(t *testing.T) {
	l := load(t, 125)
	require.InDelta(t, l.waiting()/3, l.granted, float64(l.waiting()/10))
}

func atBothSizes(b *testing.B, run func(b *testing.B, l *loaded)) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes, "nodes"), func(b *testing.B) {
			l := load(b, nodes)
			runtime.GC()
			run(b, l)
		})
	}
}

// BenchmarkTakeover is a standby's work from winning the Lease until it rests.
func BenchmarkTakeover(b *testing.B) {
	atBothSizes(b, func(b *testing.B, l *loaded) {
		b.Run("scheduler-core", func(b *testing.B) {
			for b.Loop() {
				l.scheduler = scheduling.New()
				l.takeOver(b, state.Core, scheduling.Reads, l.scheduler.Apply, l.scheduler.Follow)
				l.settle()
			}
		})
		b.Run("headroom-accountant", func(b *testing.B) {
			for b.Loop() {
				accountant := accounting.New()
				reporter := reporting.New(accountant)
				l.takeOver(b, state.Accountant, accounting.Reads, accountant.Apply, accountant.Follow)
				accountant.Step(now)
				reporter.Step(now)
			}
		})
	})
}

func (l *loaded) takeOver(b *testing.B, service state.Publisher, kinds []state.Kind, apply func(state.Record) error, follow func(time.Time)) {
	feed := func(own bool) {
		for _, record := range l.standing {
			if own == (record.Kind.Publisher() == service) && slices.Contains(kinds, record.Kind) {
				if err := apply(record); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
	b.StopTimer()
	feed(false)
	follow(now)
	b.StartTimer()
	feed(true)
}

func BenchmarkPlacement(b *testing.B) {
	peers := func(pod *lab.PodBuilder) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}}
	}
	for _, kind := range []struct {
		name      string
		constrain func(i int, pod *lab.PodBuilder)
	}{
		{"mixed", func(i int, pod *lab.PodBuilder) {
			if i%2 == 0 {
				pod.Select("pool", fmt.Sprint("pool", i/2%4))
			}
		}},
		{"spread", func(_ int, pod *lab.PodBuilder) {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
				{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: peers(pod)},
			}
		}},
		{"anti-affinity", func(_ int, pod *lab.PodBuilder) {
			pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: peers(pod)}},
			}}
		}},
	} {
		b.Run(kind.name, func(b *testing.B) {
			atBothSizes(b, func(b *testing.B, l *loaded) { placeBursts(b, l, kind.constrain) })
		})
	}
}

// placeBursts times bursts of pods that all differ, from their records to their binds' results.
func placeBursts(b *testing.B, l *loaded, constrain func(int, *lab.PodBuilder)) {
	burst := make([]*cluster.Pod, 1000)
	for i := range burst {
		number := len(l.pods) + i
		pod := l.owned(sized(number, 100+i%400), number)
		constrain(i, pod)
		burst[i] = trimmed(&pod.Pod)
	}
	place := func() {
		for _, pod := range burst {
			_ = l.scheduler.Apply(l.next(state.KindPod, pod.UID, pod))
		}
		_, placed := l.settle()
		require.Equal(b, len(burst), placed)
	}
	remove := func() {
		for _, pod := range burst {
			_ = l.scheduler.Apply(l.next(state.KindPod, pod.UID, nil))
		}
		l.settle()
	}
	// The first burst is timed apart, since a selector that first reads a label regroups every waiting pod.
	began := time.Now()
	place()
	first := time.Since(began)
	remove()
	for b.Loop() {
		place()
		b.StopTimer()
		remove()
		b.StartTimer()
	}
	b.ReportMetric(float64(first.Milliseconds()), "ms/first-burst")
	b.ReportMetric(float64(b.N*len(burst))/b.Elapsed().Seconds(), "placements/s")
}

// eachEnding times the end of one running pod after another, and its return.
func eachEnding(b *testing.B, l *loaded, handle func(state.Record)) {
	i := 0
	for b.Loop() {
		i = (i + 7919) % l.running()
		handle(l.next(state.KindPod, l.pods[i].UID, nil))
		handle(l.next(state.KindPod, l.pods[i].UID, l.pods[i]))
	}
	b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(2*b.N), "µs/event")
}

func BenchmarkCoreEvent(b *testing.B) {
	atBothSizes(b, func(b *testing.B, l *loaded) {
		eachEnding(b, l, func(record state.Record) {
			_ = l.scheduler.Apply(record)
			l.settle()
		})
	})
}

func BenchmarkAccountantEvent(b *testing.B) {
	atBothSizes(b, func(b *testing.B, l *loaded) {
		grants := 0
		eachEnding(b, l, func(record state.Record) {
			_ = l.accountant.Apply(record)
			_ = l.accountant.Apply(l.next(state.KindProgress, state.Only, &state.Progress{Sequence: record.Sequence}))
			grants += len(l.accountant.Step(now).Records)
			l.reporter.Step(now)
		})
		b.ReportMetric(float64(grants)/float64(2*b.N), "grants/event")
	})
}
