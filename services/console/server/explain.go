package server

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

	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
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

// explain tells of the pod that has the name, or else of the last that had it.
func (s *API) explain(request *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(request.Context(), redisPatience)
	defer cancel()
	var f explain.Facts
	var uid string
	name := podName{request.PathValue("namespace"), request.PathValue("name")}
	view := s.mirror.read(time.Now(), func(r *records) { f, uid = r.factsOf(r.signalOf(name)), r.pods.uids[name] })
	if f.Signal != nil {
		return s.explainWaiting(ctx, f, view), nil
	}
	if uid == "" {
		var err error
		if uid, err = s.asks.Latest(ctx, name.namespace, name.name); err != nil {
			return nil, storiesAway(view, "name")
		}
	}
	return s.explainPast(ctx, uid, view, "name")
}

func (s *API) explainWaiting(ctx context.Context, f explain.Facts, view api.View) api.Explanation {
	fields, err := s.asks.Get(ctx, f.Signal.Ask.Pod.UID)
	f.Attempt, f.Grant = decoded[state.Attempt](fields[string(state.KindAttempt)]), decoded[state.Grant](fields[string(state.KindGrant)])
	explanation := f.Explain(time.Now())
	explanation.View = view
	if err != nil {
		explanation.Incomplete = withoutRedis
	}
	explanation.SetTrace(s.traceURL)
	return explanation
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

func (r *records) signalOf(name podName) (found *state.Signal) {
	for _, signal := range r.signals {
		// For a moment, a pod and its successor of the same name may both be there.
		if pod := signal.Ask.Pod; name == (podName{pod.Namespace, pod.Name}) && (found == nil || byAge(found, signal) < 0) {
			found = signal
		}
	}
	return found
}

func (r *records) factsOf(signal *state.Signal) (f explain.Facts) {
	f.Signal = signal
	if f.Signal == nil {
		return f
	}
	f.Pools, f.Claims = r.poolsOf(signal), r.claims.describe(f.Signal.Ask.Pod)
	f.Promoted, f.Queue = r.promotions[signal.Ask.Pod.UID].At, r.queues[state.QueueKey(signal.Ask.Queue)]
	lead := r.leadOf(f.Signal)
	f.Gang, f.Needs, f.Lead = r.describeGang(r.gangs[r.members.gangOf[f.Signal.Ask.Pod.UID]]), r.needsOf(f.Signal), lead.Ask.Pod.UID
	f.Reservations, f.Guarantee = r.reservationsOf(lead), r.guaranteeOf(f.Signal)
	switch f.Signal.Reason {
	case schemas.ReasonQuotaExceeded:
		denial := r.denial(f.Signal)
		f.Limit, f.Resource = r.statusOf(denial.Limit), denial.Resource
		if f.Limit != nil {
			f.Children, f.Object = r.childrenOf(denial.Limit), r.objectsByQueue()[denial.Limit.Queue]
			f.Line = r.lineOf(lead, func(other *state.Signal) bool { return r.denial(other).Limit == denial.Limit })
		}
	case schemas.ReasonUnschedulable:
		f.Line = r.lineOf(lead, func(other *state.Signal) bool {
			return len(other.Pools)+len(f.Signal.Pools) == 0 || slices.ContainsFunc(other.Pools, func(pool string) bool { return slices.Contains(f.Signal.Pools, pool) })
		})
	}
	return f
}

// gistOf reads nothing of other pods but the lead of a gang, so a page of them costs little.
func (r *records) gistOf(signal *state.Signal, now time.Time) string {
	denial := r.denial(signal)
	return explain.Facts{
		Signal: signal, Limit: r.statusOf(denial.Limit), Resource: denial.Resource, Pools: r.poolsOf(signal), Needs: r.needsOf(signal),
		Queue: r.queues[state.QueueKey(signal.Ask.Queue)], Attempt: r.reserving[r.leadOf(signal).Ask.Pod.UID],
	}.Gist(now)
}

func (r *records) poolsOf(signal *state.Signal) (pools []*state.PoolStatus) {
	for _, name := range signal.Pools {
		if pool := r.pools[name]; pool != nil {
			pools = append(pools, pool)
		}
	}
	return pools
}

// reservationsOf returns the pod's own reservation, those that it was told of, and any on the limit that denies it.
func (r *records) reservationsOf(signal *state.Signal) (found []api.Reservation) {
	uid, limit := signal.Ask.Pod.UID, r.denial(signal).Limit
	behind := ptr.Deref(r.reserving[uid], state.Attempt{}).Behind
	for owner, attempt := range r.reserving {
		reserves, theirs := attempt.Reserves, r.signals[owner]
		if reserves != nil && theirs != nil && (owner == uid || owner == behind.Quota || owner == behind.Room ||
			slices.ContainsFunc(reserves.Quota, func(kept state.ReservedQuota) bool { return kept.Limit == limit })) {
			found = append(found, api.Reservation{Pod: theirs.Ask.Pod, Reservation: *reserves})
		}
	}
	slices.SortFunc(found, func(a, b api.Reservation) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Pod.UID, b.Pod.UID))
	})
	// No later reservation stops the pod's own.
	if own := slices.IndexFunc(found, func(reservation api.Reservation) bool { return reservation.Pod.UID == uid }); own >= 0 {
		return found[:own+1]
	}
	return found
}

