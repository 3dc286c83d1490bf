package placement

import (
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// The rankings. A pod that asks for accelerators uses the second, which has only the nodes with some.
const (
	plainOrder = iota
	acceleratorOrder
	orders
)

// acceleratorsDimension is where a fitindex.Size has the accelerators.
const acceleratorsDimension = 2

type policy struct {
	spread  bool
	weights []weight
	// weighsAccelerators is true if the operator has said how much an accelerator counts.
	weighsAccelerators bool
	// packs is true if the operator has set nothing, and what a pod would strand then comes before fullness.
	packs bool
}

type weight struct {
	resource string
	value    float64
}

// SetPolicy says whether the emptiest node is preferred to the fullest, and how much each resource
// counts in that. With no weights, CPU and memory count the same. With neither, pods are packed to strand no accelerators.
func (c *Cluster) SetPolicy(spread bool, weights map[string]float64) {
	p := policy{spread: spread, packs: !spread && len(weights) == 0}
	if len(weights) == 0 {
		weights = map[string]float64{resources.CPU: 1, resources.Memory: 1}
	}
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		if weights[name] > 0 {
			p.weights = append(p.weights, weight{name, weights[name]})
		}
		p.weighsAccelerators = p.weighsAccelerators || resources.IsAccelerator(name)
	}
	c.setPacks(p.packs)
	if p.spread == c.policy.spread && p.weighsAccelerators == c.policy.weighsAccelerators && slices.Equal(p.weights, c.policy.weights) {
		return
	}
	c.policy = p
	for id := range c.known.all() {
		c.rank(c.byID[id])
	}
}

func (p *policy) fullness(node *Node) float64 {
	var used, total float64
	for _, w := range p.weights {
		if size := node.Object.Allocatable.Get(w.resource); size > 0 {
			used += w.value * (1 - float64(node.free.Get(w.resource))/float64(size))
			total += w.value
		}
	}
	if total == 0 {
		return 0
	}
	return used / total
}

// rank moves a node to its place. A node's Object may change only while it is unranked.
func (c *Cluster) rank(node *Node) {
	c.unrank(node)
	if node.Object == nil {
		return
	}
	room, fullness := node.Room(), c.policy.fullness(node)
	c.notePacking(node, &room)
	place := func(order int) {
		node.entries[order] = entry{room: room, id: node.id, score: fullness, node: node}
		if c.policy.spread {
			node.entries[order].score = -fullness
		}
		c.rankings[order].insert(&node.entries[order])
	}
	place(plainOrder)
	c.countInCensuses(node, 1)
	if node.accelerators > 0 {
		if !c.policy.weighsAccelerators {
			// Accelerators count as much as all the rest.
			fullness += 1 - float64(room[acceleratorsDimension])/float64(node.accelerators)
		}
		place(acceleratorOrder)
	}
}

func (c *Cluster) unrank(node *Node) {
	c.countInCensuses(node, -1)
	c.forgetPacking(node)
	for order := range node.entries {
		if s := &node.entries[order]; s.node != nil {
			c.rankings[order].remove(s)
			*s = entry{}
		}
	}
}
