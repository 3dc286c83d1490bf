// Package accountant is the headroom-accountant service: the shell that feeds packages accounting, reporting,
// timekeeping and budgeting. It publishes their records, and keeps the ledger and the spending of budgets.
package accountant

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/accounting"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/budgeting"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/reporting"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/timekeeping"
)

// Service describes the headroom-accountant.
func Service() service.Definition {
	var dynamicQueues bool
	return service.Definition{
		Name:     state.Accountant,
		Summary:  "Decide which waiting pods would fit their quota if nodes arrived, and keep the ledger of usage",
		Port:     8473,
		AskField: state.KindGrant,
		Reads:    slices.Compact(slices.Sorted(slices.Values(slices.Concat(accounting.Reads, reporting.Reads, timekeeping.Reads, budgeting.Reads, []state.Kind{state.KindLedger})))),
		Flags: func(flags *pflag.FlagSet) {
			flags.BoolVar(&dynamicQueues, "dynamic-queue-metrics", false, "also export the queues that placement rules create, which are named after users or namespaces")
		},
		NewFollower: newCores,
		New: func(registerer prometheus.Registerer) service.StartFunc {
			metrics := newMetrics(registerer, dynamicQueues)
			return func(ctx context.Context, term *service.Term) (service.Worker, error) {
				return &worker{
					term: term, cores: term.Follower.(*cores), metrics: metrics, poster: newPoster(ctx, term, metrics), spending: newSpendingWriter(term),
					gpus:   newGPUSampler(ctx, term, metrics),
					events: kube.NewEvents(ctx, term.Kube, "tidemark-"+string(state.Accountant), term.Log),
				}, nil
			}
		},
	}
}

// cores is the part of a worker that a standby keeps.
type cores struct {
	accountant *accounting.Accountant
	reporter   *reporting.Reporter
	timekeeper *timekeeping.Timekeeper
	bursar     *budgeting.Bursar
}

func newCores() service.Follower {
	accountant := accounting.New()
	return &cores{accountant, reporting.New(accountant), timekeeping.New(accountant.Policy()), budgeting.New()}
}

func (c *cores) Apply(record state.Record) error {
	c.reporter.Apply(record)
	c.timekeeper.Apply(record)
	c.bursar.Apply(record)
	return c.accountant.Apply(record)
}

func (c *cores) Follow(now time.Time) {
	c.accountant.Follow(now)
	c.reporter.Follow(now)
	c.timekeeper.Follow(now)
}

type worker struct {
	*cores
	term     *service.Term
	metrics  *metrics
	poster   *poster
	spending *spendingWriter
	gpus     *gpuSampler
	events   *kube.Events
	// ledgerStatus is the record that this term last published, and statusDue when it is next compared.
	ledgerStatus *state.LedgerStatus
	statusDue    time.Time
}

func (w *worker) Apply(record state.Record) {
	w.metrics.follow(record)
	if status := state.ValueOf[state.LedgerStatus](record); status != nil {
		w.poster.inherit(status.Since)
		w.gpus.inherit(status, w.timekeeper)
	}
	if err := w.cores.Apply(record); err != nil {
		w.term.Log.Error("ignoring a record", "kind", record.Kind, "error", err)
	}
}

func (w *worker) Step(now time.Time) time.Time {
	w.keepUsage(now)
	effects := w.accountant.Step(now)
	w.term.Publish(effects.Records...)
	for _, record := range effects.Records {
		if grant := state.ValueOf[state.Grant](record); grant != nil {
			w.metrics.decisions.WithLabelValues(string(grant.Decision)).Inc()
			w.trace(record.Key, grant, now)
		}
	}
	report := w.reporter.Step(now)
	w.term.Publish(report.Records...)
	w.term.Announce(report.Announcements...)
	w.metrics.follow(report.Records...)
	return alarms.Earliest(effects.Next, report.Next)
}

func (w *worker) trace(uid string, grant *state.Grant, now time.Time) {
	if !w.term.Tracer.Enabled() {
		return
	}
	pod, account := w.accountant.Describe(uid)
	span := telemetry.Span{
		Pod: pod, Queue: account.Queue, User: account.User, Name: "grant", Start: now, By: grant.TakenBy,
		Attributes: []attribute.KeyValue{attribute.String("tidemark.decision", string(grant.Decision))},
	}
	if grant.Decision == state.Denied {
		span.Attributes = append(span.Attributes, attribute.String("tidemark.limit", grant.Limit.String()), attribute.String("tidemark.resource", grant.Resource))
	}
	w.term.Tracer.Record(span)
}

func (w *worker) Ready() bool { return true }

func (w *worker) Close() {
	if config := w.accountant.Policy().Config; config != nil {
		w.poster.close(w.timekeeper.Take(true), config.Settings.Ledger.Zone())
	}
	w.spending.writes.Close()
	w.metrics.reset()
}
