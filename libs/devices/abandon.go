package devices

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// Abandon returns the writes that free what is allocated to a pending pod's claims while no pod on a node has them, as after a
// crash or a refused bind. From then on the pod may be given other devices, and other pods these.
func (r *Registry) Abandon(pod *cluster.Pod) (releases []cluster.ClaimRelease) {
	u := r.users[pod.UID]
	if u == nil {
		return nil
	}
	for c := range u.all {
		o := c.object
		if c.held == nil || c.promise != nil || c.stuck || o.ReservedForOthers > 0 || r.isReleasing(c) || c.carrier(nil, anyPod) != nil ||
			slices.ContainsFunc(o.ReservedFor, func(uid string) bool { return r.users[uid] != nil && !r.users[uid].pod.Managed }) {
			continue
		}
		// An allocation that someone else has made is in the pod's way only if it ties the pod to some nodes.
		if len(o.ReservedFor) == 0 && o.Allocation.NodeSelector == nil || c == u.extended && o.Owner != pod.UID {
			continue
		}
		c.clearing = true
		r.touch(c)
		releases = append(releases, cluster.ClaimRelease{Namespace: o.Namespace, Name: o.Name, UID: o.UID, Version: o.Version, Extended: c == u.extended})
	}
	return releases
}

// Releases reports whether a write from Abandon is still wanted.
func (r *Registry) Releases(release cluster.ClaimRelease) bool {
	c := r.claims[keyOf(release.Namespace, release.Name)]
	return c != nil && c.clearing && c.object.Version == release.Version
}

// IsAllocated reports whether a pending pod has devices already, as one has whose bind a predecessor did not get to.
func (r *Registry) IsAllocated(pod *cluster.Pod) bool {
	if u := r.users[pod.UID]; u != nil {
		for c := range u.all {
			if r.inForce(c) != nil && c.carrier(nil, anyPod) == nil {
				return true
			}
		}
	}
	return false
}
