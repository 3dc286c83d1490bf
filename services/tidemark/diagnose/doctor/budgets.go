package doctor

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/budgets"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

// budgetOf returns the first budget that covers an account, or nil.
func (e *exam) budgetOf(account cluster.Account) *config.Budget {
	for i := range e.Config.Settings.Budgets {
		if budget := &e.Config.Settings.Budgets[i]; budgets.Covers(budget, account.Queue) {
			return budget
		}
	}
	return nil
}

// noteSpentBudgets finds no mistake, but whoever runs the checks may be asking why those pods get no node.
func (e *exam) noteSpentBudgets() {
	waiting := filter(e.Pods, func(pod *snapshot.Pod) bool {
		return pod.IsAsk() && pod.Condition.Reason == string(schemas.ReasonBudgetExhausted)
	})
	if len(waiting) > 0 {
		first := slices.MinFunc(waiting, func(a, b *snapshot.Pod) int { return cluster.CompareAge(a.Pod, b.Pod) })
		e.note("A spent budget keeps %s waiting, and no node would help. The oldest, %s/%s, says: %s",
			wording.Count(len(waiting), "pod"), first.Namespace, first.Name, wording.Escape(first.Condition.Message))
	}
}
