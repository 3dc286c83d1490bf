package server

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/budgets"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/console/report"
)

// wait tells a pod's own user how it stands. Only the budgets need Redis, and they are left out while it hangs.
func (s *API) wait(request *http.Request) (any, error) {
	uid, err := checkedUID(request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(request.Context(), redisPatience)
	defer cancel()
	var wait api.Wait
	var signal *state.Signal
	var bound bool
	now := time.Now()
	view := s.mirror.read(now, func(r *records) {
		if signal, bound = r.signals[uid], r.pods.byUID[uid].node != ""; signal != nil && !bound {
			wait = r.waitOf(signal, now)
		}
	})
	wait.View, wait.Never = view, wait.Never && !view.Stale
	switch {
	case signal != nil:
		wait.Budgets = s.allowances(ctx, signal.Ask, wait.Reason)
	case !bound:
		return nil, notWaiting(view, "UID")
	default:
		if story, _ := s.asks.Story(ctx, uid); story != nil {
			wait.Budgets = s.allowances(ctx, story.Ask, "")
		}
	}
	return wait, nil
}

// waitOf copies figures from the explanation, and none of its sentences, which name other pods.
func (r *records) waitOf(signal *state.Signal, now time.Time) api.Wait {
	explanation := r.factsOf(signal).Explain(now)
	wait := api.Wait{Reason: signal.Reason, Line: explanation.Line, Due: explanation.Due, Short: explanation.Short}
	switch signal.Reason {
	case schemas.ReasonUnschedulable:
		wait.Troubled = len(explanation.Pools) > 0 && !slices.ContainsFunc(explanation.Pools, func(pool *state.PoolStatus) bool {
			return pool.Condition != schemas.PoolStuck && pool.Condition != schemas.PoolBackedOff
		})
	case schemas.ReasonQuotaExceeded:
		denial := r.denial(signal)
		wait.Limit, wait.Never = denial.Limit, denial.Never && denial.Config == r.version
		if denial.Never {
			wait.Short = []string{denial.Resource}
		}
	case schemas.ReasonBudgetExhausted:
		if spent := r.stopping(signal, now); spent != nil {
			wait.NotBefore = spent.Period.End.UTC()
		}
	case schemas.ReasonNoMatchingPool:
		wait.Never = !r.nodes.mayRecoverFor(signal.Wanted())
	case schemas.ReasonAutoscalingDisabled:
		// Where only its queue may not ask, a node may still come for another.
		fixed := r.config != nil && !r.config.Settings.Signal.Enabled
		wait.Never = fixed && strings.HasPrefix(signal.Message, state.NoNodeCouldHold) && !r.nodes.mayRecoverFor(signal.Wanted())
	case schemas.ReasonBlocked:
		cause, barred := r.barred[signal.Ask.Pod.UID]
		wait.Never = barred && strings.HasPrefix(signal.Message, cause)
	}
	// What a gang is told may be about another member.
	if wait.Never && signal.Ask.Gang == "" && signal.Reason != schemas.ReasonQuotaExceeded {
		wait.Message = signal.Message
	}
	return wait
}

// stopping returns the spent budget that the pod was told of, or nil if that no longer holds.
func (r *records) stopping(signal *state.Signal, now time.Time) *budgets.Exhaustion {
	if r.config == nil {
		return nil
	}
	for _, spent := range budgets.SpentAt(&r.config.Settings, r.spending, now) {
		if strings.Contains(signal.Message, spent.Message) {
			return spent
		}
	}
	return nil
}

// allowances leaves out a budget whose figure is not known.
func (s *API) allowances(ctx context.Context, ask schemas.Ask, reason schemas.Reason) (found []api.Allowance) {
	answer, err := s.budgetsFor(ctx, report.BudgetQuery{Users: []string{ask.User}})
	if err != nil {
		return nil
	}
	for _, budget := range answer.Items {
		use := budget.Use[0]
		// A pod that names no model can be stopped by the budget of one.
		bears := ask.Requests[budget.Resource] > 0 || reason == schemas.ReasonBudgetExhausted && use.State == api.BudgetSpent
		if bears && use.LeftHours != nil && queuepath.IsUnder(ask.Queue, budget.Queue) {
			found = append(found, api.Allowance{
				Name: budget.Name, Per: budget.Per, Resource: budget.Resource, Hours: budget.Hours, LeftHours: *use.LeftHours, End: budget.End.UTC(), Renews: budget.Renews,
			})
		}
	}
	return found
}
