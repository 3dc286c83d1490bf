// Package budgets says which budgets are spent, by comparing the stored figures with the hours in the configuration.
// It is pure, and every service that asks gets the same answer.
package budgets

import (
	"iter"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
)

// Covers reports whether what a queue uses counts toward a budget.
func Covers(budget *config.Budget, queue string) bool { return queuepath.IsUnder(queue, budget.Queue) }

// Seconds returns what is stored for one resource of a budget in a period, or 0. The spending may be nil.
// The user matters only to a budget per user.
func Seconds(spending *cluster.Spending, budget *config.Budget, resource string, period config.BudgetPeriod, user string) (seconds float64) {
	if !budget.PerUser() {
		user = ""
	}
	for stored := range figures(spending, budget, resource, period) {
		seconds = max(seconds, stored[user])
	}
	return seconds
}

// Reached reports whether so many seconds use up the hours.
func Reached(seconds, hours float64) bool { return seconds >= hours*3600 }

// NearlyReached reports whether so many seconds are the part of the hours at which people are told.
func NearlyReached(seconds, hours float64) bool {
	return Reached(seconds, hours*cluster.WarnAtPercent/100)
}

// figures goes by what was measured and not by a budget's name, so that renaming one does not refill it.
func figures(spending *cluster.Spending, budget *config.Budget, resource string, period config.BudgetPeriod) iter.Seq[map[string]float64] {
	return func(yield func(map[string]float64) bool) {
		if spending == nil {
			return
		}
		for i := range spending.Budgets {
			stored := &spending.Budgets[i]
			applies := stored.Resource == resource && stored.PerUser == budget.PerUser() && stored.Start.Equal(period.Start) && strings.EqualFold(stored.Queue, budget.Queue)
			if applies && !yield(stored.Seconds) {
				return
			}
		}
	}
}
