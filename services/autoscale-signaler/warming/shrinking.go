package warming

import (
	"cmp"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/order"
)

// shrinkOrder holds a buffer's bound placeholders in the order in which it gives them up: first from
// the nodes that only this buffer keeps, and of those the quickest to empty. They are in groups, so
// that a change of a node's occupants moves two entries at most.
type shrinkOrder struct {
	groups map[groupKey]*group
	order  *fitindex.Index[*group]
	count  int
}

type groupKey struct {
	node string
	warm bool
}

type group struct {
	groupKey
	// own counts the buffer's placeholders on the node, and others its other occupants.
	own, others int
	members     *fitindex.Index[*placeholder]
	place       *fitindex.Entry[*group]
}

func newShrinkOrder() shrinkOrder {
	return shrinkOrder{groups: map[groupKey]*group{}, order: fitindex.New(func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.others, b.others), cmp.Compare(a.own, b.own), order.FalseFirst(a.warm, b.warm), cmp.Compare(b.node, a.node))
	})}
}

// first must not be called on an empty order.
func (s *shrinkOrder) first() *placeholder { return s.order.First().members.First() }

func (s *shrinkOrder) add(p *placeholder, n *node) {
	key := groupKey{p.Node, p.warm}
	if s.groups[key] == nil {
		s.groups[key] = &group{groupKey: key, members: fitindex.New(youngestFirst)}
		s.rank(s.groups[key], n, p.Buffer)
	}
	p.inShrinkOrder = s.groups[key].members.Insert(p, fitindex.Size{})
	s.count++
}

func (s *shrinkOrder) remove(p *placeholder) {
	if p.inShrinkOrder == nil {
		return
	}
	p.inShrinkOrder.Remove()
	p.inShrinkOrder = nil
	s.count--
	if g := s.groups[groupKey{p.Node, p.warm}]; g.members.Len() == 0 {
		g.place.Remove()
		delete(s.groups, g.groupKey)
	}
}

// occupantsChanged moves the groups that a buffer has on a node.
func (s *shrinkOrder) occupantsChanged(name string, n *node, buffer string) {
	for _, warm := range [...]bool{false, true} {
		if g := s.groups[groupKey{name, warm}]; g != nil {
			s.rank(g, n, buffer)
		}
	}
}

func (s *shrinkOrder) rank(g *group, n *node, buffer string) {
	g.place.Remove()
	g.own = len(n.seats[buffer])
	g.others = n.occupants - g.own
	g.place = s.order.Insert(g, fitindex.Size{})
}
