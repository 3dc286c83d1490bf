package scheduling

import (
	"cmp"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// rank is what puts one ask ahead of another before fairness and age are looked at.
type rank struct {
	priority int64
	// granted asks go first, so that a node goes to a pod that it was bought for.
	granted bool
}

func rankOf(t *tracked) rank {
	return rank{priority: int64(t.pod.Priority), granted: t.grant != nil || t.pod.Marked()}
}

func compareRanks(a, b rank) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), trueFirst(a.granted, b.granted))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

type cohortKey struct {
	shape *placement.Shape
	book  *quota.Book
	rank  rank
	// meek asks have preemptionPolicy: Never.
	meek bool
}

// cohort is the asks that differ in nothing but age. If the oldest cannot run, none can,
// so they are tried, parked and woken as one.
type cohort struct {
	cohortKey
	asks    *fitindex.Index[*tracked]
	verdict verdict

	// lot is where the cohort is parked, or nil while it is ready or set aside.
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
func (s *Scheduler) joinCohort(t *tracked, shape *placement.Shape, account cluster.Account) {
	key := cohortKey{shape, s.policy.Ledger.Open(account), rankOf(t), t.pod.NeverPreempts}
	c, known := s.waiting.cohorts[key]
	if known {
		s.cluster.Release(shape)
		s.policy.Ledger.Close(key.book)
	} else {
		c = &cohort{cohortKey: key, asks: fitindex.New(oldestFirst)}
	}
	t.cohort, t.place = c, c.asks.Insert(t, fitindex.Size{})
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
	wasFirst := c.asks.First() == t
	place.Remove()
	if c.asks.Len() == 0 {
		s.waiting.remove(c)
		s.cluster.Release(c.shape)
		s.policy.Ledger.Close(c.book)
	} else if wasFirst {
		c.filing.reorder()
	}
}

// regroup moves an ask whose rank has changed.
func (s *Scheduler) regroup(t *tracked) {
	if t.cohort == nil || !s.counting() || t.cohort.rank == rankOf(t) {
		return
	}
	shape, account := s.cluster.Retain(t.cohort.shape), t.cohort.book.Account
	s.leaveCohort(t)
	s.joinCohort(t, shape, account)
	s.needsAnswer(t)
}
