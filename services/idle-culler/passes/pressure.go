package passes

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/pressure"
)

// Gauge knows which stops would achieve something, as pressure.Gauge does.
type Gauge interface {
	Apply(record state.Record)
	Settled(now time.Time) bool
	Choose(idle []pressure.Candidate, now time.Time) []pressure.Relief
	Stopping(podUID string, now time.Time)
}

// Pressure shares a gauge between the reader of the stream and every runner.
type Pressure struct {
	// turn is held from choosing to stopping, or two sources could both answer one need.
	turn  sync.Mutex
	mu    sync.Mutex
	gauge Gauge
}

// NewPressure takes over a gauge.
func NewPressure(gauge Gauge) *Pressure { return &Pressure{gauge: gauge} }

// Apply feeds the gauge.
func (p *Pressure) Apply(record state.Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.gauge.Apply(record)
}

func (p *Pressure) choose(candidates []culling.Candidate, now time.Time) []pressure.Relief {
	idle := make([]pressure.Candidate, len(candidates))
	for i, candidate := range candidates {
		idle[i] = pressure.Candidate{PodUID: candidate.Pod.UID, IdleFor: candidate.IdleFor, Warned: candidate.Warned}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.gauge.Choose(idle, now)
}

func (p *Pressure) settled(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.gauge.Settled(now)
}

func (p *Pressure) stopping(podUID string, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.gauge.Stopping(podUID, now)
}

// relieve warns the servers whose going is wanted, and stops those that have had their notice. It
// takes one relief after another, since each changes what the next would achieve.
func (r *Runner) relieve(ctx context.Context) {
	r.Pressure.turn.Lock()
	defer r.Pressure.turn.Unlock()
	// Until the last stops have taken effect nothing can be chosen, and the warnings stand.
	if !r.Pressure.settled(r.Now()) {
		return
	}
	candidates := r.Source.Candidates(r.Now())
	if len(candidates) == 0 {
		r.Source.Wanted(nil)
		return
	}
	var reliefs [][]culling.Candidate
	wanted, byPod := map[culling.ID]bool{}, make(map[string]*culling.Candidate, len(candidates))
	for i := range candidates {
		byPod[candidates[i].Pod.UID] = &candidates[i]
	}
	for _, relief := range r.Pressure.choose(candidates, r.Now()) {
		var chosen []culling.Candidate
		for _, uid := range relief.PodUIDs {
			chosen, wanted[byPod[uid].ID] = append(chosen, *byPod[uid]), true
		}
		reliefs = append(reliefs, chosen)
	}
	r.Source.Wanted(wanted)
	end := r.Now().Add(max(minStage, r.Policy.Every))
	for _, chosen := range reliefs {
		if len(chosen) > r.Policy.MaxStops && !r.Policy.DryRun {
			r.capped = true // No pass could stop them all, so none is warned.
			continue
		}
		isNew := slices.ContainsFunc(chosen, func(c culling.Candidate) bool { return !c.DryRunReported })
		if !isNew || r.Now().After(end) || !r.press(ctx, chosen) || !r.reserve(len(chosen)) {
			continue
		}
		stops := r.confirmAll(ctx, chosen)
		if r.count(ctx, len(stops), func(i int) bool { return r.takeLeave(ctx, stops[i]) }) < len(stops) {
			stops = nil
		}
		r.settle(len(chosen), r.count(ctx, len(stops), func(i int) bool { return r.stop(ctx, stops[i]) }))
	}
}

// press warns those that prove idle, and reports whether all have had their notice.
func (r *Runner) press(ctx context.Context, chosen []culling.Candidate) bool {
	ids := make([]culling.ID, len(chosen))
	for i, candidate := range chosen {
		ids[i] = candidate.ID
	}
	rechecked := r.count(ctx, len(chosen), func(i int) bool { return chosen[i].Warned || r.recheck(ctx, ids[i], true) })
	return rechecked == len(chosen) && r.Source.Press(ids, r.Now())
}

// count is each for jobs that can fail, and returns how many did not.
func (r *Runner) count(ctx context.Context, jobs int, job func(i int) bool) int {
	var done atomic.Int64
	r.each(ctx, jobs, func(i int) {
		if job(i) {
			done.Add(1)
		}
	})
	return int(done.Load())
}

// confirmAll returns a stop for each server, or none: only all of them together achieve anything.
func (r *Runner) confirmAll(ctx context.Context, chosen []culling.Candidate) (stops []culling.Stop) {
	if r.count(ctx, len(chosen), func(i int) bool { return r.recheck(ctx, chosen[i].ID, true) }) < len(chosen) {
		return nil
	}
	// The need may have passed while they were asked.
	reliefs := r.Pressure.choose(chosen, r.Now())
	for _, candidate := range chosen {
		at := slices.IndexFunc(reliefs, func(relief pressure.Relief) bool { return slices.Contains(relief.PodUIDs, candidate.Pod.UID) })
		if at < 0 {
			return nil
		}
		stop, confirmed := r.confirm(candidate.ID, reliefs[at].Message)
		if !confirmed || stop.Pod == nil || stop.Pod.UID != candidate.Pod.UID {
			return nil
		}
		stops = append(stops, stop)
	}
	return stops
}
