package scheduling

import (
	"reflect"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// tracked is what the core knows under one pod UID. The pod is in at most one of three states:
// seated (bound or assumed), in a cohort, or refused.
type tracked struct {
	uid string
	// pod is nil if only an attempt or a grant has been seen.
	pod *cluster.Pod

	// node is where the pod is seated, and book is whose quota that uses.
	node string
	book *quota.Book
	// footprint is the value that the placement engine was given.
	footprint *cluster.Pod
	// binding is set from assuming the pod until the watcher shows the outcome.
	binding *binding
	// The slots are its indexes in the seating.
	nodeSlot, queueSlot, placeholderSlot int

	eviction *eviction
	// awaitedBy holds the nominees that wait for this pod to leave.
	awaitedBy      []*tracked
	immovableUntil time.Time

	cohort *cohort
	place  *fitindex.Entry[*tracked]
	// refusal blocks this ask alone: its queue was rejected, or its bind.
	refusal  string
	failures int

	// attempt is the standing record on STATE.
	attempt    *state.Attempt
	grant      *state.Grant
	unanswered bool
}

func (s *Scheduler) track(uid string) *tracked {
	t := s.pods[uid]
	if t == nil {
		t = &tracked{uid: uid}
		s.pods[uid] = t
	}
	return t
}

func (s *Scheduler) forgetIfUnused(t *tracked) {
	if t.pod == nil && t.attempt == nil && t.grant == nil && s.pods[t.uid] == t {
		delete(s.pods, t.uid)
	}
}

func (s *Scheduler) setPod(uid string, pod *cluster.Pod) {
	t := s.track(uid)
	if pod == nil {
		s.noteEnd(t)
	}
	if pod == nil || pod.Terminating {
		s.endEviction(t)
	}
	if t.node == "" && isForeignNominee(t.pod) {
		s.cluster.Unnominate(t.pod)
	}
	if isForeignNominee(pod) {
		s.cluster.Nominate(pod)
	}
	switch {
	case pod != nil && pod.Node != "":
		s.setBound(t, pod)
	case pod != nil && t.binding != nil && !pod.Terminating && (!t.revocable() || t.pod.Labels == pod.Labels):
		// Short of a deletion, the bind may land whatever changed, so the pod keeps its seat.
		s.reseat(t, pod, t.binding.account)
		s.toReview = append(s.toReview, t)
	case pod != nil && t.pod != nil && t.node == "" && asksTheSame(t.pod, pod):
		t.pod = pod
		s.regroup(t)
	default:
		s.release(t)
		t.pod = pod
		s.enqueue(t)
	}
	if t.attempt != nil {
		s.needsAnswer(t)
	}
	s.forgetIfUnused(t)
}

func isForeignNominee(pod *cluster.Pod) bool {
	return pod != nil && !pod.Managed && pod.Node == "" && pod.Nominated != "" && !pod.Terminating
}

// account is whose quota a seated pod uses.
func (t *tracked) account() cluster.Account {
	if t.book == nil {
		return cluster.Account{}
	}
	return t.book.Account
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
		t.pod = pod
		s.seat(t, pod.Node, account)
		return
	}
	if t.binding != nil {
		s.confirm(t)
		s.dropBinding(t)
	}
	s.reseat(t, pod, account)
}

func (s *Scheduler) seat(t *tracked, node string, account cluster.Account) {
	t.node, t.pod = node, t.asCounted(t.pod)
	t.footprint = footprintOf(t.pod)
	s.cluster.Add(t.footprint, node)
	s.seats.add(t)
	s.charge(t, account)
}

// reseat swaps in a newer value of a seated pod, without offering its seat to anyone.
func (s *Scheduler) reseat(t *tracked, pod *cluster.Pod, account cluster.Account) {
	old, pod := t.pod, t.asCounted(pod)
	footprint := footprintOf(pod)
	s.cluster.Replace(t.footprint, footprint, t.node)
	t.footprint = footprint
	if old.Terminating != pod.Terminating || !old.Deadline.Equal(pod.Deadline) {
		s.tellNominees(t)
	}
	sameLoad := old.Terminating == pod.Terminating && old.Placeholder == pod.Placeholder && slices.Equal(old.Requests, pod.Requests)
	if sameLoad && t.account().Equal(account) {
		t.pod = pod
		return
	}
	s.refund(t)
	s.seats.remove(t)
	t.pod = pod
	s.seats.add(t)
	s.charge(t, account)
}

