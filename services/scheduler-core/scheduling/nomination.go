package scheduling

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// victimTimeout is how long after its grace a pod is still expected to go. Autoscalers ignore a
// nominated pod, so one that waited for ever on a stuck victim would never get a node.
const victimTimeout = time.Minute

// nominees is the asks that wait for pods to leave. Each is assumed and charged beside those pods,
// which is what keeps the room for it.
type nominees []*tracked

func (n *nominees) add(t *tracked) {
	t.state, t.binding.slot = nominated, len(*n)
	*n = append(*n, t)
}

func (n *nominees) remove(t *tracked) {
	*n = swapOut(*n, t, func(t *tracked) *int { return &t.binding.slot })
	for _, v := range t.binding.awaited {
		v.awaitedBy = multimap.Without(v.awaitedBy, t)
	}
	t.state, t.binding.awaited = awaitingWrite, nil
}

func (t *tracked) overdue(now time.Time) bool { return !now.Before(t.pod.Deadline.Add(victimTimeout)) }

func (s *Scheduler) preempt(t *tracked, p plan) {
	s.assume(t, p.node)
	s.nominees.add(t)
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
	s.reviewNominee(t)
	if t.state == nominated {
		s.attempts.publish(t, s.now, state.Attempt{
			Outcome: state.Preempting, Account: t.binding.account, Node: p.node.Name,
			Displaces: displaces, Victims: victims, Brief: len(displaces) == len(t.binding.awaited),
			Message: "Other pods are leaving to make room for this one on node " + p.node.Name + ".",
		})
	}
}

// reviewNominee binds a nominee that now fits, and requeues one that has nothing left to wait for.
func (s *Scheduler) reviewNominee(t *tracked) {
	if t.state != nominated {
		return
	}
	b := t.binding
	if t.pod.IsAsk() && s.onNodes.nomineeFits(t, b.node) {
		s.retries.Clear(t)
		s.nominees.remove(t)
		s.queueBind(t)
		return
	}
	hopeless := slices.ContainsFunc(b.awaited, func(v *tracked) bool { return v.state.onNode() && (!v.pod.Terminating || v.overdue(s.now)) })
	b.awaited = slices.DeleteFunc(b.awaited, func(v *tracked) bool { return !v.state.onNode() })
	if hopeless || len(b.awaited) == 0 || !t.pod.IsAsk() || !b.shape.Class.Admits(b.node) {
		s.requeue(t)
		return
	}
	first := slices.MinFunc(b.awaited, func(x, y *tracked) int { return x.pod.Deadline.Compare(y.pod.Deadline) })
	s.retries.Set(t, first.pod.Deadline.Add(victimTimeout))
}

// nomineeFits looks past the other nominees on its own node: their victims are still counted, and
// it would otherwise wait for those too.
func (x *podIndex) nomineeFits(t *tracked, node *placement.Node) bool {
	lifted := []*tracked{t}
	if node == t.binding.node {
		lifted = slices.DeleteFunc(slices.Clone(x.on(t.node).pods), func(other *tracked) bool { return other.state != nominated })
	}
	for _, other := range lifted {
		x.cluster.Lift(other.footprint, other.node)
	}
	load := quota.LoadOf(t.pod)
	load.Held = t.binding.quotaHeld
	t.book.Refund(load)
	fits := t.book.Fits(load) && x.fits(t.binding.shape, node)
	t.book.Charge(load)
	for _, other := range lifted {
		x.cluster.Restore(other.footprint, other.node)
	}
	return fits
}

// offerToNominees lets a nominee take room that has opened, on its own node or sooner elsewhere.
func (s *Scheduler) offerToNominees(node *placement.Node) {
	for _, t := range slices.Clone(s.nominees) {
		switch {
		case t.state != nominated:
		case t.binding.node == node:
			s.reviewNominee(t)
		case t.binding.shape.Size.Within(node.Room()) && s.onNodes.nomineeFits(t, node):
			s.requeue(t)
		}
	}
}

// resumeNomination gives a predecessor's nominee its room back, before anyone else is tried.
func (s *Scheduler) resumeNomination(t *tracked) {
	name := t.pod.Nominated
	if t.attempt != nil && t.attempt.Outcome == state.Preempting {
		name = cmp.Or(t.attempt.Node, name)
	}
	node := s.cluster.Node(name)
	if node == nil || t.state != waiting || t.pod.Placeholder || s.cluster.Obstacle(t.group.shape) != "" {
		return
	}
	search := s.newSearch(t, &rights{asker: t.pod, queue: t.group.book.Queue})
	search.onlyLeaving = true
	forQuota, short := search.quotaCandidates()
	if short != nil {
		return
	}
	found := search.cheapestRoom(slices.Values([]*placement.Node{node}))
	if found.node != nil {
		found = search.addQuota(found, forQuota)
	}
	if found.node != nil {
		s.preempt(t, found)
	}
}
