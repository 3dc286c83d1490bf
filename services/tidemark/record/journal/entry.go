// Package journal is what a recording keeps on disk as it goes: a header, and then a line for each change.
package journal

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

// Format is the version of the lines below.
const Format = 1

// Header is the first line.
type Header struct {
	Format int `json:"journalFormat"`
	// Salt makes the digests of one recording differ from those of every other.
	Salt string `json:"salt"`
	// Cluster is a digest of the cluster's certificate authority, if it has one.
	Cluster string `json:"cluster,omitempty"`
	// Key is a digest of the key with which names are replaced, if they are.
	Key string `json:"key,omitempty"`
}

// Entry is a line. A Pod or a Node is whole, and replaces the last one of its UID. Once it has ended it is not written again.
// The first entry's time is the recording's start. An entry that has only a time says that the recorder still saw the cluster.
type Entry struct {
	At   time.Time `json:"at"`
	Pod  *Pod      `json:"pod,omitempty"`
	Node *Node     `json:"node,omitempty"`
	// Deleted is the UID of a pod whose object is gone. Until then, a list may show a pod that has ended.
	Deleted string `json:"deleted,omitempty"`
	Sight   Sight  `json:"sight,omitempty"`
}

// Sight begins or ends a gap.
type Sight string

// A gap ends with CaughtUp if the API server told of every change in it, and with Relisted if only of the outcome.
const (
	Lost     Sight = "lost"
	CaughtUp Sight = "caughtUp"
	Relisted Sight = "relisted"
)

// Role is what a pod is to the simulator.
type Role string

// The roles.
const (
	Work Role = ""
	// Overhead is a DaemonSet's pod or a static one.
	Overhead    Role = "overhead"
	Placeholder Role = "placeholder"
)

// Pod is all that is kept of a pod. Its times do not go back, in the order in which they stand.
type Pod struct {
	UID       string          `json:"uid"`
	Name      string          `json:"name,omitempty"`
	Namespace string          `json:"namespace,omitempty"`
	Role      Role            `json:"role,omitempty"`
	Account   cluster.Account `json:"account,omitzero"`
	Gang      string          `json:"gang,omitempty"`
	Priority  int32           `json:"priority,omitempty"`
	// Requests has no pod slot.
	Requests resources.List `json:"requests,omitempty"`
	workload.Placement
	workload.Traits
	// Simplified is true if it has a hard constraint that Placement leaves out.
	Simplified bool `json:"simplified,omitempty"`
	// Packed is true if its scheduler is known to prefer full nodes.
	Packed bool `json:"packed,omitempty"`

	// Arrived is zero while it has scheduling gates. Marked is when it was first called unschedulable.
	Arrived time.Time `json:"arrived,omitzero"`
	Marked  time.Time `json:"marked,omitzero"`
	Bound   time.Time `json:"bound,omitzero"`
	Node    string    `json:"node,omitempty"`
	End
	// Evicted is true if a drain ended it.
	Evicted bool `json:"evicted,omitempty"`
}

// Node is all that is kept of a node. One that is stopped has ended, and is a new one when it restarts.
type Node struct {
	UID   string `json:"uid"`
	Name  string `json:"name"`
	Group Group  `json:"group,omitzero"`
	// Labels has no host name, and Taints none that come and go.
	Labels      cluster.Labels `json:"labels,omitempty"`
	Taints      []corev1.Taint `json:"taints,omitempty"`
	Allocatable resources.List `json:"allocatable,omitempty"`
	// Usable is true once it has been ready and not cordoned.
	Usable  bool      `json:"usable,omitempty"`
	Created time.Time `json:"created"`
	End
}

// Group is the node group of a cloud or an autoscaler. Max is nil unless the autoscaler's limits could be read.
type Group struct {
	Name string `json:"name,omitempty"`
	Min  int    `json:"min,omitempty"`
	Max  *int   `json:"max,omitempty"`
}

// End is when a pod or a node ended, if it has.
type End struct {
	Ended time.Time `json:"ended,omitzero"`
	// Assumed is true if all that is known is that it ended in a gap.
	Assumed bool `json:"assumed,omitempty"`
}

// PriceLabels are the labels that a node's price depends on.
var PriceLabels = []string{
	corev1.LabelInstanceTypeStable, "karpenter.sh/capacity-type", "eks.amazonaws.com/capacityType", "cloud.google.com/gke-spot",
	"cloud.google.com/gke-preemptible", "kubernetes.azure.com/scalesetpriority",
}
