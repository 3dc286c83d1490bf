package placement

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
)

// Devices is the cluster's claims. The caller must give it every pod before the pod is acquired or added, and have it count them.
func (c *Cluster) Devices() *devices.Registry { return c.devices }

// AdvanceDevices begins a step. It returns the nodes that the caller must set again, since their devices may have changed.
func (c *Cluster) AdvanceDevices(now time.Time) []*cluster.Node {
	nodes, resumed := c.devices.Advance(now)
	if resumed != "" {
		c.fire(topic{event: demandResumed, name: resumed})
	}
	return nodes
}

func (c *Cluster) openFreedDevices() {
	for _, name := range c.devices.TakeOpened() {
		if node := c.nodes[name]; node != nil {
			node.packing.read = false
			c.open(node)
		} else if name == "" {
			c.fire(topic{event: sharedDeviceFreed})
		}
	}
}

func (c *Cluster) hasDevices(shape *Shape, node *Node) bool {
	if shape.Demand == nil {
		return true
	}
	view := devices.PastPlaceholders
	if node.id == noID && node.exists {
		view = devices.Empty
	} else if node.id == noID {
		view = devices.Drafted
	}
	return c.fitsDevices(shape, node, view)
}

// HasDevicesBesidePlaceholders reports whether the shape's claims can do without the devices that placeholders hold on a node.
func (c *Cluster) HasDevicesBesidePlaceholders(shape *Shape, node *Node) bool {
	return shape.Demand == nil || c.fitsDevices(shape, node, devices.BesidePlaceholders)
}

// LacksDevices reports whether the devices that real pods leave on a node cannot satisfy the shape's claims.
func (c *Cluster) LacksDevices(shape *Shape, node *Node) bool { return !c.hasDevices(shape, node) }

func (c *Cluster) fitsDevices(shape *Shape, node *Node, view devices.View) bool {
	fits := c.devices.Fits(shape.Demand, node.Object, view)
	if undecided := c.Undecided(shape); !fits && !undecided {
		c.watch(shape, topic{event: sharedDeviceFreed})
	}
	return fits
}

// Undecided reports whether a node may have been refused only since the shape's claims are costly to check. It is woken when they can be again.
func (c *Cluster) Undecided(shape *Shape) bool {
	undecided := c.devices.Undecided(shape.Demand)
	if undecided {
		c.watch(shape, topic{event: demandResumed, name: shape.Demand.Key})
	}
	return undecided
}

func (c *Cluster) narrowByClaims(shape *Shape, nodes nodeSet) {
	if name := shape.Demand.Node(); name != "" {
		only := c.scratch.copyOf(nil)
		if node := c.Node(name); node != nil {
			only.put(node.id, true)
		}
		nodes.keep(only)
	}
}

// preferEarlierAlternatives keeps to the nodes that can give a claim's requests the first of their alternatives.
func (s *search) preferEarlierAlternatives() {
	demand := s.shape.Demand
	if !demand.HasAlternatives() {
		return
	}
	worst, _ := s.c.devices.Rank(demand, s.best.Object)
	byRank := make([]nodeSet, worst+1)
	for id := range s.nodes.all() {
		node := s.c.byID[id]
		if !fitsIn(&node.entries[plainOrder].room, &s.shape.Size) {
			continue
		}
		if rank, possible := s.c.devices.Rank(demand, node.Object); possible && rank <= worst {
			if byRank[rank] == nil {
				byRank[rank] = s.c.scratch.copyOf(nil)
			}
			byRank[rank].put(id, true)
		}
	}
	for _, nodes := range byRank {
		if nodes != nil && s.narrowTo(nodes) {
			return
		}
	}
}
