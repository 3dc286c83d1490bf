package placement

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// spreadRule is a topology spread constraint with its counter.
type spreadRule struct {
	*counter
	// slack is how far a domain may be above the floor before the pod is added.
	slack      int
	minDomains int
}

func (c *Cluster) acquireSpread(shape *Shape) {
	for _, spread := range shape.constraints.Spread {
		// A node counts only if it has the keys of all the constraints of that kind.
		var keys []string
		for _, other := range shape.constraints.Spread {
			if other.Preferred == spread.Preferred {
				keys = append(keys, other.TopologyKey)
			}
		}
		term := cluster.PodTerm{Selector: spread.Selector, TopologyKey: spread.TopologyKey}
		k := c.newKey("spread").scope(shape.Class, &spread, keys).podTerm(&term, shape.pod.Namespace)
		rule := spreadRule{slack: int(spread.MaxSkew), minDomains: int(spread.MinDomains)}
		rule.counter = share(&c.shared, &shape.refs, k, func(owner *ref) *counter {
			scope := c.acquireScope(&owner.needs, shape.Class, spread, keys)
			return c.newCounters(owner, []podMatcher{newPodMatcher(&term, shape.pod.Namespace)}, newTally(spread.TopologyKey, scope))[0]
		})
		if c.selectsAll(rule.counter, shape.pod) {
			rule.slack--
		}
		if spread.Preferred {
			shape.softSpread = append(shape.softSpread, rule)
		} else {
			shape.spread = append(shape.spread, rule)
		}
	}
}

func (k key) scope(class *Class, spread *cluster.Spread, keys []string) key {
	return k.number(int64(class.serial)).flag(spread.IgnoreAffinity).flag(spread.HonorTaints).text(spread.TopologyKey).texts(keys)
}

func (c *Cluster) acquireScope(acquired *[]*ref, class *Class, spread cluster.Spread, keys []string) *region {
	return share(&c.shared, acquired, c.newKey("scope").scope(class, &spread, keys), func(owner *ref) *region {
		test := func(node *cluster.Node) bool {
			lacks := func(key string) bool {
				_, has := node.Labels[key]
				return !has
			}
			return !slices.ContainsFunc(keys, lacks) &&
				(spread.IgnoreAffinity || class.selects(node)) && (!spread.HonorTaints || class.toleratesTaints(node))
		}
		return c.trackRegion(&region{test: test, topologyKey: spread.TopologyKey, domains: map[string]int{}}, c.known, owner)
	})
}

// limit is the most pods that a domain may have for one more to be added.
func (r *spreadRule) limit(floor int) int {
	if len(r.scope.domains) < r.minDomains {
		return r.slack
	}
	return floor + r.slack
}

func (c *Cluster) meetsSpread(shape *Shape, node *Node, nominees []*nominee) bool {
	for i := range shape.spread {
		rule := &shape.spread[i]
		count, labelled := rule.at(node)
		if !labelled {
			return false
		}
		if count > rule.limit(rule.floor()) {
			c.watchSpread(shape, rule)
			return false
		}
		crowded := count
		for _, n := range nominees {
			if rule.scope.contains(node) && c.selectsAll(rule.counter, n.pod) {
				crowded++
			}
		}
		if crowded > count && crowded > rule.limit(min(crowded, rule.floorBesides(count))) {
			c.watchSpread(shape, rule)
			c.watch(shape, topic{event: countRose, tally: &rule.tally})
			return false
		}
	}
	return true
}

func (c *Cluster) watchSpread(shape *Shape, rule *spreadRule) {
	c.watch(shape, topic{event: countFell, tally: &rule.tally})
	c.watch(shape, topic{event: floorRose, tally: &rule.tally})
	c.watch(shape, topic{event: domainsChanged, name: rule.topologyKey})
}

func (c *Cluster) narrowBySpread(shape *Shape, nodes nodeSet) {
	for i := range shape.spread {
		rule := &shape.spread[i]
		nodes.keep(c.scratch.expand(c.labelled(rule.topologyKey)))
		c.dropAbove(nodes, &rule.tally, rule.limit(rule.floor()))
	}
}
