package scheduling

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
)

// launch is a party that has its nodes. Its members are assumed, and no bind is queued until every
// victim has gone and every volume is bound. If anything fails before then, they are all taken back.
type launch struct {
	members []*tracked
	// late and mends are as for its party.
	late, mends bool
	// awaited lists the pods that it counts on leaving.
	awaited []*tracked
	// owes is true if it counts on quota that leaving pods use, and waited once anything may have changed under it.
	owes, waited bool
}

func (s *Scheduler) launchParty(n *gang, found seating, owes bool) {
	p, account := n.party, n.account
	// An application keeps its age only while some book of it is open.
	defer s.policy.Books.Close(s.policy.Books.Open(account))
	s.endPurchase(n)
	s.fillVacancies(n, found.vacated)
	l := &launch{owes: owes, late: p.late, mends: p.mends}
	stopsOthers := slices.ContainsFunc(found.victims, func(v *preemption.Victim) bool { return v.Harm == preemption.Stopped })
	minimum := n.minimumAfter(&found)
	for _, one := range found.seated {
		if t := one.member; t != nil {
			t.state, t.inParty = awaitingPeers, false
			t.binding = &binding{account: account, shape: s.cluster.Retain(one.shape), node: one.node, launching: true, stoppedOthers: stopsOthers}
			if p.needed[t] {
				t.binding.gangMinimum = minimum
			}
			s.addToNode(t, one.node.Name, account)
			s.warnIfOutgrown(n, t)
			l.members = append(l.members, t)
		}
	}
	if !p.late {
		s.openVacancies(n, &found)
	}
	s.disband(n)
	n.launch, n.ask.standing = l, nil
	s.gangs.touch(n)
	if len(found.victims) > 0 || owes {
		s.clearWay(n, found.victims)
	}
}

// minimumAfter is the minimum that the gang must keep once the seated members are bound. A raised one counts only once it is met.
func (n *gang) minimumAfter(found *seating) int {
	short := n.call.Short
	for _, one := range found.seated {
		if n.party.needed[one.member] {
			short--
		}
	}
	if short > 0 && n.run.floor > 0 {
		return min(n.run.floor, n.call.Minimum)
	}
	return n.call.Minimum
}

// clearWay puts the victims on record with the members' attempts, before any is deleted.
func (s *Scheduler) clearWay(n *gang, victims []*preemption.Victim) {
	l := n.launch
	out := s.displace(victims, l.members[0], &n.ask)
	l.awaited = append(l.awaited, out.awaited...)
	if len(l.awaited) == 0 && !l.owes {
		return
	}
	for _, t := range l.members {
		s.devices.Keep(t.Pod, t.Node)
	}
	brief := len(out.placeholders) == len(l.awaited) && !l.owes
	for i, t := range l.members {
		attempt := state.Attempt{
			Outcome: state.Preempting, Account: t.binding.account, Node: t.Node, Brief: brief,
			Message: "Other pods are leaving to make room for this pod's gang. Its own seat is on node " + t.Node + ".",
		}
		// Each record has a limit of size, so the members share the victims out.
		share := func(count int) (from, to int) { return i * count / len(l.members), (i + 1) * count / len(l.members) }
		from, to := share(len(out.events))
		attempt.Victims = out.events[from:min(to, from+victimsDescribed)]
		from, to = share(len(out.placeholders))
		attempt.Displaces = out.placeholders[from:to]
		s.attempts.publish(t, s.now, attempt)
	}
}

