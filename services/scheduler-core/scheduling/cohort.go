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

type cohortKey struct {
	shape *placement.Shape
	book  *quota.Book
	rank  rank
	// meek asks have preemptionPolicy: Never.
	meek bool
	// holds means that their quota is being held for them.
	holds bool
	// joiner is the node that will fit them once it is ready.
	joiner *joiner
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

// load is that of any ask of the cohort.
func (c *cohort) load() quota.Load {
	return quota.Load{Requests: c.shape.Requests, Priority: int32(c.rank.priority), Placeholder: c.rank.placeholder, Held: c.holds}
}

// cohort is the asks that differ in nothing but age. If the oldest cannot run, none can,
// so they are tried, parked and woken as one.
type cohort struct {
	cohortKey
	asks    *fitindex.Index[*tracked]
	verdict verdict

	// A cohort is in a lane while it is ready, in a lot while it is parked, and in neither while set aside.
	lane      *lane
	turn      *fitindex.Entry[*cohort]
	lot       *lot
	filing    filing
	shapeSlot int
	// tried is the waiting room's clock at the last failed attempt.
	tried uint64
	// wokenBy holds the openings that wait for this cohort's attempt before waking another.
	wokenBy []opening
	// rebuffs counts the searches for victims that a guarantee or a delay cut short.
	rebuffs int
}

// joinCohort takes over the caller's hold on the shape.
func (s *Scheduler) joinCohort(t *tracked, shape *placement.Shape, account cluster.Account, j *joiner) {
	key := cohortKey{shape, s.policy.Ledger.Open(account), rankOf(t), t.pod.NeverPreempts, s.holdEnds(t).After(s.now), j}
	c, known := s.waiting.cohorts[key]
	if known {
		s.cluster.Release(shape)
		s.policy.Ledger.Close(key.book)
	} else {
		c = &cohort{cohortKey: key, asks: fitindex.New(oldestFirst)}
	}
	t.cohort, t.place = c, c.asks.Insert(t, fitindex.Size{})
	if c.holds {
		c.book.Hold(c.load())
		s.holds.Set(t, s.holdEnds(t))
	}
	if j != nil {
		j.asks[t] = struct{}{}
		j.free.Subtract(shape.Requests)
	}
	if !known {
		s.waiting.add(c)
	} else if c.asks.First() == t {
		s.waiting.wake(c) // an older ask may have waited long enough to preempt
	}
}

func (s *Scheduler) leaveCohort(t *tracked) {
	c, place := t.cohort, t.place
	t.cohort, t.place = nil, nil
	if c == nil || !s.counting() {
		return
	}
	if c.holds {
		c.book.Unhold(c.load())
		s.holds.Clear(t)
		s.waiting.quotaFreed(c.book)
	}
	if j := c.joiner; j != nil {
		delete(j.asks, t)
		if j.free.Add(c.shape.Requests); slices.Contains(s.joiners, j) {
			s.waiting.joinerFreed(j)
		}
	}
	wasFirst := c.asks.First() == t
	place.Remove()
	if c.asks.Len() == 0 {
		s.waiting.remove(c)
		s.cluster.Release(c.shape)
		s.policy.Ledger.Close(c.book)
	} else if wasFirst {
		c.filing.reorder()
		s.waiting.ready.reorder(c)
	}
}

// regroup moves an ask whose rank or hold has changed.
func (s *Scheduler) regroup(t *tracked) {
	switch c := t.cohort; {
	case c == nil || !s.counting():
	case c.rank != rankOf(t) || c.holds != s.holdEnds(t).After(s.now):
		s.move(t, c.joiner)
	case c.holds:
		s.holds.Set(t, s.holdEnds(t))
	}
}

func (s *Scheduler) move(t *tracked, j *joiner) {
	shape, account := s.cluster.Retain(t.cohort.shape), t.cohort.book.Account
	s.leaveCohort(t)
	s.joinCohort(t, shape, account, j)
	s.needsAnswer(t)
}
