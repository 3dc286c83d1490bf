package scheduling

import (
	"cmp"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// Scheduling order is decided level by level of the queue tree: siblings are compared by the best
// that each has to offer, which is its bid.

// bid is a cohort as seen from one level of the tree. The zero value is no cohort.
type bid struct {
	cohort *cohort
	rank   rank
	// share is that of the sibling that the cohort is under, or 0 for a pod of the queue itself.
	share  float64
	oldest *cluster.Pod
}

func bidOf(c *cohort) bid { return bid{cohort: c, rank: c.rank, oldest: c.asks.First().pod} }

// lifted turns a bid inside a queue into the bid that the queue's siblings see, but for its share.
func (b bid) lifted(queue *quota.Queue) bid {
	b.rank.priority, b.share = queue.PriorityInParent(b.rank.priority), 0
	return b
}

// weighed is lifted with the queue's present share.
func (b bid) weighed(queue *quota.Queue) bid {
	b = b.lifted(queue)
	b.share = queue.Share()
	return b
}

// level is the order inside one queue.
type level struct{ ignoresPriority bool }

func levelOf(queue *quota.Queue) level { return level{queue.Settings.IgnoresPriority} }

// prefers reports whether x goes before y.
func (l level) prefers(x, y *bid) bool {
	if x.cohort == nil || y.cohort == nil {
		return x.cohort != nil
	}
	if sign := l.compareRanks(x.rank, y.rank); sign != 0 {
		return sign < 0
	}
	if x.share != y.share {
		return x.share < y.share
	}
	return cluster.CompareAge(x.oldest, y.oldest) < 0
}

func (l level) compareRanks(x, y rank) int {
	if l.ignoresPriority {
		x.priority, y.priority = 0, 0
	}
	switch {
	case x.placeholder != y.placeholder:
		return order.TrueFirst(y.placeholder, x.placeholder)
	case x.priority != y.priority:
		return cmp.Compare(y.priority, x.priority)
	default:
		return order.TrueFirst(x.granted, y.granted)
	}
}

func (l level) newIndex() *fitindex.Index[*cohort] {
	return fitindex.New(func(a, b *cohort) int {
		if sign := l.compareRanks(a.rank, b.rank); sign != 0 {
			return sign
		}
		return oldestFirst(a.asks.First(), b.asks.First())
	})
}
