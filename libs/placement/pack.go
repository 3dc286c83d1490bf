package placement

import (
	"cmp"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/packing"
)

// effort is how many nodes are weighed for a pod, since to weigh them all would cost more than all else. The fullest are
// where a pod closes a gap, the recent are where there is room, and the sampled find what both miss.
type effort struct{ fullest, recent, sampled int }

var (
	plainEffort = effort{4, 4, 2}
	// lightEffort is for a pod that strands nothing more on the fullest node.
	lightEffort = effort{0, 2, 1}
	// A pod with claims takes far longer to place anyway, and has more to gain.
	claimsEffort = effort{8, 8, 8}
)

// Among fewNodes, all are weighed. A sample takes the first that has room of sampleRun nodes in a row.
const fewNodes, sampleRun = 16, 8

type rated struct {
	node *Node
	cost int64
}

// choice is a search's nodes that would cost less than a rival.
type choice struct {
	*search
	effort
	ask    packing.Ask
	order  int
	rival  *Node
	toBeat int64
	better []rated
}

// begin finds a node that fits, if any does. Claims are costly to check, so for them the nodes are weighed first.
func (s *search) begin() {
	c := s.c
	if demand := s.shape.Demand; demand != nil && demand.Cards > 0 && c.policy.packs {
		ask := s.ask()
		holds := func(node *Node) bool { return c.roomOf(node).Holds(ask) }
		if fullest := s.first(s.nodes, holds); fullest != nil {
			if s.best = s.cheaperThan(fullest, ask); s.best == nil && s.fits(fullest) {
				s.best = fullest
			}
			s.packed = s.best
		}
	}
	if s.best == nil {
		s.best = s.first(s.nodes, s.fits)
	}
}

// pack moves the search to a node where the pod strands less, if it finds one.
func (s *search) pack() {
	if !s.c.policy.packs || s.best.accelerators == 0 || s.best == s.packed {
		return
	}
	// The cards do not tell all that the exact check knows.
	if ask := s.ask(); s.c.roomOf(s.best).Holds(ask) {
		s.best = cmp.Or(s.cheaperThan(s.best, ask), s.best)
	}
}

func (s *search) ask() packing.Ask {
	ask := s.c.packer.askOf(s.shape.Requests)
	if demand := s.shape.Demand; demand != nil && demand.Cards > 0 {
		ask.Cards, ask.Share = demand.Cards, demand.Share
	}
	return ask
}

// cheaperThan returns the cheapest node that fits, of those weighed that cost less than one that holds the ask, or nil.
func (s *search) cheaperThan(fullest *Node, ask packing.Ask) *Node {
	p := &s.c.packer
	if p.mix.Starts() == 0 {
		return nil
	}
	ch := choice{search: s, effort: plainEffort, ask: ask, order: s.order(), rival: fullest, better: p.shortlist[:0]}
	candidate := s.c.candidate(fullest, ch.order)
	ch.toBeat = p.mix.Cost(ask, candidate, p.inUse)
	if s.shape.Demand != nil {
		ch.effort = claimsEffort
	} else if ch.toBeat <= p.mix.Charges(candidate, p.inUse) {
		ch.effort = lightEffort
	}
	ch.gather()
	p.shortlist = ch.better
	for len(ch.better) > 0 {
		cheapest := slices.MinFunc(ch.better, ch.compare).node
		if node := ch.firstLike(cheapest); node != nil {
			return node
		}
		ch.better = slices.DeleteFunc(ch.better, func(r rated) bool {
			return r.node == cheapest || !r.node.packing.inUse && !cheapest.packing.inUse && r.node.entries[ch.order].equals(&cheapest.entries[ch.order])
		})
	}
	return nil
}

func (ch *choice) compare(a, b rated) int {
	if a.cost < b.cost || a.cost == b.cost && a.node.entries[ch.order].before(&b.node.entries[ch.order]) {
		return -1
	}
	return 1
}

func (ch *choice) gather() {
	c, size := ch.c, &ch.shape.Size
	offer := func(node *Node) {
		if e := &node.entries[ch.order]; e.node != nil && ch.nodes.has(e.id) && fitsIn(&e.room, size) {
			ch.weigh(node)
		}
	}
	if !ch.nodes.exceeds(fewNodes) {
		for id := range ch.nodes.all() {
			offer(c.byID[id])
		}
		return
	}
	left := ch.fullest
	if left > 0 && c.rankings[ch.order].first(size, ch.nodes, func(node *Node) bool {
		if ch.weigh(node) {
			left--
		}
		return left == 0
	}) == nil {
		return
	}
	for _, node := range c.packer.recent[:ch.recent] {
		if node != nil {
			offer(node)
		}
	}
	ch.sample()
}

// sample goes by ids and by the count of pods, which no trial changes, so that a trial can be repeated.
func (ch *choice) sample() {
	rooms, left := ch.c.packer.rooms, ch.sampled
	for try := uint64(4 * left); try > 0 && left > 0; try-- {
		// The multiples of the golden ratio spread evenly.
		place := (ch.c.packer.mix.Starts()*61 + try) * 0x9e3779b97f4a7c15
		start := int((place >> 32) * uint64(len(rooms)) >> 32)
		for id := start; id < min(len(rooms), start+sampleRun); id++ {
			if ch.nodes.has(id) && fitsIn(&rooms[id], &ch.shape.Size) && ch.weigh(ch.c.byID[id]) {
				left--
				break
			}
		}
	}
}

// weigh reports whether the node's cards can hold the ask.
func (ch *choice) weigh(node *Node) bool {
	p := &ch.c.packer
	if node.accelerators == 0 || !ch.c.roomOf(node).Holds(ch.ask) {
		return false
	}
	if node == ch.rival {
		return true
	}
	// At best, nothing is stranded afterwards.
	if candidate := ch.c.candidate(node, ch.order); p.mix.Charges(candidate, p.inUse)-int64(candidate.Stranded)-1 < ch.toBeat {
		if cost := p.mix.Cost(ch.ask, candidate, p.inUse); cost < ch.toBeat {
			ch.better = append(ch.better, rated{node, cost})
		}
	}
	return true
}

// firstLike returns the node if it fits. Of idle nodes that are alike it returns the oldest that does, so that the youngest stay idle.
func (ch *choice) firstLike(node *Node) *Node {
	if node.packing.inUse {
		if ch.fits(node) {
			return node
		}
		return nil
	}
	like := &node.entries[ch.order]
	return ch.c.rankings[ch.order].firstEqual(like, ch.nodes, func(other *Node) bool { return !other.packing.inUse && ch.fits(other) })
}
