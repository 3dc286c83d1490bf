// Package server answers the requests of the API. It needs only NATS and Redis, takes no Lease and never reads the pods.
package server

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

const (
	week         = 7 * 24 * time.Hour
	defaultLimit = 500
	maxUIDLength = 128
	writeTimeout = 30 * time.Second
)

// TraceVariable names the environment variable with the base address of Jaeger.
const TraceVariable = "TIDEMARK_TRACE_URL"

// Options say what the API reads and whom it answers.
type Options struct {
	NATS bus.Server
	Asks askstore.Store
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
	traceURL string
	readers  sync.WaitGroup
}

// Start begins to read STATE and CAPACITY.
func Start(options Options) *API {
	ctx, stop := context.WithCancel(context.Background())
	s := &API{mirror: newMirror(), asks: options.Asks, stop: stop, traceURL: checkedTraceURL(options.TraceURL, options.Log)}
	routes := http.NewServeMux()
	routes.HandleFunc(api.Prefix+"/status", s.status)
	routes.HandleFunc(api.Prefix+"/pools", s.pools)
	routes.HandleFunc(api.Prefix+"/buffers", s.buffers)
	routes.HandleFunc(api.Prefix+"/servers", s.notebooks)
	routes.HandleFunc(api.Prefix+"/asks", s.listAsks)
	routes.HandleFunc(api.Prefix+"/asks/{uid}", s.ask)
	routes.HandleFunc(api.Prefix+"/explain/{namespace}/{name}", s.explain)
	routes.HandleFunc(api.Prefix+"/queues", s.queues)
	routes.HandleFunc(api.Prefix+"/usage", s.usage)
	routes.HandleFunc(api.Prefix+"/culls", s.culls)
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "no such path: "+api.Prefix+" has /status, /pools, /buffers, /servers, /queues, /usage, /culls, /asks, /asks/{uid} and /explain/{namespace}/{name}")
	})
	s.Handler = guard(options, routes)
	s.readers.Go(func() { s.mirror.run(ctx, options.NATS, options.Log, bus.NewMetrics(prometheus.NewRegistry())) })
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

func (s *API) status(w http.ResponseWriter, _ *http.Request) {
	status := api.Status{Version: service.Version(), Asks: map[string]int{}, TraceURL: s.traceURL}
	now := time.Now()
	status.View = s.mirror.read(now, func(r *records) {
		status.Problems = r.problems(&s.mirror.culler, now)
		status.Config, status.Pools, status.Buffers = r.version, len(r.pools), len(r.buffers)
		status.Queues = len(r.queues)
		if root := r.queues[queuepath.Root]; root != nil {
			status.Running, status.ActiveUsers = root.Running, root.ActiveUsers
		}
		for _, signal := range r.signals {
			status.Asks[string(signal.Reason)]++
		}
	})
	answer(w, http.StatusOK, status)
}

func (s *API) pools(w http.ResponseWriter, _ *http.Request) {
	var pools []*state.PoolStatus
	view := s.mirror.read(time.Now(), func(r *records) { pools = byKey(r.pools) })
	answer(w, http.StatusOK, api.List[*state.PoolStatus]{View: view, Items: pools, Total: len(pools)})
}

func (s *API) buffers(w http.ResponseWriter, _ *http.Request) {
	var statuses []*state.BufferStatus
	var configured []config.Buffer
	now := time.Now()
	view := s.mirror.read(now, func(r *records) {
		statuses = byKey(r.buffers)
		if r.config != nil {
			configured = r.config.Settings.Buffers
		}
	})
	buffers := make([]api.Buffer, len(statuses))
	for i, status := range statuses {
		buffers[i] = api.Buffer{BufferStatus: *status, Week: []state.Window{}}
		if at := slices.IndexFunc(configured, func(b config.Buffer) bool { return b.Name == status.Name }); at >= 0 {
			plan := timetable.Plan{Buffer: &configured[at], Boot: time.Duration(status.BootSeconds) * time.Second, SeatsPerNode: status.SeatsPerNode}
			buffers[i].Week = append(buffers[i].Week, plan.Between(now, now.Add(week))...)
		}
	}
	answer(w, http.StatusOK, api.List[api.Buffer]{View: view, Items: buffers, Total: len(buffers)})
}

func (s *API) ask(w http.ResponseWriter, request *http.Request) {
	uid := request.PathValue("uid")
	if len(uid) > maxUIDLength {
		refuse(w, http.StatusBadRequest, "that is too long for a pod's UID")
		return
	}
	var ask api.Ask
	ask.View = s.mirror.read(time.Now(), func(r *records) { ask.Signal = r.signals[uid] })
	fields, err := s.asks.Get(request.Context(), uid)
	maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool { return !json.Valid(value) })
	ask.Attempt, ask.Grant = fields[string(state.KindAttempt)], fields[string(state.KindGrant)]
	if err != nil {
		ask.Incomplete = withoutRedis
	}
	switch {
	case ask.Signal != nil || ask.Attempt != nil || ask.Grant != nil:
		answer(w, http.StatusOK, ask)
	case ask.View.Stale:
		refuse(w, http.StatusServiceUnavailable, "cannot tell whether that pod waits: "+ask.View.Reason)
	default:
		refuse(w, http.StatusNotFound, "no waiting pod has that UID")
	}
}

func byKey[T any](values map[string]*T) []*T {
	sorted := make([]*T, 0, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		sorted = append(sorted, values[key])
	}
	return sorted
}

func refuse(w http.ResponseWriter, code int, why string) { answer(w, code, api.Failure{Error: why}) }

func answer(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	// Either fails only for a client that has gone, or a writer that has no deadlines.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}
