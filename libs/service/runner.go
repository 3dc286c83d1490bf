package service

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/outage"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
)

var errLeaseLate = errors.New("the Lease was not renewed in time")

// lease is one hold of the service's Lease.
type lease struct {
	valid      func() bool
	unreleased bool
}

// runner keeps one service going: it connects to NATS, campaigns for the Lease while connected,
// and serves one term after another while it holds the Lease.
type runner struct {
	definition Definition
	options    Options
	start      StartFunc
	log        *slog.Logger
	kube       *kube.Client
	tracer     *telemetry.Tracer
	asks       askstore.Store
	campaign   func(ctx context.Context, lead func(context.Context, lease))
	// seesLeader reports whether another replica is renewing the Lease.
	seesLeader func() bool
	freshFor   time.Duration

	health     health
	busMetrics *bus.Metrics
	leader     prometheus.Gauge
	terms      prometheus.Counter
	writes     *writeMetrics

	termOutage *outage.Log
	// unreleased stays set until a worker that was told of it is Ready, since a term may end
	// before it has outwaited the last holder's writes.
	unreleased bool
	lastPanic  string
}

func newRunner(definition Definition, options Options, registry prometheus.Registerer) *runner {
	log := options.Log.With("service", string(definition.Name))
	labelled := prometheus.WrapRegistererWith(prometheus.Labels{"service": string(definition.Name)}, registry)
	factory := promauto.With(labelled)
	r := &runner{
		definition: definition, options: options, start: definition.New(registry), log: log, freshFor: freshFor,
		health:     health{status: statusConnecting},
		termOutage: outage.NewLog(log, "the term ended; starting over", "at work again"),
		busMetrics: bus.NewMetrics(labelled),
		writes:     newWriteMetrics(factory),
		leader:     factory.NewGauge(prometheus.GaugeOpts{Name: "tidemark_leader", Help: "1 while this replica holds the service's Lease."}),
		terms:      factory.NewCounter(prometheus.CounterOpts{Name: "tidemark_terms_total", Help: "Terms begun, each from an empty view."}),
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "tidemark_view_age_seconds", Help: "Time since the leader last heard that the watcher is in sync.",
	}, r.health.viewAgeSeconds)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "tidemark_at_work", Help: "1 while this replica leads, has caught up and may act.",
	}, r.health.atWork)
	factory.NewCounterFunc(prometheus.CounterOpts{
		Name: "tidemark_kubernetes_events_dropped_total", Help: "Kubernetes Events that were over their budget or could not be written.",
	}, func() float64 {
		if r.kube == nil {
			return 0
		}
		return float64(r.kube.EventsDropped())
	})
	r.seesLeader = func() bool { return r.kube.SeesLeader() }
	r.campaign = func(ctx context.Context, lead func(context.Context, lease)) {
		kube.Lead(ctx, r.kube, options.Namespace, "tidemark-"+string(definition.Name), log, func(ctx context.Context, hold *kube.Hold) {
			lead(ctx, lease{valid: hold.Valid, unreleased: hold.Unreleased})
		})
	}
	return r
}

// run gives up the Lease along with the connection, since another replica may still reach NATS.
func (r *runner) run(ctx context.Context) {
	outage := outage.NewLog(r.log, "waiting for NATS", "connected to NATS")
	retry(ctx, func() {
		conn, err := bus.Dial(r.options.NATS, "tidemark-"+string(r.definition.Name))
		if err != nil {
			outage.Report(err)
			return
		}
		defer conn.Close()
		outage.Clear()
		connected, cancel := conn.Bind(ctx)
		defer cancel(nil)
		r.health.set(statusStandby)
		r.campaign(connected, func(ctx context.Context, hold lease) {
			r.lead(ctx, conn, hold)
			if connected.Err() == nil {
				r.health.set(statusStandby)
			}
		})
		if ctx.Err() == nil {
			r.health.set(statusConnecting)
			outage.Report(context.Cause(connected))
		}
	})
	r.health.set(statusStopping)
}

func (r *runner) lead(ctx context.Context, conn *bus.Conn, hold lease) {
	r.leader.Set(1)
	defer r.leader.Set(0)
	r.unreleased = r.unreleased || hold.unreleased
	retry(ctx, func() {
		// A claim made without the Lease would fence off the rightful leader.
		err := errLeaseLate
		if hold.valid() {
			err = r.serve(ctx, conn, hold)
		}
		if ctx.Err() == nil {
			r.health.set(status("starting over: " + err.Error()))
			if !errors.Is(err, ErrStartOver) {
				r.termOutage.Report(err)
			}
		}
	})
}

// retry repeats an attempt until the context ends, backing off while attempts are short-lived.
func retry(ctx context.Context, attempt func()) {
	const first, longest, lasting = 50 * time.Millisecond, 3 * time.Second, 10 * time.Second
	for delay := first; ctx.Err() == nil; delay = min(2*delay, longest) {
		began := time.Now()
		if attempt(); time.Since(began) > lasting {
			delay = first
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(delay, 0.2)):
		}
	}
}
