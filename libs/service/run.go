package service

import (
	"cmp"
	"context"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
)

// Run runs services until the context ends, and returns once they have released their Leases.
// It fails only for a setting that cannot work; every outage is waited out.
//
// A service that runs alone is ready while it stands by, caught up, behind a live leader, so that a rollout can go on.
// Several are ready only when all are at work.
func Run(ctx context.Context, options Options, asks askstore.Store, definitions ...Definition) (err error) {
	registry := options.NewRegistry()
	registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "tidemark_redis_failures_total", Help: "Attempts to write ask state to Redis that failed.",
	}, func() float64 { return float64(asks.Failures()) }))
	var runners []*runner
	for _, definition := range definitions {
		r := newRunner(definition, options, registry)
		r.asks = asks
		if r.kube, err = options.Connect("tidemark-" + string(definition.Name)); err != nil {
			return err
		}
		if r.tracer, err = telemetry.Start(ctx, string(definition.Name), options.OTLPEndpoint, r.log); err != nil {
			return err
		}
		runners = append(runners, r)
	}

	return options.Serve(ctx, routes(options, registry, runners), func(ctx context.Context) {
		var running sync.WaitGroup
		for _, r := range runners {
			running.Go(func() {
				r.run(ctx)
				r.tracer.Shutdown(context.WithoutCancel(ctx))
			})
		}
		running.Wait()
	})
}

// NewRegistry returns one that has the metrics of the process, and those of Collector.
func (o *Options) NewRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if o.Collector != nil {
		registry.MustRegister(o.Collector)
	}
	return registry
}

// MetricsHandler answers /metrics.
func MetricsHandler(registry *prometheus.Registry) http.Handler {
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

func routes(options Options, registry *prometheus.Registry, runners []*runner) http.Handler {
	mux := cmp.Or(options.Mux, http.NewServeMux())
	mux.Handle("GET /healthz", checkHandler(runners, func(r *runner) (bool, string) { return r.health.live(time.Now()) }))
	mux.Handle("GET /readyz", checkHandler(runners, func(r *runner) (bool, string) {
		return r.health.ready(len(runners) == 1 && r.couldTakeOver())
	}))
	mux.Handle("GET /metrics", MetricsHandler(registry))
	if options.Profiling {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	}
	return mux
}
