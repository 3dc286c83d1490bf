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
)

func scopeOfStored(stored *cluster.BudgetSpending) budgets.Scope {
	return budgets.Scope{Queue: strings.ToLower(stored.Queue), Resource: stored.Resource, PerUser: stored.PerUser, Start: stored.Start.Unix()}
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
	budgets.Scope
	budget *config.Budget
	period config.BudgetPeriod
}

func (a allowance) hours() float64 { return a.budget.Hours[a.Resource] }

// Figures sums tables, for the budgets in force at one time and for fair sharing.
type Figures struct {
	settings   *config.Settings
	at         time.Time
	allowances []allowance
	sums       budgets.Sums
	recent     recent
}

func newFigures(settings *config.Settings, at time.Time) *Figures {
	f := &Figures{settings: settings, at: at, recent: newRecent(settings.FairShare.HalfLife)}
	for i := range settings.Budgets {
		budget := &settings.Budgets[i]
		period, holds := budget.PeriodAt(at, settings.Ledger.Zone())
		if !holds {
			continue
		}
		for _, resource := range slices.Sorted(maps.Keys(budget.Hours)) {
			s := budgets.ScopeOf(budget, resource, period)
			f.allowances = append(f.allowances, allowance{s, budget, period})
			f.sums.Include(s)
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
	f.sums.Add(period, table)
}

// raise takes over what other figures know better, and reports whether they measure all that these do.
func (f *Figures) raise(other *Figures) (complete bool) {
	complete = f.recent.halfLife == other.recent.halfLife || f.recent.halfLife == 0
	f.recent.raise(&other.recent)
	for s, own := range f.sums.Seconds {
		spent(own).raise(other.sums.Seconds[s])
		complete = complete && other.sums.Seconds[s] != nil
	}
	return complete
}
