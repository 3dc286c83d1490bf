package scheduling

import (
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// blockedTree is a set of blocked groups that finds the first, in scheduling order, to fit some room.
// It mirrors the part of the queue tree that has groups in it. There are many of these trees, so they
// do not follow the queues' shares, but read them when searched.
type blockedTree struct {
	root     branch
	branches map[*quota.Queue]*branch
}

// branch is a queue in a blockedTree.
type branch struct {
	level
	queue    *quota.Queue
	parent   *branch
	children []*branch
	groups   *fitindex.Index[*askGroup]

	// top and least bound what a search below can find. They are recomputed when stale.
	top   sortKey
	least fitindex.Size
	stale bool
}

// position is a group's place in a blockedTree.
type position struct {
	tree   *blockedTree
	branch *branch
	entry  *fitindex.Entry[*askGroup]
	size   fitindex.Size
}

func (b *blockedTree) empty() bool { return len(b.root.children) == 0 }

func (b *blockedTree) add(g *askGroup, size fitindex.Size) {
	leaf := b.branch(g.book.Leaf)
	if leaf.groups == nil {
		leaf.groups = leaf.newIndex()
	}
	g.position = position{b, leaf, leaf.groups.Insert(g, size), size}
	leaf.touch()
}

func (b *blockedTree) branch(queue *quota.Queue) *branch {
	if queue == nil {
		return &b.root
	}
	found := b.branches[queue]
	if found == nil {
		found = &branch{level: levelOf(queue), queue: queue, parent: b.branch(queue.Parent)}
		found.parent.children = append(found.parent.children, found)
		if b.branches == nil {
			b.branches = map[*quota.Queue]*branch{}
		}
		b.branches[queue] = found
	}
	return found
}

// reorder is called when the group's oldest ask has changed.
func (p *position) reorder() {
	if p.entry != nil {
		p.entry.Update(p.size)
		p.branch.touch()
	}
}

func (p *position) remove() {
	if p.entry == nil {
		return
	}
	p.entry.Remove()
	p.branch.touch()
	for b := p.branch; b.parent != nil && len(b.children) == 0 && (b.groups == nil || b.groups.Len() == 0); b = b.parent {
		b.parent.children = multimap.Without(b.parent.children, b)
		delete(p.tree.branches, b.queue)
	}
	*p = position{}
}

func (b *branch) touch() {
	for ; b != nil; b = b.parent {
		b.stale = true
	}
}

func (b *branch) summarize() {
	if !b.stale {
		return
	}
	b.stale, b.top, b.least = false, sortKey{}, fitindex.Unlimited
	if b.groups != nil && b.groups.Len() > 0 {
		b.top, b.least = sortKeyOf(b.groups.First()), b.groups.Least()
	}
	for _, child := range b.children {
		child.summarize()
		b.least = b.least.Min(child.least)
		if top := child.top.inParent(child.queue); b.prefers(&top, &b.top) {
			b.top = top
		}
	}
}

// first returns the first group that is within the limit and accepted, or nil.
func (b *blockedTree) first(limit fitindex.Size, accept func(*askGroup) bool) *askGroup {
	return b.root.best(limit, accept).group
}

func (b *branch) best(limit fitindex.Size, accept func(*askGroup) bool) (best sortKey) {
	if b.groups != nil {
		for g := range b.groups.Within(limit) {
			if accept(g) {
				best = sortKeyOf(g)
				break
			}
		}
	}
	for _, child := range b.children {
		child.summarize()
		if !child.least.Within(limit) {
			continue
		}
		if top := child.top.withShare(child.queue); !b.prefers(&top, &best) {
			continue
		}
		if found := child.best(limit, accept).withShare(child.queue); b.prefers(&found, &best) {
			best = found
		}
	}
	return best
}
