package service

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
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
type leadership interface {
	Valid() bool
	Settles() time.Time
	MayBePatient() bool
	Abandon()
}

// runner keeps one service going: it connects to NATS, campaigns for the Lease while connected,
// and serves one term after another while it has the Lease.
type runner struct {
	definition Definition
	options    Options
	start      StartFunc
	prepare    PrepareFunc
	log        *slog.Logger
	kube       *kube.Client
	tracer     *telemetry.Tracer
	asks       askstore.Store
	campaign   func(ctx context.Context, lead func(context.Context, leadership))
	// seesLeader reports whether another replica is renewing the Lease.
	seesLeader func() bool
	// standby is nil while the replica leads or has no connection.
	standby atomic.Pointer[standby]
	// patience is how long a worker may take to get to work.
	freshFor, unresponsiveAfter, patience time.Duration

	health     health
	busMetrics *bus.Metrics
	busMemory  bus.Memory
	leader     prometheus.Gauge
	terms      prometheus.Counter
	writes     *writeMetrics

	termOutage *outage.Log
	lastPanic  string
}

func newRunner(definition Definition, options Options, registry prometheus.Registerer) *runner {
	log := options.Log.With("service", string(definition.Name))
	labelled := prometheus.WrapRegistererWith(prometheus.Labels{"service": string(definition.Name)}, registry)
	factory := promauto.With(labelled)
	r := &runner{
		definition: definition, options: options, start: definition.New(registry), prepare: definition.Prepare, log: log,
		freshFor: freshFor, unresponsiveAfter: unresponsiveAfter, patience: firstPatience,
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
			lead(ctx, won)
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
		for connected.Err() == nil {
			r.compete(connected, conn)
		}
		if ctx.Err() == nil {
			r.health.set(statusConnecting)
			outage.Report(context.Cause(connected))
		}
	})
	r.health.set(statusStopping)
}

// compete stands by, leads for one spell, and then stays away for a moment if it gave up.
func (r *runner) compete(ctx context.Context, conn *bus.Conn) {
	r.health.set(statusStandby)
	waiting := r.standBy(ctx, conn)
	defer waiting.close()
	r.standby.Store(waiting)
	defer r.standby.Store(nil)
	campaigning, withdraw := context.WithCancel(ctx)
	defer withdraw()
	gaveUp := false
	r.campaign(campaigning, func(ctx context.Context, lease leadership) {
		defer withdraw()
		r.standby.Store(nil)
		gaveUp = r.lead(ctx, conn, lease, waiting)
	})
	if gaveUp {
		select {
		case <-ctx.Done():
		case <-time.After(yieldFor):
		}
	}
}

// lead serves terms until the Lease is lost, or until it gives up and says so.
func (r *runner) lead(ctx context.Context, conn *bus.Conn, lease leadership, waiting *standby) (gaveUp bool) {
	r.leader.Set(1)
	defer r.leader.Set(0)
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	var tenure tenure
	Retry(ctx, restartBackoff, restartReset, func() {
		began, err := time.Now(), errLeaseLate
		// A fence written without the Lease would shut out the rightful leader.
		if lease.Valid() {
			read, prepared := waiting.promote()
			if prepared != nil {
				defer prepared.Close()
			}
			err = r.serve(ctx, conn, lease, cmp.Or(read, newViews(r.definition)), prepared)
		}
		if ctx.Err() != nil {
			return
		}
		r.health.set(status("starting over: " + err.Error()))
		if !errors.Is(err, ErrStartOver) {
			r.termOutage.Report(err)
		}
		gaveUp = tenure.givesUp(err, time.Since(began))
		if gaveUp {
			r.log.Error("giving up the Lease, so that another replica can try: " + err.Error())
			resign()
		}
	})
	return gaveUp
}

// couldTakeOver reports whether the replica stands by, caught up, behind a live leader.
func (r *runner) couldTakeOver() bool {
	waiting := r.standby.Load()
	return waiting != nil && waiting.ready() && r.seesLeader()
}
