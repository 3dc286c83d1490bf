package placement

import (
	"cmp"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// counter tallies the pods that a shape's term selects.
type counter struct {
	tally
	// A pod must match them all.
	matchers []podMatcher
}

func (c *Cluster) newCounter(l *lease, t tally, matchers ...podMatcher) *counter {
	k := &counter{t, matchers}
	visit := func(r *resident) {
		if r.node.Object == nil || !c.counts(k, r) {
			return
		}
		if value, labelled := r.node.Object.Labels[k.topologyKey]; labelled {
			k.shift(value, nil, 1)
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
	l.ends = append(l.ends, c.counters.add(k, matchers...))
	return k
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
			c.tallyUp(&k.tally, r.node, delta)
		}
	})
}

// stance is a term of pods on nodes, with a tally of the pods that hold it.
// It is how they keep away or attract a pod that has no terms of its own.
type stance struct {
	tally
	matcher podMatcher
	// weight is above zero to attract and below to repel. At zero the stance forbids.
	weight int

	key     string
	serial  uint64
	holders int
	unfile  func()
}

type stances struct {
	byKey map[string]*stance
	index selectorIndex[*stance]
	// version changes with the answer to which stances select a pod.
	version uint64
}

func (c *Cluster) holdStances(pod *cluster.Pod) (held []*stance) {
	constraints := constraintsOf(pod)
	for i, term := range constraints.Affinity {
		// Required affinity attracts with the least weight, as in kube-scheduler.
		held = append(held, c.holdStance(&constraints.Affinity[i], pod.Namespace, max(1, int(term.Weight))))
	}
	for i, term := range constraints.AntiAffinity {
		held = append(held, c.holdStance(&constraints.AntiAffinity[i], pod.Namespace, -int(term.Weight)))
	}
	return held
}

func (c *Cluster) holdStance(term *cluster.PodTerm, namespace string, weight int) *stance {
	k := c.newKey("stance").podTerm(term, namespace).number(int64(weight))
	s := c.stances.byKey[string(k)]
	if s == nil {
		s = &stance{tally: newTally(term.TopologyKey, nil), matcher: newPodMatcher(term, namespace), weight: weight, key: string(k), serial: c.nextSerial()}
		s.unfile = c.stances.index.add(s, s.matcher)
		c.stances.byKey[s.key] = s
		c.stances.version++
	}
	s.holders++
	return s
}

func (c *Cluster) releaseStances(held []*stance) {
	for _, s := range held {
		if s.holders--; s.holders == 0 {
			s.unfile()
			delete(c.stances.byKey, s.key)
			c.stances.version++
			// Nothing else would end the watches on it.
			c.fire(topic{event: domainEmptied, tally: &s.tally})
		}
	}
}

// stancesOn returns the stances that select a shape.
func (c *Cluster) stancesOn(shape *Shape) []*stance {
	if shape.stancesVersion != c.stances.version {
		shape.stancesVersion, shape.stances = c.stances.version, nil
		c.stances.index.candidates(shape.pod, func(s *stance) {
			if c.selects(&s.matcher, shape.pod) {
				shape.stances = append(shape.stances, s)
			}
		})
		slices.SortFunc(shape.stances, func(a, b *stance) int { return cmp.Compare(a.serial, b.serial) })
	}
	return shape.stances
}
