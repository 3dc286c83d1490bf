// Package core is the scheduler-core service: the shell that feeds package scheduling and
// carries out its binds.
package core

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

// Service describes the scheduler-core.
func Service() service.Definition {
	return service.Definition{
		Name:     state.Core,
		Summary:  "Place pods on nodes, within their quota",
		Port:     8472,
		AskField: state.KindAttempt,
		Reads:    append(slices.Clone(scheduling.Reads), state.KindWatcherHeartbeat),
		New: func(registerer prometheus.Registerer) service.StartFunc {
			metrics := newMetrics(registerer)
			return func(ctx context.Context, term *service.Term) (service.Worker, error) {
				return newWorker(ctx, term, metrics), nil
			}
		},
	}
}

type worker struct {
	term              *service.Term
	metrics           *metrics
	scheduler         *scheduling.Scheduler
	writes            *service.Writes
	binding, evicting *kube.Trouble
	events            *kube.Events
	sync              *time.Timer
	// synced is true once the view holds every bind that an earlier term made.
	synced atomic.Bool
	syncID string
}

func newWorker(ctx context.Context, term *service.Term, metrics *metrics) *worker {
	w := &worker{
		term: term, metrics: metrics, scheduler: scheduling.New(), writes: service.NewWrites(term),
		binding: kube.NewTrouble(term.Log, "bind pods"), syncID: strconv.FormatUint(term.Epoch, 10),
		evicting: kube.NewTrouble(term.Log, "preempt pods"), events: kube.NewEvents(ctx, term.Kube, cluster.SchedulerName, term.Log),
	}
	var pause time.Duration
	if term.Unreleased {
		pause = service.WriteTimeout
		term.Log.Info("the last leader did not release its Lease; waiting for its binds to land or time out", "wait", pause)
	}
	w.sync = time.AfterFunc(pause, func() {
		term.Publish(state.Record{Kind: state.KindSyncRequest, Key: state.Only, Value: &state.SyncRequest{ID: w.syncID}})
	})
	return w
}

func (w *worker) Apply(record state.Record) {
	if heartbeat := state.ValueOf[state.WatcherHeartbeat](record); heartbeat != nil && heartbeat.Synced && heartbeat.Answered == w.syncID {
		w.synced.Store(true)
	}
	if err := w.scheduler.Apply(record); err != nil {
		w.term.Log.Error("ignoring a record", "kind", record.Kind, "error", err)
	}
}

func (w *worker) Step(now time.Time) time.Time {
	if !w.synced.Load() {
		return time.Time{}
	}
	effects := w.scheduler.Step(now)
	w.term.Publish(effects.Records...)
	for _, bind := range effects.Binds {
		w.bind(bind)
	}
	for _, bind := range effects.VolumeBinds {
		w.bindVolumes(bind)
	}
	for _, eviction := range effects.Evictions {
		w.evict(eviction)
	}
	w.term.Announce(effects.Announcements...)
	w.metrics.observe(effects)
	w.traceAttempts(effects.Records, now)
	return effects.Next
}

func (w *worker) traceAttempts(records []state.Record, now time.Time) {
	if !w.term.Tracer.Enabled() {
		return
	}
	for _, record := range records {
		if attempt := state.ValueOf[state.Attempt](record); attempt != nil {
			w.term.Tracer.Record(telemetry.Span{
				Pod: w.scheduler.Pod(record.Key), Queue: attempt.Account.Queue, User: attempt.Account.User, Pools: attempt.Pools,
				Name: "attempt", Start: now,
				Attributes: []attribute.KeyValue{
					attribute.String("tidemark.outcome", string(attempt.Outcome)), attribute.String("tidemark.message", attempt.Message),
					attribute.String("k8s.node.name", attempt.Node),
				},
			})
		}
	}
}

func (w *worker) Ready() bool { return w.synced.Load() }

func (w *worker) Close() {
	w.sync.Stop()
	w.writes.Close()
}
