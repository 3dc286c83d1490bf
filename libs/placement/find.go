package placement

import (
	"cmp"
	"math"
	"slices"
)

// Below one node in sparseShare, going through a set beats going through the ranking.
const sparseShare = 128

// Find returns the best node that fits the shape, or nil. Each of these decides only among the
// nodes that tie on all before it:
//
//  1. no untolerated PreferNoSchedule taint, and no autoscaler's wish to remove the node;
//  2. earlier alternatives in its claims, then preferred node affinity;
//  3. preferred pod affinity and anti-affinity, in both directions;
//  4. ScheduleAnyway spread;
//  5. no accelerators, for a pod that asks for none;
//  6. each of the pod's images, in order;
//  7. by default, the least that is stranded of its accelerators, among the nodes that pack weighs;
//  8. the policy, then age, then name.
func (c *Cluster) Find(shape *Shape) *Node { return c.FindWhere(shape, nil) }

// FindWhere is Find among the nodes that the caller accepts. A nil accept takes them all.
func (c *Cluster) FindWhere(shape *Shape, accept func(*Node) bool) *Node {
	return c.find(shape, nil, accept)
}

// find is given no set to look at all nodes.
func (c *Cluster) find(shape *Shape, among nodeSet, accept func(*Node) bool) *Node {
	if shape.split || c.Obstacle(shape) != "" {
		return nil
	}
	c.scratch.reset(len(c.byID))
	usable := c.scratch.copyOf(shape.Class.admitted.nodes)
	if among != nil {
		usable.keep(among)
	}
	c.narrowByPorts(shape, usable)
	c.narrowByVolumes(shape, usable)
	c.narrowByClaims(shape, usable)
	s := search{c: c, shape: shape, accept: accept, nodes: c.scratch.copyOf(usable)}
	c.narrowBySpread(shape, s.nodes)
	c.narrowByAffinity(shape, s.nodes)

	s.begin()
	if s.best == nil {
		// Where there is no room anyway, an opened node has to come first, and Fits will then be asked.
		usable.drop(s.nodes)
		if s.first(usable, func(*Node) bool { return true }) != nil {
			c.WatchPeers(shape)
		}
		return nil
	}
	s.avoid(shape.Class.avoided.nodes)
	s.preferEarlierAlternatives()
	s.preferNodes()
	s.preferPeers()
	s.preferSpread()
	if shape.Size[acceleratorsDimension] == 0 {
		s.avoid(c.acceleratorNodes)
	}
	for _, image := range shape.constraints.Images {
		s.prefer(c.scratch.expand(c.images[image]))
	}
	s.pack()
	return s.best
}

// WatchPeers has a shape woken when its peers change, though no node has room for it.
// That matters to a pod that could make room.
func (c *Cluster) WatchPeers(shape *Shape) {
	for i := range shape.spread {
		c.watchSpread(shape, &shape.spread[i])
	}
	c.watchAffinity(shape)
	c.eachForbidding(shape, func(t *tally) { c.watchForbidding(shape, t) })
}

// search narrows a set of nodes preference by preference. best is always the best of them
// that fits, so a preference that it already meets costs no look at the ranking.
type search struct {
	c      *Cluster
	shape  *Shape
	accept func(*Node) bool
	nodes  nodeSet
	best   *Node
	// packed is a node that was chosen for what it strands.
	packed *Node
}

func (s *search) fits(node *Node) bool {
	return (s.accept == nil || s.accept(node)) && !s.c.devices.LacksCard(s.shape.Demand, node.Name) && s.c.Check(s.shape, node) == Accepted
}

func (s *search) order() int {
	if s.shape.Size[acceleratorsDimension] > 0 {
		return acceleratorOrder
	}
	return plainOrder
}

func (s *search) first(among nodeSet, accept func(*Node) bool) (first *Node) {
	order, size := s.order(), &s.shape.Size
	if among.exceeds(len(s.c.byID) / sparseShare) {
		return s.c.rankings[order].first(size, among, accept)
	}
	for id := range among.all() {
		node := s.c.byID[id]
		if entry := &node.entries[order]; entry.node != nil && fitsIn(&entry.room, size) && (first == nil || entry.before(&first.entries[order])) && accept(node) {
			first = node
		}
	}
	return first
}

// narrowTo narrows the search to a part of its nodes, if one of those fits.
func (s *search) narrowTo(part nodeSet) bool {
	if !part.has(s.best.id) {
		node := s.first(part, s.fits)
		if node == nil {
			return false
		}
		s.best = node
	}
	s.nodes = part
	return true
}

// prefer takes over a scratch set.
func (s *search) prefer(nodes nodeSet) {
	nodes.keep(s.nodes)
	s.narrowTo(nodes)
}

func (s *search) avoid(nodes nodeSet) {
	if s.nodes.meets(nodes) {
		rest := s.c.scratch.copyOf(s.nodes)
		rest.drop(nodes)
		s.narrowTo(rest)
	}
}

// scores sorts a search's nodes into tiers by a sum of weights, the highest first.
type scores struct {
	*search
	tiers []weighted[nodeSet]
}

func (s *scores) add(weight int, nodes nodeSet) {
	if !s.nodes.meets(nodes) {
		return
	}
	if s.tiers == nil {
		s.tiers = append(make([]weighted[nodeSet], 0, 8), weighted[nodeSet]{0, s.c.scratch.copyOf(s.nodes)})
	}
	for _, tier := range s.tiers {
		if tier.value.meets(nodes) {
			moved := s.c.scratch.copyOf(tier.value)
			moved.keep(nodes)
			tier.value.drop(nodes)
			s.tiers = append(s.tiers, weighted[nodeSet]{tier.weight + weight, moved})
		}
	}
	slices.SortFunc(s.tiers, func(a, b weighted[nodeSet]) int { return cmp.Compare(b.weight, a.weight) })
	merged := s.tiers[:0]
	for _, tier := range s.tiers {
		if last := len(merged) - 1; last >= 0 && merged[last].weight == tier.weight {
			merged[last].value.join(tier.value)
		} else if tier.value.exceeds(0) {
			merged = append(merged, tier)
		}
	}
	s.tiers = merged
}

func (s *scores) addPerPod(weight int, t *tally) {
	for _, l := range s.c.levelsOf(t) {
		s.add(weight*l.count, l.nodes)
	}
}

func (s *scores) settle() {
	for _, tier := range s.tiers {
		if s.narrowTo(tier.value) {
			return
		}
	}
}

func (s *search) preferNodes() {
	sum := scores{search: s}
	for _, term := range s.shape.preferredNodes {
		sum.add(term.weight, term.value.nodes)
	}
	sum.settle()
}

func (s *search) preferPeers() {
	sum := scores{search: s}
	for _, term := range s.shape.preferredPeers {
		sum.addPerPod(term.weight, &term.value.tally)
	}
	for _, term := range s.c.existingTermsOn(s.shape) {
		if term.weight != 0 {
			sum.addPerPod(term.weight, &term.tally)
		}
	}
	sum.settle()
}

func (s *search) preferSpread() {
	for _, rule := range s.shape.softSpread {
		s.prefer(s.c.scratch.expand(s.c.labelled(rule.topologyKey)))
	}
	sum := scores{search: s}
	for _, rule := range s.shape.softSpread {
		sum.addPerPod(-spreadWeight(len(rule.scope.domains)), &rule.tally)
	}
	sum.settle()
}

// spreadWeight makes a peer count for more in a fine topology than in a coarse one, as kube-scheduler does.
func spreadWeight(domains int) int { return int(10 * math.Log(float64(domains+2))) }
