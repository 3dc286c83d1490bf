package scheduling

import (
	"reflect"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

func (s *Scheduler) setPod(uid string, pod *cluster.Pod) {
	t := s.pods.track(uid)
	s.devices.SetPod(uid, pod)
	if pod == nil && t.charge != nil {
		s.charges.touch(t)
	} else if pod != nil && pod.Node == "" && !t.isOnNode() {
		pod = s.counted(t, pod, "")
	}
	s.setMember(t, pod)
	if pod != nil && t.Pod != nil && !pod.Promoted.Equal(t.Pod.Promoted) && s.counting() {
		s.gangs.touch(t.gang)
		s.waiting.noteChange() // for those who may now preempt it
		defer s.noteShielded(t)
	}
	s.protections.CountOwned(t.Pod, -1)
	s.protections.CountOwned(pod, 1)
	if pod == nil {
		s.events.noteEnd(t)
	}
	if pod == nil || pod.Terminating {
		s.endEviction(t)
	}
	if !t.state.onNode() && t.Pod.IsForeignNominee() {
		s.cluster.Unnominate(t.Pod)
	}
	if pod.IsForeignNominee() {
		s.cluster.Nominate(pod)
	}
	switch {
	case pod != nil && pod.Node != "":
		s.setBound(t, pod)
		t.standing, t.distrust = nil, nil
	case pod != nil && t.state.assumed() && !pod.Terminating && (!t.Revocable() || t.Pod.Labels == pod.Labels):
		// Short of a deletion, the bind may land whatever changed, so the pod stays on its node.
		s.updateOnNode(t, pod, t.binding.account)
		s.review(t)
	case pod != nil && t.Pod != nil && !t.state.onNode() && asksTheSame(t.Pod, pod):
		t.Pod = pod
		if t.leads() {
			t.gang.followLead()
		}
		s.regroup(t.asker())
	default:
		s.release(t)
		t.Pod = pod
		s.enqueue(t)
	}
	if t.attempt != nil {
		s.attempts.touch(t)
	}
	s.pods.forgetIfUnused(t)
}

// asksTheSame reports whether only the status of a pending pod changed.
func asksTheSame(a, b *cluster.Pod) bool {
	return a.IsAsk() == b.IsAsk() && a.Created.Equal(b.Created) && slices.Equal(a.Requests, b.Requests) && a.Counted.Equal(b.Counted) &&
		(a.Member == nil) == (b.Member == nil) && a.InGang == b.InGang && (a.Member == nil || sameMember(a, b)) &&
		a.Labels == b.Labels && reflect.DeepEqual(a.Wanted, b.Wanted) && reflect.DeepEqual(a.Constraints, b.Constraints)
}

func (s *Scheduler) setBound(t *tracked, pod *cluster.Pod) {
	var account cluster.Account
	if pod.Managed && s.counting() {
		account = s.policy.Tree.AccountOf(pod)
	}
	if t.Node != pod.Node {
		s.release(t)
		t.Pod, t.state = pod, bound
		s.addToNode(t, pod.Node, account)
		return
	}
	if t.state.assumed() {
		s.events.placed(t, s.now)
		s.dropBinding(t)
		t.state = bound
	}
	s.updateOnNode(t, pod, account)
}

func (s *Scheduler) addToNode(t *tracked, node string, account cluster.Account) {
	t.Node, t.Pod = node, t.withEviction(s.counted(t, t.Pod, node))
	t.Footprint = footprintOf(t.Pod)
	s.cluster.Add(t.Footprint, node)
	s.onNodes.Add(&t.Resident)
	s.joining.noteResident(node)
	if t.mayDepart() {
		s.departures.Add(t, t.Pod, node)
	}
	s.charge(t, account)
}

func (t *tracked) mayDepart() bool { return t.Pod.Managed && t.state != vacant }

// updateOnNode swaps in a newer value of a pod on a node, without offering its room to anyone.
func (s *Scheduler) updateOnNode(t *tracked, pod *cluster.Pod, account cluster.Account) {
	old, pod := t.Pod, t.withEviction(s.counted(t, pod, t.Node))
	s.gangs.touch(t.gang)
	footprint := footprintOf(pod)
	s.cluster.Replace(t.Footprint, footprint, t.Node)
	t.Footprint = footprint
	if old.Terminating != pod.Terminating || !old.Deadline.Equal(pod.Deadline) {
		s.review(t.awaitedBy...)
		if pod.Managed {
			s.departures.Update(t, pod)
		}
	}
	sameLoad := old.Terminating == pod.Terminating && old.Placeholder == pod.Placeholder && slices.Equal(old.Requests, pod.Requests) && old.Counted.Equal(pod.Counted) &&
		(t.Book == nil || t.Load.Phase == s.departures.Phase(t, t.Node))
	if sameLoad && t.account().Equal(account) {
		t.Pod = pod
		return
	}
	if t.Book != nil && s.counting() {
		// An application keeps its age only while some book of it is open.
		defer s.policy.Books.Close(s.policy.Books.Open(t.Book.Account))
	}
	s.refund(t)
	s.onNodes.Remove(&t.Resident)
	t.Pod = pod
	s.onNodes.Add(&t.Resident)
	s.charge(t, account)
}

func (s *Scheduler) charge(t *tracked, account cluster.Account) {
	if !s.counting() {
		return
	}
	s.waiting.noteChange()
	if !t.Pod.Managed {
		return
	}
	t.Book, t.Load = s.policy.Books.Open(account), quota.LoadOf(t.Pod)
	if t.mayDepart() {
		t.Load.Phase = s.departures.Phase(t, t.Node)
	}
	t.Book.Join(t.Pod)
	t.Book.Charge(t.Load)
	s.onNodes.AddToQueue(&t.Resident)
	s.noteShielded(t)
	s.waiting.Reweigh(t.Book.Leaf)
	s.nominees.debts.noteChange(t.Book.Meters...)
	if t.Book.Crowded(t.Load) {
		s.crowded = s.now
	}
	s.waiting.ApplicationStarted(t.Book)
}

func (s *Scheduler) refund(t *tracked) {
	if t.Book != nil && s.counting() {
		t.Book.Refund(t.Load)
		s.onNodes.RemoveFromQueue(&t.Resident)
		s.waiting.Reweigh(t.Book.Leaf)
		s.nominees.debts.noteChange(t.Book.Meters...)
		s.quotaFreed(t.Book.Meters...)
		s.policy.Books.Close(t.Book)
	}
	t.Book, t.Load = nil, quota.Load{}
}

func (s *Scheduler) quotaFreed(meters ...*quota.Meter) {
	s.waiting.noteChange()
	s.lines.quotaFreed(meters)
	for _, n := range s.gangs.owing {
		s.gangs.touch(n)
	}
	s.waiting.QuotaFreed(meters...)
}

func (s *Scheduler) roomFreed(node *placement.Node) {
	s.waiting.noteChange()
	s.offerToNominees(node)
	s.lines.roomFreed(node)
	s.waiting.RoomFreed(node)
	s.wakeDaemons(node)
	if j := s.joining.byName[node.Name]; j != nil {
		s.waiting.JoiningNodeFreed(j)
	}
}

// setNode looks at all that rests on the node. No pod's record tells of a node that is deleted or closed.
func (s *Scheduler) setNode(name string, object *cluster.Node) {
	if r := s.reserved[s.cluster.Node(name)]; r != nil {
		s.lines.review(r.owner, s.now)
		if object == nil {
			s.unseat(r, s.cluster.Node(name))
		}
	}
	s.cluster.SetNode(name, object)
	s.departures.SetNode(name, object)
	s.review(s.nomineesOn(name)...)
	if object != nil {
		s.lines.noteNode(s.cluster.Node(name).Object)
	}
	for t := range s.podsOn(name) {
		switch t.state {
		case awaitingPeers:
			s.gangs.touch(t.gang)
		case awaitingDevices:
			s.review(t)
		}
	}
	if s.waiting != nil {
		s.waiting.MarksFirst = true
		s.waiting.noteChange()
		s.waiting.NodeCame(s.cluster.Node(name), s.pools.arrivals[name])
	}
}

// release makes a pod idle. It gives up its room on a node, its quota, and its place in a group.
func (s *Scheduler) release(t *tracked) {
	s.gangs.touch(t.gang)
	s.dropBinding(t)
	s.endReservation(t)
	s.leaveGroup(t)
	if t.state.onNode() {
		s.cluster.Remove(t.Footprint, t.Node)
		s.onNodes.Remove(&t.Resident)
		s.refund(t)
		if t.mayDepart() {
			s.departures.Remove(t, t.Node)
		} else if t.state == vacant {
			t.gang.vacancies.held = multimap.Without(t.gang.vacancies.held, t)
		}
		s.review(t.awaitedBy...)
		t.Node, t.Footprint, t.awaitedBy = "", nil, nil
	}
	t.state, t.refusal, t.queueless, t.wanted = idle, "", false, nil
	if t.eviction != nil { // its own bind failed, so there is nothing to stop
		t.Pod = s.evictions.cancel(t)
	}
}

// requeue has an ask start again. A vacancy just ends.
func (s *Scheduler) requeue(t *tracked) {
	isPod := t.state != vacant
	if s.release(t); isPod {
		s.enqueue(t)
		s.attempts.touch(t)
	}
}

// enqueue finds the queue and the group of an idle pod, if it is an ask.
func (s *Scheduler) enqueue(t *tracked) {
	t.Pod = s.counted(t, t.Pod, "")
	if t.Pod == nil || !t.Pod.IsAsk() || !s.counting() {
		return
	}
	if !s.policy.HasNamespace(t.Pod.Namespace) {
		t.state = awaitingNamespace
		s.byUnseenNamespace.Add(t.Pod.Namespace, t)
		return
	}
	s.gangs.touch(t.gang)
	switch account, err := s.policy.Tree.Assign(t.Pod); {
	case err != nil:
		t.state, t.refusal, t.queueless = refused, err.Error(), true
	case s.awaitRelease(t, account):
	case t.Pod.AwaitsMember():
		t.state, t.refusal = refused, "This pod is in a gang, which the watcher at work is too old to read. It waits for the upgrade to finish."
	case s.awaitTemplate(t):
	case t.gang == nil || t.ordinary:
		s.joinGroup(t, s.cluster.AcquireShared(s.placeable(t)), s.policy.Books.Open(account), nil)
	case t.distrust.wasRefused():
		// Its peers would be bound in vain again.
		s.rehearse(t, account)
	default:
		t.state, t.wanted = withGang, &account
	}
	s.attempts.touch(t)
}

func (s *Scheduler) setNamespace(name string, namespace *cluster.Namespace) {
	s.policy.SetNamespace(name, namespace)
	s.devices.NoteLimits(namespace)
	asks := s.byUnseenNamespace[name]
	delete(s.byUnseenNamespace, name)
	for _, t := range asks {
		if t.state == awaitingNamespace {
			t.state = idle
			s.enqueue(t)
		}
	}
}

func (s *Scheduler) setGrant(uid string, grant *state.Grant) {
	t := s.pods.track(uid)
	t.grant = grant
	ask := t
	if t.leads() {
		ask = t.asker()
		s.noteGrant(t.gang)
	}
	if s.regroup(ask); s.counting() {
		delete(s.waiting.moved, t)
	}
	if g := ask.group; grant != nil && s.counting() && g != nil && grant.Decision == state.Denied && grant.Resource == g.model.Resource() {
		// The grants ahead of it may have left room on another model.
		s.waiting.Wake(g.Group)
	}
	if ask.reservation() != nil {
		s.lines.review(ask, s.now)
	}
	s.pods.forgetIfUnused(t)
}

// Pod names the pod with this UID, as far as it is known.
func (s *Scheduler) Pod(uid string) schemas.Pod {
	if t := s.pods[uid]; t != nil && t.Pod != nil {
		return state.PodRef(t.Pod)
	}
	return schemas.Pod{UID: uid}
}
