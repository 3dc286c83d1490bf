// Package placement answers where a pod may run and where it runs best. It knows nodes and
// what occupies them, and nothing of queues.
//
// Check is the verdict, and agrees with kube-scheduler's. Find only saves calls to it: each
// constraint keeps the set of nodes that it allows up to date, and Find walks a ranking of the
// nodes through the intersection of those sets.
package placement

import (
	"iter"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Reads lists the kinds of record that Apply takes in.
var Reads = slices.Concat(devices.Reads, []state.Kind{
	state.KindNode, state.KindNamespace, state.KindClaim, state.KindVolume, state.KindStorageClass,
	state.KindCSINode, state.KindCSIDriver, state.KindStorageCapacity, state.KindAttachment,
})

// Cluster is the nodes with the pods that are bound to them or assumed on them.
type Cluster struct {
	nodes    map[string]*Node
	capacity resources.Tally
	policy   policy
	rankings [orders]ranking
	censuses []*Census
	packer   packer

	byID     []*Node
	spareIDs []int
	// known is the nodes that exist, and acceleratorNodes those that have accelerators or are about to.
	known, acceleratorNodes nodeSet
	topologies              map[string]*topology
	regions                 map[*region]struct{}
	images                  nodesBy[cluster.Image]
	ports                   nodesBy[cluster.Port]
	// layout changes whenever a domain gains or loses a node.
	layout uint64

	namespaces    map[string]*namespace
	counters      selectorIndex[*counter]
	existingTerms existingTermIndex
	nominees      int

	storage     storage
	assumptions assumptions
	devices     *devices.Registry

	shapes  map[string]*Shape
	shared  sharedValues
	sharing sharing
	wakeups
	// serial numbers things in the order of their making, to put them in an order that maps do not sway.
	serial  uint64
	scratch scratch
	key     key
}

// New returns an empty cluster.
func New() *Cluster {
	c := &Cluster{
		nodes: map[string]*Node{}, topologies: map[string]*topology{}, regions: map[*region]struct{}{},
		images: nodesBy[cluster.Image]{}, ports: nodesBy[cluster.Port]{}, namespaces: map[string]*namespace{},
		existingTerms: existingTermIndex{byKey: map[string]*existingPodTerm{}}, storage: newStorage(), assumptions: newAssumptions(),
		devices: devices.NewRegistry(), shapes: map[string]*Shape{}, shared: sharedValues{refs: map[string]*ref{}},
		sharing: sharing{read: map[labelKey]int{}, omitted: multimap.Sets[labelKey, *omission]{}},
		wakeups: wakeups{watchers: multimap.Sets[topic, *Shape]{}},
	}
	c.SetPolicy(false, nil)
	return c
}

// Apply takes in a record of a kind in Reads, and ignores any other.
func (c *Cluster) Apply(record state.Record) {
	switch record.Kind {
	case state.KindNode:
		c.SetNode(record.Key, state.ValueOf[cluster.Node](record))
	case state.KindNamespace:
		c.setNamespace(record.Key, state.ValueOf[cluster.Namespace](record))
	case state.KindClaim:
		c.setClaim(record.Key, state.ValueOf[cluster.Claim](record))
	case state.KindVolume:
		c.setVolume(record.Key, state.ValueOf[cluster.Volume](record))
	case state.KindStorageClass:
		c.setStorageClass(record.Key, state.ValueOf[cluster.StorageClass](record))
	case state.KindCSINode:
		c.setCSINode(record.Key, state.ValueOf[cluster.CSINode](record))
	case state.KindCSIDriver:
		c.setCSIDriver(record.Key, state.ValueOf[cluster.CSIDriver](record))
	case state.KindStorageCapacity:
		c.setStorageCapacity(record.Key, state.ValueOf[cluster.StorageCapacity](record))
	case state.KindAttachment:
		c.setAttachment(record.Key, state.ValueOf[cluster.Attachment](record))
	default:
		c.devices.Apply(record)
	}
}

// Capacity is the allocatable of all nodes together, with what their devices are charged as. It is valid until the next change.
func (c *Cluster) Capacity() resources.List { return c.devices.Capacity() }

// Allocatable is that of all nodes together, with their devices by class. It is valid until the next change.
func (c *Cluster) Allocatable() resources.List { return c.capacity.View() }

// Node returns the node of that name, or nil if there is none.
func (c *Cluster) Node(name string) *Node {
	if node := c.nodes[name]; node != nil && node.Object != nil {
		return node
	}
	return nil
}

// Nodes yields the nodes in the policy's order. Only Lift and Restore may change the cluster meanwhile.
func (c *Cluster) Nodes() iter.Seq[*Node] { return c.rankings[plainOrder].all() }

func (c *Cluster) nextSerial() uint64 {
	c.serial++
	return c.serial
}
