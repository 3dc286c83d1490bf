package quota

import (
	"strings"

	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Queue is a queue with the usage of everything under it. Under a queue that shares fairly, each
// user and each application is one too.
type Queue struct {
	Settings *queues.Queue
	Parent   *Queue
	// children leaves out users and applications.
	children map[*Queue]struct{}
	depth    int
	max      resources.List
	books    *Books
	refs     int

	// staying is the usage of the pods that are not leaving, and promised that of the granted asks.
	staying, promised resources.Tally
	// preemptible splits what the queue's own pods add to staying, where some limit applies to them.
	preemptible map[int32]*resources.Tally
	spareCache  map[reach]int64

	share, runningShare, lastingShare float64
	// sharesAsOf is the books' revision when they were computed, or 0 after a change of usage.
	sharesAsOf uint64
}

// isLevel is true for a user or an application.
func (q *Queue) isLevel() bool { return strings.Contains(q.Settings.Path, "\x00") }

func (q *Queue) attachTo(parent *Queue) {
	q.Parent, q.depth = parent, parent.depth+1
	if q.isLevel() {
		return
	}
	if parent.children == nil {
		parent.children = map[*Queue]struct{}{}
	}
	parent.children[q] = struct{}{}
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

// Share is how much a queue has now. Under its guarantee, it is the largest fraction of that
// which is taken. From there on it is 1 and the dominant share of what it takes beyond the guarantee, so that
// a guarantee is never worse than none. Granted asks count as taken.
func (q *Queue) Share() float64 {
	q.weigh()
	return q.share
}

// RunningShare is Share without the granted asks.
func (q *Queue) RunningShare() float64 {
	q.weigh()
	return q.runningShare
}

// LastingShare orders siblings, lowest first. It is Share, unless recent use counts.
func (q *Queue) LastingShare() float64 {
	q.weigh()
	return q.lastingShare
}

func (q *Queue) weigh() {
	if q.sharesAsOf == q.books.revision {
		return
	}
	q.sharesAsOf = q.books.revision
	q.runningShare = q.shareOf(q.staying.View())
	q.share = q.runningShare
	if promised := q.promised.View(); len(promised) > 0 {
		q.share = q.shareOf(promised.Plus(q.staying.View()))
	}
	if q.lastingShare = q.share; q.books.recent != nil {
		q.lastingShare = withRecent(q.share, q.beyondGuarantee(q.books.recent.of(q)))
	}
}

func (q *Queue) shareOf(taken resources.List) float64 {
	var ofGuarantee float64
	guaranteed := false
	for _, amount := range q.Settings.Guaranteed {
		if amount.Value > 0 {
			ofGuarantee, guaranteed = max(ofGuarantee, float64(taken.Get(amount.Name))/float64(amount.Value)), true
		}
	}
	if guaranteed && ofGuarantee < 1 {
		return ofGuarantee
	}
	return 1 + q.beyondGuarantee(taken)
}

// beyondGuarantee is the dominant share of what exceeds the guarantee.
func (q *Queue) beyondGuarantee(taken resources.List) (beyond float64) {
	for _, amount := range taken {
		if extra := amount.Value - q.Settings.Guaranteed.Get(amount.Name); extra > 0 {
			if whole := q.shared(amount.Name); whole > 0 {
				beyond = max(beyond, float64(extra)/float64(whole))
			}
		}
	}
	return beyond
}

// shared is how much of a resource there is for the queue and its siblings: the least of the cluster's size
// and the maxima above. A pool at zero nodes leaves only the maxima to measure by.
func (q *Queue) shared(resource string) int64 {
	whole := q.books.capacity.Get(resource)
	for above := q.Parent; above != nil; above = above.Parent {
		if most := above.max.Get(resource); most > 0 && (whole <= 0 || most < whole) {
			whole = most
		}
	}
	return whole
}

// Covers says whether the guarantee names a resource, and whether so much more of it would stay within it.
func (q *Queue) Covers(resource string, more int64) (named, within bool) {
	guaranteed := q.Settings.Guaranteed.Get(resource)
	return guaranteed > 0, guaranteed <= 0 || q.staying.Get(resource)+q.promised.Get(resource)+more <= guaranteed
}

// Spares says whether the guarantee names a resource, and whether the queue would still use all of it with so much less.
func (q *Queue) Spares(resource string, less int64) (named, spares bool) {
	guaranteed := q.Settings.Guaranteed.Get(resource)
	return guaranteed > 0, guaranteed <= 0 || q.staying.Get(resource)-less >= guaranteed
}
