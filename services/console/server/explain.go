package server

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/console/explain"
)

const (
	// redisPatience keeps an explanation prompt while Redis hangs.
	redisPatience = time.Second
	withoutRedis  = "Redis does not answer, so the attempt and the grant are missing"
)

func (s *API) explain(request *http.Request) (any, error) {
	var f explain.Facts
	now := time.Now()
	view := s.mirror.read(now, func(r *records) { f = r.factsOf(request.PathValue("namespace"), request.PathValue("name")) })
	if f.Signal == nil {
		return nil, notWaiting(view, "name")
	}
	ctx, cancel := context.WithTimeout(request.Context(), redisPatience)
	defer cancel()
	fields, err := s.asks.Get(ctx, f.Signal.Ask.Pod.UID)
	f.Attempt, f.Grant = decoded[state.Attempt](fields[string(state.KindAttempt)]), decoded[state.Grant](fields[string(state.KindGrant)])
	explanation := f.Explain(now)
	explanation.View = view
	if err != nil {
		explanation.Incomplete = withoutRedis
	}
	explanation.SetTrace(s.traceURL)
	return explanation, nil
}

func decoded[T any](data json.RawMessage) (value *T) {
	if json.Unmarshal(data, &value) != nil {
		return nil
	}
	return value
}

// checkedTraceURL drops an address that is not fit to be handed out as a link.
func checkedTraceURL(address string, log *slog.Logger) string {
	parsed, err := url.Parse(address)
	if err == nil && parsed.Host != "" && parsed.User == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && !strings.ContainsAny(address, "?#") {
		return strings.TrimRight(parsed.String(), "/")
	}
	if address != "" {
		log.Warn("no links to traces: " + TraceVariable + " must be an http:// or https:// URL without credentials or a query")
	}
	return ""
}

func (r *records) factsOf(namespace, name string) (f explain.Facts) {
	for _, signal := range r.signals {
		// For a moment, a pod and its successor of the same name may both be there.
		if pod := signal.Ask.Pod; pod.Name == name && pod.Namespace == namespace && (f.Signal == nil || byAge(f.Signal, signal) < 0) {
			f.Signal = signal
		}
	}
	if f.Signal == nil {
		return f
	}
	for _, name := range f.Signal.Pools {
		if pool := r.pools[name]; pool != nil {
			f.Pools = append(f.Pools, pool)
		}
	}
	switch f.Signal.Reason {
	case schemas.ReasonQuotaExceeded:
		denial := r.denial(f.Signal)
		f.Limit, f.Resource = r.statusOf(denial.Limit), denial.Resource
		if f.Limit != nil {
			f.Line = r.lineOf(f.Signal, func(other *state.Signal) bool { return r.denial(other).Limit == denial.Limit })
		}
	case schemas.ReasonUnschedulable:
		f.Line = r.lineOf(f.Signal, func(other *state.Signal) bool {
			return len(other.Pools)+len(f.Signal.Pools) == 0 || slices.ContainsFunc(other.Pools, func(pool string) bool { return slices.Contains(f.Signal.Pools, pool) })
		})
	}
	return f
}

// denial returns the grant that denies a pod, or the zero grant. It comes from STATE, so it needs no Redis.
func (r *records) denial(signal *state.Signal) state.Grant {
	if grant := r.grants[signal.Ask.Pod.UID]; grant != nil && grant.Decision == state.Denied {
		return *grant
	}
	return state.Grant{}
}

// statusOf returns nil for a limit that the accountant has not reported.
func (r *records) statusOf(limit schemas.Limit) *state.LimitStatus {
	if status := r.limits[state.LimitKey(limit)]; status != nil {
		return status
	}
	if queue := r.queues[limit.Queue]; queue != nil && limit == (schemas.Limit{Queue: queue.Name}) {
		return &state.LimitStatus{Limit: limit, Standing: queue.Standing}
	}
	return nil
}

// lineOf places a pod, by priority and then age, among its rivals of the same reason.
func (r *records) lineOf(signal *state.Signal, isRival func(*state.Signal) bool) *api.Line {
	line := api.Line{Place: 1, Length: 1}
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
