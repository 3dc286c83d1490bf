package placement

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
)

const blockSeats = 64

// ranking is nodes in order of preference, in short arrays that each know the most room in them.
// A search passes over a full block at once, and over a node that it may not use without touching
// the node, so even one that finds nothing reads a few contiguous kilobytes. A tree would chase a
// pointer for each.
type ranking struct{ blocks []block }

type block struct {
	most  fitindex.Size
	seats []seat
}

// seat is a node as it was when ranked.
type seat struct {
	room  fitindex.Size
	id    int
	merit float64
	node  *Node
}

func (a *seat) before(b *seat) bool {
	if a.merit != b.merit || a.node == b.node {
		return a.merit > b.merit
	}
	if order := a.node.Object.Created.Compare(b.node.Object.Created); order != 0 {
		return order < 0
	}
	return cmp.Less(a.node.Name, b.node.Name)
}

// locate returns where the seat is or belongs. There must be a block.
func (r *ranking) locate(s *seat) (index, at int) {
	index = sort.Search(len(r.blocks)-1, func(i int) bool {
		seats := r.blocks[i].seats
		return !seats[len(seats)-1].before(s)
	})
	seats := r.blocks[index].seats
	return index, sort.Search(len(seats), func(i int) bool { return !seats[i].before(s) })
}

func (r *ranking) insert(s *seat) {
	if len(r.blocks) == 0 {
		r.blocks = append(r.blocks, block{})
	}
	index, at := r.locate(s)
	b := &r.blocks[index]
	b.seats = slices.Insert(b.seats, at, *s)
	b.include(&s.room)
	if len(b.seats) == blockSeats {
		next := block{seats: append(make([]seat, 0, blockSeats), b.seats[blockSeats/2:]...)}
		b.seats = slices.Delete(b.seats, blockSeats/2, blockSeats)
		b.summarize()
		next.summarize()
		r.blocks = slices.Insert(r.blocks, index+1, next)
	}
}

func (r *ranking) remove(s *seat) {
	index, at := r.locate(s)
	b := &r.blocks[index]
	b.seats = slices.Delete(b.seats, at, at+1)
	switch {
	case len(b.seats) == 0:
		r.blocks = slices.Delete(r.blocks, index, index+1)
	case index+1 < len(r.blocks) && len(b.seats)+len(r.blocks[index+1].seats) <= blockSeats/2:
		b.seats = append(b.seats, r.blocks[index+1].seats...)
		b.summarize()
		r.blocks = slices.Delete(r.blocks, index+1, index+2)
	default:
		b.summarize()
	}
}

func (b *block) include(room *fitindex.Size) {
	b.most[0], b.most[1] = max(b.most[0], room[0]), max(b.most[1], room[1])
	b.most[2], b.most[3] = max(b.most[2], room[2]), max(b.most[3], room[3])
}

func (b *block) summarize() {
	b.most = fitindex.Size{}
	for i := range b.seats {
		b.include(&b.seats[i].room)
	}
}

// holds is Size.Within without the copies.
func holds(room, size *fitindex.Size) bool {
	return size[0] <= room[0] && size[1] <= room[1] && size[2] <= room[2] && size[3] <= room[3]
}

// first returns the first of the nodes that has room by size and is accepted, or nil.
func (r *ranking) first(size *fitindex.Size, among nodeSet, accept func(*Node) bool) *Node {
	for i := range r.blocks {
		b := &r.blocks[i]
		if !holds(&b.most, size) {
			continue
		}
		for j := range b.seats {
			if s := &b.seats[j]; among.has(s.id) && holds(&s.room, size) && accept(s.node) {
				return s.node
			}
		}
	}
	return nil
}

func (r *ranking) all() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, b := range r.blocks {
			for i := range b.seats {
				if !yield(b.seats[i].node) {
					return
				}
			}
		}
	}
}
