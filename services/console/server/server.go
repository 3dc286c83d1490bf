// Package server answers the requests of the API. It needs only NATS and Redis, and takes no Lease.
package server

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

const (
	week         = 7 * 24 * time.Hour
	defaultLimit = 500
	maxUIDLength = 128
)

// TraceVariable names the environment variable with the base address of Jaeger.
const TraceVariable = "TIDEMARK_TRACE_URL"

// Options say what the API reads and whom it answers.
type Options struct {
	NATS   bus.Server
	Asks   askstore.Store
	Ledger ledger.Reader
	// Listen is the address that the handler is served on.
	Listen string
	// Token, if set, is required of every request. Off loopback, nothing is served without one.
	Token string
	// TraceURL is the base address of Jaeger, or empty.
	TraceURL string
	Log      *slog.Logger
}

// API answers the paths under Prefix.
type API struct {
	http.Handler
	mirror   *mirror
	asks     askstore.Store
	stop     context.CancelFunc
	history  history
	tallies  tallies
	traceURL string
	readers  sync.WaitGroup
	registry *prometheus.Registry
}

// Start begins to read STATE and CAPACITY.
func Start(options Options) *API {
	ctx, stop := context.WithCancel(context.Background())
	s := &API{mirror: newMirror(), asks: options.Asks, stop: stop, traceURL: checkedTraceURL(options.TraceURL, options.Log), registry: prometheus.NewRegistry()}
	s.tallies.ledger, s.tallies.start = options.Ledger, func(read func(context.Context)) { s.readers.Go(func() { read(ctx) }) }
	routes := http.NewServeMux()
	routes.Handle(api.Prefix+"/status", handler(s.status))
	routes.Handle(api.Prefix+"/pools", handler(s.pools))
	routes.Handle(api.Prefix+"/buffers", handler(s.buffers))
	routes.Handle(api.Prefix+"/servers", handler(s.notebooks))
	routes.Handle(api.Prefix+"/asks", handler(s.listAsks))
	routes.Handle(api.Prefix+"/asks/{uid}", handler(s.ask))
	routes.Handle(api.Prefix+"/explain/{namespace}/{name}", handler(s.explain))
	routes.Handle(api.Prefix+"/explain/{uid}", handler(s.explainByUID))
	routes.Handle(api.Prefix+"/waits/{uid}", handler(s.wait))
	routes.Handle(api.Prefix+"/gangs", handler(s.listGangs))
	routes.Handle(api.Prefix+"/queues", handler(s.queues))
	routes.Handle(api.Prefix+"/queueobjects", handler(s.listQueueObjects))
	routes.Handle(api.Prefix+"/reservations", handler(s.listReservations))
	routes.Handle(api.Prefix+"/claims", handler(s.listClaims))
	routes.Handle(api.Prefix+"/calendars", handler(s.listCalendars))
	routes.Handle(api.Prefix+"/preemptions", handler(s.preemptions))
	routes.Handle(api.Prefix+"/usage", handler(s.usage))
	routes.Handle(api.Prefix+"/culls", handler(s.culls))
	routes.Handle(api.Prefix+"/report", newReports(options.Ledger, s.mirror))
	routes.Handle(api.Prefix+"/budgets", handler(s.budgets))
	routes.Handle(api.Prefix+"/snapshot", &snapshots{options: options, view: s.View})
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "no such path: "+api.Prefix+" has /status, /pools, /buffers, /calendars, /servers, /queues, /queueobjects, /reservations, /claims, /usage, /culls, /preemptions, /report, /budgets, /snapshot, /gangs, /asks, /asks/{uid}, /waits/{uid}, /explain/{uid} and /explain/{namespace}/{name}")
	})
	s.Handler = s.measured(routes, guard(options, routes))
	s.measureView()
	busMetrics := bus.NewMetrics(prometheus.WrapRegistererWith(prometheus.Labels{"service": "console"}, s.registry))
	s.readers.Go(func() { s.mirror.run(ctx, options.NATS, options.Log, busMetrics) })
	s.readers.Go(func() { s.history.run(ctx, options.NATS, options.Log) })
	return s
}

// Close ends the reading.
func (s *API) Close() {
	s.stop()
	s.readers.Wait()
}

// View says how far an answer given now could be trusted.
func (s *API) View() api.View { return s.mirror.read(time.Now(), func(*records) {}) }

// Ready reports whether the whole of STATE has been read. It does not wait for the other services, whose absence the API must be there to tell.
func (s *API) Ready() (ready bool) {
	s.mirror.read(time.Now(), func(*records) { ready = s.mirror.watched })
	return ready
}
