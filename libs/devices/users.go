package devices

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// user is a pod that has claims, or requests devices.
type user struct {
	pod *cluster.Pod
	// claims has one for each of Devices.Claims, or nil where that is not made yet. extended is the one for its extended resources.
	claims   []*claim
	extended *claim
	keep     *hold
	// node is where it is counted, which it may be twice while one value of it replaces another.
	node    string
	entries int
	// leaving is as it is counted there, which for a victim is ahead of the watcher.
	lifted, leaving bool
}

// isGone reports whether the controller takes the pod, which may be nil, for gone.
func (u *user) isGone() bool { return u == nil || u.pod.Terminating && u.pod.Node == "" }

// all yields the claims that it names.
func (u *user) all(yield func(*claim) bool) {
	for _, c := range u.claims {
		if c != nil && !yield(c) {
			return
		}
	}
	if u.extended != nil {
		yield(u.extended)
	}
}

func requestsDevices(pod *cluster.Pod) bool {
	return slices.ContainsFunc(pod.OwnRequests(), func(a resources.Amount) bool { return resources.IsDevice(a.Name) })
}

const extendedInfix = "-extended-resources-"

// extendedName is the same for every try, so that a claim is never made twice.
func extendedName(pod *cluster.Pod) string {
	if pod.Devices != nil && pod.Devices.Extended != "" {
		return pod.Devices.Extended
	}
	const longest = 200
	sum := sha256.Sum256([]byte(pod.UID))
	return fmt.Sprintf("%s%s%x", strings.TrimRight(pod.Name[:min(len(pod.Name), longest)], ".-"), extendedInfix, sum[:4])
}

// SetPod takes in any pod, or its deletion. It comes before the pod is counted, acquired or put on a node.
func (r *Registry) SetPod(uid string, pod *cluster.Pod) {
	u := r.users[uid]
	var before []*claim
	if u != nil {
		before = slices.Collect(u.all)
	}
	switch {
	case pod == nil && u != nil:
		r.dropKeep(u)
		r.onNode.Remove(u.node, u)
		delete(r.users, uid)
		u.claims, u.extended = nil, nil
	case pod == nil || u == nil && pod.Devices == nil && !r.bearsOn(pod):
		return
	default:
		if u == nil {
			u = &user{}
			r.users[uid] = u
		}
		u.pod = pod
		r.findClaims(u)
	}
	for _, c := range before {
		delete(c.users, u)
	}
	for c := range u.all {
		c.users[u] = struct{}{}
	}
	for _, c := range slices.AppendSeq(before, u.all) {
		r.reviewPromise(c)
		r.touch(c)
		r.forgetIfUnused(c)
	}
}

func (r *Registry) findClaims(u *user) {
	pod := u.pod
	u.claims, u.extended = nil, nil
	if pod.Devices != nil {
		u.claims = make([]*claim, len(pod.Devices.Claims))
		for i, use := range pod.Devices.Claims {
			if use.Name != "" {
				u.claims[i] = r.claim(keyOf(pod.Namespace, use.Name))
			}
		}
	}
	if requestsDevices(pod) && (r.plugins.extended || pod.Devices != nil || pod.OwnRequests().NamesClass()) {
		u.extended = r.claim(keyOf(pod.Namespace, extendedName(pod)))
	}
}

// Enter notes that a pod is counted on a node, and Leave undoes that.
func (r *Registry) Enter(pod *cluster.Pod, node string) {
	if u := r.users[pod.UID]; u != nil {
		if u.entries++; u.entries == 1 || u.leaving != pod.Terminating {
			u.leaving = pod.Terminating
			r.move(u, node)
		}
	}
}

// Leave undoes Enter.
func (r *Registry) Leave(pod *cluster.Pod) {
	if u := r.users[pod.UID]; u != nil {
		if u.entries--; u.entries == 0 {
			r.dropKeep(u)
			r.move(u, "")
		}
	}
}

func (r *Registry) move(u *user, node string) {
	r.onNode.Remove(u.node, u)
	if u.node = node; node != "" {
		r.onNode.Add(node, u)
	}
	for c := range u.all {
		r.touch(c)
	}
}

// SetLifted takes a pod on a node out of what holds devices, or puts it back. A claim's devices are free once all its pods are lifted.
func (r *Registry) SetLifted(pod *cluster.Pod, lifted bool) {
	if u := r.users[pod.UID]; u != nil {
		u.lifted = lifted
	}
}

// Sharers returns, in order, the UIDs of the other pods on nodes to which a pod's charges would pass if it ended.
func (r *Registry) Sharers(pod *cluster.Pod) []string {
	u := r.users[pod.UID]
	if u == nil {
		return nil
	}
	uids := map[string]bool{}
	for c := range u.all {
		if len(c.users) == 1 || c.carrier(nil, isManaged) != u {
			continue
		}
		for other := range c.users {
			if other != u && other.node != "" && other.pod.Managed {
				uids[other.pod.UID] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(uids))
}

func isManaged(pod *cluster.Pod) bool { return pod.Managed }

func isAssumed(pod *cluster.Pod) bool { return pod.Node == "" }

func anyPod(*cluster.Pod) bool { return true }
