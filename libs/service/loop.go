package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/outage"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// freshFor is ten of the watcher's heartbeats.
	freshFor = 5 * time.Second
	// maxStepDelay is how long a Step waits for a busy stream's head. It is also how often an
	// idle loop looks at its Lease, its view and its worker's readiness.
	maxStepDelay = 250 * time.Millisecond
	// maxApplied bounds one turn, so that a flood of records cannot starve posted work.
	maxApplied = 2048
)

var errStale = errors.New("no recent word that the watcher is in sync: it is down or listing, or this service is behind")

// loop is the one goroutine that calls a worker.
type loop struct {
	runner *runner
	term   *Term
	worker Worker
	// Markers are always read, but fed only to a worker that asks.
	feedsMarkers bool

	replayed, atHead bool
	markerSeen       time.Time
	// owed is true if something happened that no Step has seen.
	owed           bool
	lastStep, next time.Time
	lastPulse      time.Time
	wasReady       bool
	stale          *outage.Log
}

func newLoop(r *runner, term *Term, worker Worker) *loop {
	return &loop{
		runner: r, term: term, worker: worker, owed: true,
		stale:        outage.NewLog(term.Log, "writes are paused", "the watcher is in sync; writes resume"),
		feedsMarkers: slices.Contains(r.definition.Reads, state.KindWatcherHeartbeat),
	}
}

// run returns when the term is over.
func (l *loop) run() error {
	definition := l.runner.definition
	if worker, chooses := l.worker.(Chooser); chooses {
		definition.Reads = worker.Reads()
	}
	kinds := slices.DeleteFunc(append(slices.Clone(definition.Reads), state.KindWatcherHeartbeat), func(kind state.Kind) bool {
		return kind.Publisher() == definition.Name
	})
	deliveries, err := l.term.session.Follow(l.term.ctx, kinds)
	if err != nil {
		return err
	}
	if !l.term.readsKubernetes {
		l.markerSeen = time.Now()
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for l.term.ctx.Err() == nil {
		select {
		case <-l.term.ctx.Done():
		case delivery := <-deliveries:
			l.apply(delivery)
		case <-l.term.wake:
		case <-timer.C:
		}
		l.runner.health.setClocks(time.Now(), l.markerSeen)
		for applied := 0; applied < maxApplied && len(deliveries) > 0; applied++ {
			l.apply(<-deliveries)
		}
		for _, posted := range l.term.takePosted() {
			if l.term.ctx.Err() == nil {
				posted()
				l.owed = true
			}
		}
		timer.Reset(l.step(l.atHead && len(deliveries) == 0))
	}
	return context.Cause(l.term.ctx)
}

func (l *loop) apply(delivery bus.Delivery) {
	l.atHead = delivery.AtHead
	l.replayed = l.replayed || delivery.AtHead
	record := delivery.Record
	if record.Kind == state.KindWatcherHeartbeat {
		l.noteMarker(record, delivery.Arrived)
	}
	if record.Kind != "" && (record.Kind != state.KindWatcherHeartbeat || l.feedsMarkers) {
		l.worker.Apply(record)
		l.owed = true
	}
}

// noteMarker believes only a marker that was written during this term. One from before may be a
// dead watcher's last word, and no two machines' clocks need agree on its age.
func (l *loop) noteMarker(record state.Record, arrived time.Time) {
	marker := state.ValueOf[state.WatcherHeartbeat](record)
	if marker == nil || !marker.Synced || record.Sequence <= l.term.Epoch {
		l.term.freshUntil.Store(nil)
		l.owed = true
		return
	}
	l.markerSeen = arrived
	l.term.freshUntil.Store(new(arrived.Add(l.runner.freshFor)))
}

// step runs a Step if one is due and allowed, and returns how long the loop may then sleep.
func (l *loop) step(atHead bool) time.Duration {
	now := time.Now()
	if obstacle := l.obstacle(now); obstacle != "" {
		if obstacle == statusStale && now.Sub(l.markerSeen) > l.runner.freshFor {
			l.stale.Report(errStale)
		}
		l.runner.health.set(obstacle)
		l.owed = true
		return maxStepDelay
	}
	l.stale.Clear()
	l.owed = l.term.refused.Swap(false) || l.owed || !l.next.IsZero() && !l.next.After(now)
	if l.owed {
		if patience := maxStepDelay - now.Sub(l.lastStep); !atHead && patience > 0 {
			return patience
		}
		l.next = l.worker.Step(now)
		l.owed, l.lastStep = false, time.Now()
	}
	l.noteReadiness()
	if l.next.IsZero() {
		return maxStepDelay
	}
	return min(time.Until(l.next), maxStepDelay)
}

// obstacle says why the worker may not act, or nothing if it may.
func (l *loop) obstacle(now time.Time) status {
	switch {
	case l.term.over():
		return statusStopping
	case !l.replayed:
		return statusReplaying
	case !l.term.leaseValid():
		return statusLeaseLate
	case !l.term.fresh(now):
		return statusStale
	default:
		return ""
	}
}

func (l *loop) noteReadiness() {
	if !l.worker.Ready() {
		now := statusStarting
		if worker, tells := l.worker.(Awaiter); tells {
			now += status(": waiting for " + worker.Awaits())
		}
		l.runner.health.set(now)
		return
	}
	if !l.wasReady {
		l.wasReady, l.runner.unreleased = true, false
		if l.term.asks != nil {
			l.term.asks.Reconcile()
		}
		if !l.runner.termOutage.Clear() {
			l.term.Log.Info("at work", "epoch", l.term.Epoch)
		}
	}
	l.runner.health.set(statusWorking)
	l.pulse()
}

func (l *loop) pulse() {
	if time.Since(l.lastPulse) < state.HeartbeatInterval {
		return
	}
	l.lastPulse = time.Now()
	for _, kind := range state.Heartbeats {
		if kind.Publisher() == l.runner.definition.Name {
			l.term.Publish(state.Record{Kind: kind, Key: state.Only, Value: &state.Heartbeat{}})
		}
	}
}
