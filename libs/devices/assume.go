package devices

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Assumption is the claims of a pod that has been given a node, on their way to being reserved for it.
type Assumption struct {
	// Pod is its UID.
	Pod string

	// writes has one for each of the claims.
	writes []cluster.ClaimWrite
	claims []*claim
	awaits []*hold
	// sending is the promises that its write in flight carries.
	sending                 []*promise
	written, changed, ended bool
}

// Stage is how far an assumption has come.
type Stage int

// The stages.
const (
	// Releasing means that other claims have yet to let go of its devices.
	Releasing Stage = iota
	// Writable means that its writes may be sent.
	Writable
	// Attaching means that they have landed, and that a device's binding conditions are not met yet.
	Attaching
	Ready
	Failed
)

// Assume allocates a pod's claims on a node that fits it, and keeps the devices from other pods until Forget. The pod must have
// entered that node. It returns nil for a pod that needs no claim there, and false if the claims cannot be allocated after all.
func (r *Registry) Assume(pod *cluster.Pod, nodeName string) (_ *Assumption, fits bool) {
	u, d := r.users[pod.UID], r.DemandOf(pod)
	if u == nil || d == nil && pod.Devices == nil {
		return nil, true
	}
	node := r.equipped(nodeName)
	if d = cmp.Or(d, &Demand{}); node == nil || d.Obstacle != "" {
		return nil, false
	}
	r.dropKeep(u)
	results, awaits, fits := r.choose(d, node)
	if !fits {
		return nil, false
	}
	a := &Assumption{Pod: pod.UID}
	add := func(c *claim, extended []cluster.ExtendedRequest) {
		write := cluster.ClaimWrite{Namespace: pod.Namespace, Name: strings.TrimPrefix(c.key, pod.Namespace+"/"), Extended: extended}
		if c != u.extended {
			write.UID, write.Protected = c.object.UID, c.object.Protected
		}
		switch {
		case r.inForce(c) == nil:
			write.Allocation, results = withShareIDs(results[0], cmp.Or(write.UID, pod.UID)), results[1:]
			r.promise(c, write)
			c.promise.awaits = awaits
			if c.held != nil {
				c.promise.awaits = append(slices.Clip(awaits), c.held)
			}
			fallthrough
		case c.isPromised():
			write, a.awaits = c.promise.write, append(a.awaits, c.promise.awaits...)
		default:
			write.Allocation = *c.shown()
		}
		a.writes, a.claims, c.assumptions = append(a.writes, write), append(a.claims, c), append(c.assumptions, a)
	}
	for _, c := range u.claims {
		add(c, nil)
	}
	if _, requests := r.extendedSpec(d, node); requests != nil {
		add(u.extended, requests)
	} else if r.extendedInForce(u) != nil {
		_, requests = r.extendedSpec(&Demand{extended: pod.OwnRequests()}, node)
		add(u.extended, requests)
	} else if c := u.extended; c != nil && c.clearing {
		// The pod's status names the claim until then, and a kubelet would look for it.
		a.awaits = append(a.awaits, c.held)
	}
	for _, h := range a.awaits {
		h.awaitedBy = append(h.awaitedBy, a)
	}
	if len(a.writes)+len(a.awaits) == 0 {
		return nil, true
	}
	return a, true
}

// choose takes devices that are free before those of claims that are being released, and those before any that are kept for another pod.
func (r *Registry) choose(d *Demand, node *cluster.Node) (results []resourcev1.AllocationResult, awaits []*hold, fits bool) {
	var now *offer
	for _, view := range []View{freeNow, BesidePlaceholders, pastKeeps} {
		o, possible := r.offerFor(d, node, view)
		if o == nil {
			return nil, nil, possible
		}
		if now = cmp.Or(now, o); !possible {
			continue
		}
		if results = r.allocateInOrder(o); results == nil {
			continue
		}
		for _, u := range now.uses {
			if u.keeper == nil && !slices.Contains(o.uses, u) && !slices.Contains(awaits, u.hold) {
				awaits = append(awaits, u.hold)
			}
		}
		return results, awaits, true
	}
	return nil, nil, false
}

func (r *Registry) allocateInOrder(o *offer) []resourcev1.AllocationResult {
	o.orderCards(r.gauge)
	results, _, _ := r.allocate(o, mostSteps)
	if results == nil && !slices.IsSorted(o.order) {
		// The order decides how long a search takes, and Fits went by the driver's.
		o.order = nil
		results, _, _ = r.allocate(o, mostSteps)
	}
	return results
}

