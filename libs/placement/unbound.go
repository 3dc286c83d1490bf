package placement

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// unboundClaim is a WaitForFirstConsumer claim with the ways in which it could get a volume.
type unboundClaim struct {
	*cluster.Claim
	// node, if set, is the only node for which a volume may be provisioned.
	node string
	// volumes is the existing ones that suit the claim, the smallest first.
	volumes []*volume
	// class is nil if nothing may be provisioned.
	class *storageClass
	// If needsCapacity, provisioning takes one of the capacities.
	needsCapacity bool
	capacities    []*capacity
}

func (c *Cluster) planUnbound(shape *Shape, claim *cluster.Claim, class *storageClass) *unboundClaim {
	s := &c.storage
	u := &unboundClaim{Claim: claim, node: claim.SelectedNode}
	if p := c.assumptions.promises[idOf(claim)]; p != nil {
		u.node = p.node
		if p.volume != "" {
			c.watch(shape, topic{event: volumeChanged, name: p.volume})
			if v := s.volumes[p.volume]; v != nil && (v.Claim == "" || v.isFor(claim)) {
				u.volumes = []*volume{v}
			}
			return u
		}
	}
	if u.node == "" {
		u.volumes = s.volumesFor(claim)
	}
	if class.Driver == "" {
		return u
	}
	c.watch(shape, topic{event: driverChanged, name: class.Driver})
	u.class, u.needsCapacity = class, s.reportsCapacity[class.Driver] && claim.Bytes > 0
	if u.needsCapacity {
		for candidate := range s.classCapacities[class.Name] {
			if candidate.Bytes >= claim.Bytes {
				u.capacities = append(u.capacities, candidate)
			}
		}
	}
	return u
}

func (v *volume) isFor(claim *cluster.Claim) bool {
	return v.Claim == claimKey(claim.Namespace, claim.Name) && (v.ClaimUID == "" || v.ClaimUID == claim.UID)
}

func (s *storage) volumesFor(claim *cluster.Claim) (volumes []*volume) {
	suits := func(v *volume) bool {
		return v.Class == claim.Class && v.Bytes >= claim.Bytes && v.Block == claim.Block && v.Attributes == claim.Attributes && !v.Deleting
	}
	for _, v := range s.preBound[claimKey(claim.Namespace, claim.Name)] {
		if v.isFor(claim) && suits(v) {
			volumes = append(volumes, v)
		}
	}
	if len(volumes) > 0 {
		return []*volume{slices.MinFunc(volumes, smallestFirst)}
	}
	selector := labels.Everything()
	if claim.Selector != nil {
		selector = compile(claim.Selector)
	}
	for v := range s.available[claim.Class] {
		if suits(v) && claim.Modes&^v.Modes == 0 && selector.Matches(labels.Set(v.Labels)) {
			volumes = append(volumes, v)
		}
	}
	slices.SortFunc(volumes, smallestFirst)
	return volumes
}

func smallestFirst(a, b *volume) int {
	return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.Name, b.Name))
}

// chooseVolumes returns a volume for each unbound claim, or nil where one is to be provisioned.
func (c *Cluster) chooseVolumes(plan *volumePlan, node *Node) (chosen []*volume, found bool) {
	for _, claim := range plan.unbound {
		at := slices.IndexFunc(claim.volumes, func(v *volume) bool {
			return c.assumptions.leaves(v, claim.Claim) && !slices.Contains(chosen, v) && v.reach.matches("", node.Object.Labels)
		})
		switch {
		case at >= 0:
			chosen = append(chosen, claim.volumes[at])
		case claim.provisionsFor(node):
			chosen = append(chosen, nil)
		default:
			return nil, false
		}
	}
	return chosen, true
}

func (u *unboundClaim) provisionsFor(node *Node) bool {
	labels := node.Object.Labels
	return u.class != nil && (u.node == "" || u.node == node.Name) && u.class.reach.matches("", labels) &&
		(!u.needsCapacity || slices.ContainsFunc(u.capacities, func(k *capacity) bool { return k.reach.matches("", labels) }))
}

// mayServe returns every node on which the claim can get a volume, and maybe others.
func (c *Cluster) mayServe(u *unboundClaim) nodeSet {
	nodes := c.scratch.copyOf(nil)
	switch {
	case u.class == nil:
	case u.node != "":
		if node := c.Node(u.node); node != nil {
			nodes.put(node.id, true)
		}
	case u.needsCapacity:
		for _, k := range u.capacities {
			c.gather(nodes, k.reach.selector)
		}
	default:
		c.gather(nodes, u.class.Topology)
	}
	for _, v := range u.volumes {
		if c.assumptions.leaves(v, u.Claim) {
			c.gather(nodes, v.Affinity)
		}
	}
	return nodes
}
