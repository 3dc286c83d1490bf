package scheduling

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
)

// lostReplyTimeout is how long the watcher has to show a bind whose reply was lost.
const lostReplyTimeout = time.Minute

// doubt is a bind that may have landed, or may yet. Its pod is never moved to another node, and the bind is repeated until the outcome is known.
type doubt struct {
	// landsBy is when the bind can no longer take effect, and shownBy when the watcher will have shown it if it did.
	landsBy, shownBy time.Time
	// withheld is for a predecessor's bind that would be wrong to send now.
	withheld bool
}

func (d *doubt) exists() bool { return !d.shownBy.IsZero() }

// raise never shortens a doubt, since an earlier bind may have had longer.
func (d *doubt) raise(now time.Time, mayLandFor time.Duration) {
	d.landsBy, d.shownBy = alarms.Latest(d.landsBy, now.Add(mayLandFor)), now.Add(lostReplyTimeout)
}

// SeenUnbound takes in that a read of the pod, begun at that time, found it without a node. It comes ahead of BindEnded.
func (s *Scheduler) SeenUnbound(bind Bind, at time.Time) {
	if t := s.pods[bind.Pod.UID]; t != nil && t.state == bindSent && !at.Before(t.binding.doubt.landsBy) {
		t.binding.doubt = doubt{}
	}
}

// resumeBind counts a bind from a predecessor's journal as in doubt, so that only its room and its
// quota wait for the outcome. It returns nil for a pod whose outcome is known.
func (s *Scheduler) resumeBind(entry state.JournalEntry) *tracked {
	t := s.pods[entry.Pod]
	if t == nil || t.Pod == nil || !t.Pod.IsAsk() || t.state.onNode() {
		return nil
	}
	b := &binding{account: entry.Account, shape: s.cluster.AcquireShared(t.Pod), node: s.cluster.Node(entry.Node), gangMinimum: entry.GangMinimum}
	b.doubt.raise(s.now, state.PatientTimeout)
	b.doubt.withheld = b.node == nil || !t.account().Equal(entry.Account) || !s.hasQuota(t)
	s.release(t)
	t.state, t.binding = awaitingWrite, b
	s.addToNode(t, entry.Node, entry.Account)
	s.publishPlacing(t)
	s.binds.push(t)
	return t
}

// hasQuota reports whether a pending pod fits its quota by itself, and its budget unless it starts with a gang.
func (s *Scheduler) hasQuota(t *tracked) bool {
	if t.state != withGang && !t.finishesGang() {
		return t.group != nil && t.group.spent == "" && t.group.book.Fits(t.group.Ask())
	}
	book := s.policy.Books.Open(t.account())
	defer s.policy.Books.Close(book)
	return book.Fits(quota.Ask{Load: quota.LoadOf(t.Pod), Held: true, Granted: true})
}

// withholdTogether withholds all the resumed binds of a gang if it must withhold one, and none has landed.
func (n *gang) withholdTogether() {
	resumed := func(t *tracked) bool { return t.state.assumed() && t.binding.gangMinimum > 0 }
	if slices.ContainsFunc(n.members, func(t *tracked) bool { return resumed(t) && t.binding.doubt.withheld }) &&
		!slices.ContainsFunc(n.members, func(t *tracked) bool { return t.state == bound }) {
		for _, t := range n.members {
			if resumed(t) {
				t.binding.doubt.withheld = true
			}
		}
	}
}

// recheckBind withholds a resumed bind that no longer fits, as when there was no leader for long. It
// comes once all are on their nodes, since one pod's affinity or spread may rest on another.
func (s *Scheduler) recheckBind(t *tracked) {
	b := t.binding
	if b.doubt.withheld {
		return
	}
	s.cluster.Lift(t.Footprint, t.Node)
	b.doubt.withheld = !s.cluster.Fits(b.shape, b.node) || !t.Pod.Placeholder && !s.onNodes.FitsBesidePlaceholders(b.shape, b.node)
	s.cluster.Restore(t.Footprint, t.Node)
}

// resumeEvictions counts a predecessor's victims as leaving while their deletes may land, so that
// nobody is stopped in their place. It sends none itself, since the need may have passed.
func (s *Scheduler) resumeEvictions(t *tracked) {
	if t.state != inGroup && t.state != withGang && t.state != queueHeld || t.attempt == nil || s.now.Sub(t.attempt.At) > lostReplyTimeout {
		return
	}
	for _, event := range t.attempt.Victims {
		if v := s.pods[event.Pod.UID]; v != nil && v.state == bound && !v.Pod.Terminating {
			s.evict(&preemption.Victim{Resident: &v.Resident, Cause: event.Cause, Budgets: s.protections.Budgets.Covering(v.Pod)}, t)
			v.eviction.queued.Remove()
			v.eviction.sent, v.eviction.inherited = true, true
			s.evictions.retries.Set(v, s.now.Add(state.PatientTimeout))
		}
	}
}
