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
		idle[i] = pressure.Candidate{PodUID: candidate.Pod.UID, IdleFor: candidate.IdleFor}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.gauge.Choose(idle, now)
}

func (p *Pressure) stopping(podUID string, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.gauge.Stopping(podUID, now)
}

// relieve carries out one relief after another, since each changes what the next would achieve.
func (r *Runner) relieve(ctx context.Context) {
	r.Pressure.turn.Lock()
	defer r.Pressure.turn.Unlock()
	candidates := r.Source.Candidates(r.Now())
	if len(candidates) == 0 {
		return
	}
	end := r.Now().Add(max(minStage, r.Policy.Every))
	for _, relief := range r.Pressure.choose(candidates, r.Now()) {
		chosen := slices.DeleteFunc(slices.Clone(candidates), func(c culling.Candidate) bool { return !slices.Contains(relief.PodUIDs, c.Pod.UID) })
		isNew := slices.ContainsFunc(chosen, func(c culling.Candidate) bool { return !c.DryRunReported })
		if !isNew || r.Now().After(end) || !r.reserve(len(chosen)) {
			continue
		}
		stops := r.confirmAll(ctx, chosen)
		var spent atomic.Int64
		r.each(ctx, len(stops), func(i int) {
			if r.stop(ctx, stops[i]) {
				spent.Add(1)
			}
		})
		r.settle(len(chosen), int(spent.Load()))
	}
}

// confirmAll returns a stop for each server, or none: only all of them together achieve anything.
func (r *Runner) confirmAll(ctx context.Context, chosen []culling.Candidate) (stops []culling.Stop) {
	var rechecked atomic.Int64
	r.each(ctx, len(chosen), func(i int) {
		if r.recheck(ctx, chosen[i].ID, true) {
			rechecked.Add(1)
		}
	})
	if int(rechecked.Load()) < len(chosen) {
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
