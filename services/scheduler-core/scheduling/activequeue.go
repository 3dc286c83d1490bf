package scheduling

import (
	"container/heap"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// activeQueue is the groups that are ready to be tried. It is asked for its first after every
// placement, so unlike a blockedTree it keeps each queue's children in a heap, and follows their shares.
type activeQueue struct {
	root  queueNode
	nodes map[*quota.Queue]*queueNode
}

// queueNode is a queue in the activeQueue.
type queueNode struct {
	level
	queue    *quota.Queue
	parent   *queueNode
	children []*queueNode
	groups   *fitindex.Index[*askGroup]
	// key is what its siblings see, and slot is its place in their heap.
	key  sortKey
	slot int
}

// first returns the group to try next, or nil.
func (q *activeQueue) first() *askGroup { return q.root.best().group }

func (q *activeQueue) add(g *askGroup) {
	leaf := q.node(g.book.Leaf)
	if leaf.groups == nil {
		leaf.groups = leaf.newIndex()
	}
	g.active, g.activeEntry = leaf, leaf.groups.Insert(g, fitindex.Size{})
	q.refresh(leaf)
}

func (q *activeQueue) remove(g *askGroup) {
	if g.active != nil {
		g.activeEntry.Remove()
		q.refresh(g.active)
		g.active, g.activeEntry = nil, nil
	}
}

// reorder is called when the group's oldest ask has changed.
func (q *activeQueue) reorder(g *askGroup) {
	if g.active != nil {
		g.activeEntry.Update(fitindex.Size{})
		q.refresh(g.active)
	}
}

// reweigh is called when the usage of a queue, and so of its ancestors, has changed.
func (q *activeQueue) reweigh(queue *quota.Queue) {
	for ; queue != nil && len(q.nodes) > 0; queue = queue.Parent {
		if found := q.nodes[queue]; found != nil {
			q.refresh(found)
			return
		}
	}
}

// reweighAll is called when the size of the cluster has changed.
func (q *queueNode) reweighAll() {
	for _, child := range q.children {
		child.reweighAll()
		child.key = child.best().withShare(child.queue)
	}
	heap.Init(q)
}

func (q *activeQueue) node(queue *quota.Queue) *queueNode {
	if queue == nil {
		return &q.root
	}
	found := q.nodes[queue]
	if found == nil {
		found = &queueNode{level: levelOf(queue), queue: queue, parent: q.node(queue.Parent)}
		heap.Push(found.parent, found)
		q.nodes[queue] = found
	}
	return found
}

// refresh brings a queueNode and its ancestors up to date, and drops those that are empty.
func (q *activeQueue) refresh(changed *queueNode) {
	for ; changed.parent != nil; changed = changed.parent {
		changed.key = changed.best().withShare(changed.queue)
		if changed.key.group != nil {
			heap.Fix(changed.parent, changed.slot)
			continue
		}
		heap.Remove(changed.parent, changed.slot)
		delete(q.nodes, changed.queue)
	}
}

func (q *queueNode) best() (best sortKey) {
	if q.groups != nil && q.groups.Len() > 0 {
		best = sortKeyOf(q.groups.First())
	}
	if len(q.children) > 0 && q.prefers(&q.children[0].key, &best) {
		best = q.children[0].key
	}
	return best
}

func (q *queueNode) Len() int           { return len(q.children) }
func (q *queueNode) Less(i, j int) bool { return q.prefers(&q.children[i].key, &q.children[j].key) }

func (q *queueNode) Swap(i, j int) {
	q.children[i], q.children[j] = q.children[j], q.children[i]
	q.children[i].slot, q.children[j].slot = i, j
}

func (q *queueNode) Push(child any) {
	child.(*queueNode).slot = len(q.children)
	q.children = append(q.children, child.(*queueNode))
}

func (q *queueNode) Pop() any {
	last := len(q.children) - 1
	child := q.children[last]
	q.children[last], q.children = nil, q.children[:last]
	return child
}
