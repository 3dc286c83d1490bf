package devices

import (
	"cmp"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/order"
)

// claim is all that is known under one claim's name. It exists while the object does, or a pod or a promise names it.
type claim struct {
	key    string
	object *cluster.ResourceClaim
	spec   *spec
	users  map[*user]struct{}
	// held is the allocation that the watcher shows, and promise the one that it is to show.
	held    *hold
	promise *promise
	// clearing is set once the allocation is being taken back, and stuck once its release is overdue. Both end with the claim's next change.
	clearing, stuck bool
	assumptions     []*Assumption
}

// hold is a claim's use of some devices, or else what is kept for a pod.
type hold struct {
	keeper  *user
	claim   *claim
	results []resourcev1.DeviceRequestAllocationResult
	serial  uint64
	ended   bool
	// noted is its grip at the last change.
	noted grip
	// awaitedBy is the assumptions that count on its ending.
	awaitedBy []*Assumption
}

// grip is how firmly devices are held.
type grip int

const (
	// letGo is that of pods that are lifted.
	letGo grip = iota
	// releasing is that of a claim whose pods have gone. Its devices may be promised, but not written until the claim says that they are free.
	releasing
	// yielding is that of placeholders.
	yielding
	// leaving is that of pods that are terminating, and kept that of one which waits for such pods.
	leaving
	kept
	firm
)

func keyOf(namespace, name string) string { return namespace + "/" + name }

func (r *Registry) claim(key string) *claim {
	if r.claims[key] == nil {
		r.claims[key] = &claim{key: key, users: map[*user]struct{}{}}
	}
	return r.claims[key]
}

func (r *Registry) forgetIfUnused(c *claim) {
	if c.object == nil && c.promise == nil && len(c.users)+len(c.assumptions) == 0 && r.claims[c.key] == c {
		delete(r.claims, c.key)
	}
}

func (r *Registry) setClaim(key string, object *cluster.ResourceClaim) {
	c := r.claim(key)
	old := c.object
	if old != nil && object != nil && old.Version == object.Version {
		return
	}
	replaced := old == nil || object == nil || old.UID != object.UID
	if old != nil && replaced {
		r.releaseSpec(c)
	}
	if c.object, c.clearing, c.stuck = object, false, false; object != nil && replaced {
		c.spec = r.acquireSpec(c)
	}
	shown := c.shown()
	if c.held != nil && (replaced || !sameDevices(shown, old.Allocation)) {
		r.endHold(c.held)
		c.held = nil
	}
	if c.held == nil && shown != nil {
		c.held = r.newHold(c, shown)
	}
	r.reviewPromise(c)
	r.touch(c)
	r.forgetIfUnused(c)
}

func (c *claim) shown() *resourcev1.AllocationResult {
	if c.object == nil {
		return nil
	}
	return c.object.Allocation
}

func sameDevices(a, b *resourcev1.AllocationResult) bool {
	if a == nil || b == nil {
		return a == b
	}
	// The claim of extended resources is written with other requests than it was allocated with, and so in another order.
	return len(a.Devices.Results) == len(b.Devices.Results) && !slices.ContainsFunc(a.Devices.Results, func(x resourcev1.DeviceRequestAllocationResult) bool {
		return !slices.ContainsFunc(b.Devices.Results, func(y resourcev1.DeviceRequestAllocationResult) bool { return idOf(&x) == idOf(&y) })
	})
}

func (r *Registry) newHold(c *claim, allocation *resourcev1.AllocationResult) *hold {
	r.serial++
	h := &hold{claim: c, results: allocation.Devices.Results, serial: r.serial, noted: firm}
	for i := range h.results {
		r.holds.Add(idOf(&h.results[i]), use{h, &h.results[i]})
	}
	return h
}

// use is one device of a hold.
type use struct {
	*hold
	result *resourcev1.DeviceRequestAllocationResult
}

func (r *Registry) endHold(h *hold) {
	h.ended = true
	for i := range h.results {
		r.holds.Remove(idOf(&h.results[i]), use{h, &h.results[i]})
	}
	r.noteHold(h)
}

