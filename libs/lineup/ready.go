// Package lineup keeps asks in the order of package quota, while the shares of their queues change.
//
// The first of a whole tree is found level by level: siblings are compared by the best that each has to offer.
package lineup

import (
	"container/heap"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// place is an item with its turn.
type place[T any] struct {
	item T
	turn quota.Turn
}

// offer is the best under one queue. The zero value is none.
type offer[T any] struct {
	item T
	key  quota.Key
}

func (p *place[T]) offer() offer[T] { return offer[T]{p.item, p.turn.Key()} }

func newIndex[T any](leaf *quota.Queue) *fitindex.Index[*place[T]] {
	return fitindex.New(func(a, b *place[T]) int { return leaf.Compare(a.turn.Key(), b.turn.Key()) })
}

// Ready is a lineup that is asked for its first all the time. It keeps each queue's children in a heap,
// and must be told when a share changes. The zero value is empty.
type Ready[T any] struct {
	root  *readyNode[T]
	nodes map[*quota.Queue]*readyNode[T]
}

type readyNode[T any] struct {
	queue    *quota.Queue
	parent   *readyNode[T]
	children []*readyNode[T]
	places   *fitindex.Index[*place[T]]
	// offered is what its siblings see, and slot is its place in their heap.
	offered offer[T]
	slot    int
}

// ReadyEntry is an item's place in a Ready.
type ReadyEntry[T any] struct {
	place[T]
	in    *Ready[T]
	leaf  *readyNode[T]
	entry *fitindex.Entry[*place[T]]
}

// First returns the first item, or the zero value.
func (r *Ready[T]) First() (first T) {
	if r.root != nil {
		first = r.root.best().item
	}
	return first
}

// Add puts an item in.
func (r *Ready[T]) Add(item T, turn quota.Turn) *ReadyEntry[T] {
	e := &ReadyEntry[T]{place: place[T]{item, turn}, in: r, leaf: r.node(turn.Leaf)}
	if e.leaf.places == nil {
		e.leaf.places = newIndex[T](turn.Leaf)
	}
	e.entry = e.leaf.places.Insert(&e.place, fitindex.Size{})
	r.refresh(e.leaf)
	return e
}

// Remove takes the item out. It does nothing for an entry that is nil or removed.
func (e *ReadyEntry[T]) Remove() {
	if e != nil && e.in != nil {
		e.entry.Remove()
		e.in.refresh(e.leaf)
		e.in = nil
	}
}

// Move gives the item another turn in the same leaf.
func (e *ReadyEntry[T]) Move(turn quota.Turn) {
	e.turn = turn
	e.entry.Update(fitindex.Size{})
	e.in.refresh(e.leaf)
}

// Reweigh is called when the share of a queue, and so of its ancestors, has changed.
func (r *Ready[T]) Reweigh(queue *quota.Queue) {
	for ; queue != nil && r.root != nil; queue = queue.Parent {
		if found := r.nodes[queue]; found != nil {
			r.refresh(found)
			return
		}
	}
}

// ReweighAll is called when the size of the cluster has changed.
func (r *Ready[T]) ReweighAll() {
	if r.root != nil {
		r.root.reweighAll()
	}
}

func (n *readyNode[T]) reweighAll() {
	for _, child := range n.children {
		child.reweighAll()
		child.offerBest()
	}
	heap.Init(n)
}

func (r *Ready[T]) node(queue *quota.Queue) *readyNode[T] {
	found := r.nodes[queue]
	if found != nil {
		return found
	}
	found = &readyNode[T]{queue: queue}
	if queue.Parent == nil {
		r.root = found
	} else {
		found.parent = r.node(queue.Parent)
		heap.Push(found.parent, found)
	}
	if r.nodes == nil {
		r.nodes = map[*quota.Queue]*readyNode[T]{}
	}
	r.nodes[queue] = found
	return found
}

// refresh brings a node and its ancestors up to date, and drops those that are empty.
func (r *Ready[T]) refresh(changed *readyNode[T]) {
	for ; changed.parent != nil; changed = changed.parent {
		if changed.offerBest(); changed.offered.key.IsZero() {
			heap.Remove(changed.parent, changed.slot)
			delete(r.nodes, changed.queue)
		} else {
			heap.Fix(changed.parent, changed.slot)
		}
	}
	if changed.best().key.IsZero() {
		delete(r.nodes, changed.queue)
		r.root = nil
	}
}

func (n *readyNode[T]) offerBest() {
	n.offered = n.best()
	n.offered.key = n.offered.key.Above(n.queue)
}

func (n *readyNode[T]) best() (best offer[T]) {
	if n.places != nil && n.places.Len() > 0 {
		best = n.places.First().offer()
	}
	if len(n.children) > 0 && n.queue.Compare(n.children[0].offered.key, best.key) < 0 {
		best = n.children[0].offered
	}
	return best
}

func (n *readyNode[T]) Len() int { return len(n.children) }

func (n *readyNode[T]) Less(i, j int) bool {
	return n.queue.Compare(n.children[i].offered.key, n.children[j].offered.key) < 0
}

func (n *readyNode[T]) Swap(i, j int) {
	n.children[i], n.children[j] = n.children[j], n.children[i]
	n.children[i].slot, n.children[j].slot = i, j
}

func (n *readyNode[T]) Push(child any) {
	child.(*readyNode[T]).slot = len(n.children)
	n.children = append(n.children, child.(*readyNode[T]))
}

func (n *readyNode[T]) Pop() any {
	last := len(n.children) - 1
	child := n.children[last]
	n.children[last], n.children = nil, n.children[:last]
	return child
}
