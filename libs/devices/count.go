package devices

import (
	"cmp"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Count returns a pod with its devices among its Requests, and with its charges. It is given the pod's node, or else the model
// that the pod is meant for. A pod that has nothing of the kind is returned as the watcher gave it, and one that has not changed as it is.
//
// The amounts in Requests never exceed what the pod takes of a node, so they may rule a node out but never in.
func (r *Registry) Count(pod *cluster.Pod, node string, model Model) *cluster.Pod {
	return r.count(pod, node, model, nil)
}

// CountTogether is Count for pending pods that start together. A claim that several of them name counts for the first.
func (r *Registry) CountTogether(pods []*cluster.Pod, model func(*cluster.Pod) Model) []*cluster.Pod {
	counted, seen := make([]*cluster.Pod, len(pods)), map[*claim]bool{}
	for i, pod := range pods {
		counted[i] = r.count(pod, "", model(pod), seen)
	}
	return counted
}

func (r *Registry) count(pod *cluster.Pod, nodeName string, model Model, seen map[*claim]bool) *cluster.Pod {
	if pod.Devices == nil && pod.Counted == nil && !r.bearsOn(pod) {
		return pod
	}
	own, u, node := pod.OwnRequests(), r.users[pod.UID], r.equipped(nodeName)
	room, charges := r.countExtended(own, u, node)
	if u != nil {
		claimedRoom, claimed := r.countClaims(u, nodeName != "", node, seen)
		room, charges = room.Plus(claimedRoom), charges.Plus(claimed)
	}
	plain := slices.DeleteFunc(slices.Clone(own), func(a resources.Amount) bool { return resources.IsClass(a.Name) })
	flavors := r.rates.flavorsFor(r.rates.ofRequests(plain, nil).Plus(charges), node, model)
	counted := &cluster.Counted{Own: own, Charges: withFlavors(r.rates.ofRequests(plain, flavors).Plus(charges), flavors)}
	if nodeName == "" {
		counted.Demand = r.DemandOf(pod).key()
	}
	if pod.Devices == nil && counted.Demand == "" && slices.Equal(room, own) && slices.Equal(counted.Charges, own) {
		counted = nil
	}
	if slices.Equal(room, pod.Requests) && counted.Equal(pod.Counted) {
		return pod
	}
	changed := *pod
	changed.Requests, changed.Counted = room, counted
	return &changed
}

// countExtended returns containers' requests as they take room, and what those that a class provides are charged besides.
func (r *Registry) countExtended(own resources.List, u *user, node *cluster.Node) (room, charges resources.List) {
	var claimed resources.List
	for _, amount := range own {
		c := r.inventory.backing[amount.Name]
		if c == nil || node != nil && !byClaims(node, amount.Name) {
			continue
		}
		claimed = append(claimed, amount)
		most := r.estimateAlternative(&alternative{class: c.Name, count: 1}, new(0)).charges.Times(countOf(amount))
		if amount.Name == c.Resource {
			most = most.Minus(r.rates.ofRequests(resources.List{amount}, nil)).Positive()
		}
		charges = charges.Plus(most)
	}
	if node == nil || len(claimed) == 0 {
		return own, charges
	}
	room = r.Widen(claimed, node.Name)
	if allocation := r.extendedInForce(u); allocation != nil {
		room = r.roomOf(allocation, node)
	}
	return own.Minus(claimed).Positive().Plus(room), charges
}

// byClaims reports whether a resource is had through a claim on the node.
func byClaims(node *cluster.Node, resource string) bool {
	return resources.IsClass(resource) || slices.Contains(node.ByClaims, resource)
}

// countOf is how many devices a request of an extended resource is for. It stops just past what a claim can have.
func countOf(amount resources.Amount) int64 {
	return min((thousandthsOf(amount)+whole-1)/whole, resourcev1.AllocationResultsMaxSize+1)
}

func (r *Registry) countClaims(u *user, placed bool, node *cluster.Node, seen map[*claim]bool) (room, charges resources.List) {
	var self *user
	if placed {
		self = u
	}
	carries := func(c *claim, counts func(*cluster.Pod) bool) bool {
		carrier := c.carrier(self, counts)
		// One that gives way would hand the claim over as soon as this pod had joined.
		yields := func(other *user) bool {
			return other == nil || other == u || u.pod.Node == "" && (other.leaving || other.pod.Placeholder && !u.pod.Placeholder)
		}
		// Of the pods that are about to join, the first takes it over.
		return carrier == nil || carrier == u || yields(carrier) && yields(c.carrier(self, func(p *cluster.Pod) bool { return isAssumed(p) && counts(p) }))
	}
	for _, c := range u.claims {
		if c == nil || c.object == nil || seen[c] {
			continue
		}
		if seen != nil {
			seen[c] = true
		}
		own := c.spec.estimate
		if allocation := r.inForce(c); allocation != nil {
			own.room, own.charges = r.roomOf(allocation, node), r.chargesOf(allocation, c.spec)
		} else if node != nil {
			own.room = r.Widen(own.room, node.Name)
		}
		if carries(c, anyPod) {
			room = room.Plus(own.room)
		}
		if carries(c, isManaged) {
			charges = charges.Plus(own.charges)
		}
	}
	return room, charges
}

// roomOf leaves out the devices that no slice lists, as a node's Allocatable does.
func (r *Registry) roomOf(allocation *resourcev1.AllocationResult, node *cluster.Node) (room resources.List) {
	for i := range allocation.Devices.Results {
		result := &allocation.Devices.Results[i]
		if d := r.inventory.device(idOf(result)); d != nil {
			for _, c := range d.classes {
				room = room.Plus(r.inventory.roomOf(c, d.partOf(result).least, node))
			}
		}
	}
	return room
}

// chargesOf takes a device that no slice lists for the dearest of its class.
func (r *Registry) chargesOf(allocation *resourcev1.AllocationResult, s *spec) (charges resources.List) {
	for i := range allocation.Devices.Results {
		result := &allocation.Devices.Results[i]
		name := cmp.Or(ClassOf(&s.DeviceClaim, result), result.Driver)
		if d := r.inventory.device(idOf(result)); d != nil && d.isIn(name) {
			charges = charges.Plus(r.ratedOf(d).rate.times(d.partOf(result).most, name))
			continue
		}
		c := r.inventory.class(name)
		if c == nil {
			c = &class{DeviceClass: &cluster.DeviceClass{Name: name}, room: resources.ClassPrefix + name}
		}
		dearest := resources.List(r.rates.ofClass(c))
		for _, k := range r.survey.kinds[name] {
			dearest = dearest.Covering(resources.List(k.rate))
		}
		charges = charges.Plus(rate(dearest).times(new(device).partOf(result).most, name))
	}
	return charges
}
