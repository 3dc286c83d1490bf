package budgets

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Exhaustion is one resource of one budget that is spent, for its whole queue or for some of its users.
type Exhaustion struct {
	Budget   *config.Budget
	Resource string
	Period   config.BudgetPeriod
	// Message is what a pod is told. It stays the same for as long as it is true.
	Message string
	// users is nil if it is spent for everyone.
	users map[string]bool
}

func (e *Exhaustion) hasNoHours() bool { return e.Budget.Hours[e.Resource] == 0 }

func (e *Exhaustion) stops(account cluster.Account) bool {
	return Covers(e.Budget, account.Queue) && (e.users == nil || e.users[account.User])
}

func (e *Exhaustion) describe(zone *time.Location) string {
	name, resource := "The budget "+wording.Quote(e.Budget.Name), resources.Describe(e.Resource)
	if e.hasNoHours() {
		return name + " has 0 hours of " + resource + ", so it admits none. Waiting will not help while it holds; more hours would."
	}
	whose, then := "for the queue "+e.Budget.Queue, "It renews"
	if e.Budget.PerUser() {
		whose = "for this pod's user"
	}
	if !e.Period.Renews {
		then = "It ends, and so limits nothing more,"
	}
	return name + " has no hours of " + resource + " left " + whose + ". " + then + " on " + e.Period.End.In(zone).Format("2006-01-02 at 15:04") + " (" + zone.String() + ")."
}

// Spent is the budgets that are spent on one day, those that last longest first. It is empty where there are no budgets.
type Spent []*Exhaustion

// SpentAt returns what is spent at a time. That holds until NextChange, or until the settings or the spending change.
func SpentAt(settings *config.Settings, spending *cluster.Spending, now time.Time) (spent Spent) {
	zone := settings.Ledger.Zone()
	for i := range settings.Budgets {
		budget := &settings.Budgets[i]
		period, holds := budget.PeriodAt(now, zone)
		if !holds {
			continue
		}
		for _, resource := range slices.Sorted(maps.Keys(budget.Hours)) {
			e := &Exhaustion{Budget: budget, Resource: resource, Period: period}
			if e.findIn(spending) {
				e.Message, spent = e.describe(zone), append(spent, e)
			}
		}
	}
	slices.SortStableFunc(spent, func(a, b *Exhaustion) int {
		if a.hasNoHours() || b.hasNoHours() {
			return order.TrueFirst(a.hasNoHours(), b.hasNoHours())
		}
		return b.Period.End.Compare(a.Period.End)
	})
	return spent
}

// findIn notes who has spent the hours, and reports whether anyone has.
func (e *Exhaustion) findIn(spending *cluster.Spending) bool {
	hours := e.Budget.Hours[e.Resource]
	if !e.Budget.PerUser() || e.hasNoHours() {
		return Reached(Seconds(spending, e.Budget, e.Resource, e.Period, ""), hours)
	}
	e.users = map[string]bool{}
	for stored := range figures(spending, e.Budget, e.Resource, e.Period) {
		for user, seconds := range stored {
			if user != "" && Reached(seconds, hours) {
				e.users[user] = true
			}
		}
	}
	return len(e.users) > 0
}

// NextChange returns the next midnight, since budgets begin, renew and end at no other time. It is zero if there are none.
func NextChange(settings *config.Settings, now time.Time) time.Time {
	if len(settings.Budgets) == 0 {
		return time.Time{}
	}
	zone := settings.Ledger.Zone()
	year, month, day := now.In(zone).Date()
	if next := config.Midnight(year, month, day+1, zone); next.After(now) {
		return next
	}
	// The clocks were put back across midnight, which is about to come again.
	return now.Truncate(time.Minute).Add(time.Minute)
}

// Stopping returns what keeps an account from starting a pod with these charges, or nil. Of several, it is the last to renew.
func (s Spent) Stopping(account cluster.Account, charges resources.List) *Exhaustion {
	for _, e := range s {
		if charges.Get(e.Resource) > 0 && e.stops(account) {
			return e
		}
	}
	return nil
}

// Names reports whether the account may have no more of a resource.
func (s Spent) Names(account cluster.Account, resource string) bool {
	return slices.ContainsFunc(s, func(e *Exhaustion) bool { return e.Resource == resource && e.stops(account) })
}

// Bears reports whether any of them is spent for the account.
func (s Spent) Bears(account cluster.Account) bool {
	return slices.ContainsFunc(s, func(e *Exhaustion) bool { return e.stops(account) })
}

// Difference returns what is spent in only one of the two, which must be of the same settings.
func Difference(a, b Spent) Spent { return slices.Concat(a.without(b), b.without(a)) }

func (s Spent) without(other Spent) (rest Spent) {
	byMessage := make(map[string]*Exhaustion, len(other))
	for _, e := range other {
		byMessage[e.Message] = e
	}
	for _, e := range s {
		same := byMessage[e.Message]
		if same == nil {
			rest = append(rest, e)
			continue
		}
		part := *e
		part.users = map[string]bool{}
		for user := range e.users {
			if !same.users[user] {
				part.users[user] = true
			}
		}
		if len(part.users) > 0 {
			rest = append(rest, &part)
		}
	}
	return rest
}
