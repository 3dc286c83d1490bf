package pools

import (
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Arrival is what a node does not show yet, until signal.nodeTimeout after it joined or restarted.
type Arrival struct {
	// Young is true until then, if the node is joining or usable. Otherwise the rest is empty too.
	Young bool
	// Reserved is the room to keep for DaemonSet pods that belong on the node and are not on it yet.
	Reserved resources.List
	// AttachLimits are its pool's, to stand in for the drivers that have not registered on it.
	AttachLimits map[string]int32
	// Expected is the form that a Joining node will soon have, with the Missing devices.
	Expected *cluster.Node
	Missing  resources.List
	// Coming is true if the autoscaler counts on that form too. Otherwise it takes the node for usable as it is.
	Coming bool
}

// ArrivalOf returns the zero value for a node that does not exist.
func (c *Catalog) ArrivalOf(nodeName string) Arrival {
	c.refresh()
	if n := c.nodes[nodeName]; n != nil {
		return n.arrival
	}
	return Arrival{}
}

func (c *Catalog) arrivalOf(n *node, phase Phase, missing resources.List) Arrival {
	form := *n.object
	form.NotReady, form.Allocatable = false, form.Allocatable.Plus(missing)
	form.Taints = slices.DeleteFunc(slices.Clone(form.Taints), n.isStartupTaint)
	if missing != nil {
		form.Slices = nil
		if n.pool != nil {
			form.Slices = n.pool.lesson.Types[n.instanceType].Slices
		}
	}
	arrival := Arrival{Young: true, Reserved: c.daemonsDueOn(&form), AttachLimits: n.expectedAttachLimits()}
	if phase == Joining {
		arrival.Expected, arrival.Missing, arrival.Coming = &form, missing, missing == nil || n.isStarting() || n.isHeldForDevices()
	}
	return arrival
}

// isHeldForDevices reports whether the autoscaler knows that a ready node has yet to advertise its devices.
func (n *node) isHeldForDevices() bool {
	if n.object.Labels[cluster.KarpenterPoolLabel] != "" {
		return n.object.Labels[initializedLabel] != "true"
	}
	return n.object.HasAcceleratorLabel() && n.object.Allocatable.Accelerators() == 0
}

// missingDevices returns the devices that a node should advertise and does not. Any accelerator will do for
// another, since a GPU may be offered in slices. What is only inferred is given up once the node is no longer young.
func (c *Catalog) missingDevices(n *node, young bool) (missing resources.List) {
	var stated, seen resources.List
	if e := n.pool; e != nil {
		seen = e.lesson.Types[n.instanceType].Allocatable
		// The nodes of a NodePool, or of several kinds of group, need not be alike.
		if !e.byKarpenter() && !e.mixed() {
			stated = e.statedSize()
		}
	}
	if n.object.Allocatable.Accelerators() == 0 {
		switch {
		case young && seen.Accelerators() > 0:
			missing = accelerators(seen)
		case stated.Accelerators() > 0:
			missing = c.inventory.WithClasses(accelerators(stated), c.deviceRules)
		case young:
			missing = c.inventory.WithClasses(n.object.LabelledGPUs(), c.deviceRules)
		}
	}
	// A driver may take minutes to publish the classes that others of its type have had.
	for _, device := range largest(stated, slices.DeleteFunc(slices.Clone(seen), func(a resources.Amount) bool { return !resources.IsClass(a.Name) })) {
		if young && device.Value > 0 && resources.IsDevice(device.Name) && !resources.IsAccelerator(device.Name) && n.object.Allocatable.Get(device.Name) == 0 {
			missing = missing.Plus(resources.List{device})
		}
	}
	return missing
}

// statedSize is each resource as declared, else as reported.
func (e *entry) statedSize() resources.List {
	if e.object == nil {
		return e.declaredSize()
	}
	return overlay(e.object.Capacity, e.declaredSize())
}

func accelerators(list resources.List) resources.List {
	return slices.DeleteFunc(slices.Clone(list), func(a resources.Amount) bool { return a.Value <= 0 || !resources.IsAccelerator(a.Name) })
}

// expectedAttachLimits are those of the node's type or else the pool's lowest. Too low a guess lasts only until the driver registers.
func (n *node) expectedAttachLimits() map[string]int32 {
	if n.pool == nil {
		return nil
	}
	limits := map[string]int32{}
	for _, seen := range n.pool.lesson.Types {
		for driver, limit := range seen.AttachLimits {
			if lowest, has := limits[driver]; !has || limit < lowest {
				limits[driver] = limit
			}
		}
	}
	maps.Copy(limits, n.pool.lesson.Types[n.instanceType].AttachLimits)
	return orNil(limits)
}
