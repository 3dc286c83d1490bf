package placement

import (
	"maps"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
)

// maxIndexedLabels bounds the indexes of a namespace, since its users choose the keys.
const maxIndexedLabels = 16

// namespace exists while it has labels or pods on nodes.
type namespace struct {
	labels    map[string]string
	residents []*resident
	// byLabel has only the keys that selectors have asked for. Most labels are never selected on,
	// and an index of them all would outweigh the pods.
	byLabel map[string]multimap.Sets[string, *resident]
}

func (c *Cluster) namespace(name string) *namespace {
	n := c.namespaces[name]
	if n == nil {
		n = &namespace{}
		c.namespaces[name] = n
	}
	return n
}

func (c *Cluster) forgetNamespaceIfUnused(name string) {
	if n := c.namespaces[name]; len(n.labels) == 0 && len(n.residents) == 0 {
		delete(c.namespaces, name)
	}
}

func (c *Cluster) namespaceLabels(name string) map[string]string {
	if n := c.namespaces[name]; n != nil {
		return n.labels
	}
	return nil
}

func (c *Cluster) setNamespace(name string, object *cluster.Namespace) {
	var labels map[string]string
	if object != nil {
		labels = object.Labels
	}
	if maps.Equal(labels, c.namespaceLabels(name)) {
		return
	}
	n := c.namespace(name)
	recount := func(delta int) {
		if c.counters.crossNamespace == 0 {
			return
		}
		for _, r := range n.residents {
			if r.node.Object != nil {
				c.countAsPeer(r, delta)
			}
		}
	}
	recount(-1)
	n.labels = labels
	recount(1)
	c.forgetNamespaceIfUnused(name)
	c.existingTerms.changed()
	if c.counters.crossNamespace+c.existingTerms.index.crossNamespace+c.nominees > 0 {
		c.fire(topic{event: namespacesChanged})
	}
}

func (n *namespace) add(r *resident) {
	r.slot = int32(len(n.residents))
	n.residents = append(n.residents, r)
	for key, index := range n.byLabel {
		if value, has := r.pod.Labels.Lookup(key); has {
			index.Add(value, r)
		}
	}
}

func (n *namespace) remove(r *resident) {
	last := len(n.residents) - 1
	n.residents[r.slot] = n.residents[last]
	n.residents[r.slot].slot = r.slot
	n.residents[last], n.residents = nil, n.residents[:last]
	for key, index := range n.byLabel {
		if value, has := r.pod.Labels.Lookup(key); has {
			index.Remove(value, r)
		}
	}
}

func (n *namespace) index(key string) multimap.Sets[string, *resident] {
	index := n.byLabel[key]
	if index != nil {
		return index
	}
	if n.byLabel == nil || len(n.byLabel) == maxIndexedLabels {
		n.byLabel = map[string]multimap.Sets[string, *resident]{}
	}
	index = multimap.Sets[string, *resident]{}
	for _, r := range n.residents {
		if value, has := r.pod.Labels.Lookup(key); has {
			index.Add(value, r)
		}
	}
	n.byLabel[key] = index
	return index
}

// candidates visits, in no order, every pod that has all the labels, and maybe others.
func (n *namespace) candidates(demands []labelDemand, visit func(*resident)) {
	if len(demands) == 0 {
		for _, r := range n.residents {
			visit(r)
		}
		return
	}
	rarest := rarestOf(demands[:min(len(demands), maxIndexedLabels)], func(key, value string) int { return len(n.index(key)[value]) })
	for _, value := range rarest.values {
		for r := range n.index(rarest.key)[value] {
			visit(r)
		}
	}
}
