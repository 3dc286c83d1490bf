package budgets

import (
	"strings"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
)

// Scope is what a budget measures. Budgets that differ only in name or hours share one.
type Scope struct {
	Queue, Resource string
	PerUser         bool
	// Start is the period's, in Unix seconds.
	Start int64
}

// ScopeOf returns that of one resource of a budget in a period.
func ScopeOf(budget *config.Budget, resource string, period config.BudgetPeriod) Scope {
	return Scope{strings.ToLower(budget.Queue), resource, budget.PerUser(), period.Start.Unix()}
}

// Sums adds up the ledger's tables for some scopes. The zero value has none.
type Sums struct {
	// Seconds is by user, or under "" for a whole queue.
	Seconds map[Scope]map[string]float64
	byQueue multimap.Lists[string, Scope]
}

// Include has a scope summed from the next table on.
func (s *Sums) Include(scope Scope) {
	if s.Seconds == nil {
		s.Seconds, s.byQueue = map[Scope]map[string]float64{}, multimap.Lists[string, Scope]{}
	}
	if s.Seconds[scope] == nil {
		s.Seconds[scope] = map[string]float64{}
		s.byQueue.Add(scope.Queue, scope)
	}
}

// Add takes in the usage of a period, which must not lie across a scope's start.
func (s *Sums) Add(period ledger.Period, table *ledger.Table) {
	if len(s.Seconds) == 0 {
		return
	}
	middle := period.Middle().Unix()
	for key, row := range table.All() {
		for queue := key.Queue; queue != ""; queue = queuepath.Parent(queue) {
			for _, scope := range s.byQueue[queue] {
				user, spends := Spender(key, scope.PerUser)
				if seconds := row.Get(ledger.Column{Measure: ledger.Used, Name: scope.Resource}); spends && seconds != 0 && middle >= scope.Start {
					s.Seconds[scope][user] += seconds
				}
			}
		}
	}
}
