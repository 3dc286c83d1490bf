package scheduling

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// patience is how long after its grace a pod is still expected to go. Autoscalers ignore a
// nominated pod, so one that waited for ever on a stuck victim would never get a node.
const patience = time.Minute

// A nominee is an ask whose binding awaits pods that are leaving. It is seated and charged
// beside them, which is what holds the room for it.

func (t *tracked) nominated() bool { return t.binding != nil && t.binding.stage == awaitingVictims }

func (t *tracked) overdue(now time.Time) bool { return !now.Before(t.pod.Deadline.Add(patience)) }

func (s *Scheduler) preempt(t *tracked, p plan) {
	s.hold(t, p.node)
	t.binding.stage = awaitingVictims
	t.binding.slot, s.nominees = len(s.nominees), append(s.nominees, t)
	var displaces []string
	var victims []schemas.AskPreempted
	for _, v := range p.victims {
		if v.harm != alreadyLeaving && v.revocable() {
			s.requeue(v.tracked)
			continue
		}
		if v.harm != alreadyLeaving {
			s.evict(v, state.PodRef(t.pod))
			victims = append(victims, v.eviction.event())
		}
		if v.pod.Placeholder {
			displaces = append(displaces, v.uid)
		}
		t.binding.awaited = append(t.binding.awaited, v.tracked)
		v.awaitedBy = append(v.awaitedBy, t)
	}
	if s.reviewNominee(t); t.nominated() {
		s.publishAttempt(t, state.Attempt{
			Outcome: state.Preempting, Account: t.binding.account, Node: p.node.Name,
			Displaces: displaces, Victims: victims, Brief: len(displaces) == len(t.binding.awaited),
			Message: "Other pods are leaving to make room for this one on node " + p.node.Name + ".",
		})
	}
}

// reviewNominee binds a nominee that now fits, and sends one back in line that has nothing left to wait for.
func (s *Scheduler) reviewNominee(t *tracked) {
	if !t.nominated() {
		return
	}
	b := t.binding
	if t.pod.IsAsk() && s.nomineeFits(t, b.node) {
		s.endNomination(t)
		s.proceed(t)
		return
	}
	hopeless := slices.ContainsFunc(b.awaited, func(v *tracked) bool { return v.node != "" && (!v.pod.Terminating || v.overdue(s.now)) })
	b.awaited = slices.DeleteFunc(b.awaited, func(v *tracked) bool { return v.node == "" })
	if hopeless || len(b.awaited) == 0 || !t.pod.IsAsk() || !b.shape.Class.Admits(b.node) {
		s.requeue(t)
		return
	}
	first := slices.MinFunc(b.awaited, func(x, y *tracked) int { return x.pod.Deadline.Compare(y.pod.Deadline) })
	s.retries.Set(t, first.pod.Deadline.Add(patience))
}

// nomineeFits looks past the other nominees on its own node: their victims are still counted, and
// it would otherwise wait for those too.
func (s *Scheduler) nomineeFits(t *tracked, node *placement.Node) bool {
	lifted := []*tracked{t}
	if node == t.binding.node {
		lifted = slices.DeleteFunc(slices.Clone(s.seats.on(t.node).pods), func(other *tracked) bool { return !other.nominated() })
	}
	for _, other := range lifted {
		s.cluster.Lift(other.footprint, other.node)
	}
	load := quota.LoadOf(t.pod)
	load.Held = t.binding.holder
	t.book.Refund(load)
	fits := t.book.Fits(load) && s.cluster.Fits(t.binding.shape, node) && s.seats.unoccupied(t.binding.shape, node)
	t.book.Charge(load)
	for _, other := range lifted {
		s.cluster.Restore(other.footprint, other.node)
	}
	return fits
}

// offerToNominees lets a nominee take room that has opened, on its own node or sooner elsewhere.
func (s *Scheduler) offerToNominees(node *placement.Node) {
	for _, t := range slices.Clone(s.nominees) {
		switch {
		case !t.nominated():
		case t.binding.node == node:
			s.reviewNominee(t)
		case t.binding.shape.Size.Within(node.Room()) && s.nomineeFits(t, node):
			s.requeue(t)
		}
	}
}

func (s *Scheduler) endNomination(t *tracked) {
	s.retries.Clear(t)
	s.nominees = swapOut(s.nominees, t, func(t *tracked) *int { return &t.binding.slot })
	for _, v := range t.binding.awaited {
		v.awaitedBy = without(v.awaitedBy, t)
	}
	t.binding.awaited, t.binding.stage = nil, awaitingSlot
}

// tellNominees is called when a pod has gone, or its leaving has changed.
func (s *Scheduler) tellNominees(t *tracked) {
	s.toReview = append(s.toReview, t.awaitedBy...)
}

// resumeNomination gives a predecessor's nominee its room back, before anyone else is tried.
func (s *Scheduler) resumeNomination(t *tracked) {
	name := t.pod.Nominated
	if t.attempt != nil && t.attempt.Outcome == state.Preempting {
		name = cmp.Or(t.attempt.Node, name)
	}
	node := s.cluster.Node(name)
	if node == nil || t.cohort == nil || t.pod.Placeholder || s.cluster.Obstacle(t.cohort.shape) != "" {
		return
	}
	search := s.newSearch(t, &rights{asker: t.pod, queue: t.cohort.book.Queue})
	search.onlyLeaving = true
	if forQuota, short := search.quotaCandidates(); short == nil {
		if found := search.cheapestRoom(slices.Values([]*placement.Node{node})); found.node != nil {
			if found = search.addQuota(found, forQuota); found.node != nil {
				s.preempt(t, found)
			}
		}
	}
}
