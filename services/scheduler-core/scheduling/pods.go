package scheduling

import (
	"reflect"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

func (s *Scheduler) setPod(uid string, pod *cluster.Pod) {
	t := s.pods.track(uid)
	if pod == nil {
		s.events.noteEnd(t)
	}
	if pod == nil || pod.Terminating {
		s.endEviction(t)
	}
	if !t.state.onNode() && t.pod.IsForeignNominee() {
		s.cluster.Unnominate(t.pod)
	}
	if pod.IsForeignNominee() {
		s.cluster.Nominate(pod)
	}
	switch {
	case pod != nil && pod.Node != "":
		s.setBound(t, pod)
	case pod != nil && t.state.assumed() && !pod.Terminating && (!t.revocable() || t.pod.Labels == pod.Labels):
		// Short of a deletion, the bind may land whatever changed, so the pod stays on its node.
		s.updateOnNode(t, pod, t.binding.account)
		s.review(t)
	case pod != nil && t.pod != nil && !t.state.onNode() && asksTheSame(t.pod, pod):
		t.pod = pod
		s.regroup(t)
	default:
		s.release(t)
		t.pod = pod
		s.enqueue(t)
	}
	if t.attempt != nil {
		s.attempts.touch(t)
	}
	s.pods.forgetIfUnused(t)
}

// asksTheSame reports whether only the status of a pending pod changed.
func asksTheSame(a, b *cluster.Pod) bool {
	return a.IsAsk() == b.IsAsk() && a.Created.Equal(b.Created) && slices.Equal(a.Requests, b.Requests) &&
		a.Labels == b.Labels && reflect.DeepEqual(a.Wanted, b.Wanted) && reflect.DeepEqual(a.Constraints, b.Constraints)
}

func (s *Scheduler) setBound(t *tracked, pod *cluster.Pod) {
	var account cluster.Account
	if pod.Managed && s.counting() {
		account = s.policy.Tree.AccountOf(pod)
	}
	if t.node != pod.Node {
		s.release(t)
		t.pod, t.state = pod, bound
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
	t.node, t.pod = node, t.asCounted(t.pod)
	t.footprint = footprintOf(t.pod)
	s.cluster.Add(t.footprint, node)
	s.onNodes.add(t)
	s.charge(t, account)
}

// updateOnNode swaps in a newer value of a pod on a node, without offering its room to anyone.
func (s *Scheduler) updateOnNode(t *tracked, pod *cluster.Pod, account cluster.Account) {
	old, pod := t.pod, t.asCounted(pod)
	footprint := footprintOf(pod)
	s.cluster.Replace(t.footprint, footprint, t.node)
	t.footprint = footprint
	if old.Terminating != pod.Terminating || !old.Deadline.Equal(pod.Deadline) {
		s.review(t.awaitedBy...)
	}
	sameLoad := old.Terminating == pod.Terminating && old.Placeholder == pod.Placeholder && slices.Equal(old.Requests, pod.Requests)
	if sameLoad && t.account().Equal(account) {
		t.pod = pod
		return
	}
	s.refund(t)
	s.onNodes.remove(t)
	t.pod = pod
	s.onNodes.add(t)
	s.charge(t, account)
}

func (s *Scheduler) charge(t *tracked, account cluster.Account) {
	if t.pod.Managed && s.counting() {
		t.book = s.policy.Ledger.Open(account)
		t.book.Charge(quota.LoadOf(t.pod))
		s.onNodes.addToQueue(t)
		s.waiting.active.reweigh(t.book.Leaf)
		if t.book.Crowded(quota.LoadOf(t.pod)) {
			s.crowded = s.now
		}
		s.waiting.applicationStarted(t.book)
	}
}

func (s *Scheduler) refund(t *tracked) {
	if t.book != nil && s.counting() {
		t.book.Refund(quota.LoadOf(t.pod))
		s.onNodes.removeFromQueue(t)
		s.waiting.active.reweigh(t.book.Leaf)
		s.waiting.quotaFreed(t.book)
		s.policy.Ledger.Close(t.book)
	}
	t.book = nil
}

// release makes a pod idle. It gives up its room on a node, its quota, and its place in a group.
func (s *Scheduler) release(t *tracked) {
	s.dropBinding(t)
	s.leaveGroup(t)
	if t.state.onNode() {
		s.cluster.Remove(t.footprint, t.node)
		s.onNodes.remove(t)
		s.refund(t)
		s.review(t.awaitedBy...)
		t.node, t.footprint, t.awaitedBy = "", nil, nil
	}
	t.state, t.refusal = idle, ""
	if t.eviction != nil { // its own bind failed, so there is nothing to stop
		t.pod = s.evictions.cancel(t)
	}
}

// requeue has an ask start again.
func (s *Scheduler) requeue(t *tracked) {
	s.release(t)
	s.enqueue(t)
	s.attempts.touch(t)
}

// enqueue finds the queue and the group of an idle pod, if it is an ask.
func (s *Scheduler) enqueue(t *tracked) {
	if t.pod == nil || !t.pod.IsAsk() || !s.counting() {
		return
	}
	if !s.policy.HasNamespace(t.pod.Namespace) {
		t.state = awaitingNamespace
		s.byUnseenNamespace.Add(t.pod.Namespace, t)
		return
	}
	if account, err := s.policy.Tree.Assign(t.pod); err != nil {
		t.state, t.refusal = refused, err.Error()
	} else {
		s.joinGroup(t, s.cluster.Acquire(t.pod), account, nil)
	}
	s.attempts.touch(t)
}

func (s *Scheduler) setNamespace(name string, namespace *cluster.Namespace) {
	s.policy.SetNamespace(name, namespace)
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
	s.regroup(t)
	s.pods.forgetIfUnused(t)
}

// recount counts every pod under new limits. It is the only work that visits them all.
func (s *Scheduler) recount() {
	if s.waiting == nil {
		s.events.inherited(s.pods, s.now)
	} else {
		for _, g := range s.waiting.groups {
			s.cluster.Release(g.shape)
		}
	}
	s.waiting = newWaitlist(&s.onNodes)
	s.cluster.SetPolicy(s.policy.Config.Partition.SpreadNodes, s.policy.Config.Partition.ResourceWeights)
	s.pools.catalog.SetSettings(s.policy.Config.Settings)
	s.holds = alarms.Set[*tracked]{}
	for _, j := range s.joining {
		j.empty()
	}
	clear(s.onNodes.byQueue)
	s.attempts.progressDue = true
	clear(s.byUnseenNamespace)
	var asks []*tracked
	for _, t := range s.pods {
		t.book, t.group, t.groupEntry = nil, nil, nil
		switch {
		case t.state.assumed():
			s.charge(t, t.binding.account)
		case t.state == bound && t.pod.Managed:
			s.charge(t, s.policy.Tree.AccountOf(t.pod))
		case !t.state.onNode() && t.pod != nil && !s.retries.Has(t):
			asks = append(asks, t)
		}
	}
	slices.SortFunc(asks, oldestFirst)
	for _, t := range asks {
		t.state, t.refusal = idle, ""
		s.enqueue(t)
	}
	for _, t := range asks {
		s.resumeNomination(t)
		s.resumeProvisioning(t)
	}
}

// Pod names the pod with this UID, as far as it is known.
func (s *Scheduler) Pod(uid string) schemas.Pod {
	if t := s.pods[uid]; t != nil && t.pod != nil {
		return state.PodRef(t.pod)
	}
	return schemas.Pod{UID: uid}
}
