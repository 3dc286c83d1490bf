package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/budgets"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// Tally is what the ledger has of the budgets in force. Once it is filled, it may be read from any goroutine.
type Tally struct {
	zone     *time.Location
	budgets  []*tallied
	sums     budgets.Sums
	coverage ledger.Coverage
}

type tallied struct {
	*config.Budget
	period config.BudgetPeriod
	// seconds is its part of the tally's sums, by resource and then by user. A budget of the whole queue has only the user "".
	seconds map[string]map[string]float64
}

// NewTally returns an empty tally of the budgets that hold at a time.
func NewTally(settings *config.Settings, now time.Time) *Tally {
	t := &Tally{zone: settings.Ledger.Zone()}
	for at := range settings.Budgets {
		b := &tallied{Budget: &settings.Budgets[at], seconds: map[string]map[string]float64{}}
		var holds bool
		if b.period, holds = b.PeriodAt(now, t.zone); !holds {
			continue
		}
		for resource := range b.Hours {
			scope := budgets.ScopeOf(b.Budget, resource, b.period)
			t.sums.Include(scope)
			b.seconds[resource] = t.sums.Seconds[scope]
		}
		t.budgets = append(t.budgets, b)
	}
	return t
}

// Fill reads the ledger once, from the earliest start. Every period starts with a day, so no table lies across a start.
func (t *Tally) Fill(read func(ledger.Query, func(ledger.Period, *ledger.Table)) (ledger.Coverage, error)) (err error) {
	if len(t.budgets) == 0 {
		return nil
	}
	first := slices.MinFunc(t.budgets, func(a, b *tallied) int { return a.period.Start.Compare(b.period.Start) })
	last := slices.MaxFunc(t.budgets, func(a, b *tallied) int { return a.period.End.Compare(b.period.End) })
	t.coverage, err = read(ledger.Query{Period: ledger.Period{Start: first.period.Start, End: last.period.End}}, t.sums.Add)
	return err
}

// BudgetQuery says whose use of the budgets per user is wanted: that of some users, or else of those who have used most.
type BudgetQuery struct {
	Users []string
	Limit int
}

// Budgets takes the larger of the tally and the last known spending. If the ledger is unreadable, the tally must be empty.
func (t *Tally) Budgets(query BudgetQuery, spending *cluster.Spending, unreadable error, now time.Time) api.Budgets {
	answer := api.Budgets{Timezone: t.zone.String(), Through: t.coverage.Through.UTC(), Notes: []string{}}
	answer.Items = []api.Budget{}
	for _, b := range t.budgets {
		for _, resource := range slices.Sorted(maps.Keys(b.Hours)) {
			answer.Items = append(answer.Items, b.item(resource, query, spending, unreadable == nil))
		}
	}
	answer.Total = len(answer.Items)
	switch {
	case len(t.budgets) == 0:
	case unreadable != nil:
		answer.LedgerError = unreadable.Error()
		answer.Notes = append(answer.Notes, fmt.Sprintf("These are the last known figures, which are kept from %d%% of a budget on. The ledger cannot be read: %s.", cluster.WarnAtPercent, unreadable))
	default:
		answer.Notes = append(answer.Notes, shortfalls(t.coverage, t.zone, now)...)
	}
	return answer
}

func (b *tallied) item(resource string, query BudgetQuery, spending *cluster.Spending, readable bool) api.Budget {
	item := api.Budget{
		Name: b.Name, Queue: b.Queue, Per: b.Per, Period: b.Period, Resource: resource, Hours: b.Hours[resource],
		Start: b.period.Start, End: b.period.End, Renews: b.period.Renews,
	}
	useOf := func(user string) api.BudgetUse {
		return budgetUse(user, b.seconds[resource][user], budgets.Seconds(spending, b.Budget, resource, b.period, user), item.Hours, readable)
	}
	if b.PerUser() {
		for _, user := range b.usersOf(resource, spending) {
			if use := useOf(user); use.UsedHours != nil && *use.UsedHours > 0 {
				item.Use, item.Users = append(item.Use, use), item.Users+1
				if use.State == api.BudgetSpent {
					item.SpentUsers++
				}
			}
		}
		slices.SortFunc(item.Use, func(a, b api.BudgetUse) int {
			return cmp.Or(cmp.Compare(*b.UsedHours, *a.UsedHours), strings.Compare(a.User, b.User))
		})
		item.Use = slices.Clone(item.Use[:min(len(item.Use), query.Limit)])
		if len(query.Users) > 0 {
			item.Use = nil
		}
		for _, user := range query.Users {
			item.Use = append(item.Use, useOf(user))
		}
	}
	if len(item.Use) == 0 {
		item.Use = []api.BudgetUse{useOf("")}
	}
	return item
}

// usersOf returns all who may have used a resource, in no order.
func (b *tallied) usersOf(resource string, spending *cluster.Spending) []string {
	users := maps.Clone(b.seconds[resource])
	for _, stored := range cmp.Or(spending, &cluster.Spending{}).Budgets {
		maps.Copy(users, stored.Seconds)
	}
	delete(users, "")
	return slices.Collect(maps.Keys(users))
}

func budgetUse(user string, counted, stored, hours float64, readable bool) api.BudgetUse {
	seconds := max(counted, stored)
	// The stored figure is a moment ahead of the ledger when it is written, which is no sign of a loss.
	use := api.BudgetUse{User: user, State: api.BudgetOpen, LastKnown: stored > counted*1.01}
	switch {
	case budgets.Reached(seconds, hours):
		use.State = api.BudgetSpent
	case budgets.NearlyReached(seconds, hours):
		use.State = api.BudgetNearlySpent
	case !readable && stored == 0:
		use.State = api.BudgetUnknown
	}
	if readable || stored > 0 {
		use.UsedHours, use.LeftHours = new(seconds/secondsPerHour), new(max(0, hours-seconds/secondsPerHour))
	}
	return use
}

// LayBudgets lays budgets out for people.
func LayBudgets(answer *api.Budgets) Sheet {
	zone, _ := loadZone(answer.Timezone)
	sheet := Sheet{Names: 6}
	for _, title := range []string{"budget", "queue", "for", "period", "state", "unit", "hours", "used", "left"} {
		sheet.Header = append(sheet.Header, Heading{Title: title})
	}
	for _, b := range answer.Items {
		u := unitOf(b.Resource).plainly()
		hours := func(value *float64) string {
			if value == nil {
				return "?"
			}
			return rounded(*value/u.size, decimalsFor(cmp.Or(b.Hours/u.size, 1)))
		}
		end := b.End.In(cmp.Or(zone, time.UTC))
		period := b.Period + ", renews " + end.Format("Mon 2 Jan")
		if !b.Renews {
			period = "through " + end.Add(-time.Second).Format("Mon 2 Jan 2006")
		}
		for _, use := range b.Use {
			whose, state := cmp.Or(use.User, "(each user)"), string(use.State)
			if b.Per != "user" {
				whose = "(the queue)"
			}
			if use.LastKnown {
				state += " (last known)"
			}
			sheet.Rows = append(sheet.Rows, []string{b.Name, b.Queue, whose, period, state, u.title(), hours(&b.Hours), hours(use.UsedHours), hours(use.LeftHours)})
		}
	}
	return sheet
}
