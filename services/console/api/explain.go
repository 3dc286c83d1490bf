package api

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// redisPatience keeps an explanation prompt while Redis hangs.
const redisPatience = time.Second

// facts is what an explanation rests on. All but the signal may be missing.
type facts struct {
	signal  *state.Signal
	limit   *state.LimitStatus
	line    *Line
	pools   []*state.PoolStatus
	attempt *state.Attempt
	grant   *state.Grant
}

func (s *Server) explain(w http.ResponseWriter, request *http.Request) {
	var f facts
	now := time.Now()
	view := s.mirror.read(now, func(r *records) { f = r.factsOf(request.PathValue("namespace"), request.PathValue("name")) })
	switch {
	case f.signal == nil && view.Stale:
		refuse(w, http.StatusServiceUnavailable, "cannot tell whether that pod waits: "+view.Reason)
		return
	case f.signal == nil:
		refuse(w, http.StatusNotFound, "no waiting pod has that name")
		return
	}
	ctx, cancel := context.WithTimeout(request.Context(), redisPatience)
	defer cancel()
	fields, err := s.asks.Get(ctx, f.signal.Ask.Pod.UID)
	f.attempt, f.grant = decoded[state.Attempt](fields[string(state.KindAttempt)]), decoded[state.Grant](fields[string(state.KindGrant)])
	explanation := f.explain(now)
	if explanation.View = view; err != nil {
		explanation.Incomplete = "Redis does not answer, so the attempt and the grant are missing"
	}
	explanation.SetTrace(s.traceURL)
	answer(w, http.StatusOK, explanation)
}

func decoded[T any](data json.RawMessage) (value *T) {
	if json.Unmarshal(data, &value) != nil {
		return nil
	}
	return value
}

// SetTrace names the pod's trace, and links to it if Jaeger's address is not empty.
func (e *Explanation) SetTrace(jaeger string) {
	if e.TraceID = telemetry.TraceID(e.Pod.UID); jaeger != "" {
		e.TraceURL = jaeger + "/trace/" + e.TraceID
	}
}

// checkedTraceURL drops an address that is not fit to be handed out as a link.
func checkedTraceURL(address string, log *slog.Logger) string {
	parsed, err := url.Parse(address)
	if err == nil && parsed.Host != "" && parsed.User == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && !strings.ContainsAny(address, "?#") {
		return strings.TrimRight(parsed.String(), "/")
	}
	if address != "" {
		log.Warn("no links to traces: " + cli.TraceVariable + " must be an http:// or https:// URL without credentials or a query")
	}
	return ""
}

func (r *records) factsOf(namespace, name string) (f facts) {
	for _, signal := range r.signals {
		// For a moment, a pod and its successor of the same name may both be there.
		if pod := signal.Ask.Pod; pod.Name == name && pod.Namespace == namespace && (f.signal == nil || byAge(f.signal, signal) < 0) {
			f.signal = signal
		}
	}
	if f.signal == nil {
		return f
	}
	for _, name := range f.signal.Pools {
		if pool := r.pools[name]; pool != nil {
			f.pools = append(f.pools, pool)
		}
	}
	switch f.signal.Reason {
	case schemas.ReasonQuotaExceeded:
		if f.limit = r.limitOf(f.signal); f.limit != nil {
			headline := state.QuotaHeadline(f.limit.Limit)
			f.line = r.lineOf(f.signal, func(other *state.Signal) bool {
				return strings.HasPrefix(other.Message, headline) && mayBeUnder(other, f.limit.Limit)
			})
		}
	case schemas.ReasonUnschedulable:
		f.line = r.lineOf(f.signal, func(other *state.Signal) bool {
			return len(other.Pools)+len(f.signal.Pools) == 0 || slices.ContainsFunc(other.Pools, func(pool string) bool { return slices.Contains(f.signal.Pools, pool) })
		})
	}
	return f
}

// limitOf goes by the pod's message, so it needs no Redis and never contradicts the pod.
func (r *records) limitOf(signal *state.Signal) *state.LimitStatus {
	names := func(limit schemas.Limit) bool {
		return mayBeUnder(signal, limit) && strings.HasPrefix(signal.Message, state.QuotaHeadline(limit))
	}
	for _, status := range r.limits {
		if names(status.Limit) {
			return status
		}
	}
	for _, queue := range r.queues {
		if limit := (schemas.Limit{Queue: queue.Name}); names(limit) {
			return &state.LimitStatus{Limit: limit, Standing: queue.Standing}
		}
	}
	return nil
}

// mayBeUnder keeps a user's name that mimics a message from passing for another limit.
func mayBeUnder(signal *state.Signal, limit schemas.Limit) bool {
	return queuepath.IsUnder(signal.Ask.Queue, limit.Queue) && (limit.User == "" || limit.User == cmp.Or(signal.Ask.User, queues.Nobody))
}

// lineOf places a pod, by priority and then age, among its rivals of the same reason.
func (r *records) lineOf(signal *state.Signal, isRival func(*state.Signal) bool) *Line {
	line := Line{Place: 1, Length: 1}
	for _, other := range r.signals {
		if other == signal || other.Reason != signal.Reason || !isRival(other) {
			continue
		}
		line.Length++
		if other.Ask.Priority > signal.Ask.Priority || other.Ask.Priority == signal.Ask.Priority && byAge(other, signal) < 0 {
			line.Place++
		}
	}
	return &line
}