// noteHold follows a change of a hold, which may be nil.
func (r *Registry) noteHold(h *hold) {
	if h == nil || r.trying {
		return
	}
	r.review(h.awaitedBy)
	if !h.ended {
		before := h.noted
		if h.noted = r.gripOf(h); h.noted > yielding || h.noted >= before {
			return
		}
	}
	for i := range h.results {
		if d := r.inventory.device(idOf(&h.results[i])); d != nil {
			r.opened[d.node] = struct{}{}
		}
	}
}

// touch follows a change of a claim or of its users.
func (r *Registry) touch(c *claim) {
	if r.trying {
		return
	}
	for u := range c.users {
		r.stale[u.pod.UID] = struct{}{}
	}
	r.noteHold(c.held)
	r.review(c.assumptions)
}

// isReleasing reports whether the allocation that the watcher shows is about to go.
func (r *Registry) isReleasing(c *claim) bool {
	o := c.object
	if c.held == nil || c.stuck || c.promise != nil && c.promise.sent {
		return false
	}
	return c.clearing || o.Protected && len(o.ReservedFor) > 0 && o.ReservedForOthers == 0 &&
		!slices.ContainsFunc(o.ReservedFor, func(uid string) bool { return !r.users[uid].isGone() }) && !c.hasBoundUser()
}

func (c *claim) hasBoundUser() bool {
	for u := range c.users {
		if u.pod.Node != "" {
			return true
		}
	}
	return false
}

// inForce returns the allocation that another pod would share, or nil if the claim must be allocated.
func (r *Registry) inForce(c *claim) *resourcev1.AllocationResult {
	if c.promise == nil && r.isReleasing(c) {
		return nil
	}
	return c.promisedOrShown()
}

func (r *Registry) gripOf(h *hold) grip {
	if h.keeper != nil && h.keeper.lifted {
		return letGo
	} else if h.keeper != nil {
		return kept
	}
	c, found, used := h.claim, letGo, false
	if h != c.held && !c.isPromised() {
		return letGo
	}
	if c.promise != nil && c.promise.sent {
		// Whatever becomes of its pods, it cannot be taken back yet.
		return firm
	}
	if h == c.held {
		switch {
		case r.isReleasing(c):
			return releasing
		case !c.object.Protected || c.object.ReservedForOthers > 0 || c.stuck:
			return firm
		case slices.ContainsFunc(c.object.ReservedFor, func(uid string) bool { return !r.users[uid].isGone() && r.users[uid].node == "" }):
			return firm
		}
	}
	for u := range c.users {
		switch used = used || u.node != ""; {
		case u.node == "" || u.lifted:
		case u.pod.Placeholder:
			found = max(found, yielding)
		case u.leaving:
			found = leaving
		default:
			return firm
		}
	}
	if !used {
		return firm
	}
	return found
}

// gripFrom is gripOf for a pod on the node, to which only the placeholders of that node give way.
func (r *Registry) gripFrom(h *hold, node string) grip {
	found := r.gripOf(h)
	if found == yielding {
		for u := range h.claim.users {
			if u.node != "" && u.node != node && !u.lifted {
				return firm
			}
		}
	}
	return found
}

// carrier returns the pod for which the claim counts, or nil while no pod on a node has it. It is the first that had it,
// so that a pod which joins moves nothing. One pod, which may be nil, is taken to be on a node.
func (c *claim) carrier(placed *user, counts func(*cluster.Pod) bool) (first *user) {
	for u := range c.users {
		if (u.node != "" || u == placed) && counts(u.pod) && (first == nil || hadFirst(u, first) < 0) {
			first = u
		}
	}
	return first
}

func hadFirst(x, y *user) int {
	a, b := x.pod, y.pod
	return cmp.Or(order.FalseFirst(a.Placeholder, b.Placeholder), order.FalseFirst(a.Node == "", b.Node == ""),
		order.FalseFirst(x.leaving, y.leaving), a.Scheduled.Compare(b.Scheduled), cluster.CompareAge(a, b))
}
