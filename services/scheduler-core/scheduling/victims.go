package scheduling

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/disruption"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/schemas"
)

// harm is what it costs to count on a pod's room.
type harm int

const (
	// alreadyLeaving costs nothing, and is why there is no second round while the first is leaving.
	alreadyLeaving harm = iota
	// displaced is what a placeholder is for.
	displaced
	// notStarted only requeues an ask.
	notStarted
	stopped
)

// victim is a pod on a node whose room an ask may count on.
type victim struct {
	*tracked
	harm    harm
	cause   schemas.PreemptionCause
	budgets []*disruption.Budget
	spared  bool

	taken, breaksBudget bool
	// relief is how much of what the ask lacks this pod uses.
	relief float64
}

// cost compares sets of victims, least first.
type cost struct {
	brokenBudgets, spared int
	topPriority           int64
	stopped               int
	priorities            int64
	notStarted            int
}

func costOf(victims []*victim) cost {
	c := cost{topPriority: math.MinInt64}
	for _, v := range victims {
		switch v.harm {
		case notStarted:
			c.notStarted++
		case stopped:
			c.stopped++
			c.priorities += int64(v.pod.Priority)
			c.topPriority = max(c.topPriority, int64(v.pod.Priority))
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

func (a cost) below(b cost) bool {
	return cmp.Or(a.brokenBudgets-b.brokenBudgets, a.spared-b.spared, cmp.Compare(a.topPriority, b.topPriority),
		a.stopped-b.stopped, cmp.Compare(a.priorities, b.priorities), a.notStarted-b.notStarted) < 0
}

// trial takes victims out of the cluster and the ledger to see what would fit, and puts them back.
type trial struct {
	onNodes *podIndex
	rights  *rights
	load    quota.Load
	shape   *placement.Shape
	book    *quota.Book
	// node is where the ask would run, or nil to look at quota alone.
	node  *placement.Node
	taken []*victim
	// protected is set when a guarantee kept a pod from being taken.
	protected bool
}

func (t *trial) hasRoom() bool {
	return t.node == nil || t.onNodes.fits(t.shape, t.node)
}

func (t *trial) hasQuota() bool { return t.book.Fits(t.load) }

func (t *trial) take(v *victim) {
	v.taken, v.breaksBudget = true, v.wouldBreakBudget()
	t.onNodes.cluster.Lift(v.footprint, v.node)
	if v.pod.Placeholder {
		t.onNodes.on(v.node).placeholderRequests.Subtract(v.pod.Requests)
	}
	if v.book != nil {
		v.book.Refund(quota.LoadOf(v.pod))
	}
	for _, b := range v.budgets {
		b.Allowed--
	}
	t.taken = append(t.taken, v)
}

func (t *trial) putBack(v *victim) {
	v.taken = false
	t.onNodes.cluster.Restore(v.footprint, v.node)
	if v.pod.Placeholder {
		t.onNodes.on(v.node).placeholderRequests.Add(v.pod.Requests)
	}
	if v.book != nil {
		v.book.Charge(quota.LoadOf(v.pod))
	}
	for _, b := range v.budgets {
		b.Allowed++
	}
	t.taken = multimap.Without(t.taken, v)
}

// end puts everyone back, and returns who was taken.
func (t *trial) end() []*victim {
	taken := slices.Clone(t.taken)
	for _, v := range slices.Backward(taken) {
		t.putBack(v)
	}
	return taken
}

func (v *victim) wouldBreakBudget() bool {
	return slices.ContainsFunc(v.budgets, func(b *disruption.Budget) bool { return b.Allowed <= 0 })
}

// takeUntil takes the least important candidates until enough holds, and reports whether it does.
func (t *trial) takeUntil(enough func() bool, candidates []*victim) bool {
	for !enough() {
		var next *victim
		roomy := t.hasRoom()
		for _, v := range candidates {
			if v.taken {
				continue
			}
			// A pod that relieves nothing can still be in the way on the node, by a port or anti-affinity.
			v.relief = t.relief(v)
			if v.relief == 0 && roomy {
				continue
			}
			if v.harm > displaced && !t.rights.canSpare(v.tracked) {
				t.protected = true
				continue
			}
			v.breaksBudget = v.wouldBreakBudget()
			if next == nil || compareVictims(v, next) < 0 {
				next = v
			}
		}
		if next == nil {
			return false
		}
		t.take(next)
	}
	return true
}

// reprieve puts back, last taken first, each victim without whom enough still holds.
func (t *trial) reprieve(enough func() bool) {
	for _, v := range slices.Backward(slices.Clone(t.taken)) {
		t.putBack(v)
		if !enough() {
			t.take(v)
		}
	}
}

// relief sums, over each thing that the ask lacks, the fraction of the lack that the pod uses.
func (t *trial) relief(v *victim) (relief float64) {
	part := func(resource string, lack int64) float64 {
		return float64(min(v.pod.Requests.Get(resource), lack)) / float64(lack)
	}
	if t.node != nil && v.node == t.node.Name {
		for _, wanted := range t.shape.Requests {
			if lack := wanted.Value - t.node.Free().Get(wanted.Name) + t.onNodes.on(v.node).placeholderRequests.Get(wanted.Name); lack > 0 {
				relief += part(wanted.Name, lack)
			}
		}
	}
	for meter, lack := range t.book.Short(t.load) {
		if v.book != nil && !v.pod.Placeholder && slices.Contains(v.book.Meters, meter) {
			relief += part(meter.Resource, lack)
		}
	}
	return relief
}

// compareVictims puts the next to be taken first. Among equals that is whoever relieves the most,
// which makes for few victims, then the smallest, then the one that has run for the shortest time.
func compareVictims(a, b *victim) int {
	if sign := cmp.Or(
		order.TrueFirst(a.relief > 0, b.relief > 0), cmp.Compare(a.harm, b.harm), order.TrueFirst(!a.breaksBudget, !b.breaksBudget),
		order.TrueFirst(!a.spared, !b.spared), cmp.Compare(a.pod.Priority, b.pod.Priority), cmp.Compare(b.relief, a.relief),
		order.TrueFirst(a.pod.Requests.FitsIn(b.pod.Requests), b.pod.Requests.FitsIn(a.pod.Requests)),
	); sign != 0 {
		return sign
	}
	return cluster.CompareAge(b.pod, a.pod)
}
