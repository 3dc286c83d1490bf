// Package core is the scheduler-core service: the shell that feeds package scheduling and
// carries out its binds.
package core

import (
	"context"
	"slices"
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
		Name:        state.Core,
		Summary:     "Place pods on nodes, within their quota",
		Port:        8472,
		AskField:    state.KindAttempt,
		Reads:       slices.Concat(scheduling.Reads, handoverReads),
		NewFollower: func() service.Follower { return scheduling.New() },
		New: func(registerer prometheus.Registerer) service.StartFunc {
			metrics := newMetrics(registerer)
			return func(ctx context.Context, term *service.Term) (service.Worker, error) {
				metrics.gangs.beginTerm()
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
	handover          handover
	// journaled is closed once every bind that has been decided is on a stored page of the journal.
	journaled <-chan struct{}
	ctx       context.Context
}

func newWorker(ctx context.Context, term *service.Term, metrics *metrics) *worker {
	return &worker{
		ctx: ctx, term: term, metrics: metrics, scheduler: term.Follower.(*scheduling.Scheduler), writes: service.NewWrites(term),
		binding: kube.NewTrouble(term.Log, "bind pods"), handover: newHandover(term.Epoch, term.Settles),
		evicting: kube.NewTrouble(term.Log, "preempt pods"), events: kube.NewEvents(ctx, term.Kube, cluster.SchedulerName, term.Log),
	}
}

func (w *worker) Apply(record state.Record) {
	w.handover.apply(record)
	w.metrics.gangs.follow(record)
	if err := w.scheduler.Apply(record); err != nil {
		w.term.Log.Error("ignoring a record", "kind", record.Kind, "error", err)
	}
}

func (w *worker) Step(now time.Time) time.Time {
	records, next := w.handover.step(now)
	w.term.Publish(records...)
	if !w.handover.done {
		return next
	}
	effects := w.scheduler.Step(now)
	w.term.Publish(effects.Records...)
	if effects.Journaled || w.journaled == nil {
		w.journaled = w.whenStored()
	}
	for _, bind := range effects.Binds {
		w.bind(bind)
	}
	for _, bind := range effects.VolumeBinds {
		w.bindVolumes(bind)
	}
	for _, bind := range effects.ClaimBinds {
		w.bindClaims(bind)
	}
	for _, release := range effects.ClaimReleases {
		w.releaseClaim(release)
	}
	for _, eviction := range effects.Evictions {
		w.evict(eviction)
	}
	for _, notice := range effects.Notices {
		w.events.Record(kube.Event{Object: kube.PodReference(notice.Pod), Tenant: notice.Tenant, Warning: notice.Warning, Reason: notice.Reason, Message: notice.Message})
	}
	w.term.Announce(effects.Announcements...)
	w.metrics.observe(effects)
	w.traceAttempts(effects.Records, now)
	return effects.Next
}

// whenStored returns a channel that is closed once all that has been published is stored. If that fails, the term ends.
func (w *worker) whenStored() <-chan struct{} {
	stored := make(chan struct{})
	go func() {
		if w.term.AwaitStored(w.ctx) == nil {
			close(stored)
		}
	}()
	return stored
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

func (w *worker) Ready() bool { return w.handover.done }

func (w *worker) Awaits() string { return "the watcher to show the last leader's binds" }

func (w *worker) Close() {
	w.metrics.gangs.endTerm()
	w.writes.Close()
}
