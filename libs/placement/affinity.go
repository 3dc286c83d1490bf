package placement

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func (c *Cluster) acquireAffinity(shape *Shape) {
	var required []cluster.PodTerm
	for _, term := range shape.constraints.Affinity {
		if term.Weight == 0 {
			required = append(required, term)
		} else {
			shape.preferredPeers = append(shape.preferredPeers, weighted[*counter]{int(term.Weight), c.acquireCounters(shape, term)[0]})
		}
	}
	// As in kube-scheduler, only a pod that matches every required term satisfies any of them.
	if len(required) > 0 {
		shape.affinity = c.acquireCounters(shape, required...)
	}
	for _, term := range shape.constraints.AntiAffinity {
		if k := c.acquireCounters(shape, term)[0]; term.Weight == 0 {
			shape.antiAffinity = append(shape.antiAffinity, k)
		} else {
			shape.preferredPeers = append(shape.preferredPeers, weighted[*counter]{-int(term.Weight), k})
		}
	}
}

// acquireCounters counts the pods that match all the terms, by each of their topologies.
func (c *Cluster) acquireCounters(shape *Shape, terms ...cluster.PodTerm) []*counter {
	k := c.newKey("affinity")
	for i := range terms {
		k = k.podTerm(&terms[i], shape.pod.Namespace)
	}
	return share(&c.shared, &shape.refs, k, func(owner *ref) []*counter {
		matchers, topologyKeys := make([]podMatcher, len(terms)), make([]string, len(terms))
		for i := range terms {
			matchers[i], topologyKeys[i] = newPodMatcher(&terms[i], shape.pod.Namespace), terms[i].TopologyKey
		}
		var tallies []tally
		for _, topologyKey := range distinct(topologyKeys) {
			tallies = append(tallies, newTally(topologyKey, nil))
		}
		return c.newCounters(owner, matchers, tallies...)
	})
}

// isFirstOfGroup reports whether the shape selects itself and no other pod, and so may start anywhere.
func (c *Cluster) isFirstOfGroup(shape *Shape) bool {
	return !slices.ContainsFunc(shape.affinity, func(k *counter) bool { return len(k.counts) > 0 }) && c.selectsAll(shape.affinity[0], shape.pod)
}

// meetsAffinity does not count nominees, which may yet run elsewhere.
func (c *Cluster) meetsAffinity(shape *Shape, node *Node) bool {
	alone := false
	for _, k := range shape.affinity {
		count, labelled := k.at(node)
		if !labelled {
			return false
		}
		alone = alone || count == 0
	}
	if alone && !c.isFirstOfGroup(shape) {
		c.watchAffinity(shape)
		return false
	}
	return true
}

func (c *Cluster) watchAffinity(shape *Shape) {
	for _, k := range shape.affinity {
		c.watch(shape, topic{event: domainEntered, tally: &k.tally})
		c.watch(shape, topic{event: tallyEmptied, tally: &k.tally})
		c.watch(shape, topic{event: namespacesChanged})
	}
}

// eachForbidding visits the tallies whose pods the shape may not join in a domain.
func (c *Cluster) eachForbidding(shape *Shape, visit func(*tally)) {
	for _, k := range shape.antiAffinity {
		visit(&k.tally)
	}
	for _, s := range c.existingTermsOn(shape) {
		if s.weight == 0 {
			visit(&s.tally)
		}
	}
}

func (c *Cluster) watchForbidding(shape *Shape, t *tally) {
	c.watch(shape, topic{event: domainEmptied, tally: t})
	c.watch(shape, topic{event: namespacesChanged})
}

func (c *Cluster) meetsAntiAffinity(shape *Shape, node *Node, nominees []*nominee) bool {
	if shape.split {
		// Some term may forbid some of its pods, and it cannot tell which.
		return false
	}
	meets := true
	c.eachForbidding(shape, func(t *tally) {
		if count, _ := t.at(node); count > 0 && meets {
			meets = false
			c.watchForbidding(shape, t)
		}
	})
	if meets && slices.ContainsFunc(nominees, func(n *nominee) bool { return c.repel(shape, n, node) }) {
		c.watch(shape, topic{event: namespacesChanged})
		return false
	}
	return meets
}

// repel reports whether the anti-affinity of a shape or of the node's nominee keeps them apart.
func (c *Cluster) repel(shape *Shape, n *nominee, node *Node) bool {
	return slices.ContainsFunc(n.forbidding, func(s *existingPodTerm) bool { return slices.Contains(c.existingTermsOn(shape), s) }) ||
		slices.ContainsFunc(shape.antiAffinity, func(k *counter) bool { return node.isIn(k.topologyKey) && c.selectsAll(k, n.pod) })
}

func (c *Cluster) narrowByAffinity(shape *Shape, nodes nodeSet) {
	isFirst := len(shape.affinity) > 0 && c.isFirstOfGroup(shape)
	for _, k := range shape.affinity {
		if isFirst {
			nodes.keep(c.scratch.expand(c.labelled(k.topologyKey)))
			continue
		}
		occupied := c.scratch.copyOf(nil)
		for _, l := range c.levelsOf(&k.tally) {
			occupied.join(l.nodes)
		}
		nodes.keep(occupied)
	}
	c.eachForbidding(shape, func(t *tally) { c.dropAbove(nodes, t, 0) })
}
