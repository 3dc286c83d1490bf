package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

const (
	spare = "spare"
	// bystanderPatience outlasts 20,000 binds at 200 a second.
	bystanderPatience = 2 * time.Minute
)

// spareNode has room for every bystander, and is tainted against all other pods.
func spareNode() *corev1.Node {
	return &lab.Node(spare).CPU(1000).Offer(corev1.ResourcePods, "1000").Label(spare, "yes").Taint(spare).Node
}

// bystander is a pod of a queue that has no part in the load. It either fits the spare node, or fits no node.
func bystander(i int, fits bool) *lab.PodBuilder {
	pod := lab.Pod(fmt.Sprint("bystander", i)).Queue("root.bystanders")
	if fits {
		return pod.Select(spare, "yes").Tolerate(spare)
	}
	return pod.CPU(100)
}

// bystanders times such pods, from creation to being bound or marked. They are sent at a steady
// pace, not each after the last is answered, so that a stall counts for as long as it lasts.
type bystanders struct {
	run  *run
	sent int
	// template, if set, gives a claim to each bystander that fits.
	template string
	// answered maps the name of a pod to when the watch first showed its outcome.
	answered    sync.Map
	watchesLost atomic.Int64
}

// probe is one bystander.
type probe struct {
	name  string
	fits  bool
	began time.Time
}

// bystanders watches until the context ends.
func (r *run) bystanders(ctx context.Context) *bystanders {
	b := &bystanders{run: r}
	go func() {
		// Under a burst of other pods, the API server closes a watch that is slow to take them.
		// The next one starts with each pod as it is, so no outcome is missed.
		for ; ctx.Err() == nil; b.watchesLost.Add(1) {
			watch, err := r.stopwatch(ctx)
			if err != nil {
				_ = pause(ctx, rest)
				continue
			}
			for change := range watch.changes.ResultChan() {
				if pod, is := change.Object.(*corev1.Pod); is && lab.StateOf(pod) == lab.State(pod.Labels[timedLabel]) {
					b.answered.LoadOrStore(pod.Name, time.Now())
				}
			}
		}
	}()
	return b
}

// send creates the two kinds in turn, until the window has passed and it has sent so many of each.
func (b *bystanders) send(ctx context.Context, least int, window time.Duration) (probes []probe, err error) {
	var creating errgroup.Group
	for began := time.Now(); len(probes) < 2*least || time.Since(began) < window; b.sent++ {
		fits, outcome := b.sent%2 == 0, lab.Marked
		if fits {
			outcome = lab.Bound
		}
		pod := bystander(b.sent, fits).Label(timedLabel, string(outcome))
		if fits && b.template != "" {
			pod.ClaimFrom(b.template)
		}
		probes = append(probes, probe{pod.Name, fits, time.Now()})
		creating.Go(func() error {
			_, err := b.run.Client.CoreV1().Pods(pod.Namespace).Create(ctx, &pod.Pod, metav1.CreateOptions{})
			return err
		})
		if err := pause(ctx, rest); err != nil {
			return nil, errors.Join(err, creating.Wait())
		}
	}
	return probes, creating.Wait()
}

// latencies holds milliseconds by outcome.
type latencies map[string][]float64

// collect waits for the probes. One that outlasts bystanderPatience counts with its wait so far.
func (b *bystanders) collect(ctx context.Context, probes []probe) (took latencies, unanswered int, err error) {
	waits := func(p probe) bool {
		_, answered := b.answered.Load(p.name)
		return !answered && time.Since(p.began) < bystanderPatience
	}
	for slices.ContainsFunc(probes, waits) {
		if err := pause(ctx, rest); err != nil {
			return nil, 0, err
		}
	}
	took = latencies{}
	for _, p := range probes {
		ended, outcome := time.Now(), "marked"
		if p.fits {
			outcome = "bound"
		}
		if at, answered := b.answered.Load(p.name); answered {
			ended = at.(time.Time)
		} else {
			unanswered++
		}
		took[outcome] = append(took[outcome], ended.Sub(p.began).Seconds()*1000)
	}
	return took, unanswered, nil
}

// idle notes and returns the times in a cluster where nothing else happens.
func (b *bystanders) idle(ctx context.Context, scenario string) (latencies, error) {
	var took latencies
	// The first round only waits for every service to have read the cluster.
	for _, count := range []int{1, samples} {
		probes, err := b.send(ctx, count, 0)
		if err != nil {
			return nil, err
		}
		var unanswered int
		if took, unanswered, err = b.collect(ctx, probes); err != nil {
			return nil, err
		} else if unanswered > 0 {
			return nil, fmt.Errorf("%d bystanders got no answer in an idle cluster", unanswered)
		}
	}
	b.note(scenario+", idle", took, nil)
	return took, nil
}

// compare notes the times of the probes, and their ratio to the idle median.
func (b *bystanders) compare(ctx context.Context, phase string, probes []probe, idle latencies) error {
	took, unanswered, err := b.collect(ctx, probes)
	if err != nil {
		return err
	}
	b.note(phase, took, idle)
	if lost := b.watchesLost.Swap(0); lost > 0 {
		b.run.results.remark(fmt.Sprintf("%s, %s: the benchmark lost its watch %d times, which may have added to a time.", phase, b.run.subject.name, lost))
	}
	if unanswered > 0 {
		b.run.results.remark(fmt.Sprintf("%s, %s: %d of %d bystanders got no answer in %s, so their times are lower bounds.",
			phase, b.run.subject.name, unanswered, len(probes), bystanderPatience))
	}
	return nil
}

func (b *bystanders) note(phase string, took, idle latencies) {
	for _, outcome := range []string{"bound", "marked"} {
		for _, sample := range took[outcome] {
			b.run.note(phase+": "+outcome+", ms", sample)
			if idle != nil {
				b.run.note(phase+": "+outcome+", times the idle median", sample/quantile(idle[outcome], .5))
			}
		}
	}
}
