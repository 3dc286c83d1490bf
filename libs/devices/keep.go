package devices

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// Keep keeps devices from other pods for one that has entered a node and waits for pods to leave it. Its amounts alone would
// not do that where devices differ. It lasts until the pod leaves the node or is assumed, which chooses afresh.
func (r *Registry) Keep(pod *cluster.Pod, nodeName string) {
	u, node, d := r.users[pod.UID], r.equipped(nodeName), r.DemandOf(pod)
	if u == nil || node == nil || d == nil {
		return
	}
	r.dropKeep(u)
	o, possible := r.offerFor(d, node, pastLeaving)
	if o == nil || !possible {
		return
	}
	var kept resourcev1.AllocationResult
	for _, result := range r.allocateInOrder(o) {
		kept.Devices.Results = slices.Concat(kept.Devices.Results, result.Devices.Results)
	}
	u.keep = r.newHold(nil, &kept)
	u.keep.keeper = u
	r.touchLeaving(u.node)
}

func (r *Registry) dropKeep(u *user) {
	if u.keep != nil {
		r.endHold(u.keep)
		u.keep = nil
		r.touchLeaving(u.node)
	}
}

// isAwaited reports whether the pods of an allocated claim are leaving a node on which another pod waits for devices of the same pool.
func (r *Registry) isAwaited(c *claim) bool {
	carrier := c.carrier(nil, anyPod)
	return carrier != nil && carrier.leaving && slices.ContainsFunc(r.onNode[carrier.node], func(u *user) bool {
		return u.keep != nil && !slices.Contains(u.claims, c) && slices.ContainsFunc(u.keep.results, func(kept resourcev1.DeviceRequestAllocationResult) bool {
			return slices.ContainsFunc(r.inForce(c).Devices.Results, func(held resourcev1.DeviceRequestAllocationResult) bool {
				return idOf(&held).poolID == idOf(&kept).poolID
			})
		})
	})
}

// touchLeaving follows a change of what is kept on a node.
func (r *Registry) touchLeaving(node string) {
	for _, u := range r.onNode[node] {
		for c := range u.all {
			if u.leaving && len(c.users) > 1 {
				r.touch(c)
			}
		}
	}
}