// guaranteeOf returns the nearest guarantee that names something which the pod or its gang requests, or nil.
func (r *records) guaranteeOf(signal *state.Signal) *explain.Guarantee {
	if r.config == nil || !r.config.Partition.PreemptionEnabled {
		return nil
	}
	needs := r.needsOf(signal)
	requested := func(amount resources.Amount) bool {
		return signal.Ask.Requests[amount.Name] > 0 || needs.Get(amount.Name) > 0
	}
	for queue := r.queues[state.QueueKey(signal.Ask.Queue)]; queue != nil; queue = r.queues[state.QueueKey(queue.Parent)] {
		if slices.ContainsFunc(queue.Guaranteed, requested) {
			return &explain.Guarantee{Queue: queue, Delay: queues.New(r.config).Queue(signal.Ask.Queue).PreemptionDelay}
		}
	}
	return nil
}

// childrenOf returns the queues right under a queue's own limit, by name.
func (r *records) childrenOf(limit schemas.Limit) (children []*state.QueueStatus) {
	for _, queue := range r.queues {
		if (schemas.Limit{Queue: queue.Parent}) == limit {
			children = append(children, queue)
		}
	}
	slices.SortFunc(children, func(a, b *state.QueueStatus) int { return cmp.Compare(a.Name, b.Name) })
	return children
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
	if queue := r.queues[state.QueueKey(limit.Queue)]; queue != nil && limit == (schemas.Limit{Queue: queue.Name}) {
		return &state.LimitStatus{Limit: limit, Standing: queue.Standing}
	}
	return nil
}

// lineOf places a pod among its rivals of the same reason. A gang stands there as its lead,
// and no placeholder is the rival of a real pod.
func (r *records) lineOf(signal *state.Signal, isRival func(*state.Signal) bool) *api.Line {
	line := api.Line{Place: 1, Length: 1}
	for _, other := range r.signals {
		if other == signal || other.Ask.Placeholder && !signal.Ask.Placeholder || other.Reason != signal.Reason || r.leadOf(other) != other || !isRival(other) {
			continue
		}
		line.Length++
		if r.inLine(other, signal) < 0 {
			line.Place++
		}
	}
	return &line
}

// inLine orders by priority and then age. A promoted pod is first in its queue, and has the highest priority that waits there.
func (r *records) inLine(a, b *state.Signal) int {
	aPromotion, bPromotion := r.promotions[a.Ask.Pod.UID], r.promotions[b.Ask.Pod.UID]
	if a.Ask.Queue == b.Ask.Queue && !aPromotion.At.Equal(bPromotion.At) {
		return bPromotion.At.Compare(aPromotion.At)
	}
	priority := func(signal *state.Signal, promotion state.Promotion) int32 {
		if promotion.IsZero() {
			return signal.Ask.Priority
		}
		return promotion.Priority
	}
	return cmp.Or(cmp.Compare(priority(b, bPromotion), priority(a, aPromotion)), byAge(a, b))
}