// withShareIDs replaces the allocator's random ones.
func withShareIDs(allocation resourcev1.AllocationResult, owner string) resourcev1.AllocationResult {
	for i := range allocation.Devices.Results {
		if result := &allocation.Devices.Results[i]; result.ShareID != nil {
			result.ShareID = new(types.UID(uuid.NewSHA1(uuid.NameSpaceOID, fmt.Append(nil, owner, "/", i)).String()))
		}
	}
	return allocation
}

// Forget ends an assumption, whether it succeeded or not. Ending a nil one does nothing.
func (r *Registry) Forget(a *Assumption) {
	if a == nil {
		return
	}
	a.ended = true
	for _, h := range a.awaits {
		h.awaitedBy = multimap.Without(h.awaitedBy, a)
	}
	for _, c := range a.claims {
		c.assumptions = multimap.Without(c.assumptions, a)
		r.reviewPromise(c)
		r.forgetIfUnused(c)
	}
}

// Progress says, with Failed, in a sentence why.
func (r *Registry) Progress(a *Assumption) (stage Stage, failure string) {
	stage = Ready
	for i, c := range a.claims {
		write, problem := &a.writes[i], ""
		switch o := c.object; {
		case write.UID != "" && (o == nil || o.UID != write.UID || o.Deleting):
			problem = "was deleted"
		case !sameDevices(c.promisedOrShown(), &write.Allocation):
			problem = "was allocated or released by someone else"
		case !c.isPromised() && o.Failure != "":
			problem = "has a device that reports " + o.Failure
		case !c.isPromised() && o.Unready, c.isPromised() && HasBindingConditions(&write.Allocation):
			stage = Attaching
		}
		if problem != "" {
			return Failed, fmt.Sprintf("The resource claim %q %s.", write.Name, problem)
		}
	}
	if a.written {
		return stage, ""
	}
	stage = Writable
	for _, h := range a.awaits {
		if h.ended {
			continue
		}
		if stage = Releasing; r.gripOf(h) != releasing {
			return Failed, "A device that was chosen for this pod is still in use."
		}
	}
	return stage, ""
}

// HasBindingConditions reports whether any of the devices must be made ready before the bind.
func HasBindingConditions(allocation *resourcev1.AllocationResult) bool {
	return slices.ContainsFunc(allocation.Devices.Results, func(result resourcev1.DeviceRequestAllocationResult) bool { return len(result.BindingConditions) > 0 })
}

// GiveUp stops counting on the releases that an assumption has waited for in vain.
func (r *Registry) GiveUp(a *Assumption) {
	for _, h := range a.awaits {
		if !h.ended {
			h.claim.stuck = true
			r.touch(h.claim)
		}
	}
}

// Sending returns an assumption's writes as they are to be sent now. It needs a Sent with their result, also after Forget.
func (r *Registry) Sending(a *Assumption) []cluster.ClaimWrite {
	writes := slices.Clone(a.writes)
	for i, c := range a.claims {
		if writes[i].Allocated = !c.isPromised(); writes[i].Allocated {
			continue
		}
		p := c.promise
		if !p.sent {
			r.unpublished[c.key] = struct{}{}
		}
		p.sent, p.sending, a.sending = true, p.sending+1, append(a.sending, p)
	}
	return writes
}

// Sent follows Sending.
func (r *Registry) Sent(a *Assumption, result state.Result, now time.Time) {
	r.now = now
	a.written = result == state.Done
	for _, p := range a.sending {
		p.sending--
		p.noteResult(result, now)
		r.reviewPromise(p.hold.claim)
		r.forgetIfUnused(p.hold.claim)
	}
	a.sending = nil
}

func (r *Registry) review(assumptions []*Assumption) {
	for _, a := range assumptions {
		if !a.changed {
			a.changed, r.changed = true, append(r.changed, a)
		}
	}
}

// TakeChangedAssumptions returns those whose Progress may have changed since the last call.
func (r *Registry) TakeChangedAssumptions() []*Assumption {
	changed := slices.DeleteFunc(r.changed, func(a *Assumption) bool {
		a.changed = false
		return a.ended
	})
	r.changed = nil
	slices.SortFunc(changed, func(a, b *Assumption) int { return strings.Compare(a.Pod, b.Pod) })
	return changed
}
