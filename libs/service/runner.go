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

// restartBackoff paces connections and terms, until one lasts for restartReset.
var restartBackoff = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 3 * time.Second}

const restartReset = 10 * time.Second

// leadership is what a term needs of a kube.Leadership.
type leadership struct {
	valid      func() bool
	unreleased bool
}

// runner keeps one service going: it connects to NATS, campaigns for the Lease while connected,
// and serves one term after another while it has the Lease.
type runner struct {
	definition Definition
	options    Options
	start      StartFunc
	log        *slog.Logger
	kube       *kube.Client
	tracer     *telemetry.Tracer
	asks       askstore.Store
	campaign   func(ctx context.Context, lead func(context.Context, leadership))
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
	}, func() float64 { return float64(r.kube.EventsDropped()) })
	r.seesLeader = func() bool { return r.kube.SeesLeader() }
	r.campaign = func(ctx context.Context, lead func(context.Context, leadership)) {
		kube.Lead(ctx, r.kube, options.Namespace, "tidemark-"+string(definition.Name), log, func(ctx context.Context, won *kube.Leadership) {
			lead(ctx, leadership{valid: won.Valid, unreleased: won.Unreleased})
		})
	}
	return r
}

// run gives up the Lease along with the connection, since another replica may still reach NATS.
func (r *runner) run(ctx context.Context) {
	outage := outage.NewLog(r.log, "waiting for NATS", "connected to NATS")
	Retry(ctx, restartBackoff, restartReset, func() {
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
		r.campaign(connected, func(ctx context.Context, lease leadership) {
			r.lead(ctx, conn, lease)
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

func (r *runner) lead(ctx context.Context, conn *bus.Conn, lease leadership) {
	r.leader.Set(1)
	defer r.leader.Set(0)
	r.unreleased = r.unreleased || lease.unreleased
	Retry(ctx, restartBackoff, restartReset, func() {
		// A fence written without the Lease would shut out the rightful leader.
		err := errLeaseLate
		if lease.valid() {
			err = r.serve(ctx, conn, lease)
		}
		if ctx.Err() == nil {
			r.health.set(status("starting over: " + err.Error()))
			if !errors.Is(err, ErrStartOver) {
				r.termOutage.Report(err)
			}
		}
	})
}
