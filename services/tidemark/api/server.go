package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/schedule"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	week                   = 7 * 24 * time.Hour
	defaultLimit, maxLimit = 500, 10000
	maxUIDLength           = 128
	writeTimeout           = 30 * time.Second
)

// Options say what the API reads and whom it answers.
type Options struct {
	NATS     bus.Server
	RedisURL string
	// Listen is the address that the handler is served on.
	Listen string
	// Token, if set, is required of every request. Off loopback, nothing is served without one.
	Token string
	Log   *slog.Logger
}

// Server answers the paths under Prefix.
type Server struct {
	http.Handler
	mirror mirror
	asks   *askstore.Store
	stop   context.CancelFunc
	ended  chan struct{}
}

// Start begins to read STATE. It fails only for a setting that cannot work.
func Start(options Options) (*Server, error) {
	asks, err := askstore.Open(options.RedisURL, options.Log)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{mirror: mirror{records: newRecords(), doubt: "it is starting"}, asks: asks, stop: stop, ended: make(chan struct{})}
	routes := http.NewServeMux()
	routes.HandleFunc(Prefix+"/status", s.status)
	routes.HandleFunc(Prefix+"/pools", s.pools)
	routes.HandleFunc(Prefix+"/buffers", s.buffers)
	routes.HandleFunc(Prefix+"/asks", s.listAsks)
	routes.HandleFunc(Prefix+"/asks/{uid}", s.ask)
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "no such path: "+Prefix+" has /status, /pools, /buffers, /asks and /asks/{uid}")
	})
	s.Handler = guard(options, routes)
	go func() {
		defer close(s.ended)
		s.mirror.run(ctx, options.NATS, options.Log, bus.NewMetrics(prometheus.NewRegistry()))
	}()
	return s, nil
}

// Close ends the reading.
func (s *Server) Close() {
	s.stop()
	<-s.ended
	s.asks.Close()
}

func (s *Server) status(w http.ResponseWriter, _ *http.Request) {
	status := Status{Version: service.Version(), Asks: map[string]int{}}
	status.View = s.mirror.read(time.Now(), func(r *records) {
		status.Config, status.Pools, status.Buffers = r.version, len(r.pools), len(r.buffers)
		for _, signal := range r.signals {
			status.Asks[string(signal.Reason)]++
		}
	})
	answer(w, http.StatusOK, status)
}

func (s *Server) pools(w http.ResponseWriter, _ *http.Request) {
	var pools []*state.PoolStatus
	view := s.mirror.read(time.Now(), func(r *records) { pools = byKey(r.pools) })
	answer(w, http.StatusOK, List[*state.PoolStatus]{View: view, Items: pools, Total: len(pools)})
}

func (s *Server) buffers(w http.ResponseWriter, _ *http.Request) {
	var statuses []*state.BufferStatus
	var configured []config.Buffer
	now := time.Now()
	view := s.mirror.read(now, func(r *records) {
		if statuses = byKey(r.buffers); r.config != nil {
			configured = r.config.Settings.Buffers
		}
	})
	buffers := make([]Buffer, len(statuses))
	for i, status := range statuses {
		buffers[i] = Buffer{BufferStatus: *status, Week: []state.Opening{}}
		if at := slices.IndexFunc(configured, func(b config.Buffer) bool { return b.Name == status.Name }); at >= 0 {
			plan := schedule.Plan{Buffer: &configured[at], Boot: time.Duration(status.BootSeconds) * time.Second, SeatsPerNode: status.SeatsPerNode}
			buffers[i].Week = append(buffers[i].Week, plan.Between(now, now.Add(week))...)
		}
	}
	answer(w, http.StatusOK, List[Buffer]{View: view, Items: buffers, Total: len(buffers)})
}

// askFilters holds the parameters of /asks that must equal a field.
var askFilters = map[string]func(*state.Signal) string{
	"namespace": func(s *state.Signal) string { return s.Ask.Pod.Namespace },
	"name":      func(s *state.Signal) string { return s.Ask.Pod.Name },
	"queue":     func(s *state.Signal) string { return s.Ask.Queue },
	"user":      func(s *state.Signal) string { return s.Ask.User },
	"reason":    func(s *state.Signal) string { return string(s.Reason) },
}

func (s *Server) listAsks(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultLimit)))
	if err != nil || limit < 1 || limit > maxLimit {
		refuse(w, http.StatusBadRequest, fmt.Sprintf("limit must be from 1 to %d", maxLimit))
		return
	}
	query.Del("limit")
	signals := []*state.Signal{}
	view := s.mirror.read(time.Now(), func(r *records) { signals = slices.AppendSeq(signals, maps.Values(r.signals)) })
	for name, wanted := range query {
		field := askFilters[name]
		if field == nil {
			refuse(w, http.StatusBadRequest, fmt.Sprintf("unknown parameter %.40q: want limit, %s", name, strings.Join(slices.Sorted(maps.Keys(askFilters)), ", ")))
			return
		}
		signals = slices.DeleteFunc(signals, func(signal *state.Signal) bool { return !slices.Contains(wanted, field(signal)) })
	}
	slices.SortFunc(signals, func(a, b *state.Signal) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Ask.Pod.Name, b.Ask.Pod.Name), cmp.Compare(a.Ask.Pod.UID, b.Ask.Pod.UID))
	})
	answer(w, http.StatusOK, List[*state.Signal]{View: view, Items: signals[:min(limit, len(signals))], Total: len(signals)})
}

func (s *Server) ask(w http.ResponseWriter, request *http.Request) {
	uid := request.PathValue("uid")
	if len(uid) > maxUIDLength {
		refuse(w, http.StatusBadRequest, "that is too long for a pod's UID")
		return
	}
	var ask Ask
	ask.View = s.mirror.read(time.Now(), func(r *records) { ask.Signal = r.signals[uid] })
	fields, err := s.asks.Get(request.Context(), uid)
	maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool { return !json.Valid(value) })
	ask.Attempt, ask.Grant = fields[string(state.KindAttempt)], fields[string(state.KindGrant)]
	if err != nil {
		ask.Incomplete = "Redis does not answer, so the attempt and the grant are missing"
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

func refuse(w http.ResponseWriter, code int, why string) { answer(w, code, failure{why}) }

func answer(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	// Either fails only for a client that has gone, or a writer that has no deadlines.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}
