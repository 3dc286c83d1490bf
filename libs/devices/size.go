package devices

import (
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// ChargesOn returns what containers' requests count for on a node, which may not exist. It knows nothing of claims.
func (r *Registry) ChargesOn(requests resources.List, nodeName string) resources.List {
	return r.withModels(requests, nil, nodeName)
}

// SizeOf returns what a pod would be charged that took all of a node, with the devices that are the node's alone.
func (r *Registry) SizeOf(nodeName string) resources.List {
	n := r.nodes[nodeName]
	if n == nil {
		return nil
	}
	var claimed resources.List
	for _, d := range n.stock.devices {
		if d.node == nodeName && len(d.classes) > 0 {
			claimed = claimed.Plus(r.ratedOf(d).rate.times(whole, d.classes[0].Name))
		}
	}
	return r.withModels(n.watched.Allocatable, claimed, nodeName)
}

func (r *Registry) withModels(requests, claimed resources.List, nodeName string) resources.List {
	if claimed == nil && !r.rates.bearOnRequests() {
		return requests
	}
	flavors := r.rates.flavorsFor(r.rates.ofRequests(requests, nil).Plus(claimed), r.equipped(nodeName), AnyModel)
	return withFlavors(r.rates.ofRequests(requests, flavors).Plus(claimed), flavors)
}