func (s *Scheduler) charge(t *tracked, account cluster.Account) {
	if t.pod.Managed && s.counting() {
		t.book = s.policy.Ledger.Open(account)
		t.book.Charge(quota.LoadOf(t.pod))
		s.seats.addToQueue(t)
		s.waiting.ready.reweigh(t.book.Leaf)
		if t.book.Crowded(quota.LoadOf(t.pod)) {
			s.crowded = s.now
		}
		s.waiting.applicationStarted(t.book)
	}
}

func (s *Scheduler) refund(t *tracked) {
	if t.book != nil && s.counting() {
		t.book.Refund(quota.LoadOf(t.pod))
		s.seats.removeFromQueue(t)
		s.waiting.ready.reweigh(t.book.Leaf)
		s.waiting.quotaFreed(t.book)
		s.policy.Ledger.Close(t.book)
	}
	t.book = nil
}

// release gives up whatever the pod holds: a seat, quota, or a place in line.
func (s *Scheduler) release(t *tracked) {
	s.dropBinding(t)
	s.leaveCohort(t)
	t.refusal = ""
	if t.node != "" {
		s.cluster.Remove(t.footprint, t.node)
		s.seats.remove(t)
		s.refund(t)
		s.tellNominees(t)
		t.node, t.footprint, t.awaitedBy = "", nil, nil
	}
	if t.eviction != nil { // its own bind failed, so there is nothing to stop
		t.pod = s.cancelEviction(t)
	}
}

// requeue sends an ask back in line.
func (s *Scheduler) requeue(t *tracked) {
	s.release(t)
	s.enqueue(t)
	s.needsAnswer(t)
}

// enqueue puts an ask that holds nothing in line.
func (s *Scheduler) enqueue(t *tracked) {
	if t.pod == nil || !t.pod.IsAsk() || !s.counting() {
		return
	}
	if !s.policy.HasNamespace(t.pod.Namespace) {
		s.unhoused[t.pod.Namespace] = append(s.unhoused[t.pod.Namespace], t)
		return
	}
	if account, err := s.policy.Tree.Assign(t.pod); err != nil {
		t.refusal = err.Error()
	} else {
		s.joinCohort(t, s.cluster.Acquire(t.pod), account, nil)
	}
	s.needsAnswer(t)
}

func (s *Scheduler) setNamespace(name string, namespace *cluster.Namespace) {
	s.policy.SetNamespace(name, namespace)
	unhoused := s.unhoused[name]
	delete(s.unhoused, name)
	for _, t := range unhoused {
		if t.node == "" && t.cohort == nil {
			s.enqueue(t)
		}
	}
}

func (s *Scheduler) setGrant(uid string, grant *state.Grant) {
	t := s.track(uid)
	t.grant = grant
	s.regroup(t)
	s.forgetIfUnused(t)
}

// recount files every pod under new limits. It is the only work that visits them all.
func (s *Scheduler) recount() {
	if s.waiting == nil {
		s.announceInherited()
	} else {
		for _, c := range s.waiting.cohorts {
			s.cluster.Release(c.shape)
		}
	}
	s.waiting = newWaitingRoom(s.cluster, &s.seats)
	s.cluster.SetPolicy(s.policy.Config.Partition.SpreadNodes, s.policy.Config.Partition.ResourceWeights)
	s.catalog.SetSettings(s.policy.Config.Settings)
	s.holds = alarms.Set[*tracked]{}
	for _, j := range s.joiners {
		j.free = resources.Tally{}
		j.free.Add(j.expected.Allocatable)
		clear(j.asks)
	}
	clear(s.seats.byQueue)
	s.progressDue = true
	clear(s.unhoused)
	var asks []*tracked
	for _, t := range s.pods {
		t.book, t.cohort, t.place = nil, nil, nil
		switch {
		case t.binding != nil:
			s.charge(t, t.binding.account)
		case t.node != "" && t.pod.Managed:
			s.charge(t, s.policy.Tree.AccountOf(t.pod))
		case t.node == "" && t.pod != nil && !s.retries.Has(t):
			asks = append(asks, t)
		}
	}
	slices.SortFunc(asks, oldestFirst)
	for _, t := range asks {
		t.refusal = ""
		s.enqueue(t)
	}
	for _, t := range asks {
		s.resumeNomination(t)
		s.resumeProvisioning(t)
	}
}

func oldestFirst(a, b *tracked) int { return cluster.CompareAge(a.pod, b.pod) }

// Pod names the pod with this UID, as far as it is known.
func (s *Scheduler) Pod(uid string) schemas.Pod {
	if t := s.pods[uid]; t != nil && t.pod != nil {
		return state.PodRef(t.pod)
	}
	return schemas.Pod{UID: uid}
}
