// Package accountant is the headroom-accountant service: the shell that feeds package
// accounting and publishes its grants. It writes nothing to Kubernetes but its Lease.
package accountant

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/accounting"
)

// Service describes the headroom-accountant.
func Service() service.Definition {
	return service.Definition{
		Name:    state.Accountant,
		Summary: "Decide which waiting pods would fit their quota if nodes arrived",
		Reads:   accounting.Reads,
		New: func(registerer prometheus.Registerer) service.StartFunc {
			decisions := promauto.With(registerer).NewCounterVec(
				prometheus.CounterOpts{Name: "tidemark_grant_decisions_total", Help: "Grants published, by decision."}, []string{"decision"})
			return func(_ context.Context, term *service.Term) (service.Worker, error) {
				return &worker{term: term, accountant: accounting.New(), decisions: decisions}, nil
			}
		},
	}
}

type worker struct {
	term       *service.Term
	accountant *accounting.Accountant
	decisions  *prometheus.CounterVec
}

func (w *worker) Apply(record state.Record) {
	if err := w.accountant.Apply(record); err != nil {
		w.term.Log.Error("ignoring a record", "kind", record.Kind, "error", err)
	}
}

func (w *worker) Step(now time.Time) time.Time {
	effects := w.accountant.Step(now)
	w.term.Publish(effects.Records...)
	w.term.Announce(effects.Announcements...)
	for _, record := range effects.Records {
		if grant := state.ValueOf[state.Grant](record); grant != nil {
			w.decisions.WithLabelValues(string(grant.Decision)).Inc()
			w.trace(record.Key, grant, now)
		}
	}
	return effects.Next
}

func (w *worker) trace(uid string, grant *state.Grant, now time.Time) {
	if !w.term.Tracer.Enabled() {
		return
	}
	span := telemetry.Span{
		Pod: schemas.Pod{UID: uid}, Name: "grant", Start: now,
		Attributes: []attribute.KeyValue{attribute.String("tidemark.decision", string(grant.Decision))},
	}
	if grant.Decision == state.Denied {
		span.Attributes = append(span.Attributes, attribute.String("tidemark.limit", grant.Limit.String()), attribute.String("tidemark.resource", grant.Resource))
	}
	if grant.TakenBy.UID != "" {
		span.Links = []string{grant.TakenBy.UID}
	}
	w.term.Tracer.Record(span)
}

func (w *worker) Ready() bool { return true }

func (w *worker) Close() {}
