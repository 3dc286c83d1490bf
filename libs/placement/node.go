package placement

import (
	"maps"
	"reflect"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// noID is the id of a node that is in no set: one that is gone or not seen yet, or a template.
const noID = -1

// Node is a node's room. It exists while the node does or while a pod names it.
type Node struct {
	Name string
	// Object is nil for a node that is gone or not seen yet.
	Object *cluster.Node

	id           int
	entries      [orders]entry
	packing      nodePacking
	free         resources.Tally
	accelerators int64
	opened       bool
	// exists is set on a Template of a node that does.
	exists bool

	residents []*resident
	nominees  []*nominee
	ports     portSet
	drivers   drivers
	// inlineDisks counts the uses of each disk that pods name without a claim, and claimUses those of all claims.
	inlineDisks map[cluster.Disk]int
	claimUses   int
	// attachLimits is by CSI driver. attached is computed when a limit is near.
	attachLimits map[string]int32
	attached     *attachedDisks
}

// Template returns an empty node that is not part of any cluster, so that Check can say whether
// such a node would help. Give it a hostname label that no real node has.
func Template(object *cluster.Node, attachLimits map[string]int32) *Node {
	node := &Node{Name: object.Name, Object: object, id: noID, attachLimits: attachLimits, drivers: drivers{unknown: true}}
	node.free.Add(object.Allocatable)
	return node
}

// Free is what the node has left. It is valid until the next change.
func (n *Node) Free() resources.List { return n.free.View() }

// Room is the node's free room, by size.
func (n *Node) Room() fitindex.Size { return fitindex.SizeOf(n.free.View()) }

// isIn reports whether the node is in a domain of the topology.
func (n *Node) isIn(topologyKey string) bool {
	if n.Object == nil {
		return false
	}
	_, labelled := n.Object.Labels[topologyKey]
	return labelled
}

// SetNode takes in a node, or its deletion.
func (c *Cluster) SetNode(name string, object *cluster.Node) {
	node, object := c.node(name), c.devices.SetNode(name, object)
	old := node.Object
	if old != nil && object != nil && sameButForImages(old, object) {
		if !slices.Equal(old.Images, object.Images) {
			c.indexImages(node, false)
			node.Object = object
			c.indexImages(node, true)
		}
		return
	}
	// Domains and regions are told by labels and taints, so with those the node's pods are counted anew.
	moves := old == nil || object == nil || !sameToClasses(old, object)
	c.unrank(node)
	if old != nil {
		if moves {
			c.countResidents(node, -1)
			c.indexLabels(node, false)
		}
		c.indexImages(node, false)
		node.free.Subtract(old.Allocatable)
		c.capacity.Subtract(old.Allocatable)
	}
	node.Object = object
	if object != nil {
		c.assignID(node)
		c.indexImages(node, true)
		node.free.Add(object.Allocatable)
		c.capacity.Add(object.Allocatable)
	}
	if moves && node.id != noID {
		c.updateRegions(node, old)
	}
	c.renewExistingTerms(node, old)
	if object == nil {
		c.releaseID(node)
		c.forgetIfUnused(node)
		return
	}
	if moves {
		c.indexLabels(node, true)
		c.countResidents(node, 1)
	}
	c.rank(node)
	c.open(node)
}

func sameToClasses(a, b *cluster.Node) bool {
	return a.Cordoned == b.Cordoned && a.NotReady == b.NotReady && maps.Equal(a.Labels, b.Labels) && reflect.DeepEqual(a.Taints, b.Taints) &&
		slices.Equal(a.Features, b.Features)
}

func sameButForImages(a, b *cluster.Node) bool {
	return sameToClasses(a, b) && a.Created.Equal(b.Created) && slices.Equal(a.Allocatable, b.Allocatable) &&
		slices.Equal(a.Slices, b.Slices) && slices.Equal(a.ByClaims, b.ByClaims)
}

func (c *Cluster) node(name string) *Node {
	node := c.nodes[name]
	if node == nil {
		node = &Node{Name: name, id: noID, attachLimits: c.storage.limitsOf(name), drivers: c.storage.drivers[name]}
		c.nodes[name] = node
	}
	return node
}

func (c *Cluster) forgetIfUnused(node *Node) {
	if node.Object == nil && len(node.residents) == 0 && len(node.nominees) == 0 {
		delete(c.nodes, node.Name)
	}
}

func (c *Cluster) assignID(node *Node) {
	if node.id == noID {
		if last := len(c.spareIDs) - 1; last >= 0 {
			node.id, c.spareIDs = c.spareIDs[last], c.spareIDs[:last]
		} else {
			node.id, c.byID = len(c.byID), append(c.byID, nil)
		}
		c.byID[node.id] = node
		c.known.put(node.id, true)
	}
	node.accelerators = node.Object.Allocatable.Accelerators()
	c.acceleratorNodes.put(node.id, node.accelerators > 0 || node.Object.MayHaveGPUs())
}

func (c *Cluster) releaseID(node *Node) {
	if node.id == noID {
		return
	}
	c.known.put(node.id, false)
	c.acceleratorNodes.put(node.id, false)
	c.byID[node.id], c.spareIDs = nil, append(c.spareIDs, node.id)
	node.id = noID
	c.notifyAssumptions(topic{event: nodeLeft, name: node.Name})
}

func (c *Cluster) indexImages(node *Node, member bool) {
	for _, image := range node.Object.Images {
		c.images.put(image, node.id, member)
	}
}
