package devices

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// stock is the devices that one node can reach.
type stock struct {
	node    corev1.Node
	pools   []*pool
	devices []*device
	// serial changes with the devices. It is zero for a node that does not exist.
	serial uint64
}

func (x *Inventory) stockOf(node *cluster.Node) *stock { return x.newStock(node, x.onNode[node.Name]) }

// newStock adds the pools that are no one node's to the node's own.
func (x *Inventory) newStock(node *cluster.Node, own []*pool) *stock {
	s := &stock{}
	s.node.Name, s.node.Labels, s.node.Status.DeclaredFeatures = node.Name, node.Labels, node.Features
	candidates := slices.Concat(own, x.onNode[""])
	slices.SortFunc(candidates, byPoolID)
	for _, p := range slices.Compact(candidates) {
		reached := slices.Contains(own, p)
		for _, listing := range p.slices {
			spec := &listing.Spec
			all := s.reaches(spec.NodeName, spec.AllNodes, spec.NodeSelector)
			for _, d := range listing.devices {
				here := all || s.reaches(d.NodeName, d.AllNodes, d.NodeSelector)
				if reached = reached || here; here && p.devices[d.Name] == d {
					s.devices = append(s.devices, d)
				}
			}
		}
		if reached {
			s.pools = append(s.pools, p)
		}
	}
	return s
}

func (s *stock) reaches(name *string, all *bool, selector *corev1.NodeSelector) bool {
	if name != nil || selector == nil {
		return ptr.Deref(all, false) || ptr.Deref(name, "") == s.node.Name
	}
	matches, _ := structured.NodeMatches(features, &s.node, "", false, selector) // a malformed selector matches nothing
	return matches
}

// draftStock is that of a node which does not exist yet, and will have devices like those of its Slices.
func (x *Inventory) draftStock(node *cluster.Node) *stock {
	published := multimap.Lists[poolID, *cluster.ResourceSlice]{}
	for _, object := range node.Slices {
		moved := *object
		moved.Spec.NodeName = &node.Name
		published.Add(poolID{object.Spec.Driver, object.Spec.Pool.Name}, &moved)
	}
	var own []*pool
	for id, objects := range published {
		own = append(own, x.newPool(id, objects))
	}
	return x.newStock(node, own)
}

// Equip returns the node with its devices: as an amount of each class, and of each extended resource that no device plugin offers on it.
// A node without any is returned as it is.
func (x *Inventory) Equip(node *cluster.Node) *cluster.Node {
	if len(x.pools) == 0 {
		return node
	}
	return x.equip(node, x.stockOf(node))
}

func (x *Inventory) equip(node *cluster.Node, s *stock) *cluster.Node {
	if len(s.devices) == 0 {
		return node
	}
	equipped, counts := *node, map[*class]int64{}
	for _, d := range s.devices {
		for _, c := range d.classes {
			counts[c]++
		}
	}
	for _, c := range x.classes {
		if counts[c] > 0 && x.backing[c.Resource] == c && node.Allocatable.Get(c.Resource) == 0 {
			equipped.ByClaims = append(equipped.ByClaims, c.Resource)
		}
	}
	for c, count := range counts {
		equipped.Allocatable = equipped.Allocatable.Plus(x.roomOf(c, count*whole, &equipped))
	}
	for _, p := range s.pools {
		for _, listing := range p.slices {
			if listing.node() == node.Name && len(p.devices) > 0 {
				equipped.Slices = append(equipped.Slices, listing.ResourceSlice)
			}
		}
	}
	return &equipped
}

// roomOf is so many thousandths of a class's devices, under each name that they have on a node, which may be nil.
func (x *Inventory) roomOf(c *class, thousandths int64, node *cluster.Node) resources.List {
	room := amountOf(c.room, thousandths)
	if node != nil && x.backing[c.Resource] == c && slices.Contains(node.ByClaims, c.Resource) {
		room = room.Plus(amountOf(c.Resource, thousandths))
	}
	return room
}

// amountOf rounds down, and is empty for none.
func amountOf(name string, thousandths int64) resources.List {
	return resources.List{{Name: name, Value: thousandths * resources.Unit(name) / whole}}.Positive()
}

// thousandthsOf undoes amountOf.
func thousandthsOf(amount resources.Amount) int64 {
	return min(amount.Value, resources.MaxRequest) * whole / resources.Unit(amount.Name)
}
