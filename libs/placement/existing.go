package placement

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// maxAnswers bounds the memo of which existing terms select which labels.
const maxAnswers = 1024

// existingPodTerm is a term of pods on nodes or nominated to one, with a tally of the former.
// It is how they keep away or attract a pod that has no terms of its own.
// A pod's required anti-affinity is one such term for each topology, however many it was written as.
type existingPodTerm struct {
	tally
	// weight is above zero to attract and below to repel. At zero the term forbids.
	weight int

	key    string
	serial uint64
	users  int
	ends   []func()
}

// alternative is one of the ways in which an existing term selects a pod.
type alternative struct {
	podMatcher
	term *existingPodTerm
}

type existingTermIndex struct {
	byKey map[string]*existingPodTerm
	index selectorIndex[*alternative]
	// version changes with the answer to which terms select a pod.
	version uint64
	// answers is by namespace and the labels that are read. It spares each new shape the terms that the index cannot rule out.
	answers map[string][]*existingPodTerm
}

func (x *existingTermIndex) changed() {
	x.version++
	x.answers = nil
}

// acquireExistingTerms leaves out the terms that have no effect, since the node is in no domain of their topology.
func (c *Cluster) acquireExistingTerms(pod *cluster.Pod, node *Node) []*existingPodTerm {
	acquired := c.acquireForbiddingTerms(pod, node)
	acquire := func(term *cluster.PodTerm, weight int) {
		if weight != 0 && node.isIn(term.TopologyKey) {
			acquired = append(acquired, c.acquireExistingTerm(pod.Namespace, weight, term))
		}
	}
	constraints := constraintsOf(pod)
	for i, term := range constraints.Affinity {
		// Required affinity attracts with the least weight, as in kube-scheduler.
		acquire(&constraints.Affinity[i], max(1, int(term.Weight)))
	}
	for i, term := range constraints.AntiAffinity {
		acquire(&constraints.AntiAffinity[i], -int(term.Weight))
	}
	return acquired
}

func (c *Cluster) acquireForbiddingTerms(pod *cluster.Pod, node *Node) (acquired []*existingPodTerm) {
	var terms []*cluster.PodTerm
	all := constraintsOf(pod).AntiAffinity
	for i := range all {
		if all[i].Weight == 0 && node.isIn(all[i].TopologyKey) {
			terms = append(terms, &all[i])
		}
	}
	slices.SortStableFunc(terms, func(a, b *cluster.PodTerm) int { return cmp.Compare(a.TopologyKey, b.TopologyKey) })
	first := 0
	for i, term := range terms {
		if i+1 == len(terms) || terms[i+1].TopologyKey != term.TopologyKey {
			acquired = append(acquired, c.acquireExistingTerm(pod.Namespace, 0, terms[first:i+1]...))
			first = i + 1
		}
	}
	return acquired
}

// acquireExistingTerm returns a term that selects what any of these does. They have the same topology.
func (c *Cluster) acquireExistingTerm(namespace string, weight int, terms ...*cluster.PodTerm) *existingPodTerm {
	k := c.newKey("existing").number(int64(weight))
	for _, term := range terms {
		k = k.podTerm(term, namespace)
	}
	s := c.existingTerms.byKey[string(k)]
	if s == nil {
		s = &existingPodTerm{tally: newTally(terms[0].TopologyKey, nil), weight: weight, key: string(k), serial: c.nextSerial()}
		for _, term := range terms {
			a := &alternative{newPodMatcher(term, namespace), s}
			s.ends = append(s.ends, c.existingTerms.index.add(a, a.podMatcher), c.startReading(&a.podMatcher))
		}
		c.existingTerms.byKey[s.key] = s
		c.existingTerms.changed()
	}
	s.users++
	return s
}

func (c *Cluster) releaseExistingTerms(acquired []*existingPodTerm) {
	for _, s := range acquired {
		s.users--
		if s.users == 0 {
			for _, end := range s.ends {
				end()
			}
			delete(c.existingTerms.byKey, s.key)
			c.existingTerms.changed()
			// Nothing else would end the watches on it.
			c.fire(topic{event: domainEmptied, tally: &s.tally})
		}
	}
}

// renewExistingTerms follows a change of the node's topologies. Its pods must be counted out meanwhile.
func (c *Cluster) renewExistingTerms(node *Node, old *cluster.Node) {
	if old != nil && node.Object != nil && maps.EqualFunc(old.Labels, node.Object.Labels, func(_, _ string) bool { return true }) {
		return
	}
	for _, r := range node.residents {
		previous := r.existingTerms
		r.existingTerms = c.acquireExistingTerms(r.pod, node)
		c.releaseExistingTerms(previous)
	}
	for _, n := range node.nominees {
		previous := n.forbidding
		n.forbidding = c.acquireForbiddingTerms(n.pod, node)
		c.releaseExistingTerms(previous)
	}
}

// existingTermsOn returns the terms of existing pods that select a shape.
func (c *Cluster) existingTermsOn(shape *Shape) []*existingPodTerm {
	if shape.existingTermsVersion != c.existingTerms.version {
		shape.existingTermsVersion, shape.existingTerms = c.existingTerms.version, c.termsSelecting(shape.pod)
	}
	return shape.existingTerms
}

func (c *Cluster) termsSelecting(pod *cluster.Pod) []*existingPodTerm {
	x := &c.existingTerms
	if len(x.byKey) == 0 {
		return nil
	}
	read, _ := c.sharing.sortLabels(pod, &unconstrained)
	k := c.newKey("answer").text(pod.Namespace).bytes(read)
	terms, known := x.answers[string(k)]
	if known {
		return terms
	}
	x.index.candidates(pod, func(a *alternative) {
		if last := len(terms) - 1; (last < 0 || terms[last] != a.term) && c.selects(&a.podMatcher, pod) {
			terms = append(terms, a.term)
		}
	})
	slices.SortFunc(terms, func(a, b *existingPodTerm) int { return cmp.Compare(a.serial, b.serial) })
	terms = slices.Compact(terms)
	if x.answers == nil || len(x.answers) == maxAnswers {
		x.answers = map[string][]*existingPodTerm{}
	}
	x.answers[string(k)] = terms
	return terms
}
