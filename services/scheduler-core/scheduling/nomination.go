package scheduling

import (
	"cmp"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
)

// victimsDescribed keeps an attempt within the size of a record, though its victims be a large gang.
const victimsDescribed = 500

// nominees is the asks that wait for pods to leave. Each is assumed and charged beside those pods,
// which is what keeps the room and the quota for it.
//
// What a victim frees is for the nominee that chose it. So a nominee must fit beside all the others
// until its own victims have gone. From then on it looks past them, or it would wait for theirs too.
type nominees struct {
	// movable is those that lack only room, which another node may have sooner.
	movable *fitindex.Index[*tracked]
	byShape multimap.Sets[*placement.Shape, *tracked]
	debts   debts
}

// nomination is a nominee's wait.
type nomination struct {
	// awaited lists the pods that it counts on leaving, and victims those of them that were stopped for it.
	awaited, victims []*tracked
	// reserved is what a reservation kept from it on its node.
	reserved resources.List
	debts    []*debt
	movable  *fitindex.Entry[*tracked]
}

func (n *nomination) paid() bool { return !slices.ContainsFunc(n.victims, (*tracked).isOnNode) }

func (t *tracked) isOnNode() bool { return t.state.onNode() }

func (n *nominees) remove(t *tracked) {
	b := t.binding
	n.byShape.Remove(b.shape, t)
	n.debts.cancel(t)
	b.movable.Remove()
	for _, v := range b.awaited {
		v.awaitedBy = multimap.Without(v.awaitedBy, t)
	}
	t.state, b.nomination = awaitingWrite, nomination{}
}

func (s *Scheduler) preempt(t *tracked, p preemption.Plan) {
	reserved, withheld := s.reserved.collectedFrom(t.group, p.Node), preemption.Withheld(t.group.book, t.group.Ask())
	s.assume(t, p.Node)
	b := t.binding
	t.state, b.reserved = nominated, reserved
	// A shared shape may be split while it waits.
	shared := b.shape
	b.shape = s.acquireSeated(t)
	s.cluster.Release(shared)
	s.nominees.byShape.Add(b.shape, t)
	out := s.displace(p.Victims, t, t)
	s.devices.Keep(t.Pod, t.Node)
	b.awaited, b.victims = append(b.awaited, out.awaited...), append(b.victims, out.evicted...)
	b.stoppedOthers = b.stoppedOthers || out.stoppedWork
	s.nominees.debts.open(t, withheld)
	s.reviewNominee(t)
	if t.state == nominated {
		s.attempts.publish(t, s.now, state.Attempt{
			Outcome: state.Preempting, Account: b.account, Node: p.Node.Name,
			Displaces: out.placeholders, Victims: out.events[:min(len(out.events), victimsDescribed)],
			Brief:   len(out.placeholders) == len(b.awaited) && len(b.debts) == 0,
			Message: "Other pods are leaving to make room for this one on node " + p.Node.Name + ".",
		})
	}
}

// departures is the pods that a preemption waits for. Those that were leaving anyway are awaited but not evicted.
type departures struct {
	awaited, evicted []*tracked
	events           []schemas.AskPreempted
	placeholders     []string
	stoppedWork      bool
}

// displace sends the victims away in the preemptor's name. The waiter, which is the preemptor or its gang's ask, hears when they have left.
func (s *Scheduler) displace(victims []*preemption.Victim, preemptor, waiter *tracked) departures {
	var out departures
	for _, v := range victims {
		leaver := trackedOf(v.Resident)
		if v.Harm != preemption.AlreadyLeaving && leaver.Revocable() {
			s.requeue(leaver)
			s.abandonClaims(leaver)
			continue
		}
		if v.Harm != preemption.AlreadyLeaving {
			s.evict(v, preemptor)
			out.events, out.evicted = append(out.events, leaver.eviction.event()), append(out.evicted, leaver)
			out.stoppedWork = out.stoppedWork || v.Harm == preemption.Stopped
		}
		if v.Pod.Placeholder {
			out.placeholders = append(out.placeholders, leaver.uid)
		}
		out.awaited, leaver.awaitedBy = append(out.awaited, leaver), append(leaver.awaitedBy, waiter)
	}
	return out
}

// stays reports whether an awaited pod is not going to leave in time.
func (s *Scheduler) stays(v *tracked) bool { return !v.Pod.Terminating || v.Overdue(s.now) }

