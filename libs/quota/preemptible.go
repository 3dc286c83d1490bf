package quota

import (
	"math"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// anyPriority is above every priority, and stays so under any offsets.
const anyPriority = math.MaxInt64 / 2

// reach selects the use of a resource by the pods whose priority is below one bound as a queue
// sees it, and below another as they state it.
type reach struct {
	resource     string
	seen, stated int64
}

// Preemptible is how much of a meter an ask of the queue that demands so much of it could have by preemption. It
// adds amounts up without a look at any pod, so a search for victims may find less.
func (q *Queue) Preemptible(meter *Meter, priority int32, rights state.Rights, demand int64) (amount int64) {
	outranks := rights.ByPriority && meter.UsedBelow(priority) > 0
	if !outranks && !rights.ByGuarantee || !meter.Preemptible() {
		return 0
	}
	var from *Queue
	seen, named, within := int64(priority), false, true
	for ; ; from, q = q, q.Parent {
		switch {
		case rights.ByGuarantee && named && within:
			amount += q.spareBeside(from, reach{meter.Resource, seen + 1, anyPriority})
		case outranks:
			amount += q.spareBeside(from, reach{meter.Resource, seen, int64(priority)})
		}
		if q == meter.Scope.Queue || q.Settings.PreemptionFence {
			break
		}
		n, w := q.Covers(meter.Resource, demand)
		seen, named, within = q.PriorityInParent(seen), named || n, within && w
	}
	// An ask that could preempt nobody does not count on a pod that happens to be ending.
	if amount > 0 || outranks && meter.LeavingBelow(priority) > 0 || rights.ByGuarantee && named && within {
		amount += meter.Leaving()
	}
	return amount
}

// spareBeside leaves out one child, which may be nil.
func (q *Queue) spareBeside(child *Queue, r reach) int64 {
	if child == nil {
		return q.spareInside(r)
	}
	return q.spareInside(r) - child.spare(r)
}

// spare is what a sibling could take from the queue, and is given the reach as the parent sees it.
func (q *Queue) spare(r reach) int64 {
	r.seen -= int64(q.Settings.PriorityOffset)
	if q.Settings.PriorityFence {
		if r.seen <= 0 {
			return 0
		}
		r.seen = anyPriority
	}
	amount := q.spareInside(r)
	if guaranteed := q.Settings.Guaranteed.Get(r.resource); guaranteed > 0 {
		amount = min(amount, max(0, q.staying.Get(r.resource)-guaranteed))
	}
	return amount
}

func (q *Queue) spareInside(r reach) int64 {
	amount, known := q.spareCache[r]
	if known {
		return amount
	}
	for priority, used := range q.preemptible {
		if int64(priority) < min(r.seen, r.stated) && !q.Settings.PreemptionDisabled {
			amount += used.Get(r.resource)
		}
	}
	for child := range q.children {
		amount += child.spare(r)
	}
	if q.spareCache == nil {
		q.spareCache = map[reach]int64{}
	}
	q.spareCache[r] = amount
	return amount
}

func (q *Queue) countPreemptible(load Load, change func(*resources.Tally, resources.List)) {
	if q.preemptible == nil {
		q.preemptible = map[int32]*resources.Tally{}
	}
	used := q.preemptible[load.Priority]
	if used == nil {
		used = &resources.Tally{}
		q.preemptible[load.Priority] = used
	}
	change(used, load.Requests)
	if !slices.ContainsFunc(used.View(), func(amount resources.Amount) bool { return amount.Value != 0 }) {
		delete(q.preemptible, load.Priority)
	}
}
