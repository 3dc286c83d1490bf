package pools

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// A node does not say whom it was bought for. All that can be told is whether any pod that could use it was waiting at the time.

const (
	// longestOrder is how long before a node joins it may have been ordered.
	longestOrder = time.Hour
	// shortestWait is too short for an autoscaler to act on. Every pod of another scheduler is pending for a moment.
	shortestWait = 2 * time.Second
	// maxPastWaits bounds the waits that are remembered.
	maxPastWaits = 4096
)

// demand is the pods for which an autoscaler may buy a node, or lately may have.
type demand struct {
	waiting map[string]*cluster.Pod
	// past is in order of time. Its last few, undated, have ended since the last Advance.
	past    []pastWait
	undated int
	// Of a node that joined before known, it cannot be told who waited.
	known time.Time
}

type pastWait struct {
	pod   *cluster.Pod
	ended time.Time
}

// set takes any pending pod of another scheduler for marked, since its condition is not published.
func (d *demand) set(uid string, pod *cluster.Pod) {
	if pod != nil && pod.Node == "" && !pod.PerNode && !pod.Gated() && (pod.Marked() || !pod.Managed) {
		d.waiting[uid] = pod
	} else if old := d.waiting[uid]; old != nil {
		delete(d.waiting, uid)
		if !d.known.IsZero() {
			d.past, d.undated = append(d.past, pastWait{pod: old}), d.undated+1
		}
	}
}

func (d *demand) advance(now time.Time) {
	if d.known.IsZero() {
		d.known = now.Truncate(time.Second)
	}
	dated := d.past[:len(d.past)-d.undated]
	for _, wait := range d.past[len(dated):] {
		if wait.pod.Managed || now.Sub(wait.pod.Created) >= shortestWait {
			dated = append(dated, pastWait{wait.pod, now})
		}
	}
	d.past, d.undated = dated, 0
	for len(d.past) > maxPastWaits || len(d.past) > 0 && now.Sub(d.past[0].ended) > 2*longestOrder {
		d.known, d.past = d.past[0].ended.Add(longestOrder), d.past[1:]
	}
}

// Unused returns the form that an autoscaler could have expected of a pool's node that has started and has had no pod, or nil.
// Once the node is no longer young, that form has the devices that never came, and lacks the taints that nothing declares.
func (c *Catalog) Unused(nodeName string) *cluster.Node {
	c.refresh()
	n := c.nodes[nodeName]
	if n == nil || n.pool == nil || c.occupied[nodeName] || n.phase != Usable && n.phase != Failed || n.isStarting() {
		return nil
	}
	form := *n.object
	if !n.young {
		form.Allocatable = form.Allocatable.Plus(c.missingDevices(n, true))
		form.Taints = slices.DeleteFunc(slices.Clone(form.Taints), n.pool.isUnstatedTaint)
	}
	return &form
}

// MayServeOthers reports whether a node may have come for its pool's minimum, or for a pod that it could run as it is.
func (c *Catalog) MayServeOthers(nodeName string) bool {
	c.refresh()
	n := c.nodes[nodeName]
	if n == nil || n.pool == nil || n.object.Created.Before(c.demand.known) {
		return true
	}
	if pool := n.pool.current; pool.Min > 0 && pool.Size <= pool.Min {
		return true
	}
	for _, pod := range c.demand.waiting {
		if mayRun(pod, n.object) {
			return true
		}
	}
	ordered := n.object.Created.Add(-longestOrder)
	return slices.ContainsFunc(c.demand.past, func(wait pastWait) bool {
		return (wait.ended.IsZero() || wait.ended.After(ordered)) && mayRun(wait.pod, n.object)
	})
}

// mayRun errs toward true: it goes only by requests and by the keys of taints.
func mayRun(pod *cluster.Pod, node *cluster.Node) bool {
	var tolerations []corev1.Toleration
	if pod.Constraints != nil {
		tolerations = pod.Constraints.Tolerations
	}
	return pod.Requests.FitsIn(node.Allocatable) && !slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !isTransient(taint) &&
			!slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.Key == "" || t.Key == taint.Key })
	})
}
