package devices

import (
	"cmp"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/packing"
)

// Cards returns the free thousandths of each GPU that a node has through a driver, as a real pod sees them, or nil.
// It leaves out the devices that are partitions of one another.
func (r *Registry) Cards(node string) (free []int64) {
	if len(r.inventory.pools) == 0 {
		return nil
	}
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

// LacksCard is a quick test that rules a node out: none of its devices has enough left for a share that the demand, which may be nil, cannot do without.
func (r *Registry) LacksCard(d *Demand, node string) bool {
	if d == nil || d.Share >= whole || len(d.wants) != 1 || d.wants[0].shared != "" || r.nodes[node] == nil {
		return false
	}
	wanted := d.wants[0].spec
	if len(wanted.requests) != 1 || len(wanted.requests[0]) != 1 {
		return false
	}
	o := offer{stock: r.nodes[node].stock}
	r.noteUses(&o, PastPlaceholders)
	for i, candidate := range o.stock.devices {
		// What frees a device of several nodes opens none of them, so the exact check must watch that.
		if (o.free[i] >= wanted.estimate.share || candidate.node == "") && candidate.isIn(wanted.requests[0][0].class) {
			return false
		}
	}
	return true
}

// PackBy has shares go to the cards that a gauge prefers. With nil, they go to the tightest.
func (r *Registry) PackBy(gauge *packing.Gauge) { r.gauge = gauge }

// orderCards has the allocator, which takes the first device that will do, first try the one where a share wastes least.
// Several requests may want different shares, and get the tightest.
func (o *offer) orderCards(gauge *packing.Gauge) {
	var share int64
	if len(o.specs) == 1 && len(o.specs[0].requests) == 1 {
		share = o.specs[0].estimate.share
	}
	o.order = make([]int, len(o.free))
	for i := range o.order {
		o.order[i] = i
	}
	slices.SortStableFunc(o.order, func(a, b int) int { return cmp.Compare(gauge.Waste(o.free[a], share), gauge.Waste(o.free[b], share)) })
}
