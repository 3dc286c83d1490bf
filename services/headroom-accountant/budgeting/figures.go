package budgeting

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/budgets"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
)

// scope is what a budget measures. Budgets that differ only in name or hours share one.
type scope struct {
	queue, resource string
	perUser         bool
	// start is the period's, in Unix seconds.
	start int64
}

func scopeOf(budget *config.Budget, resource string, period config.BudgetPeriod) scope {
	return scope{strings.ToLower(budget.Queue), resource, budget.PerUser(), period.Start.Unix()}
}

func scopeOfStored(stored *cluster.BudgetSpending) scope {
	return scope{strings.ToLower(stored.Queue), stored.Resource, stored.PerUser, stored.Start.Unix()}
}

// spent is the seconds under one scope, by user, or under "" for a whole queue.
type spent map[string]float64

// raise keeps the larger of each two figures. Within a period none can truly fall, so a ledger that was lost refills no budget.
func (s spent) raise(other map[string]float64) {
	for user, seconds := range other {
		s[user] = max(s[user], seconds)
	}
}

// allowance is one resource of one budget, in its current period.
type allowance struct {
	scope
	budget *config.Budget
	period config.BudgetPeriod
}

func (a allowance) hours() float64 { return a.budget.Hours[a.resource] }

// Figures sums tables, for the budgets in force at one time and for fair sharing.
type Figures struct {
	settings   *config.Settings
	at         time.Time
	allowances []allowance
	spent      map[scope]spent
	byQueue    multimap.Lists[string, scope]
	recent     recent
}

func newFigures(settings *config.Settings, at time.Time) *Figures {
	f := &Figures{settings: settings, at: at, spent: map[scope]spent{}, byQueue: multimap.Lists[string, scope]{}, recent: newRecent(settings.FairShare.HalfLife)}
	for i := range settings.Budgets {
		budget := &settings.Budgets[i]
		period, holds := budget.PeriodAt(at, settings.Ledger.Zone())
		if !holds {
			continue
		}
		for _, resource := range slices.Sorted(maps.Keys(budget.Hours)) {
			s := scopeOf(budget, resource, period)
			f.allowances = append(f.allowances, allowance{s, budget, period})
			if f.spent[s] == nil {
				f.spent[s] = spent{}
				f.byQueue.Add(s.queue, s)
			}
		}
	}
	return f
}

// Query is what must be read of the ledger. Its period is empty if nothing must.
func (f *Figures) Query() ledger.Query {
	// Whatever the ledger has by the time that it is read counts.
	query := ledger.Query{Period: ledger.Period{Start: f.recent.horizon(f.at), End: f.at.AddDate(1, 0, 0)}, Hourly: f.recent.needsHours()}
	for _, a := range f.allowances {
		query.Start = alarms.Earliest(query.Start, a.period.Start)
	}
	if query.Start.IsZero() {
		return ledger.Query{}
	}
	return query
}

// Add takes in the usage of a period. Periods must come in order.
func (f *Figures) Add(period ledger.Period, table *ledger.Table) {
	f.recent.add(period, table)
	if len(f.spent) == 0 {
		return
	}
	middle := period.Middle().Unix()
	for key, row := range table.All() {
		for queue := key.Queue; queue != ""; queue = queuepath.Parent(queue) {
			for _, s := range f.byQueue[queue] {
				user, spends := budgets.Spender(key, s.perUser)
				if seconds := row.Get(ledger.Column{Measure: ledger.Used, Name: s.resource}); spends && seconds != 0 && middle >= s.start {
					f.spent[s][user] += seconds
				}
			}
		}
	}
}

// raise takes over what other figures know better, and reports whether they measure all that these do.
func (f *Figures) raise(other *Figures) (complete bool) {
	complete = f.recent.halfLife == other.recent.halfLife || f.recent.halfLife == 0
	f.recent.raise(&other.recent)
	for s, own := range f.spent {
		own.raise(other.spent[s])
		complete = complete && other.spent[s] != nil
	}
	return complete
}
