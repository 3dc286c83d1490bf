package placement

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
)

const blockSize = 64

// ranking is nodes in order of preference, in short arrays that each know the most room in them.
// A search passes over a full block at once, and over a node that it may not use without touching
// the node, so even one that finds nothing reads a few contiguous kilobytes. A tree would chase a
// pointer for each.
type ranking struct{ blocks []block }

type block struct {
	most    fitindex.Size
	entries []entry
}

// entry is a node as it was when ranked.
type entry struct {
	room  fitindex.Size
	id    int
	score float64
	node  *Node
}

func (a *entry) before(b *entry) bool {
	if a.score != b.score || a.node == b.node {
		return a.score > b.score
	}
	if order := a.node.Object.Created.Compare(b.node.Object.Created); order != 0 {
		return order < 0
	}
	return cmp.Less(a.node.Name, b.node.Name)
}

func (a *entry) equals(b *entry) bool { return a.room == b.room && a.score == b.score }

// locate returns where the entry is or belongs. There must be a block.
func (r *ranking) locate(s *entry) (index, at int) {
	index = sort.Search(len(r.blocks)-1, func(i int) bool {
		entries := r.blocks[i].entries
		return !entries[len(entries)-1].before(s)
	})
	entries := r.blocks[index].entries
	return index, sort.Search(len(entries), func(i int) bool { return !entries[i].before(s) })
}

func (r *ranking) insert(s *entry) {
	if len(r.blocks) == 0 {
		r.blocks = append(r.blocks, block{})
	}
	index, at := r.locate(s)
	b := &r.blocks[index]
	b.entries = slices.Insert(b.entries, at, *s)
	b.include(&s.room)
	if len(b.entries) == blockSize {
		next := block{entries: append(make([]entry, 0, blockSize), b.entries[blockSize/2:]...)}
		b.entries = slices.Delete(b.entries, blockSize/2, blockSize)
		b.summarize()
		next.summarize()
		r.blocks = slices.Insert(r.blocks, index+1, next)
	}
}

func (r *ranking) remove(s *entry) {
	index, at := r.locate(s)
	b := &r.blocks[index]
	b.entries = slices.Delete(b.entries, at, at+1)
	switch {
	case len(b.entries) == 0:
		r.blocks = slices.Delete(r.blocks, index, index+1)
	case index+1 < len(r.blocks) && len(b.entries)+len(r.blocks[index+1].entries) <= blockSize/2:
		b.entries = append(b.entries, r.blocks[index+1].entries...)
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
	for i := range b.entries {
		b.include(&b.entries[i].room)
	}
}

// fitsIn is Size.Within without the copies.
func fitsIn(room, size *fitindex.Size) bool {
	return size[0] <= room[0] && size[1] <= room[1] && size[2] <= room[2] && size[3] <= room[3]
}

// first returns the first of the nodes that has room by size and is accepted, or nil.
func (r *ranking) first(size *fitindex.Size, among nodeSet, accept func(*Node) bool) *Node {
	for i := range r.blocks {
		b := &r.blocks[i]
		if !fitsIn(&b.most, size) {
			continue
		}
		for j := range b.entries {
			if s := &b.entries[j]; among.has(s.id) && fitsIn(&s.room, size) && accept(s.node) {
				return s.node
			}
		}
	}
	return nil
}

// firstEqual is first among the nodes that have the score and the room of an entry.
func (r *ranking) firstEqual(like *entry, among nodeSet, accept func(*Node) bool) *Node {
	start := sort.Search(len(r.blocks), func(i int) bool { return r.blocks[i].entries[len(r.blocks[i].entries)-1].score <= like.score })
	for _, b := range r.blocks[start:] {
		if b.entries[0].score < like.score {
			break
		}
		if !fitsIn(&b.most, &like.room) {
			continue
		}
		for j := range b.entries {
			if s := &b.entries[j]; s.equals(like) && among.has(s.id) && accept(s.node) {
				return s.node
			}
		}
	}
	return nil
}

func (r *ranking) all() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, b := range r.blocks {
			for i := range b.entries {
				if !yield(b.entries[i].node) {
					return
				}
			}
		}
	}
}
