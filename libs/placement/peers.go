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

func (c *Cluster) newCounter(owner *ref, t tally, matchers ...podMatcher) *counter {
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
	owner.ends = append(owner.ends, c.counters.add(k, matchers...))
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

// existingPodTerm is a term of pods on nodes, with a tally of the pods that have it.
// It is how they keep away or attract a pod that has no terms of its own.
type existingPodTerm struct {
	tally
	matcher podMatcher
	// weight is above zero to attract and below to repel. At zero the term forbids.
	weight int

	key     string
	serial  uint64
	users   int
	unindex func()
}

type existingTermIndex struct {
	byKey map[string]*existingPodTerm
	index selectorIndex[*existingPodTerm]
	// version changes with the answer to which terms select a pod.
	version uint64
}

func (c *Cluster) acquireExistingTerms(pod *cluster.Pod) (acquired []*existingPodTerm) {
	constraints := constraintsOf(pod)
	for i, term := range constraints.Affinity {
		// Required affinity attracts with the least weight, as in kube-scheduler.
		acquired = append(acquired, c.acquireExistingTerm(&constraints.Affinity[i], pod.Namespace, max(1, int(term.Weight))))
	}
	for i, term := range constraints.AntiAffinity {
		acquired = append(acquired, c.acquireExistingTerm(&constraints.AntiAffinity[i], pod.Namespace, -int(term.Weight)))
	}
	return acquired
}

func (c *Cluster) acquireExistingTerm(term *cluster.PodTerm, namespace string, weight int) *existingPodTerm {
	k := c.newKey("existing").podTerm(term, namespace).number(int64(weight))
	s := c.existingTerms.byKey[string(k)]
	if s == nil {
		s = &existingPodTerm{tally: newTally(term.TopologyKey, nil), matcher: newPodMatcher(term, namespace), weight: weight, key: string(k), serial: c.nextSerial()}
		s.unindex = c.existingTerms.index.add(s, s.matcher)
		c.existingTerms.byKey[s.key] = s
		c.existingTerms.version++
	}
	s.users++
	return s
}

func (c *Cluster) releaseExistingTerms(acquired []*existingPodTerm) {
	for _, s := range acquired {
		s.users--
		if s.users == 0 {
			s.unindex()
			delete(c.existingTerms.byKey, s.key)
			c.existingTerms.version++
			// Nothing else would end the watches on it.
			c.fire(topic{event: domainEmptied, tally: &s.tally})
		}
	}
}

// existingTermsOn returns the terms of existing pods that select a shape.
func (c *Cluster) existingTermsOn(shape *Shape) []*existingPodTerm {
	if shape.existingTermsVersion != c.existingTerms.version {
		shape.existingTermsVersion, shape.existingTerms = c.existingTerms.version, nil
		c.existingTerms.index.candidates(shape.pod, func(s *existingPodTerm) {
			if c.selects(&s.matcher, shape.pod) {
				shape.existingTerms = append(shape.existingTerms, s)
			}
		})
		slices.SortFunc(shape.existingTerms, func(a, b *existingPodTerm) int { return cmp.Compare(a.serial, b.serial) })
	}
	return shape.existingTerms
}
