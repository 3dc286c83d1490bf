package waiting

import (
	"cmp"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/lineup"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// wakeup is room or quota that the groups of a blockedSet have not been offered yet.
type wakeup struct {
	blocked *blockedSet
	node    *placement.Node
	joining JoiningNode
	// arrival is set for a node that may have come for a gang. It is where on STATE it first showed.
	arrival uint64
	at      uint64
}

// JoiningNode is a node that cannot be used yet.
type JoiningNode interface {
	// Room is what it will have beside what is promised.
	Room() resources.List
	WillFit(*placement.Cluster, *placement.Shape) bool
}

// RoomFreed is called when a node may fit a pod that it did not.
func (w *List) RoomFreed(node *placement.Node) {
	w.clock++
	for _, set := range w.blockedOnRoom {
		if set.class.Admits(node) {
			w.wakeups = append(w.wakeups, wakeup{blocked: set, node: node, at: w.clock})
		}
	}
	for _, set := range w.blockedOnSlots {
		if !set.dozing {
			w.wakeups = append(w.wakeups, wakeup{blocked: set, node: node, at: w.clock})
		}
	}
}

// JoiningNodeFreed is RoomFreed for a node that is joining.
func (w *List) JoiningNodeFreed(j JoiningNode) {
	w.clock++
	for _, set := range slices.Concat(w.blockedOnRoom, w.blockedOnSlots) {
		w.wakeups = append(w.wakeups, wakeup{blocked: set, joining: j, at: w.clock})
	}
}

// QuotaFreed is RoomFreed for meters.
func (w *List) QuotaFreed(meters ...*quota.Meter) {
	w.clock++
	for _, meter := range meters {
		for _, set := range w.blockedOnQuota[meter] {
			w.wakeups = append(w.wakeups, wakeup{blocked: set, at: w.clock})
		}
	}
}

// PassOn lets the wakeups that woke a group wake another. It is called as the group is tried.
func (w *List) PassOn(g *Group) {
	w.wakeups = append(w.wakeups, g.wokenBy...)
	g.wokenBy = nil
}

func (w *List) deliver() {
	for i := 0; i < len(w.wakeups); i++ {
		up := w.wakeups[i]
		if g := w.firstFor(up); g != nil {
			g = cmp.Or(g.of, g)
			w.Wake(g)
			g.wokenBy = append(g.wokenBy, up)
		}
	}
	clear(w.wakeups)
	w.wakeups = w.wakeups[:0]
}

func (w *List) firstFor(up wakeup) *Group {
	set := up.blocked
	untried := func(g *Group) bool { return g.tried < up.at }
	switch {
	case set.parties:
		return w.firstParty(up)
	case set.meter != nil:
		victims := set.meter.UsedBelow(set.displaces)
		unreserved := quota.Ask{Load: quota.Load{Priority: set.priority, Placeholder: set.placeholder}, Held: set.held, Granted: true}
		return set.groups.First(lineup.Search[*Group]{
			Room: fitindex.Scalar(set.meter.RoomFor(unreserved) + victims), Accept: untried,
			RoomFor: func(g *Group) fitindex.Size { return fitindex.Scalar(set.meter.RoomFor(g.Ask()) + victims) },
		})
	case up.joining != nil:
		return set.groups.First(lineup.Search[*Group]{
			Room:   fitindex.SizeOf(up.joining.Room()),
			Accept: func(g *Group) bool { return untried(g) && !g.Promised && up.joining.WillFit(w.cluster, g.Shape) },
		})
	}
	victims := w.onNodes.Below(up.node.Name, set.displaces)
	// Where pods could give way, only an attempt can tell.
	inDoubt := victims != fitindex.Size{} || !set.placeholder && w.onNodes.HasPlaceholders(up.node.Name)
	search := lineup.Search[*Group]{Room: up.node.Room().Plus(victims), Accept: func(g *Group) bool {
		return untried(g) && (inDoubt || w.onNodes.Fits(g.Shape, up.node, w.reserved.From(g, up.node)))
	}}
	if w.reserved.On(up.node) {
		search.RoomFor = func(g *Group) fitindex.Size { return w.roomFor(g, up.node).Plus(victims) }
	}
	return set.groups.First(search)
}

func (w *List) roomFor(g *Group, node *placement.Node) fitindex.Size {
	return fitindex.SizeOf(node.Free().Minus(w.reserved.From(g, node)))
}