// reviewNominee binds a nominee that now fits, and requeues one that has nothing left to wait for.
func (s *Scheduler) reviewNominee(t *tracked) {
	if t.state != nominated {
		return
	}
	b := t.binding
	if !t.Pod.IsAsk() || !b.shape.Class.Admits(b.node) || s.cluster.Obstacle(b.shape) != "" || s.outOfBudget(t) {
		s.requeue(t)
		return
	}
	s.nominees.debts.settle(t)
	roomy := s.nomineeFits(t, b.node)
	if roomy && len(b.debts) == 0 {
		s.retries.Clear(t)
		s.nominees.remove(t)
		s.queueBind(t)
		return
	}
	b.awaited = slices.DeleteFunc(b.awaited, func(v *tracked) bool { return !v.isOnNode() })
	if slices.ContainsFunc(b.awaited, s.stays) || !roomy && len(b.awaited) == 0 && !s.cluster.Undecided(b.shape) {
		s.requeue(t)
		return
	}
	if len(b.debts) == 0 && b.movable == nil {
		b.movable = s.nominees.movable.Insert(t, b.shape.Size)
	}
	if len(b.awaited) > 0 {
		first := slices.MinFunc(b.awaited, func(x, y *tracked) int { return x.Pod.Deadline.Compare(y.Pod.Deadline) })
		s.retries.Set(t, first.Pod.Deadline.Add(quota.Patience))
	}
}

// nomineeFits reports whether the nominee has room now, on its own node or another.
func (s *Scheduler) nomineeFits(t *tracked, node *placement.Node) bool {
	lifted, reserved := []*tracked{t}, t.binding.reserved
	if node != t.binding.node {
		reserved = s.reserved[node].on(node)
	} else if t.binding.paid() {
		lifted = s.nomineesOn(t.Node)
	}
	return s.onNodes.FitsWithout(residentsOf(lifted), t.binding.shape, node, reserved)
}

func (s *Scheduler) nomineesOn(node string) (nominees []*tracked) {
	for t := range s.podsOn(node) {
		if t.state == nominated {
			nominees = append(nominees, t)
		}
	}
	return nominees
}

// offerToNominees lets a nominee take room that has opened, on its own node or sooner elsewhere.
func (s *Scheduler) offerToNominees(node *placement.Node) {
	if len(s.nominees.byShape) == 0 {
		return
	}
	for _, t := range s.nomineesOn(node.Name) {
		s.reviewNominee(t)
	}
	var moving []*tracked
	room := node.Room()
	for t := range s.nominees.movable.Within(room) {
		if b := t.binding; b.node != node && b.shape.Size.Within(room) && s.nomineeFits(t, node) {
			moving, room = append(moving, t), room.Plus(b.shape.Size.Negated())
		}
	}
	for _, t := range moving {
		s.requeue(t)
	}
}

// resumeNomination gives a predecessor's nominee its room back, before anyone else is tried.
func (s *Scheduler) resumeNomination(t *tracked) {
	name, victims := t.Pod.Nominated, []schemas.AskPreempted(nil)
	if t.attempt != nil && t.attempt.Outcome == state.Preempting {
		name, victims = cmp.Or(t.attempt.Node, name), t.attempt.Victims
	} else if reason := t.Pod.Condition.Reason; reason == string(schemas.ReasonWaitingForVolume) || reason == string(schemas.ReasonWaitingForDevice) || reason == "" && t.state == inGroup && s.cluster.VolumeUnderway(t.group.shape) {
		return // it is nominated for the sake of its volumes or its devices
	}
	node := s.cluster.Node(name)
	if node == nil || t.state != inGroup || t.Pod.Placeholder || t.group.spent != "" || s.cluster.Obstacle(t.group.shape) != "" || s.isUnaimed(t.group) {
		return
	}
	search := s.displacingSearch(t)
	search.OnlyLeaving = true
	if !search.HasQuota() {
		return
	}
	found := search.CheapestRoom(slices.Values([]*placement.Node{node}))
	if found.Node == nil {
		return
	}
	s.preempt(t, found)
	for _, event := range victims {
		if v := s.pods[event.Pod.UID]; t.state == nominated && v != nil && v.isOnNode() && v.Pod.Terminating {
			b := t.binding
			b.victims, b.stoppedOthers = append(b.victims, v), true
			if !slices.Contains(b.awaited, v) {
				b.awaited, v.awaitedBy = append(b.awaited, v), append(v.awaitedBy, t)
			}
		}
	}
}

func residentsOf(pods []*tracked) []*preemption.Resident {
	residents := make([]*preemption.Resident, len(pods))
	for i, t := range pods {
		residents[i] = &t.Resident
	}
	return residents
}
