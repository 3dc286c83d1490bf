package devices

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Demand is what a pod's claims need of a node. Pods with claims of their own from one template have the same.
type Demand struct {
	// Key is the same for two demands if they are.
	Key string
	// Obstacle says why no node would help, or is empty.
	Obstacle string
	// Cards is how many GPUs its claims would rather have, and Share the thousandths of each.
	Cards, Share int64

	// namespace is whose turns it takes if it is costly.
	namespace string
	// wants is the claims that are not allocated, and pins has where those that are can be reached.
	wants []want
	pins  []*corev1.NodeSelector
	// extended is the requests that a class provides on some nodes.
	extended resources.List
}

type want struct {
	spec *spec
	// shared is the key of a claim that another pod may allocate first.
	shared string
}

func (d *Demand) key() string {
	if d == nil {
		return ""
	}
	return d.Key
}

func obstructed(obstacle string) *Demand { return &Demand{Key: "!" + obstacle, Obstacle: obstacle} }

// DemandOf returns nil for a pod that needs no claim on any node.
func (r *Registry) DemandOf(pod *cluster.Pod) *Demand {
	if pod.Devices == nil && (len(r.inventory.classes) == 0 && !pod.OwnRequests().NamesClass() || !requestsDevices(pod)) {
		return nil
	}
	d, u := &Demand{namespace: pod.Namespace}, cmp.Or(r.users[pod.UID], &user{})
	var key strings.Builder
	pin := func(allocation *resourcev1.AllocationResult) {
		if allocation.NodeSelector != nil {
			d.pins = append(d.pins, allocation.NodeSelector)
			key.WriteString("@" + allocation.NodeSelector.String())
		}
	}
	for c := range u.all {
		if c.clearing && c.stuck {
			// The write may still land, so the pod can have neither these devices nor others.
			return obstructed(fmt.Sprintf("The resource claim %q has devices that this pod could not use, and the write that releases them has not succeeded yet.", c.object.Name))
		}
	}
	for i, c := range u.claims {
		use := u.pod.Devices.Claims[i]
		if obstacle := r.obstacleTo(u, use, c); obstacle != "" {
			return obstructed(obstacle)
		}
		if allocation := r.inForce(c); allocation != nil {
			pin(allocation)
			continue
		}
		w := want{spec: c.spec}
		if use.Template == "" {
			w.shared = c.key
		}
		d.wants, d.Cards, d.Share = append(d.wants, w), d.Cards+c.spec.estimate.cards, max(d.Share, c.spec.estimate.share)
		key.WriteString("?" + c.spec.key + w.shared)
	}
	if allocation := r.extendedInForce(u); allocation != nil {
		pin(allocation)
	} else {
		for _, amount := range pod.OwnRequests() {
			if name, isClass := strings.CutPrefix(amount.Name, resources.ClassPrefix); isClass && r.inventory.class(name) == nil {
				return obstructed(fmt.Sprintf("This pod requests %s, and the DeviceClass %q does not exist.", amount.Name, name))
			}
			if r.inventory.backing[amount.Name] != nil {
				d.extended = append(d.extended, amount)
				fmt.Fprint(&key, "+", amount.Name, amount.Value)
			}
		}
	}
	if d.Key = key.String(); d.Key == "" {
		return nil
	}
	return d
}

// NotMade starts the obstacle of a pod whose claim the controller has yet to make, which is usually a matter of moments.
const NotMade = "A resource claim has not been made yet from the template "

