package lineup

import (
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// Waiting is a lineup that finds the first item to fit some room. There are many of these, so they do
// not follow the queues' shares, but read them when searched. The zero value is empty.
type Waiting[T any] struct {
	root     *branch[T]
	branches map[*quota.Queue]*branch[T]
}

type branch[T any] struct {
	queue    *quota.Queue
	parent   *branch[T]
	children []*branch[T]
	places   *fitindex.Index[*place[T]]

	// top and least bound what a search below can find. They are recomputed when stale.
	top   quota.Key
	least fitindex.Size
	stale bool
}

// WaitingEntry is an item's place in a Waiting.
type WaitingEntry[T any] struct {
	place[T]
	in    *Waiting[T]
	leaf  *branch[T]
	entry *fitindex.Entry[*place[T]]
	size  fitindex.Size
}

// Search says what First looks for.
type Search[T any] struct {
	// Room is the most that any item may have.
	Room fitindex.Size
	// RoomFor, if set, is what one item may have. No item behind it in its leaf may have more.
	RoomFor func(T) fitindex.Size
	// Accept, if set, has the last word on an item that fits.
	Accept func(T) bool
}

// Empty reports whether there is no item.
func (w *Waiting[T]) Empty() bool { return w.root == nil }

// Add puts an item in.
func (w *Waiting[T]) Add(item T, turn quota.Turn, size fitindex.Size) *WaitingEntry[T] {
	e := &WaitingEntry[T]{place: place[T]{item, turn}, in: w, leaf: w.branch(turn.Leaf), size: size}
	if e.leaf.places == nil {
		e.leaf.places = newIndex[T](turn.Leaf)
	}
	e.entry = e.leaf.places.Insert(&e.place, size)
	e.leaf.touch()
	return e
}

func (w *Waiting[T]) branch(queue *quota.Queue) *branch[T] {
	found := w.branches[queue]
	if found != nil {
		return found
	}
	found = &branch[T]{queue: queue}
	if queue.Parent == nil {
		w.root = found
	} else {
		found.parent = w.branch(queue.Parent)
		found.parent.children = append(found.parent.children, found)
	}
	if w.branches == nil {
		w.branches = map[*quota.Queue]*branch[T]{}
	}
	w.branches[queue] = found
	return found
}

// Move gives the item another turn in the same leaf.
func (e *WaitingEntry[T]) Move(turn quota.Turn) {
	e.turn = turn
	e.entry.Update(e.size)
	e.leaf.touch()
}

// Remove takes the item out. It does nothing for an entry that is nil or removed.
func (e *WaitingEntry[T]) Remove() {
	if e == nil || e.in == nil {
		return
	}
	e.entry.Remove()
	e.leaf.touch()
	for b := e.leaf; b != nil && len(b.children) == 0 && (b.places == nil || b.places.Len() == 0); b = b.parent {
		delete(e.in.branches, b.queue)
		if b.parent == nil {
			e.in.root = nil
		} else {
			b.parent.children = multimap.Without(b.parent.children, b)
		}
	}
	e.in = nil
}

func (b *branch[T]) touch() {
	for ; b != nil; b = b.parent {
		b.stale = true
	}
}

func (b *branch[T]) summarize() {
	if !b.stale {
		return
	}
	b.stale, b.top, b.least = false, quota.Key{}, fitindex.Unlimited
	if b.places != nil && b.places.Len() > 0 {
		b.top, b.least = b.places.First().turn.Key(), b.places.Least()
	}
	for _, child := range b.children {
		child.summarize()
		b.least = b.least.Min(child.least)
		if top := child.top.AboveAtBest(child.queue); b.queue.Compare(top, b.top) < 0 {
			b.top = top
		}
	}
}

// First returns the first item that the search takes, or the zero value.
func (w *Waiting[T]) First(search Search[T]) (first T) {
	if w.root != nil {
		first = w.root.best(&search).item
	}
	return first
}

func (b *branch[T]) best(search *Search[T]) (best offer[T]) {
	if b.places != nil {
		best = b.firstOwn(search, search.Room)
	}
	for _, child := range b.children {
		child.summarize()
		if !child.least.Within(search.Room) || b.queue.Compare(child.top.Above(child.queue), best.key) >= 0 {
			continue
		}
		found := child.best(search)
		if found.key = found.key.Above(child.queue); b.queue.Compare(found.key, best.key) < 0 {
			best = found
		}
	}
	return best
}

func (b *branch[T]) firstOwn(search *Search[T], room fitindex.Size) offer[T] {
	var last *place[T]
	for narrowed := true; narrowed; {
		narrowed = false
		for p := range b.places.Within(room) {
			if last != nil && b.queue.Compare(p.turn.Key(), last.turn.Key()) < 0 {
				continue
			}
			if search.RoomFor != nil {
				if own := room.Min(search.RoomFor(p.item)); own != room {
					room, last, narrowed = own, p, true
					break
				}
			}
			if search.Accept == nil || search.Accept(p.item) {
				return p.offer()
			}
		}
	}
	return offer[T]{}
}
