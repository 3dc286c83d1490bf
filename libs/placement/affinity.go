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
			shape.preferredPeers = append(shape.preferredPeers, weighted[*counter]{int(term.Weight), c.acquireCounter(shape, term.TopologyKey, term)})
		}
	}
	// As in kube-scheduler, only a pod that matches every required term satisfies any of them.
	for _, term := range required {
		shape.affinity = append(shape.affinity, c.acquireCounter(shape, term.TopologyKey, required...))
	}
	for _, term := range shape.constraints.AntiAffinity {
		if k := c.acquireCounter(shape, term.TopologyKey, term); term.Weight == 0 {
			shape.antiAffinity = append(shape.antiAffinity, k)
		} else {
			shape.preferredPeers = append(shape.preferredPeers, weighted[*counter]{-int(term.Weight), k})
		}
	}
}

func (c *Cluster) acquireCounter(shape *Shape, topologyKey string, terms ...cluster.PodTerm) *counter {
	k := c.newKey("affinity").text(topologyKey)
	for i := range terms {
		k = k.podTerm(&terms[i], shape.pod.Namespace)
	}
	return share(&c.shared, &shape.refs, k, func(owner *ref) *counter {
		matchers := make([]podMatcher, len(terms))
		for i := range terms {
			matchers[i] = newPodMatcher(&terms[i], shape.pod.Namespace)
		}
		return c.newCounter(owner, newTally(topologyKey, nil), matchers...)
	})
}

// isFirstOfGroup reports whether the shape selects itself and no other pod, and so may start anywhere.
func (c *Cluster) isFirstOfGroup(shape *Shape) bool {
	return !slices.ContainsFunc(shape.affinity, func(k *counter) bool { return len(k.counts) > 0 }) && c.selectsAll(shape.affinity[0], shape.pod)
}

// meetsAffinity does not count nominees, which may yet run elsewhere.
func (c *Cluster) meetsAffinity(shape *Shape, node *Node) bool {
	for _, k := range shape.affinity {
		count, labelled := k.at(node)
		if !labelled {
			return false
		}
		if count == 0 && !c.isFirstOfGroup(shape) {
			c.watchAffinity(shape)
			return false
		}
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
	meets := true
	c.eachForbidding(shape, func(t *tally) {
		if count, _ := t.at(node); count > 0 && meets {
			meets = false
			c.watchForbidding(shape, t)
		}
	})
	forbids := func(m *podMatcher, pod *cluster.Pod) {
		if _, labelled := node.Object.Labels[m.topologyKey]; labelled && meets && c.selects(m, pod) {
			meets = false
			c.watch(shape, topic{event: namespacesChanged})
		}
	}
	for _, n := range nominees {
		for i := range n.antiAffinity {
			forbids(&n.antiAffinity[i], shape.pod)
		}
		for _, k := range shape.antiAffinity {
			forbids(&k.matchers[0], n.pod)
		}
	}
	return meets
}

func (c *Cluster) narrowByAffinity(shape *Shape, nodes nodeSet) {
	for _, k := range shape.affinity {
		if c.isFirstOfGroup(shape) {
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
