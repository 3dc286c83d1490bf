package preemption

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/disruption"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Harm is what it costs to count on a pod's room.
type Harm int

// The harms, least first.
const (
	// AlreadyLeaving costs nothing, and is why there is no second round while the first is leaving.
	AlreadyLeaving Harm = iota
	// Displaced is what a placeholder is for.
	Displaced
	// NotStarted only requeues an ask.
	NotStarted
	Stopped
)

// Victim is a pod on a node whose room an ask may count on.
type Victim struct {
	*Resident
	Harm Harm
	// over is by which rights it is within reach, and Cause the one by which it was taken.
	over    state.Rights
	Cause   schemas.PreemptionCause
	Budgets []*disruption.Budget
	// An owner takes the pods that it owns with it.
	spared, owner bool

	// entails is the size of the gang that it would take with it, and Whole says that it was taken with its gang.
	entails             int
	Whole, breaksBudget bool
	// sharers are taken with it, and each of those follows. It is shielded if they cannot be.
	sharers           []*Victim
	follows, shielded bool
	// relief is how much of what the ask lacks this pod uses.
	relief float64
}

func (v *Victim) wouldBreakBudget() bool {
	return slices.ContainsFunc(v.Budgets, func(b *disruption.Budget) bool { return b.Allowed <= 0 })
}

// cost compares sets of victims, least first.
type cost struct {
	owners, brokenBudgets, spared int
	topPriority                   int64
	stopped                       int
	priorities                    int64
	notStarted                    int
}

func costOf(victims []*Victim) cost {
	c := cost{topPriority: math.MinInt64}
	for _, v := range victims {
		switch v.Harm {
		case NotStarted:
			c.notStarted++
		case Stopped:
			c.stopped++
			c.priorities += int64(v.Pod.Priority)
			c.topPriority = max(c.topPriority, int64(v.Pod.Priority))
			if v.owner {
				c.owners++
			}
			if v.breaksBudget {
				c.brokenBudgets++
			}
			if v.spared {
				c.spared++
			}
		}
	}
	return c
}

// Cheaper reports whether the first victims cost less than the others.
func Cheaper(victims, others []*Victim) bool { return costOf(victims).below(costOf(others)) }

func (a cost) below(b cost) bool {
	return cmp.Or(a.owners-b.owners, a.brokenBudgets-b.brokenBudgets, a.spared-b.spared, cmp.Compare(a.topPriority, b.topPriority),
		a.stopped-b.stopped, cmp.Compare(a.priorities, b.priorities), a.notStarted-b.notStarted) < 0
}

// compareVictims puts the next to be taken first. Among equals that is whoever relieves the most,
// which makes for few victims, then the smallest, then the one that has run for the shortest time.
func compareVictims(a, b *Victim) int {
	if sign := cmp.Or(
		order.TrueFirst(a.relief > 0, b.relief > 0), cmp.Compare(a.Harm, b.Harm), order.FalseFirst(a.owner, b.owner),
		order.FalseFirst(a.breaksBudget, b.breaksBudget), order.FalseFirst(a.spared, b.spared), cmp.Compare(a.Pod.Priority, b.Pod.Priority),
		cmp.Compare(a.entails, b.entails), cmp.Compare(b.relief, a.relief),
		order.TrueFirst(a.Pod.Requests.FitsIn(b.Pod.Requests), b.Pod.Requests.FitsIn(a.Pod.Requests)),
	); sign != 0 {
		return sign
	}
	return cluster.CompareAge(b.Pod, a.Pod)
}
