package scheduling

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// plansCompared is how many nodes' victims are compared in full. After that a search looks only
// at nodes that could do with less important ones.
const plansCompared = 64

// plan is where an ask would run, and who must leave first.
type plan struct {
	node    *placement.Node
	victims []*victim
}

// search looks for the cheapest plan for one ask.
type search struct {
	trial
	protections *protections
	now         time.Time
	// onlyLeaving counts on no pod but those that are already going.
	onlyLeaving bool
}

func (s *Scheduler) newSearch(t *tracked, r *rights) *search {
	return &search{
		trial:       trial{onNodes: &s.onNodes, rights: r, load: t.group.load(), shape: t.group.shape, book: t.group.book},
		protections: &s.protections, now: s.now,
	}
}

// reach is the priority below which the ask may find victims.
func (q *search) reach() int32 {
	switch {
	case q.rights.byGuarantee:
		return math.MaxInt32 // offsets can put any pod's priority within reach
	case q.rights.byPriority:
		return q.rights.asker.Priority
	default:
		return nobody
	}
}

// candidates returns those of the pods whose room the ask may count on, and whether it has a
// right to any. A pod that is leaving anyway is counted on without one.
func (q *search) candidates(pods []*tracked) (candidates []*victim, entitled bool) {
	for _, t := range pods {
		cause := q.rights.cause(t)
		switch {
		case t.pod.Terminating && t.overdue(q.now):
			continue
		case t.pod.Terminating:
			candidates = append(candidates, &victim{tracked: t, harm: alreadyLeaving})
		case cause == "" || q.onlyLeaving:
			continue
		case t.undeletableUntil.After(q.now):
			q.protected = true
			continue
		case t.pod.Placeholder:
			candidates = append(candidates, &victim{tracked: t, harm: displaced, cause: cause})
		case t.revocable():
			candidates = append(candidates, &victim{tracked: t, harm: notStarted})
		default:
			candidates = append(candidates, &victim{
				tracked: t, harm: stopped, cause: cause, budgets: q.protections.budgets.Covering(t.pod), spared: q.protections.asksToBeSpared(t.pod),
			})
		}
		entitled = entitled || cause != ""
	}
	return candidates, entitled
}

// quotaCandidates returns the pods that could free the quota that the ask lacks. If even all of
// them would not, it returns the meter that stays short.
func (q *search) quotaCandidates() (candidates []*victim, short *quota.Meter) {
	var widest *quota.Meter
	for meter, lack := range q.book.Short(q.load) {
		if !meter.Preemptible() || !q.onlyLeaving && meter.UsedBelow(q.reach()) < lack {
			return nil, meter
		}
		widest = meter
	}
	if widest == nil {
		return nil, nil
	}
	top := q.book.Queue
	for top.Settings.Path != widest.Scope.Limit.Queue {
		top = top.Parent
	}
	var pods []*tracked
	for queue, inQueue := range q.onNodes.byQueue {
		if top.Contains(queue) {
			pods = append(pods, inQueue...)
		}
	}
	pods = slices.DeleteFunc(pods, func(t *tracked) bool { return t.pod.Placeholder })
	slices.SortFunc(pods, oldestFirst)
	candidates, entitled := q.candidates(pods)
	if !entitled && !q.onlyLeaving {
		return nil, widest
	}
	defer q.end()
	enough := q.takeUntil(q.hasQuota, candidates)
	if !enough {
		for meter := range q.book.Short(q.load) {
			return nil, meter
		}
	}
	return candidates, nil
}

// makeRoom returns the fewest and least important candidates without whom the node would fit the ask.
func (q *search) makeRoom(node *placement.Node, candidates []*victim) (victims []*victim, enough bool) {
	q.node = node
	enough = q.takeUntil(q.hasRoom, candidates)
	if enough {
		q.reprieve(q.hasRoom)
	}
	return q.end(), enough
}

// cheapestRoom returns the node on which room costs least, with its victims.
func (q *search) cheapestRoom(nodes iter.Seq[*placement.Node]) (best plan) {
	var bestCost cost
	plans, justified := 0, q.onlyLeaving
	for node := range nodes {
		here := q.onNodes.on(node.Name)
		if here.leaving == 0 && !q.onlyLeaving {
			settled := plans >= plansCompared && bestCost.brokenBudgets == 0 && int64(here.lowest()) >= bestCost.topPriority
			if settled && justified || here.lowest() >= q.reach() && here.placeholders == 0 || !q.shape.Size.Within(node.Room().Plus(here.below(q.reach()))) {
				continue
			}
		}
		if !q.shape.Class.Admits(node) {
			continue
		}
		candidates, entitled := q.candidates(here.pods)
		if victims, enough := q.makeRoom(node, candidates); enough {
			plans, justified = plans+1, justified || entitled
			if c := costOf(victims); best.node == nil || c.below(bestCost) {
				best, bestCost = plan{node, victims}, c
			}
		}
	}
	// An ask that could preempt nobody does not wait for a pod that happens to be ending. It is marked.
	q.node = nil
	if !justified {
		return plan{}
	}
	return best
}

// addQuota completes a plan that has room with the victims that its quota needs.
func (q *search) addQuota(p plan, candidates []*victim) plan {
	q.node = p.node
	for _, v := range p.victims {
		q.take(v)
	}
	isTaken := func(c *victim) bool {
		return slices.ContainsFunc(p.victims, func(v *victim) bool { return v.tracked == c.tracked })
	}
	candidates = slices.DeleteFunc(candidates, isTaken)
	both := func() bool { return q.hasQuota() && q.hasRoom() }
	// The node was chosen as if it had no placeholders, so some may have to go too.
	onNode, _ := q.candidates(q.onNodes.on(p.node.Name).pods)
	onNode = slices.DeleteFunc(onNode, func(c *victim) bool { return !c.pod.Placeholder || isTaken(c) })
	enough := q.takeUntil(q.hasQuota, candidates) && q.takeUntil(q.hasRoom, onNode)
	if enough {
		q.reprieve(both)
	}
	victims := q.end()
	if enough {
		return plan{p.node, victims}
	}
	q.protected = true
	return plan{}
}
