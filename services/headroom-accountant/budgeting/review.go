package budgeting

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/budgets"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const wholePercent = 100

// levels has, by user, the percentage of one allowance that was last told.
type levels map[string]int

// level is the highest percentage that so many seconds have reached: 0, cluster.WarnAtPercent or the whole.
func (a allowance) level(seconds float64) int {
	switch {
	case a.hours() == 0: // It needs no figures, and nobody can come near it.
		return 0
	case budgets.Reached(seconds, a.hours()):
		return wholePercent
	case budgets.NearlyReached(seconds, a.hours()):
		return cluster.WarnAtPercent
	default:
		return 0
	}
}

// review finds who has reached a level, and whether what is stored says so.
func (b *Bursar) review() (reached []schemas.BudgetReached, _ *cluster.Spending) {
	stored, outdated := map[budgets.Scope]cluster.BudgetSpending{}, false
	for i := 0; b.stored != nil && i < len(b.stored.Budgets); i++ {
		// The figures of a budget that was removed stay to the end of its period, in case it comes back.
		if entry := b.stored.Budgets[i]; entry.End.After(b.figures.at) || b.figures.sums.Seconds[scopeOfStored(&entry)] != nil {
			stored[scopeOfStored(&entry)] = entry
		} else {
			outdated = true
		}
	}
	wanted, told := maps.Clone(stored), map[string]levels{}
	for _, a := range b.figures.allowances {
		key := fmt.Sprint(a.budget.Name, a.Scope)
		before, known := b.told[key]
		entry := cluster.BudgetSpending{
			Name: a.budget.Name, Queue: a.Queue, PerUser: a.PerUser, Resource: a.Resource, Start: a.period.Start, End: a.period.End, Seconds: map[string]float64{},
		}
		maps.Copy(entry.Seconds, wanted[a.Scope].Seconds)
		told[key] = levels{}
		for user, seconds := range b.near(a) {
			level, storedLevel := a.level(seconds), a.level(stored[a.Scope].Seconds[user])
			entry.Seconds[user], told[key][user], outdated = seconds, level, outdated || level > storedLevel
			if known {
				storedLevel = before[user]
			}
			for _, percent := range []int{cluster.WarnAtPercent, wholePercent} {
				if storedLevel < percent && percent <= level {
					reached = append(reached, a.event(user, seconds, percent))
				}
			}
		}
		if len(entry.Seconds) > 0 {
			wanted[a.Scope] = entry
		}
	}
	if b.told = told; !outdated {
		return reached, nil
	}
	return reached, &cluster.Spending{Budgets: slices.SortedFunc(maps.Values(wanted), func(x, y cluster.BudgetSpending) int {
		return strings.Compare(fmt.Sprint(scopeOfStored(&x)), fmt.Sprint(scopeOfStored(&y)))
	})}
}

// near yields, in order, the users who have reached a level, with their seconds as they are stored.
func (b *Bursar) near(a allowance) iter.Seq2[string, float64] {
	near := map[string]float64{}
	for user, seconds := range b.figures.sums.Seconds[a.Scope] {
		if seconds = math.Floor(seconds*10) / 10; a.level(seconds) > 0 {
			near[user] = seconds
		}
	}
	return func(yield func(string, float64) bool) {
		for _, user := range slices.Sorted(maps.Keys(near)) {
			if !yield(user, near[user]) {
				return
			}
		}
	}
}

func (a allowance) event(user string, seconds float64, percent int) schemas.BudgetReached {
	return schemas.BudgetReached{
		Budget: a.budget.Name, Queue: a.Queue, User: user, Resource: a.Resource, Percent: percent,
		Hours: a.hours(), UsedHours: seconds / time.Hour.Seconds(), PeriodStart: a.period.Start, PeriodEnd: a.period.End, Renews: a.period.Renews,
	}
}

// Announcement gives the event an id that any accountant would. It has a digest of the names, which may be any text.
func Announcement(event schemas.BudgetReached, now time.Time) state.Announcement {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %v", event.Budget, event.Queue, event.User, event.Resource, event.Hours))
	return state.Announcement{ID: fmt.Sprintf("%x.%s.%d.%d", digest[:16], event.EventName(), event.PeriodStart.Unix(), event.Percent), Time: now, Data: event}
}
