package scheduling

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/budgets"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// An ask whose budget is spent is in a group that says so by its key. Such a group has no grant, hold,
// reservation or joining node, and is tried only to see whether another model would do.

// budgetView is which budgets are spent.
type budgetView struct {
	spending *cluster.Spending
	spent    budgets.Spent
	// spent holds from asOf until due, unless it is stale. Due is zero if there are no budgets.
	asOf, due time.Time
	stale     bool
}

// stopping returns what a pod with these charges is told of its budget, or "" if that admits it.
func (v *budgetView) stopping(pod *cluster.Pod, account cluster.Account, charges resources.List) string {
	if e := v.spent.Stopping(budgets.AccountFor(pod, account), charges); e != nil {
		return e.Message
	}
	return ""
}

// spentFor is stopping for an ask. A budget stops nothing, so it spares the members without which a gang that runs would be stopped.
func (s *Scheduler) spentFor(t *tracked, account cluster.Account, charges resources.List) string {
	if len(s.budgets.spent) == 0 || t.standsFor != nil && t.standsFor.party.mends {
		return ""
	}
	return s.budgets.stopping(t.Pod, account, charges)
}

// lacksMembers reports whether a gang that runs has lost or declared some. A higher minimum than it started with is not that.
func (n *gang) lacksMembers() bool { return n.started && (n.run.broken || n.vacancies.keepsDeclared()) }

// neededWithinBudget leaves out of a party that budgets spare those who are needed only for a raised minimum. They then ask by themselves.
func (s *Scheduler) neededWithinBudget(n *gang) []*cluster.Pod {
	call, floor := &n.call, n.run.floor
	if floor == 0 || call.Minimum <= floor || !n.lacksMembers() || !s.budgets.spent.Bears(n.account) {
		return call.Needed
	}
	has := call.Minimum + call.Spare
	return call.Needed[:min(len(call.Needed), max(0, floor-has))]
}

// outOfBudget reports whether an assumed pod's budget has run out while it can still be taken back.
func (s *Scheduler) outOfBudget(t *tracked) bool {
	return len(s.budgets.spent) > 0 && t.Revocable() && s.budgets.stopping(t.Pod, t.binding.account, t.Pod.Charges()) != ""
}

// followBudgets takes in new figures, new hours and the start of a day.
func (s *Scheduler) followBudgets() {
	v := &s.budgets
	if s.policy.Config == nil || !v.stale && (v.due.IsZero() || s.now.Before(v.due) && !s.now.Before(v.asOf)) {
		return
	}
	before, settings := v.spent, &s.policy.Config.Settings
	// Round drops the monotonic reading, so that a wall clock which is put back is noticed.
	v.spent, v.asOf, v.due, v.stale = budgets.SpentAt(settings, v.spending, s.now), s.now.Round(0), budgets.NextChange(settings, s.now), false
	if !s.counting() { // new settings come with a recount
		return
	}
	if news := budgets.Difference(before, v.spent); len(news) > 0 {
		s.reviewBudgets(news)
	}
}

// reviewBudgets looks at every group, and at the pods of only those that the news bears on.
func (s *Scheduler) reviewBudgets(news budgets.Spent) {
	var changed []*askGroup
	for _, g := range s.waiting.groups {
		if news.Bears(budgets.AccountFor(g.Turn.Pod, g.book.Account)) {
			changed = append(changed, g)
		}
	}
	slices.SortFunc(changed, func(a, b *askGroup) int { return oldestFirst(a.asks.First(), b.asks.First()) })
	for _, g := range changed {
		s.reviewBudget(g)
	}
	var nominees []*tracked
	for _, ofShape := range s.nominees.byShape {
		nominees = slices.AppendSeq(nominees, maps.Keys(ofShape))
	}
	slices.SortFunc(nominees, oldestFirst)
	s.review(nominees...)
	var launching []*gang
	for _, n := range s.gangs.byID {
		if n.launch != nil {
			launching = append(launching, n)
		}
	}
	slices.SortFunc(launching, func(a, b *gang) int { return strings.Compare(a.id.Key(), b.id.Key()) })
	for _, n := range launching {
		s.gangs.touch(n)
	}
}

func (s *Scheduler) reviewBudget(g *askGroup) {
	first := g.asks.First()
	s.gangs.touch(g.gang)
	switch {
	case s.spentFor(first, g.book.Account, first.Pod.Charges()) != g.spent:
		for _, t := range slices.Collect(g.asks.All()) {
			s.endReservation(t)
			s.move(t, nil)
		}
	case g.gang != nil || s.devices.Models(first.Pod) != nil:
		s.waiting.Wake(g.Group)
	}
}

// awaitBudget sets a group aside until its budget changes, or another model has something to offer.
func (s *Scheduler) awaitBudget(g *askGroup) {
	s.waiting.SetAside(g.Group)
	s.watchOtherModels(g)
	s.setVerdict(g, verdict{outcome: state.BudgetExhausted, message: g.spent})
}
