package quota

import (
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Queue is a queue with the usage of everything under it.
type Queue struct {
	Settings *queues.Queue
	Parent   *Queue
	// staying is the usage of the pods that are not leaving.
	staying resources.Tally
	ledger  *Ledger
	refs    int

	share float64
	// shareAsOf is the ledger's resizes when share was computed, or 0 after a change of usage.
	shareAsOf uint64
}

func (q *Queue) count(load Load, change func(*resources.Tally, resources.List)) {
	for ; q != nil && !load.Leaving && !load.Placeholder; q = q.Parent {
		change(&q.staying, load.Requests)
		q.shareAsOf = 0
	}
}

// Contains reports whether other is this queue or lies under it.
func (q *Queue) Contains(other *Queue) bool {
	for other != nil && other != q {
		other = other.Parent
	}
	return other == q
}

// PriorityInParent turns the priority of something in the queue into the priority that its siblings see.
func (q *Queue) PriorityInParent(priority int64) int64 {
	if q.Settings.PriorityFence {
		priority = 0
	}
	return priority + int64(q.Settings.PriorityOffset)
}

// PriorityInRoot applies the offsets and fences of this queue and of all above it.
func (q *Queue) PriorityInRoot(priority int64) int64 {
	for ; q != nil; q = q.Parent {
		priority = q.PriorityInParent(priority)
	}
	return priority
}

// Share orders siblings, lowest first. It is the dominant share of the guarantee, so under 1 for a
// queue that is owed something. Without a guarantee it is 1 and the dominant share of the cluster.
func (q *Queue) Share() float64 {
	if q.shareAsOf != q.ledger.resizes {
		q.shareAsOf = q.ledger.resizes
		share, guaranteed := q.dominantShare(q.Settings.Guaranteed)
		if !guaranteed {
			share, _ = q.dominantShare(q.ledger.capacity)
			share++
		}
		q.share = share
	}
	return q.share
}

func (q *Queue) dominantShare(whole resources.List) (share float64, measured bool) {
	for _, amount := range whole {
		if amount.Value > 0 {
			share, measured = max(share, float64(q.staying.Get(amount.Name))/float64(amount.Value)), true
		}
	}
	return share, measured
}

// Covers says whether the guarantee names any of the requested resources, and whether one more
// pod would stay within it.
func (q *Queue) Covers(requests resources.List) (named, within bool) {
	within = true
	for _, amount := range q.Settings.Guaranteed {
		if wanted := requests.Get(amount.Name); wanted > 0 && amount.Value > 0 {
			named, within = true, within && q.staying.Get(amount.Name)+wanted <= amount.Value
		}
	}
	return named, within
}

// CanSpare reports whether the queue would still have its guarantee without a pod: all of one
// guaranteed resource that the pod uses. A queue that is full by CPU is not owed its idle memory.
func (q *Queue) CanSpare(requests resources.List) bool {
	spare := true
	for _, amount := range q.Settings.Guaranteed {
		if used := requests.Get(amount.Name); used > 0 && amount.Value > 0 {
			if q.staying.Get(amount.Name)-used >= amount.Value {
				return true
			}
			spare = false
		}
	}
	return spare
}
