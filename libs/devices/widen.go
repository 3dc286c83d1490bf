package devices

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Widen adds to some requests every other name that their devices are sure to have on a node. So room that is
// kept for them is also kept from pods that ask for the same devices through another class.
func (r *Registry) Widen(requests resources.List, nodeName string) resources.List {
	n := r.nodes[nodeName]
	if n == nil || len(n.stock.devices) == 0 {
		return requests
	}
	var wider resources.List
	for _, amount := range requests {
		asked := r.inventory.backing[amount.Name]
		if asked == nil || !byClaims(n.equipped, amount.Name) {
			continue
		}
		var names resources.List
		for _, c := range r.inventory.classes {
			if n.equipped.Allocatable.Get(c.room) > 0 && !slices.ContainsFunc(n.stock.devices, func(d *device) bool { return d.isIn(asked.Name) && !d.isIn(c.Name) }) {
				names = names.Plus(r.inventory.roomOf(c, thousandthsOf(amount), n.equipped))
			}
		}
		wider = wider.Covering(names)
	}
	return requests.Covering(wider)
}

// ToReserve returns the room to reserve on a node for a pod, whose demand may be nil. Where one device is not as good as another,
// enough of them may be free and still not do. Then it is all that their drivers have there.
func (r *Registry) ToReserve(d *Demand, requests resources.List, nodeName string) resources.List {
	n := r.nodes[nodeName]
	if d == nil || n == nil {
		return requests
	}
	var specs []*spec
	if extended, _ := r.extendedSpec(d, n.equipped); extended != nil {
		specs = append(specs, extended)
	}
	for _, w := range d.wants {
		specs = append(specs, w.spec)
	}
	picky, drivers := d.Selects() || d.HasAlternatives(), map[string]bool{}
	for _, s := range specs {
		for _, a := range slices.Concat(s.requests...) {
			for _, candidate := range n.stock.devices {
				if candidate.isIn(a.class) && candidate.node != "" {
					drivers[candidate.id.driver] = true
					picky = picky || a.all || len(s.Constraints)+len(candidate.ConsumesCounters)+len(candidate.Taints) > 0 || candidate.shareable()
				}
			}
		}
	}
	var all resources.List
	for _, candidate := range n.stock.devices {
		for _, c := range candidate.classes {
			if picky && drivers[candidate.id.driver] {
				all = all.Plus(r.inventory.roomOf(c, whole, n.equipped))
			}
		}
	}
	return requests.Covering(all)
}
