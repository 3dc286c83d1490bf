package preemption

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// trial takes victims out of the cluster and the books to see what would fit, and puts them back.
type trial struct {
	onNodes *Index
	Rights  *Rights
	book    *quota.Book
	ask     quota.Ask
	// shape is the pod that needs room, which for a gang is one member after another.
	shape *placement.Shape
	// withheld is what holds and reservations keep from it on each of its meters.
	withheld  []int64
	collected func(*placement.Node) resources.List
	// node is where the ask would run, or nil to look at quota alone. reserved is what is kept from it there.
	node     *placement.Node
	reserved resources.List
	// lacked names the resources that the ask was short of before anyone was taken.
	lacked []string
	taken  []*Victim
	// Visits counts the nodes and pods that were looked at.
	Visits int
	Doubts
}

// Doubts says why a search that failed could succeed later, though no room or quota is freed.
type Doubts struct {
	// Protected is set when a guarantee or a policy kept a pod from being taken.
	Protected bool
	// RetryAt is when a pod that could not be deleted may be chosen again, or zero.
	RetryAt time.Time
}

func (t *trial) setNode(node *placement.Node) {
	t.node, t.reserved = node, t.collected(node)
	t.noteLacks()
}

func (t *trial) noteLacks() {
	t.lacked = t.lacked[:0]
	for _, wanted := range t.shape.Requests {
		if t.node != nil && t.lackOnNode(wanted) > 0 {
			t.lacked = append(t.lacked, wanted.Name)
		}
	}
	// Guarantees name what devices are charged as, and not their classes.
	if slices.ContainsFunc(t.lacked, resources.IsAccelerator) || t.node != nil && t.onNodes.cluster.LacksDevices(t.shape, t.node) {
		for _, charged := range t.ask.Requests {
			if resources.IsDevice(charged.Name) && (t.shape.Demand != nil || t.shape.Requests.Get(charged.Name) == 0) {
				t.lacked = append(t.lacked, charged.Name)
			}
		}
	}
	for meter := range t.book.Short(t.ask) {
		t.lacked = append(t.lacked, meter.Resource)
	}
}

func (t *trial) lackOnNode(wanted resources.Amount) int64 {
	return wanted.Value - t.node.Free().Get(wanted.Name) + max(t.reserved.Get(wanted.Name), t.onNodes.on(t.node.Name).placeholderRequests.Get(wanted.Name))
}

// lacks yields the meters that will have no room for the ask even once the leaving pods have gone.
func (t *trial) lacks(yield func(*quota.Meter, int64) bool) {
	for i, meter := range t.book.Meters {
		demand := t.book.Demand(meter, t.ask.Load)
		if lack := demand + t.withheld[i] - meter.Room() - meter.Leaving(); demand > 0 && lack > 0 && !yield(meter, lack) {
			return
		}
	}
}

func (t *trial) hasRoom() bool {
	return t.node == nil || t.onNodes.Fits(t.shape, t.node, t.reserved)
}

// HasQuota reports whether the ask will have its quota once the leaving pods have gone.
func (t *trial) HasQuota() bool {
	for range t.lacks {
		return false
	}
	return true
}

func (t *trial) take(v *Victim) {
	v.lifted, v.breaksBudget = true, v.wouldBreakBudget()
	v.countInGang(-1)
	t.onNodes.cluster.Lift(v.Footprint, v.Node)
	if v.Pod.Placeholder {
		t.onNodes.on(v.Node).placeholderRequests.Subtract(v.Pod.Requests)
	}
	if v.Book != nil {
		v.Book.Refund(v.Load)
	}
	for _, b := range v.Budgets {
		b.Allowed--
	}
	t.taken = append(t.taken, v)
}

func (t *trial) putBack(v *Victim) {
	v.lifted = false
	v.countInGang(1)
	t.onNodes.cluster.Restore(v.Footprint, v.Node)
	if v.Pod.Placeholder {
		t.onNodes.on(v.Node).placeholderRequests.Add(v.Pod.Requests)
	}
	if v.Book != nil {
		v.Book.Charge(v.Load)
	}
	for _, b := range v.Budgets {
		b.Allowed++
	}
	if last := len(t.taken) - 1; t.taken[last] == v {
		t.taken = t.taken[:last]
	} else {
		t.taken = multimap.Without(t.taken, v)
	}
}

// end puts everyone back, and returns who was taken.
func (t *trial) end() []*Victim {
	taken := slices.Clone(t.taken)
	for _, v := range slices.Backward(taken) {
		t.putBack(v)
	}
	return taken
}

// takeUntil takes the least important candidates until enough holds, and reports whether it does.
func (q *Search) takeUntil(enough func() bool, candidates []*Victim) bool {
	for !enough() {
		switch next := q.leastImportant(candidates); {
		case next == nil:
			return false
		case next.entails > 0:
			q.takeWhole(next)
		default:
			next.Whole = false
			q.takeWithSharers(next)
		}
	}
	return true
}

func (q *Search) leastImportant(candidates []*Victim) (next *Victim) {
	roomy := q.hasRoom()
	q.Visits += len(candidates)
	for _, v := range candidates {
		if v.entails = 0; v.holdsGangUp() {
			v.entails = len(v.Owner.Gang().Residents)
		}
		if v.lifted || v.shielded || v.entails > 0 && slices.Contains(q.spared, v.Owner.Gang()) {
			continue
		}
		// A pod that relieves nothing can still be in the way on the node, by a port or anti-affinity.
		v.relief, v.breaksBudget = q.relief(v), v.wouldBreakBudget()
		if v.relief == 0 && roomy || next != nil && compareVictims(v, next) >= 0 {
			continue
		}
		if v.Harm > Displaced {
			if v.Cause = q.Rights.cause(v, q.lacked); v.Cause == "" {
				q.Protected = true
				continue
			}
		}
		next = v
	}
	return next
}

// reprieve puts back, last taken first, each victim without whom enough still holds. A gang that was taken whole goes back whole.
func (t *trial) reprieve(enough func() bool) {
	var weighed []*Gang
	for _, v := range slices.Backward(slices.Clone(t.taken)) {
		if v.follows {
			continue
		}
		together := append([]*Victim{v}, v.sharers...)
		if v.Whole {
			if slices.Contains(weighed, v.Owner.Gang()) {
				continue
			}
			weighed = append(weighed, v.Owner.Gang())
			together = slices.DeleteFunc(slices.Clone(t.taken), func(other *Victim) bool { return other.Owner.Gang() != v.Owner.Gang() })
		}
		for _, one := range slices.Backward(together) {
			t.putBack(one)
		}
		if enough() {
			continue
		}
		for _, one := range together {
			t.take(one)
		}
	}
}

// relief sums, over each thing that the ask lacks, the fraction of the lack that the pod uses.
func (t *trial) relief(v *Victim) (relief float64) {
	part := func(used resources.List, resource string, lack int64) float64 {
		return float64(min(used.Get(resource), lack)) / float64(lack)
	}
	if t.node != nil && v.Node == t.node.Name {
		for _, wanted := range t.shape.Requests {
			if lack := t.lackOnNode(wanted); lack > 0 {
				relief += part(v.Pod.Requests, wanted.Name, lack)
			}
		}
	}
	if v.Book == nil || v.Pod.Placeholder || v.Pod.Terminating {
		return relief
	}
	for meter, lack := range t.lacks {
		if slices.Contains(v.Book.Meters, meter) {
			relief += part(v.Load.Requests, meter.Resource, lack)
		}
	}
	return relief
}