func (r *Registry) obstacleTo(u *user, use cluster.ResourceClaimUse, c *claim) string {
	if use.Template != "" && (c == nil || c.object == nil) {
		return fmt.Sprintf("%s%q. See whether that exists, and the pod's Events.", NotMade, use.Template)
	}
	problem := ""
	switch o := c.object; {
	case o == nil:
		problem = "does not exist"
	case o.Deleting:
		problem = "is being deleted"
	case use.Template != "" && o.Owner != u.pod.UID:
		problem = "was not made for this pod"
	case r.inForce(c) != nil:
		if len(o.ReservedFor)+o.ReservedForOthers >= resourcev1.ResourceClaimReservedForMaxSize && !slices.Contains(o.ReservedFor, u.pod.UID) {
			problem = fmt.Sprintf("is in use by %d pods, which is the most that Kubernetes allows", resourcev1.ResourceClaimReservedForMaxSize)
		} else if u.node == "" && r.isAwaited(c) {
			problem = "is about to give up its devices to another pod"
		}
	case u.node == "" && c.carrier(nil, isAssumed) != nil:
		// Placed by itself it would take the quota, or find the victims, a second time.
		problem = "is about to be allocated for another pod, for which room is being made"
	case o.Unsupported != "":
		problem = "has " + o.Unsupported + ", which Tidemark cannot check"
	default:
		problem = cmp.Or(c.spec.problem, r.missingClass(c.spec))
	}
	if problem == "" {
		return ""
	}
	return fmt.Sprintf("The resource claim %q %s.", use.Name, problem)
}

func (r *Registry) missingClass(s *spec) string {
	for _, alternatives := range s.requests {
		for _, a := range alternatives {
			if r.inventory.class(a.class) == nil {
				return fmt.Sprintf("names the DeviceClass %q, which does not exist", a.class)
			}
		}
	}
	return ""
}

// Node names the one node that the demand's allocated claims can be reached from, or is empty. The demand may be nil.
func (d *Demand) Node() string {
	if d == nil {
		return ""
	}
	for _, pin := range d.pins {
		if terms := pin.NodeSelectorTerms; len(terms) == 1 && len(terms[0].MatchFields) == 1 && len(terms[0].MatchFields[0].Values) == 1 &&
			terms[0].MatchFields[0].Operator == corev1.NodeSelectorOpIn {
			return terms[0].MatchFields[0].Values[0]
		}
	}
	return ""
}

// Pins returns the selectors that a node must match. The demand may be nil.
func (d *Demand) Pins() []*corev1.NodeSelector {
	if d == nil {
		return nil
	}
	return d.pins
}

// Claims reports whether there is a claim to be satisfied on every node, and not only where no device plugin serves. The demand may be nil.
func (d *Demand) Claims() bool { return d != nil && len(d.wants)+len(d.pins) > 0 }

// Selects reports whether a claim narrows its class by a selector. The demand may be nil.
func (d *Demand) Selects() bool {
	return d.anyRequest(func(alternatives []alternative) bool {
		return slices.ContainsFunc(alternatives, func(a alternative) bool { return len(a.selectors) > 0 })
	})
}

// HasAlternatives reports whether some devices would suit it better than others. The demand may be nil.
func (d *Demand) HasAlternatives() bool {
	return d.anyRequest(func(alternatives []alternative) bool { return len(alternatives) > 1 })
}

func (d *Demand) anyRequest(is func([]alternative) bool) bool {
	return d != nil && slices.ContainsFunc(d.wants, func(w want) bool { return slices.ContainsFunc(w.spec.requests, is) })
}

// extendedSpec returns the claim that the demand's extended resources need on a node, or nil.
func (r *Registry) extendedSpec(d *Demand, node *cluster.Node) (*spec, []cluster.ExtendedRequest) {
	var wanted resourcev1.DeviceClaim
	var requests []cluster.ExtendedRequest
	for _, amount := range d.extended {
		if c := r.inventory.backing[amount.Name]; c != nil && byClaims(node, amount.Name) {
			request := cluster.ExtendedRequest{Name: fmt.Sprint("request-", len(requests)), Resource: amount.Name, Class: c.Name}
			requests, wanted.Requests = append(requests, request), append(wanted.Requests, resourcev1.DeviceRequest{
				Name:    request.Name,
				Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: c.Name, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: countOf(amount)},
			})
		}
	}
	if requests == nil {
		return nil, nil
	}
	return r.inventory.newSpec("", wanted), requests
}

// extendedInForce returns the allocation that a pod's extended resources have already, or nil. The pod may be nil.
func (r *Registry) extendedInForce(u *user) *resourcev1.AllocationResult {
	if u == nil || u.extended == nil || u.extended.object != nil && u.extended.object.Owner != u.pod.UID {
		return nil
	}
	return r.inForce(u.extended)
}
