package scheduling

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// rank is what puts one ask ahead of another before fairness and age are looked at.
type rank struct {
	placeholder bool
	priority    int64
	// granted asks go first, so that a node goes to a pod that it was bought for.
	granted bool
}

func rankOf(t *tracked) rank {
	return rank{placeholder: t.pod.Placeholder, priority: int64(t.pod.Priority), granted: t.granted() || t.pod.ShowsGrant()}
}

type groupKey struct {
	shape         *placement.Shape
	book          *quota.Book
	rank          rank
	neverPreempts bool
	// held means that their quota is being held for them.
	held bool
	// joining is the node that will fit them once it is ready.
	joining *joiningNode
}

func (t *tracked) granted() bool { return t.grant != nil && t.grant.Decision == state.Granted }

// holdEnds is when the ask's quota stops being held, or the zero time.
func (s *Scheduler) holdEnds(t *tracked) time.Time {
	hold := s.policy.Config.Settings.Signal.HoldHeadroom
	switch {
	case hold == 0 || t.pod.Placeholder:
	case t.granted() && !t.grant.Overdue:
		return t.grant.Since.Add(hold)
	case t.grant == nil && t.pod.ShowsGrant(): // the grant was lost with the stream, and will be back
		return t.pod.Condition.Since.Add(hold)
	}
	return time.Time{}
}

// load is that of any ask of the group.
func (g *askGroup) load() quota.Load {
	return quota.Load{Requests: g.shape.Requests, Priority: int32(g.rank.priority), Placeholder: g.rank.placeholder, Held: g.held}
}

// askGroup is the asks that differ in nothing but age. If the oldest cannot run, none can,
// so they are tried, blocked and woken as one.
type askGroup struct {
	groupKey
	asks    *fitindex.Index[*tracked]
	verdict verdict

	// A group is in the activeQueue, in a blockedSet, or in neither while it is set aside.
	active      *queueNode
	activeEntry *fitindex.Entry[*askGroup]
	blocked     *blockedSet
	position    position
	shapeSlot   int
	// tried is the waitlist's clock at the last failed attempt.
	tried uint64
	// wokenBy lists the wakeups that wait for this group's attempt before waking another.
	wokenBy []wakeup
	// failedSearches counts the searches for victims that a guarantee or a delay cut short.
	failedSearches int
}

// joinGroup takes over the caller's use of the shape.
func (s *Scheduler) joinGroup(t *tracked, shape *placement.Shape, account cluster.Account, j *joiningNode) {
	key := groupKey{shape, s.policy.Ledger.Open(account), rankOf(t), t.pod.NeverPreempts, s.holdEnds(t).After(s.now), j}
	g, known := s.waiting.groups[key]
	if known {
		s.cluster.Release(shape)
		s.policy.Ledger.Close(key.book)
	} else {
		g = &askGroup{groupKey: key, asks: fitindex.New(oldestFirst)}
	}
	t.state, t.group, t.groupEntry = waiting, g, g.asks.Insert(t, fitindex.Size{})
	if g.held {
		g.book.Hold(g.load())
		s.holds.Set(t, s.holdEnds(t))
	}
	if j != nil {
		j.asks[t] = struct{}{}
		j.free.Subtract(shape.Requests)
	}
	if !known {
		s.waiting.add(g)
	} else if g.asks.First() == t {
		s.waiting.wake(g) // an older ask may have waited long enough to preempt
	}
}

// leaveGroup leaves it to the caller to give the pod its next state.
func (s *Scheduler) leaveGroup(t *tracked) {
	g, entry := t.group, t.groupEntry
	t.group, t.groupEntry = nil, nil
	if g == nil || !s.counting() {
		return
	}
	if g.held {
		g.book.Unhold(g.load())
		s.holds.Clear(t)
		s.waiting.quotaFreed(g.book)
	}
	if j := g.joining; j != nil {
		delete(j.asks, t)
		j.free.Add(g.shape.Requests)
		if slices.Contains(s.joining, j) {
			s.waiting.joiningNodeFreed(j)
		}
	}
	wasFirst := g.asks.First() == t
	entry.Remove()
	if g.asks.Len() == 0 {
		s.waiting.remove(g)
		s.cluster.Release(g.shape)
		s.policy.Ledger.Close(g.book)
	} else if wasFirst {
		g.position.reorder()
		s.waiting.active.reorder(g)
	}
}

// regroup moves an ask whose rank or hold has changed.
func (s *Scheduler) regroup(t *tracked) {
	switch g := t.group; {
	case t.state != waiting || !s.counting():
	case g.rank != rankOf(t) || g.held != s.holdEnds(t).After(s.now):
		s.move(t, g.joining)
	case g.held:
		s.holds.Set(t, s.holdEnds(t))
	}
}

func (s *Scheduler) move(t *tracked, j *joiningNode) {
	shape, account := s.cluster.Retain(t.group.shape), t.group.book.Account
	s.leaveGroup(t)
	s.joinGroup(t, shape, account, j)
	s.attempts.touch(t)
}
