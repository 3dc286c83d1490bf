package preemption

import (
	"iter"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// plansCompared is how many nodes' victims are compared in full. After that a search looks only
// at nodes that could do with less important ones.
const plansCompared = 64

// podsCompared is how many pods are compared to free quota. A search looks at more only if those
// do not free enough, or are a last choice.
const podsCompared = 256

// Plan is where an ask would run, and who must leave first.
type Plan struct {
	Node    *placement.Node
	Victims []*Victim
}

// Search looks for the cheapest plan for one ask.
type Search struct {
	trial
	protections *Protections
	now         time.Time
	// OnlyLeaving counts on no pod but those that are already going.
	OnlyLeaving bool
	// constrained is set when a node had room enough, and still did not fit the ask.
	constrained bool
	// own is the ask's gang, whose members it does not take. spared lists the gangs that it may not take whole.
	own     *Gang
	spared  []*Gang
	kept    []*Victim
	sharers func(*Resident) []*Resident
}

// Ask is what a search is for.
type Ask struct {
	quota.Ask
	Book  *quota.Book
	Shape *placement.Shape
	// Gang is its own, or nil.
	Gang *Gang
	// Collected is the free room on a node that a reservation keeps from it.
	Collected func(*placement.Node) resources.List
	// Sharers returns the pods to which the charges for a pod's claims would pass.
	Sharers func(*Resident) []*Resident
}

// NewSearch returns a search that has looked at nothing.
func NewSearch(x *Index, p *Protections, ask Ask, r *Rights, now time.Time) *Search {
	return &Search{
		trial:       trial{onNodes: x, Rights: r, book: ask.Book, shape: ask.Shape, ask: ask.Ask, withheld: Withheld(ask.Book, ask.Ask), collected: ask.Collected},
		protections: p, now: now, own: ask.Gang, sharers: ask.Sharers,
	}
}

// Withheld returns, for each of a book's meters, how much of its room an ask may not use.
func Withheld(book *quota.Book, ask quota.Ask) (withheld []int64) {
	for _, meter := range book.Meters {
		withheld = append(withheld, meter.Room()-meter.RoomFor(ask))
	}
	return withheld
}

// MayFindRoom reports whether any pod at all might give way.
func (q *Search) MayFindRoom() bool {
	return q.onNodes.everywhere.lowest() < q.Rights.Reach() || len(q.onNodes.placeholders) > 0 && !q.ask.Placeholder
}

// candidates returns those of the pods whose room the ask may count on, and whether it has a
// right to any. A pod that is leaving anyway is counted on without one.
func (q *Search) candidates(pods []*Resident) (candidates []*Victim, entitled bool) {
	q.Visits += len(pods)
	for _, t := range pods {
		if t.lifted || q.own != nil && t.Owner.Gang() == q.own && !t.Pod.Terminating {
			continue
		}
		var over state.Rights
		if !t.Pod.Placeholder {
			over = q.Rights.over(t)
		}
		reached := over != state.Rights{} || t.Pod.Placeholder && !q.ask.Placeholder
		switch {
		case t.Pod.Terminating && t.Overdue(q.now), t.Load.Phase == quota.Lost:
			continue
		case t.Pod.Terminating:
			candidates = append(candidates, &Victim{Resident: t, Harm: AlreadyLeaving})
		case !reached || q.OnlyLeaving:
			// Its priority would have the ask woken for nothing whenever the node has room.
			q.Protected = q.Protected || q.Rights.ByPriority && t.Pod.Priority < q.ask.Priority && !t.Pod.PerNode
			continue
		case t.UndeletableUntil.After(q.now):
			q.Protected, q.RetryAt = true, alarms.Earliest(q.RetryAt, t.UndeletableUntil)
			continue
		case t.Pod.Placeholder:
			candidates = append(candidates, &Victim{Resident: t, Harm: Displaced, Cause: schemas.PreemptedAsPlaceholder})
		case t.Owner.Revocable():
			candidates = append(candidates, &Victim{Resident: t, Harm: NotStarted, over: over})
		default:
			candidates = append(candidates, &Victim{
				Resident: t, Harm: Stopped, over: over, Budgets: q.protections.Budgets.Covering(t.Pod),
				spared: q.protections.asksToBeSpared(t.Pod), owner: q.protections.ownsPods(t.Pod),
			})
		}
		entitled = entitled || reached
	}
	return candidates, entitled
}

// FirstShort returns the most specific meter that has no room for the ask, or nil.
func (q *Search) FirstShort() *quota.Meter {
	for meter := range q.book.Short(q.ask) {
		return meter
	}
	return nil
}

func (q *Search) preemptible(meter *quota.Meter) int64 {
	book := q.book
	return book.Queue.Preemptible(meter, q.ask.Priority, q.Rights.Rights, book.Demand(meter, q.ask.Load))
}

// BeyondReach returns a meter that no victims could relieve, as far as sums can tell, or nil.
func (q *Search) BeyondReach() *quota.Meter {
	for meter, lack := range q.book.Short(q.ask) {
		// A pod that is reclaimed for one resource frees others too, which the sums leave out.
		if !meter.Preemptible() || meter.Used < lack || !q.Rights.reclaims && q.preemptible(meter) < lack {
			q.Protected = meter.UsedBelow(q.Rights.Reach()) >= lack
			return meter
		}
	}
	return nil
}

// SumsSuffice reports whether the accountant would find that preemption could give the ask its quota.
func (q *Search) SumsSuffice() bool {
	for meter, lack := range q.book.Short(q.ask) {
		if q.preemptible(meter) < lack {
			return false
		}
	}
	return true
}

// QuotaCandidates returns the pods that could free the quota that the ask lacks, beyond what leaving
// pods will. If even all of them would not, it returns the meter that stays short.
func (q *Search) QuotaCandidates() (candidates []*Victim, short *quota.Meter) {
	var widest *quota.Meter
	entitled := false
	for meter := range q.book.Short(q.ask) {
		if !meter.Preemptible() {
			return nil, meter
		}
		widest, entitled = meter, entitled || q.preemptible(meter) > 0
	}
	if widest == nil || entitled && q.HasQuota() {
		return nil, nil
	}
	q.noteLacks()
	for count := podsCompared; ; count *= 8 {
		pods, all := q.onNodes.leastUnder(widest.Scope.Queue, q.Rights.Reach(), count)
		candidates, reached := q.candidates(pods)
		short = widest
		if reached && q.takeUntil(q.HasQuota, candidates) {
			short = nil
		}
		for meter := range q.lacks {
			short = meter
			break
		}
		if c := costOf(q.end()); all || short == nil && c.owners+c.brokenBudgets+c.spared == 0 {
			return candidates, short
		}
	}
}

// makeRoom returns the fewest and least important candidates without whom the node would fit the ask.
func (q *Search) makeRoom(node *placement.Node, candidates []*Victim) (victims []*Victim, enough bool) {
	q.setNode(node)
	enough = q.takeUntil(q.hasRoom, candidates)
	if enough {
		q.reprieve(q.hasRoom)
	} else if q.shape.Requests.FitsIn(node.Free()) {
		q.constrained = true
	}
	return q.end(), enough
}

// CheapestRoom returns the node on which room costs least, with its victims.
func (q *Search) CheapestRoom(nodes iter.Seq[*placement.Node]) (best Plan) {
	var bestCost cost
	shape, reach := q.shape, q.Rights.Reach()
	plans, justified := 0, q.OnlyLeaving || len(q.kept) > 0
	for node := range nodes {
		q.Visits++
		if !shape.Class.Admits(node) {
			continue
		}
		here := q.onNodes.on(node.Name)
		if here.leaving == 0 && !q.OnlyLeaving {
			settled := plans >= plansCompared && bestCost.owners+bestCost.brokenBudgets == 0 && int64(here.lowest()) >= bestCost.topPriority
			if settled && justified || !shape.Size.Within(node.Room().Plus(here.below(reach))) {
				continue
			}
			if here.lowest() >= reach && here.placeholders == 0 {
				q.constrained = q.constrained || shape.Requests.FitsIn(node.Free())
				continue
			}
		}
		candidates, entitled := q.candidates(here.pods)
		if victims, enough := q.makeRoom(node, candidates); enough {
			plans, justified = plans+1, justified || entitled
			if c := costOf(victims); best.Node == nil || c.below(bestCost) {
				best, bestCost = Plan{node, victims}, c
			}
		}
	}
	// An ask that could preempt nobody does not wait for a pod that happens to be ending. It is marked.
	q.node = nil
	if !justified {
		q.constrained = q.constrained || best.Node != nil
		return Plan{}
	}
	return best
}

// AddQuota completes a plan that has room with the victims that its quota needs.
func (q *Search) AddQuota(p Plan, candidates []*Victim) Plan {
	q.setNode(p.Node)
	for _, v := range p.Victims {
		q.take(v)
	}
	isTaken := func(c *Victim) bool {
		return slices.ContainsFunc(p.Victims, func(v *Victim) bool { return v.Resident == c.Resident })
	}
	candidates = slices.DeleteFunc(candidates, isTaken)
	both := func() bool { return q.HasQuota() && q.hasRoom() }
	// The node was chosen as if it had no placeholders, so some may have to go too.
	onNode, _ := q.candidates(q.onNodes.on(p.Node.Name).pods)
	onNode = slices.DeleteFunc(onNode, func(c *Victim) bool { return !c.Pod.Placeholder || isTaken(c) })
	enough := q.takeUntil(q.HasQuota, candidates) && q.takeUntil(q.hasRoom, onNode)
	if enough {
		q.reprieve(both)
	}
	victims := q.end()
	if enough {
		return Plan{p.Node, victims}
	}
	q.Protected = true
	return Plan{}
}
