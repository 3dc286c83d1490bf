package placement

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
)

// topology is the nodes that have one label key. Those with the same value are a domain.
type topology struct {
	nodes   sparseSet
	domains nodesBy[string]
}

func (c *Cluster) indexLabels(node *Node, member bool) {
	c.layout++
	for key, value := range node.Object.Labels {
		t := c.topologies[key]
		if t == nil {
			t = &topology{domains: nodesBy[string]{}}
			c.topologies[key] = t
		}
		t.domains.put(value, node.id, member)
		t.nodes = t.nodes.with(node.id, member)
		if len(t.nodes) == 0 {
			delete(c.topologies, key)
		}
	}
}

func (c *Cluster) labelled(key string) sparseSet {
	if t := c.topologies[key]; t != nil {
		return t.nodes
	}
	return nil
}

func (c *Cluster) domain(key, value string) sparseSet {
	if t := c.topologies[key]; t != nil {
		return t.domains[value]
	}
	return nil
}

// gather adds to a scratch set every node that the selector matches, and maybe others.
// A nil selector matches all.
func (c *Cluster) gather(into nodeSet, selector *corev1.NodeSelector) {
	if selector == nil {
		into.join(c.known)
		return
	}
	for _, term := range selector.NodeSelectorTerms {
		nodes := c.scratch.copyOf(c.known)
		for _, e := range term.MatchExpressions {
			if e.Operator == corev1.NodeSelectorOpIn {
				c.keepDomains(nodes, e.Key, e.Values...)
			}
		}
		into.join(nodes)
	}
}

func (c *Cluster) keepDomains(nodes nodeSet, key string, values ...string) {
	domains := c.scratch.copyOf(nil)
	for _, value := range values {
		domains.putAll(c.domain(key, value), true)
	}
	nodes.keep(domains)
}

// region is the nodes that pass a test of their labels and taints, kept up to date.
type region struct {
	test  func(*cluster.Node) bool
	nodes nodeSet
	// If the test demands a topologyKey, domains counts the region's nodes by that label.
	topologyKey string
	domains     map[string]int
}

func (r *region) contains(node *Node) bool {
	if node.id != noID {
		return r.nodes.has(node.id)
	}
	return node.Object != nil && r.test(node.Object)
}

// trackRegion tests the given nodes, which must include all that pass, and follows them for as long as the owner lasts.
func (c *Cluster) trackRegion(r *region, among nodeSet, owner *ref) *region {
	for id := range among.all() {
		if object := c.byID[id].Object; r.test(object) {
			r.nodes.put(id, true)
			r.count(object, 1)
		}
	}
	c.regions[r] = struct{}{}
	owner.ends = append(owner.ends, func() { delete(c.regions, r) })
	return r
}

// count reports whether a domain came or went.
func (r *region) count(object *cluster.Node, delta int) bool {
	if r.domains == nil {
		return false
	}
	before := len(r.domains)
	multimap.Count(r.domains, object.Labels[r.topologyKey], delta)
	return len(r.domains) != before
}

func (c *Cluster) updateRegions(node *Node, old *cluster.Node) {
	for r := range c.regions {
		member := node.Object != nil && r.test(node.Object)
		came := member && r.count(node.Object, 1)
		went := r.nodes.has(node.id) && r.count(old, -1)
		r.nodes.put(node.id, member)
		if came || went {
			c.fire(topic{event: domainsChanged, name: r.topologyKey})
		}
	}
}

// selection is a node selector that is compiled when first used. The zero value matches all.
type selection struct {
	selector *corev1.NodeSelector
	compiled *nodeaffinity.LazyErrorNodeSelector
}

// matches passes over terms on the node's name if that is empty, as kube-scheduler does for volumes.
func (s *selection) matches(name string, labels map[string]string) bool {
	if s.selector == nil {
		return true
	}
	if s.compiled == nil {
		s.compiled = nodeaffinity.NewLazyErrorNodeSelector(s.selector)
	}
	var node corev1.Node
	node.Name, node.Labels = name, labels
	matches, _ := s.compiled.Match(&node) // a malformed term matches nothing, as in kube-scheduler
	return matches
}
