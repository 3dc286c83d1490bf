package scheduling

import (
	"container/heap"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// lineup is the cohorts that are ready to be tried. It is asked for its first after every
// placement, so unlike a backlog it keeps each queue's children in a heap, and follows their shares.
type lineup struct {
	root  lane
	lanes map[*quota.Queue]*lane
}

// lane is a queue in the lineup.
type lane struct {
	level
	queue    *quota.Queue
	parent   *lane
	children []*lane
	cohorts  *fitindex.Index[*cohort]
	// bid is what its siblings see, and slot is its place in their heap.
	bid  bid
	slot int
}

// first returns the cohort to try next, or nil.
func (l *lineup) first() *cohort { return l.root.best().cohort }

func (l *lineup) add(c *cohort) {
	leaf := l.lane(c.book.Leaf)
	if leaf.cohorts == nil {
		leaf.cohorts = leaf.newIndex()
	}
	c.lane, c.turn = leaf, leaf.cohorts.Insert(c, fitindex.Size{})
	l.rebid(leaf)
}

func (l *lineup) remove(c *cohort) {
	if c.lane != nil {
		c.turn.Remove()
		l.rebid(c.lane)
		c.lane, c.turn = nil, nil
	}
}

// reorder is called when the cohort's oldest ask has changed.
func (l *lineup) reorder(c *cohort) {
	if c.lane != nil {
		c.turn.Update(fitindex.Size{})
		l.rebid(c.lane)
	}
}

// reweigh is called when the usage of a queue, and so of its ancestors, has changed.
func (l *lineup) reweigh(queue *quota.Queue) {
	for ; queue != nil && len(l.lanes) > 0; queue = queue.Parent {
		if found := l.lanes[queue]; found != nil {
			l.rebid(found)
			return
		}
	}
}

// reweighAll is called when the size of the cluster has changed.
func (l *lane) reweighAll() {
	for _, child := range l.children {
		child.reweighAll()
		child.bid = child.best().weighed(child.queue)
	}
	heap.Init(l)
}

func (l *lineup) lane(queue *quota.Queue) *lane {
	if queue == nil {
		return &l.root
	}
	found := l.lanes[queue]
	if found == nil {
		found = &lane{level: levelOf(queue), queue: queue, parent: l.lane(queue.Parent)}
		heap.Push(found.parent, found)
		l.lanes[queue] = found
	}
	return found
}

// rebid brings a lane and its ancestors up to date, and drops those that are empty.
func (l *lineup) rebid(changed *lane) {
	for ; changed.parent != nil; changed = changed.parent {
		if changed.bid = changed.best().weighed(changed.queue); changed.bid.cohort != nil {
			heap.Fix(changed.parent, changed.slot)
			continue
		}
		heap.Remove(changed.parent, changed.slot)
		delete(l.lanes, changed.queue)
	}
}

func (l *lane) best() (best bid) {
	if l.cohorts != nil && l.cohorts.Len() > 0 {
		best = bidOf(l.cohorts.First())
	}
	if len(l.children) > 0 && l.prefers(&l.children[0].bid, &best) {
		best = l.children[0].bid
	}
	return best
}

func (l *lane) Len() int           { return len(l.children) }
func (l *lane) Less(i, j int) bool { return l.prefers(&l.children[i].bid, &l.children[j].bid) }

func (l *lane) Swap(i, j int) {
	l.children[i], l.children[j] = l.children[j], l.children[i]
	l.children[i].slot, l.children[j].slot = i, j
}

func (l *lane) Push(child any) {
	child.(*lane).slot = len(l.children)
	l.children = append(l.children, child.(*lane))
}

func (l *lane) Pop() any {
	last := len(l.children) - 1
	child := l.children[last]
	l.children[last], l.children = nil, l.children[:last]
	return child
}
