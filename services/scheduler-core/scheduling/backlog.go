package scheduling

import (
	"cmp"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// backlog is a set of cohorts in scheduling order. It mirrors the part of the queue tree that
// has cohorts in it, since siblings are ordered among themselves.
type backlog struct {
	root     branch
	branches map[*quota.Queue]*branch
}

// branch is a queue in a backlog.
type branch struct {
	queue    *quota.Queue
	parent   *branch
	children []*branch
	cohorts  *fitindex.Index[*cohort]

	// top and least bound what a search below can find. They are recomputed when stale.
	top   bid
	least fitindex.Size
	stale bool
}

// bid is a cohort as seen from one level of the tree.
type bid struct {
	cohort *cohort
	rank   rank
	// share is that of the sibling that the cohort is under, or 0 for a pod of the queue itself.
	share  float64
	oldest *cluster.Pod
}

// prefers reports whether x goes before y among the branch's children.
func (b *branch) prefers(x, y bid) bool {
	if x.cohort == nil || y.cohort == nil {
		return x.cohort != nil
	}
	if order := b.compareRanks(x.rank, y.rank); order != 0 {
		return order < 0
	}
	if x.share != y.share {
		return x.share < y.share
	}
	return cluster.CompareAge(x.oldest, y.oldest) < 0
}

func (b *branch) compareRanks(x, y rank) int {
	if b.queue != nil && b.queue.Settings.IgnoresPriority {
		x.priority, y.priority = 0, 0
	}
	return compareRanks(x, y)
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
	leaf := b.branch(c.book.Lane)
	if leaf.cohorts == nil {
		leaf.cohorts = fitindex.New(func(a, b *cohort) int {
			return cmp.Or(leaf.compareRanks(a.rank, b.rank), oldestFirst(a.asks.First(), b.asks.First()))
		})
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
		found = &branch{queue: queue, parent: b.branch(queue.Parent)}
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
		if top := child.lift(child.top); b.prefers(top, b.top) {
			b.top = top
		}
	}
}

func bidOf(c *cohort) bid { return bid{cohort: c, rank: c.rank, oldest: c.asks.First().pod} }

// lift turns a bid inside the branch into the bid that its siblings see.
func (b *branch) lift(inner bid) bid {
	inner.rank.priority, inner.share = b.queue.Lift(inner.rank.priority), 0
	return inner
}

// weigh lifts a bid and gives it the branch's share, which changes too often to be summarized.
func (b *branch) weigh(inner bid) bid {
	inner = b.lift(inner)
	inner.share = b.queue.Share()
	return inner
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
		if !child.least.Within(limit) || !b.prefers(child.weigh(child.top), best) {
			continue
		}
		if found := child.weigh(child.best(limit, accept)); b.prefers(found, best) {
			best = found
		}
	}
	return best
}
