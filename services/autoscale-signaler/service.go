// Package signaler is the autoscale-signaler service: the shell that feeds package signaling
// and writes its conditions to pods.
package signaler

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/signaling"
)

// Service describes the autoscale-signaler.
func Service() service.Definition {
	return service.Definition{
		Name:    state.Signaler,
		Summary: "Tell the autoscaler which pending pods a new node would help",
		Reads:   signaling.Reads,
		New: func(registerer prometheus.Registerer) service.StartFunc {
			metrics := newMetrics(registerer)
			return func(ctx context.Context, term *service.Term) (service.Worker, error) {
				return &worker{
					term: term, metrics: metrics, signaler: signaling.New(), writes: service.NewWrites(term),
					events:   kube.NewEvents(ctx, term.Kube, cluster.SchedulerName, term.Log),
					patching: kube.NewTrouble(term.Log, "write the status of pods"),
				}, nil
			}
		},
	}
}

type worker struct {
	term     *service.Term
	metrics  *metrics
	signaler *signaling.Signaler
	writes   *service.Writes
	events   *kube.Events
	patching *kube.Trouble
}

func (w *worker) Apply(record state.Record) { w.signaler.Apply(record) }

func (w *worker) Step(now time.Time) time.Time {
	effects := w.signaler.Step(now)
	for _, patch := range effects.Patches {
		w.patch(patch)
	}
	w.term.Announce(effects.Announcements...)
	w.term.Publish(effects.Records...)
	for _, notice := range effects.Notices {
		w.events.Record(kube.Event{Object: kube.PodReference(notice.Pod), Warning: notice.Warning, Reason: notice.Reason, Message: notice.Message})
	}
	w.metrics.observe(effects)
	w.traceEndings(effects.Ended)
	return effects.Next
}

func (w *worker) traceEndings(endings []signaling.Ending) {
	if !w.term.Tracer.Enabled() {
		return
	}
	for _, ending := range endings {
		w.term.Tracer.Record(telemetry.Span{Pod: ending.Ask.Pod, Name: "ask", Root: true, Start: ending.Created, Attributes: []attribute.KeyValue{
			attribute.String("tidemark.queue", ending.Ask.Queue), attribute.String("tidemark.user", ending.Ask.User),
			attribute.String("k8s.node.name", ending.Node),
		}})
	}
}

func (w *worker) Ready() bool { return true }

func (w *worker) Close() { w.writes.Close() }
