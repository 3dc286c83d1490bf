package scheduling

import (
	"cmp"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// Scheduling order is decided level by level of the queue tree: siblings are compared by the best
// that each has to offer, which is its sort key.

// sortKey is a group as seen from one level of the tree. The zero value is no group.
type sortKey struct {
	group *askGroup
	rank  rank
	// share is that of the sibling that the group is under, or 0 for a pod of the queue itself.
	share  float64
	oldest *cluster.Pod
}

func sortKeyOf(g *askGroup) sortKey {
	return sortKey{group: g, rank: g.rank, oldest: g.asks.First().pod}
}

// inParent turns a sort key inside a queue into the sort key that the queue's siblings see, but for its share.
func (k sortKey) inParent(queue *quota.Queue) sortKey {
	k.rank.priority, k.share = queue.PriorityInParent(k.rank.priority), 0
	return k
}

// withShare is inParent with the queue's present share.
func (k sortKey) withShare(queue *quota.Queue) sortKey {
	k = k.inParent(queue)
	k.share = queue.Share()
	return k
}

// level is the order inside one queue.
type level struct{ ignoresPriority bool }

func levelOf(queue *quota.Queue) level { return level{queue.Settings.IgnoresPriority} }

// prefers reports whether x goes before y.
func (l level) prefers(x, y *sortKey) bool {
	if x.group == nil || y.group == nil {
		return x.group != nil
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

func (l level) newIndex() *fitindex.Index[*askGroup] {
	return fitindex.New(func(a, b *askGroup) int {
		if sign := l.compareRanks(a.rank, b.rank); sign != 0 {
			return sign
		}
		return oldestFirst(a.asks.First(), b.asks.First())
	})
}