// reviewLaunch queues the binds of a launch that has nothing left to wait for, and takes back one that has failed.
func (s *Scheduler) reviewLaunch(n *gang) {
	l := n.launch
	if l == nil {
		return
	}
	l.awaited = slices.DeleteFunc(l.awaited, func(v *tracked) bool { return !v.isOnNode() })
	lost := func(t *tracked) bool {
		return t.gang != n || !t.state.assumed() || !t.Pod.IsAsk() || !t.binding.shape.Class.Admits(t.binding.node)
	}
	if failed := slices.ContainsFunc(l.awaited, s.stays); failed || slices.ContainsFunc(l.members, lost) {
		for _, t := range l.members {
			if failed && t.binding != nil {
				s.noteWaste(t)
			}
		}
		s.takeBack(n, l.members)
		return
	}
	paid, payable := s.hasPaid(l)
	switch {
	case !payable, l.members[0].heldBack(), !l.mends && slices.ContainsFunc(l.members, s.outOfBudget):
		s.takeBack(n, l.members)
	case len(l.awaited) > 0 || !paid:
		l.waited = true
		if !paid && !slices.Contains(s.gangs.owing, n) {
			s.gangs.owing = append(s.gangs.owing, n)
		}
		for _, v := range l.awaited {
			s.reviewBy(n, v.Pod.Deadline.Add(quota.Patience))
		}
		// A leaving pod may get stuck, which frees nothing and wakes nobody.
		s.reviewBy(n, s.now.Add(quota.Patience))
	case slices.ContainsFunc(l.members, func(t *tracked) bool { return t.state != awaitingPeers }):
	case l.waited && slices.ContainsFunc(l.members, func(t *tracked) bool { return !s.stillFits(t) }):
		if t := l.members[0]; t.binding.claims != nil {
			// Each try writes to the claims, so tries that keep failing must pause.
			s.failClaims(t, "The nodes of this pod's gang changed while its resource claims were being allocated.")
		}
		s.takeBack(n, l.members)
	default:
		s.sendOff(n)
	}
}

// hasPaid reports whether the launch's meters have room for it now, and whether they will once the leaving pods have gone.
func (s *Scheduler) hasPaid(l *launch) (paid, payable bool) {
	paid, payable = true, true
	if !l.owes {
		return paid, payable
	}
	for _, meter := range l.members[0].Book.Meters {
		if l.drawsOn(meter) {
			paid, payable = paid && meter.Room() >= 0, payable && meter.Room()+meter.Leaving() >= 0
		}
	}
	return paid, payable
}

func (l *launch) drawsOn(meter *quota.Meter) bool {
	return slices.ContainsFunc(l.members, func(t *tracked) bool {
		return t.Load.Requests.Get(meter.Resource) > 0 && slices.Contains(t.Book.Meters, meter)
	})
}

// stillFits looks past the nominees on the member's node, which would wait for it in turn.
func (s *Scheduler) stillFits(t *tracked) bool {
	shape := s.acquireSeated(t)
	defer s.cluster.Release(shape)
	return s.onNodes.FitsWithout(residentsOf(append(s.nomineesOn(t.Node), t)), shape, t.binding.node, nil)
}

// sendOff starts the writes to the members' volumes and claims if there are any to make, and else their binds.
// A claim that members share is bound for the first of them, so there may be more to write after that.
func (s *Scheduler) sendOff(n *gang) {
	l := n.launch
	for _, t := range l.members {
		if !s.assumeClaims(t) {
			s.takeBack(n, l.members)
			return
		}
	}
	var unready []*tracked
	provisions := false
	for _, t := range l.members {
		if s.volumes.assume(t, s.now); t.binding.volumes != nil || t.binding.claims.pending() {
			unready, provisions = append(unready, t), provisions || t.binding.volumes != nil
		}
	}
	if len(unready) > 0 {
		l.waited = true
		s.publishPreparing(l, provisions)
		for _, t := range unready {
			s.proceed(t)
		}
		return
	}
	s.endLaunch(n)
	for _, t := range l.members {
		s.publishPlacing(t)
		s.proceed(t)
	}
}

// publishPreparing tells the members of a wait for volumes. Claims take too short a time to be worth a write to the pods.
func (s *Scheduler) publishPreparing(l *launch, provisions bool) {
	for _, t := range l.members {
		if !provisions {
			s.publishPlacing(t)
			continue
		}
		s.attempts.publish(t, s.now, state.Attempt{
			Outcome: state.Provisioning, Account: t.binding.account, Node: t.Node,
			Message: "This pod has a seat on node " + t.Node + " and waits for the volumes of its gang to be bound.",
		})
	}
}

func (s *Scheduler) endLaunch(n *gang) {
	if n.launch == nil {
		return
	}
	for _, t := range n.launch.members {
		if t.binding != nil {
			t.binding.launching = false
		}
	}
	for _, v := range n.launch.awaited {
		v.awaitedBy = multimap.Without(v.awaitedBy, &n.ask)
	}
	n.launch, s.gangs.owing = nil, multimap.Without(s.gangs.owing, n)
}

// resumeLaunch tries a party again that a predecessor had launched, before anyone else is tried.
func (s *Scheduler) resumeLaunch(t *tracked) {
	if t.leads() && (t.Pod.Nominated != "" || t.attempt != nil && t.attempt.Charged()) {
		s.attemptParty(t.gang)
	}
}
