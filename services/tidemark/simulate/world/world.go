// Package world plays a workload through Tidemark's own cores, in virtual time. It stands in for
// all that surrounds them: the bus and the API server, which take no time, the kubelets, a hub and the cloud.
package world

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

// home is Tidemark's namespace.
const home = "tidemark-system"

type world struct {
	*scenario.Scenario
	policy Policy
	now    time.Time
	timers alarms.Set[*func()]

	cores    []*core
	sequence uint64
	culler   *culler
	cloud    *cloudmodel.Autoscaler

	pods       map[string]*pod
	nodes      map[string]*node
	namespaces map[string]bool
	// replaceable holds the pods of each replica of a rollout, oldest first.
	replaceable map[string][]*pod
	// gangs holds the present try of each job of several pods.
	gangs      map[*workload.Gang]*gang
	serial     int
	meter      meter
	lowerBound lowerBound
}

// Play runs the jobs, which are in order, under a policy. It reports the share of the time that has passed as it goes.
func Play(ctx context.Context, s *scenario.Scenario, policy Policy, jobs []workload.Job, progress func(done float64)) (Result, error) {
	if !policy.CanPlay(s) {
		return Result{}, fmt.Errorf("the policy %s needs a scenario from tidemark record", policy.Name)
	}
	s = s.Clone()
	policy.adjust(s)
	text, parsed, err := s.Config()
	if err != nil {
		return Result{}, err
	}
	w := &world{
		Scenario: s, policy: policy, now: s.Start.UTC(), meter: newMeter(s), lowerBound: lowerBound{map[string]float64{}, map[string]float64{}},
		pods: map[string]*pod{}, nodes: map[string]*node{}, namespaces: map[string]bool{}, replaceable: map[string][]*pod{},
		gangs: map[*workload.Gang]*gang{},
	}
	w.startCores(parsed)
	w.publish(nil, s.CalendarRecords()...)
	w.publish(nil, state.Record{Kind: state.KindConfig, Key: state.Only, Value: text})
	w.ensureNamespace(home)
	w.startCloud()
	w.scheduleWarmRequests(jobs)
	w.every(w.meter.interval, func() {
		w.meter.sample(w.now, policy.foresees)
		progress(float64(w.now.Sub(s.Start)) / float64(s.End().Sub(s.Start)))
	})

	for end := s.End(); w.now.Before(end) && ctx.Err() == nil; {
		for ; len(jobs) > 0 && !jobs[0].Arrives.After(w.now); jobs = jobs[1:] {
			w.arrive(&jobs[0], true)
		}
		if err := w.settle(); err != nil {
			return Result{}, err
		}
		next := alarms.Earliest(end, w.timers.Next())
		for _, c := range w.cores {
			next = alarms.Earliest(next, c.next)
		}
		if len(jobs) > 0 {
			next = alarms.Earliest(next, jobs[0].Arrives)
		}
		w.now = next.UTC()
	}
	return w.result(), ctx.Err()
}

// maxRounds is far above what any instant needs, and turns a fault that would hang into an error.
const maxRounds = 10_000_000

// settle goes on until nothing more happens at this instant.
func (w *world) settle() error {
	for range maxRounds {
		for act := range w.timers.Due(w.now) {
			(*act)()
		}
		if w.stepCores() || w.stepCloud() {
			continue
		}
		if next := w.timers.Next(); next.IsZero() || next.After(w.now) {
			return nil
		}
	}
	return fmt.Errorf("the simulation does not get past %s", w.now.Format(time.DateTime))
}

func (w *world) at(when time.Time, act func()) {
	if when.Before(w.End()) {
		w.timers.Set(&act, when)
	}
}

func (w *world) every(interval time.Duration, act func()) {
	var repeat func()
	repeat = func() {
		act()
		w.at(w.now.Add(interval), repeat)
	}
	w.at(w.now, repeat)
}
