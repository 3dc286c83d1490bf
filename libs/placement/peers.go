package placement

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// counter tallies the pods that a shape's term selects.
type counter struct {
	tally
	// A pod must match them all.
	matchers []podMatcher
	// siblings is the counters of the same pods by each topology, this one first. Only the first has the list.
	siblings []*counter
}

// newCounters returns a counter for each tally. They have the same scope, and a pod is matched once for all.
func (c *Cluster) newCounters(owner *ref, matchers []podMatcher, tallies ...tally) []*counter {
	counters := make([]*counter, len(tallies))
	for i, t := range tallies {
		counters[i] = &counter{tally: t, matchers: matchers}
	}
	counters[0].siblings = counters
	owner.ends = append(owner.ends, c.counters.add(counters[0], matchers...))

	inUse := slices.DeleteFunc(slices.Clone(counters), func(k *counter) bool { return c.labelled(k.topologyKey) == nil })
	if len(inUse) == 0 {
		return counters
	}
	visit := func(r *resident) {
		if r.node.Object == nil || !c.counts(counters[0], r) {
			return
		}
		for _, k := range inUse {
			if value, labelled := r.node.Object.Labels[k.topologyKey]; labelled {
				k.shift(value, nil, 1)
			}
		}
	}
	first := &matchers[0]
	if first.namespaceSelector == nil {
		for _, name := range first.namespaces {
			if n := c.namespaces[name]; n != nil {
				n.candidates(first.demands, visit)
			}
		}
	} else {
		for name, n := range c.namespaces {
			if c.covers(first, name) {
				n.candidates(first.demands, visit)
			}
		}
	}
	return counters
}

func (c *Cluster) selectsAll(k *counter, pod *cluster.Pod) bool {
	for i := range k.matchers {
		if !c.selects(&k.matchers[i], pod) {
			return false
		}
	}
	return true
}

func (c *Cluster) counts(k *counter, r *resident) bool {
	// For spread, kube-scheduler leaves out terminating pods and takes an empty selector to count none.
	if k.scope != nil && (r.pod.Terminating || !k.scope.contains(r.node) || k.matchers[0].selector.Empty()) {
		return false
	}
	return c.selectsAll(k, r.pod)
}

func (c *Cluster) countAsPeer(r *resident, delta int) {
	c.counters.candidates(r.pod, func(k *counter) {
		if c.counts(k, r) {
			for _, sibling := range k.siblings {
				c.tallyUp(&sibling.tally, r.node, delta)
			}
		}
	})
}
