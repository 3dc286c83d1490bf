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
}

func (r *Registry) dropKeep(u *user) {
	if u.keep != nil {
		r.endHold(u.keep)
		u.keep = nil
	}
}
