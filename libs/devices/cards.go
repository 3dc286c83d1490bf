package devices

import (
	"cmp"
	"slices"
)

// Cards returns the free thousandths of each GPU that a node has through a driver, as a real pod sees them, or nil.
// It leaves out the devices that are partitions of one another.
func (r *Registry) Cards(node string) (free []int64) {
	n := r.nodes[node]
	if n == nil || len(n.stock.devices) == 0 {
		return nil
	}
	o := offer{stock: n.stock}
	r.noteUses(&o, PastPlaceholders)
	for i, d := range n.stock.devices {
		if d.isCard() {
			free = append(free, o.free[i])
		}
	}
	return free
}

func (d *device) isCard() bool { return d.accelerator && len(d.ConsumesCounters) == 0 }

// orderCards has the allocator, which takes the first device that will do, try the fullest first.
func (o *offer) orderCards() {
	o.order = make([]int, len(o.free))
	for i := range o.order {
		o.order[i] = i
	}
	slices.SortStableFunc(o.order, func(a, b int) int { return cmp.Compare(o.free[a], o.free[b]) })
}
