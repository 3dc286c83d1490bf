// Package waiting keeps the groups of asks that have no node, and says which to try next.
//
// Freed room does not wake all who wait for it. It becomes a wakeup, which wakes the first group that could
// use it, and the next only after that one was tried. So a pod that ends costs about as much with
// 50,000 waiting as with five, and a wakeup lasts until nobody can use it, so none is lost.
package waiting

import (
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fairqueue"
	"github.com/tidemark-dev/tidemark/libs/lineup"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// Group is what is tried, blocked and woken as one: asks that differ in nothing but age, or the party of a gang.
// Only its Turn may change while it is in a List.
type Group struct {
	// Owner is the caller's.
	Owner any
	Shape *placement.Shape
	Book  *quota.Book
	// Turn is that of the oldest ask.
	Turn quota.Turn
	// Granted asks have the first claim on a node that arrives, and no reservation of quota stops them.
	// Held means that their quota is being held for them.
	Granted, Held bool
	// Promised is true if a node that is joining will fit them.
	Promised    bool
	Reservation *quota.Reservation
	Party       *Party

	// A group is active, in a blockedSet, or neither while it is set aside.
	active   *lineup.ReadyEntry[*Group]
	blocked  *blockedSet
	position *lineup.WaitingEntry[*Group]
	// variants are blocked in its name on other things, and of is the group that a variant stands for.
	variants []*Group
	of       *Group
	// tried is the list's clock at the last failed attempt.
	tried uint64
	// wokenBy lists the wakeups that wait for this group's attempt before waking another.
	wokenBy []wakeup

	// search is its place among the Searches. repeats counts those that were cut short, and searchedAsOf is the changes that the last one saw.
	search       *fairqueue.Entry[*Group]
	repeats      int
	searchedAsOf uint64
}

// Ask is any ask of the group, as the books see it.
func (g *Group) Ask() quota.Ask {
	return quota.Ask{Load: quota.LoadOf(g.Turn.Pod), Turn: &g.Turn, Held: g.Held, Granted: g.Granted, Reservation: g.Reservation}
}

// Active reports whether the group is about to be tried.
func (g *Group) Active() bool { return g.active != nil }

// Blocked reports whether the group waits for quota or for room.
func (g *Group) Blocked() bool { return g.blocked != nil }

// Late reports whether the group is members of a gang that has started. Those go ahead of everyone.
func (g *Group) Late() bool { return g.Party != nil && g.Party.Late }

// Variant returns the group as it would be with another shape, and with the charges of another pod. It is in no list.
func (g *Group) Variant(shape *placement.Shape, pod *cluster.Pod) *Group {
	turn := g.Turn
	turn.Pod = pod
	return &Group{Owner: g.Owner, Shape: shape, Book: g.Book, Turn: turn, Granted: g.Granted, Held: g.Held, Promised: g.Promised, Reservation: g.Reservation, of: g}
}
