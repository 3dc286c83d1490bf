package placement

import (
	"math"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/multimap"
)

// tally counts some pods in each domain of one topology.
type tally struct {
	topologyKey string
	// scope, if set, is the only nodes that count. Its domains count even when they are empty.
	scope *region
	// counts and levels leave out the domains that have no pod.
	counts map[string]int
	levels []level
	// The levels' nodes are kept only once a search has asked for them, and while layout is the cluster's.
	mapped bool
	layout uint64
}

// level is the domains with the same count. Levels are in rising order.
type level struct {
	count, domains int
	nodes          nodeSet
}

func newTally(topologyKey string, scope *region) tally {
	return tally{topologyKey: topologyKey, scope: scope, counts: map[string]int{}}
}

// at returns the count in the node's domain, and whether the node is in one.
func (t *tally) at(node *Node) (count int, labelled bool) {
	value, labelled := node.Object.Labels[t.topologyKey]
	if !labelled {
		return 0, false
	}
	return t.counts[value], true
}

// floor is the least count among the scope's domains.
func (t *tally) floor() int {
	if len(t.levels) == 0 || len(t.counts) < len(t.scope.domains) {
		return 0
	}
	return t.levels[0].count
}

// floorBesides is floor without one domain, which has the given count.
func (t *tally) floorBesides(count int) int {
	if empty := len(t.scope.domains) - len(t.counts); empty > 1 || empty == 1 && count > 0 {
		return 0
	}
	for _, l := range t.levels {
		if l.count != count || l.domains > 1 {
			return l.count
		}
	}
	return math.MaxInt
}

func (t *tally) levelOf(count int) (int, bool) {
	return slices.BinarySearchFunc(t.levels, count, func(l level, count int) int { return l.count - count })
}

// shift changes the count of a domain and returns it. The domain's nodes may be nil if the tally is not mapped.
func (t *tally) shift(value string, nodes sparseSet, delta int) int {
	count := multimap.Count(t.counts, value, delta)
	var spare nodeSet
	if at, found := t.levelOf(count - delta); found {
		l := &t.levels[at]
		l.nodes.putAll(nodes, false)
		l.domains--
		if l.domains == 0 {
			spare = l.nodes
			t.levels = slices.Delete(t.levels, at, at+1)
		}
	}
	if count > 0 {
		at, found := t.levelOf(count)
		if !found {
			t.levels = slices.Insert(t.levels, at, level{count: count, nodes: spare})
		}
		t.levels[at].domains++
		t.levels[at].nodes.putAll(nodes, true)
	}
	return count
}

// tallyUp counts a pod in or out on a node, and wakes those whom that may help.
func (c *Cluster) tallyUp(t *tally, node *Node, delta int) {
	value, labelled := node.Object.Labels[t.topologyKey]
	if !labelled {
		return
	}
	domain, floor := c.domain(t.topologyKey, value), 0
	if t.scope != nil {
		floor = t.floor()
	}
	var mapped sparseSet
	t.mapped = t.mapped && t.layout == c.layout
	if t.mapped {
		mapped = domain
	}
	count := t.shift(value, mapped, delta)

	fire := func(e event, happened bool) {
		if happened {
			c.fire(topic{event: e, tally: t})
		}
	}
	fire(tallyEmptied, len(t.counts) == 0)
	switch {
	case delta > 0:
		fire(domainEntered, count == 1)
		fire(countRose, t.scope != nil)
		fire(floorRose, t.scope != nil && t.floor() > floor)
	case domain.single():
		c.open(node)
	default:
		fire(countFell, t.scope != nil)
		fire(domainEmptied, count == 0)
	}
}

// levelsOf returns a tally's levels with their nodes.
func (c *Cluster) levelsOf(t *tally) []level {
	if !t.mapped || t.layout != c.layout {
		t.mapped, t.layout = true, c.layout
		for _, l := range t.levels {
			clear(l.nodes)
		}
		for value, count := range t.counts {
			at, _ := t.levelOf(count)
			t.levels[at].nodes.putAll(c.domain(t.topologyKey, value), true)
		}
	}
	return t.levels
}

// dropAbove removes the nodes whose domain has more pods than the limit.
func (c *Cluster) dropAbove(nodes nodeSet, t *tally, limit int) {
	for _, l := range c.levelsOf(t) {
		if l.count > limit {
			nodes.drop(l.nodes)
		}
	}
}
