package scheduling

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// backlog is a set of parked cohorts that finds the first, in scheduling order, to fit some room.
// It mirrors the part of the queue tree that has cohorts in it. There are many backlogs, so they
// do not follow the queues' shares, but read them when searched.
type backlog struct {
	root     branch
	branches map[*quota.Queue]*branch
}

// branch is a queue in a backlog.
type branch struct {
	level
	queue    *quota.Queue
	parent   *branch
	children []*branch
	cohorts  *fitindex.Index[*cohort]

	// top and least bound what a search below can find. They are recomputed when stale.
	top   bid
	least fitindex.Size
	stale bool
}

// filing is a cohort's place in a backlog.
type filing struct {
	backlog *backlog
	branch  *branch
	entry   *fitindex.Entry[*cohort]
	size    fitindex.Size
}

func (b *backlog) empty() bool { return len(b.root.children) == 0 }

func (b *backlog) add(c *cohort, size fitindex.Size) {
	leaf := b.branch(c.book.Leaf)
	if leaf.cohorts == nil {
		leaf.cohorts = leaf.newIndex()
	}
	c.filing = filing{b, leaf, leaf.cohorts.Insert(c, size), size}
	leaf.touch()
}

func (b *backlog) branch(queue *quota.Queue) *branch {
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

// reorder is called when the cohort's oldest ask has changed.
func (f *filing) reorder() {
	if f.entry != nil {
		f.entry.Update(f.size)
		f.branch.touch()
	}
}

func (f *filing) remove() {
	if f.entry == nil {
		return
	}
	f.entry.Remove()
	f.branch.touch()
	for b := f.branch; b.parent != nil && len(b.children) == 0 && (b.cohorts == nil || b.cohorts.Len() == 0); b = b.parent {
		at := slices.Index(b.parent.children, b)
		b.parent.children = slices.Delete(b.parent.children, at, at+1)
		delete(f.backlog.branches, b.queue)
	}
	*f = filing{}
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
	b.stale, b.top, b.least = false, bid{}, fitindex.Unlimited
	if b.cohorts != nil && b.cohorts.Len() > 0 {
		b.top, b.least = bidOf(b.cohorts.First()), b.cohorts.Least()
	}
	for _, child := range b.children {
		child.summarize()
		b.least = b.least.Min(child.least)
		if top := child.top.lifted(child.queue); b.prefers(&top, &b.top) {
			b.top = top
		}
	}
}

// first returns the first cohort that is within the limit and accepted, or nil.
func (b *backlog) first(limit fitindex.Size, accept func(*cohort) bool) *cohort {
	return b.root.best(limit, accept).cohort
}

func (b *branch) best(limit fitindex.Size, accept func(*cohort) bool) (best bid) {
	if b.cohorts != nil {
		for c := range b.cohorts.Within(limit) {
			if accept(c) {
				best = bidOf(c)
				break
			}
		}
	}
	for _, child := range b.children {
		child.summarize()
		if !child.least.Within(limit) {
			continue
		}
		if top := child.top.weighed(child.queue); !b.prefers(&top, &best) {
			continue
		}
		if found := child.best(limit, accept).weighed(child.queue); b.prefers(&found, &best) {
			best = found
		}
	}
	return best
}
