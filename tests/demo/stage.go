package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

// story is a script. One that is compared is played the same way whichever scheduler is on stage.
type story struct {
	title, premise string
	// compared stories are played again with the baseline.
	compared bool
	// fixedSize stories start no autoscaler. The others start the kind that they are given here.
	fixedSize  bool
	autoscaler cloudmodel.Kind
	// quotas gives the cores of each queue under root.
	quotas map[string]int
	// settings is tidemark.yaml at the start.
	settings string
	nodes    []lab.Builder
	play     func(*stage)
}

// outcome is what a performance left behind.
type outcome struct{ placed, marked, bought, empty int }

// stage is one performance. After the first error its methods do nothing, so a script needs no checks.
type stage struct {
	ctx     context.Context
	story   story
	cluster *lab.Cluster
	cloud   *lab.Cloud
	out     io.Writer
	// up and timeline are nil for the baseline, which plays in silence.
	up       *lab.Service
	timeline *timeline
	// dataDir holds Tidemark's ledger and its log.
	dataDir  string
	cleanups []func()
	err      error
}

func perform(ctx context.Context, plane *lab.ControlPlane, script story, startScheduler func(*stage) error, out io.Writer) (outcome, error) {
	cluster, err := plane.Open(ctx)
	if err != nil {
		return outcome{}, err
	}
	s := &stage{ctx: ctx, story: script, cluster: cluster, out: out, cleanups: []func(){cluster.Close}}
	s.configure(script.settings)
	s.create(script.nodes...)
	if script.autoscaler == cloudmodel.Karpenter {
		s.create(lab.NodePoolCRD())
	}
	s.do(func() error { return startScheduler(s) })
	script.play(s)
	result := s.outcome()
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.do(func() error { return plane.Reset(ctx) })
	return result, s.err
}

func (s *stage) startTidemark() error {
	kubeconfig, err := s.cluster.Kubeconfig(lab.Scheduler)
	if err != nil {
		return err
	}
	if s.dataDir, err = os.MkdirTemp(s.cluster.Dir, "tidemark-"); err != nil {
		return err
	}
	up, err := lab.NewUp(s.ctx, s.dataDir, lab.Wiring{Kubeconfig: kubeconfig, Flags: []string{"--data-dir", s.dataDir}})
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() {
		up.Kill()
		if s.err != nil && s.ctx.Err() == nil {
			s.err = fmt.Errorf("%w\nTidemark's log ends:\n%s", s.err, up.Tail(20))
		}
	})
	if err := up.Start(); err != nil {
		return err
	}
	if err := up.AwaitReady(s.ctx); err != nil {
		return err
	}
	events, err := lab.Subscribe(s.ctx, up.NATS)
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() { s.err = errors.Join(s.err, events.Close()) })
	s.up, s.timeline = up, newTimeline(events, s.out)
	return nil
}

func (s *stage) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *stage) say(format string, args ...any) {
	if s.err == nil && s.timeline != nil {
		s.timeline.flush(s.cloud)
		s.timeline.printf("\n  "+format+"\n", args...)
	}
}

func (s *stage) configure(settings string) {
	var queues []lab.QueueBuilder
	for _, name := range slices.Sorted(maps.Keys(s.story.quotas)) {
		queues = append(queues, lab.Queue(name).MaxCPU(s.story.quotas[name]))
	}
	s.create(lab.Config(queues...).Settings(settings))
}

func (s *stage) create(builders ...lab.Builder) {
	s.do(func() error { return s.cluster.Create(s.ctx, builders...) })
}

func (s *stage) delete(pod *lab.PodBuilder) {
	s.do(func() error { return s.cluster.Delete(s.ctx, pod) })
}

// startCloud starts an autoscaler whose nodes do not join before awaitNodes,
// so that a script tells the same story on a slow machine.
func (s *stage) startCloud(pools ...cloudmodel.Pool) {
	s.do(func() (err error) {
		if s.cloud, err = s.cluster.StartCloud(lab.QuickScansOf(s.story.autoscaler), pools...); err == nil {
			s.cloud.HoldBoots(true)
		}
		return err
	})
}

// startLiveCloud starts an autoscaler whose nodes join by themselves, and leave after two unneeded seconds.
func (s *stage) startLiveCloud(pools ...cloudmodel.Pool) {
	s.do(func() (err error) {
		options := lab.QuickScansOf(s.story.autoscaler)
		options.UnneededTime, options.DelayAfterScaleUp = 2*time.Second, 0
		options.ConsolidateAfter, options.NominationWindow = 0, 2*options.ScanInterval
		s.cloud, err = s.cluster.StartCloud(options, pools...)
		return err
	})
}

// await waits until the pods are as Tidemark should leave them. The baseline is to place as many, and mark the rest.
func (s *stage) await(want lab.Tally) {
	if s.timeline == nil {
		baseline := lab.Tally{}
		for state, count := range want {
			if state != lab.Bound {
				state = lab.Marked
			}
			baseline[state] += count
		}
		want = baseline
	}
	s.until(func() error {
		if got := s.cluster.Tally(); !maps.Equal(got, want) {
			return fmt.Errorf("the pods are %v, not %v", got, want)
		}
		if s.timeline != nil && !s.timeline.covers(s.cluster.Entries(), want) {
			return errors.New("the public events lag behind the pods")
		}
		return nil
	})
	s.do(func() error {
		if s.timeline != nil {
			s.timeline.flush(s.cloud)
			s.timeline.printPods(want)
		}
		return nil
	})
}

// awaitOrder waits until the autoscaler has ordered a node.
func (s *stage) awaitOrder() {
	s.until(func() error {
		if len(s.cloud.Nodes(lab.Ordered)) == 0 {
			return errors.New("the autoscaler has ordered nothing")
		}
		return nil
	})
}

// awaitNodes lets the ordered nodes join, and waits until the autoscaler wants no more.
func (s *stage) awaitNodes() {
	s.awaitOrder()
	s.until(func() error {
		if s.cloud.HoldBoots(false); !s.cloud.Settled() {
			return errors.New("nodes are still booting")
		}
		return nil
	})
}

func (s *stage) until(check func() error) { s.do(func() error { return lab.Until(s.ctx, check) }) }

func (s *stage) outcome() outcome {
	result := outcome{placed: s.cluster.Entries()[lab.Bound]}
	pods := s.cluster.Pods()
	for _, pod := range pods {
		if slices.Contains(s.cluster.History(pod.Name), lab.Marked) {
			result.marked++
		}
	}
	if s.cloud != nil {
		for _, node := range s.cloud.Nodes(lab.Ordered) {
			result.bought++
			if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node }) {
				result.empty++
			}
		}
	}
	return result
}
