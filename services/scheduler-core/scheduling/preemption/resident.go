// Package preemption finds whose room and quota an ask may have, and at what cost.
//
// It is pure, and changes nothing for good: a search takes pods out of the cluster and the books to see what would fit, and puts them back.
package preemption

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// Resident is a pod as it is counted while it is on a node.
type Resident struct {
	Pod   *cluster.Pod
	Owner Owner
	Node  string
	// Book is whose quota it uses, and Load what that was charged.
	Book *quota.Book
	Load quota.Load
	// Footprint is the value that the placement engine was given.
	Footprint *cluster.Pod
	// UndeletableUntil is when it may be chosen again, after its delete was refused.
	UndeletableUntil time.Time

	// The slots are its places in the Index.
	nodeSlot, queueSlot, placeholderSlot int
	// lifted is set while a search has taken it out.
	indexed, lifted bool
}

// Owner knows how far a resident has come.
type Owner interface {
	// Revocable reports whether the pod can be taken off its node without a write.
	Revocable() bool
	// Gang is the one that it is a member or a vacancy of, or nil.
	Gang() *Gang
	// Promoted reports whether it was put first in its queue, by itself or with its gang.
	Promoted() bool
}

// Overdue reports whether a terminating pod can no longer be counted on to go. Autoscalers ignore a
// nominated pod, so one that waited for ever on a stuck victim would never get a node.
func (r *Resident) Overdue(now time.Time) bool {
	return !now.Before(r.Pod.Deadline.Add(quota.Patience))
}

// Stays reports whether the pod has a node, and is expected to keep it.
func (r *Resident) Stays() bool { return r.indexed && !r.Pod.Terminating && r.Load.Phase != quota.Lost }
