// Package cluster holds Kubernetes objects trimmed to what Tidemark's decisions read.
// A value is never changed once built: an update is a new value.
package cluster

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
)

// SchedulerName is the spec.schedulerName with which a pod opts in.
const SchedulerName = "tidemark"

// Annotations that Tidemark writes on pods.
const (
	// The bind records the account, so that editing a running pod's labels moves no usage.
	ChargedQueueAnnotation       = "tidemark.dev/charged-queue"
	ChargedUserAnnotation        = "tidemark.dev/charged-user"
	ChargedGroupsAnnotation      = "tidemark.dev/charged-groups"
	ChargedApplicationAnnotation = "tidemark.dev/charged-application"
	// MarksAnnotation counts the times a pod was marked. It is written with the mark and
	// gives each scale-up event an id that outlives any loss of the bus.
	MarksAnnotation = "tidemark.dev/marks"
	// DeniedByAnnotation is the key of the limit that the pod's last QuotaExceeded condition named. It is
	// written with that condition, so that a loss of the bus does not make the pod name another.
	DeniedByAnnotation = "tidemark.dev/last-denied-by"
	// ReasonsAnnotation counts the reasons that a pod has been given. It is written with each, and does for
	// ask.waiting what MarksAnnotation does for the scale-up events.
	ReasonsAnnotation = "tidemark.dev/reasons"
)

// PromotedCondition puts a pod first in its queue. It is in the status, which no default role lets
// a tenant write, and which the API server drops from a pod that is being created.
const PromotedCondition corev1.PodConditionType = "tidemark.dev/Promoted"

// TraceParentAnnotation is the W3C trace context of whoever created a pod.
const TraceParentAnnotation = "tidemark.dev/traceparent"

// Pod is a pod that has not finished. Small fields stand together, since padding would add a fifth to its size.
type Pod struct {
	UID       string `json:"uid"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Labels    Labels `json:"labels,omitempty"`
	// OwnerPod is the UID of the pod that owns this one, as a Spark driver owns its executors. The pod's
	// author writes it, so it counts only if it names a pod of the same namespace.
	OwnerPod string `json:"ownerPod,omitempty"`
	// Created is the creationTimestamp. For a pending pod that the watcher saw arrive it is
	// refined within its second, which keeps a burst in order.
	Created time.Time `json:"created"`
	// Requests is what the kubelet counts, with one of resources.Pods and no zero amounts.
	Requests    resources.List `json:"requests"`
	Constraints *Constraints   `json:"constraints,omitempty"`
	Devices     *PodDevices    `json:"devices,omitempty"`
	// Counted is never published. Where it is set, Requests also has the pod's devices, by class.
	Counted *Counted `json:"-"`
	// Node is spec.nodeName and Nominated is status.nominatedNodeName.
	Node      string `json:"node,omitempty"`
	Nominated string `json:"nominated,omitempty"`
	// Deadline is the deletionTimestamp: when a terminating pod's grace ends.
	Deadline time.Time `json:"deadline,omitzero"`
	// AllowPreemption is YuniKorn's annotation of that name, or nil.
	AllowPreemption *bool `json:"allowPreemption,omitempty"`
	// Jupyter is set for a bound pod that runs a notebook server.
	Jupyter       *Jupyter `json:"jupyter,omitempty"`
	PriorityClass string   `json:"priorityClass,omitempty"`
	// CreatorSpan is the value of TraceParentAnnotation, if that is valid.
	CreatorSpan string `json:"creatorSpan,omitempty"`
	// DisruptAfter and Mobility are kept for a bound pod that is not PerNode.
	DisruptAfter time.Time `json:"disruptAfter,omitzero"`
	Priority     int32     `json:"priority,omitempty"`
	Mobility     Mobility  `json:"mobility,omitempty"`
	// Managed is true if the pod names Tidemark as its scheduler.
	Managed bool `json:"managed,omitempty"`
	// Withheld is true for a pending pod that must not be placed by itself: one with scheduling gates, a Member, or one with Devices.
	// They share a field, so that a reader which knows no gangs or claims leaves such pods alone.
	Withheld    bool `json:"gated,omitempty"`
	Terminating bool `json:"terminating,omitempty"`
	// NeverPreempts is true for preemptionPolicy: Never.
	NeverPreempts bool `json:"neverPreempts,omitempty"`
	// PerNode is true for a DaemonSet's pod or a mirror pod, which would come straight back if evicted.
	PerNode bool `json:"pinned,omitempty"`
	// Placeholder is true for a pod that only holds a seat: one of Tidemark's own, or one of
	// Zero to JupyterHub's under any scheduler.
	Placeholder bool `json:"placeholder,omitempty"`

	// The rest is kept for managed pods only.

	// Protectable is true for a pending notebook that does not say whether Karpenter may disrupt it.
	Protectable bool `json:"protectable,omitempty"`
	// Evictable is true for one that a controller would recreate, and that does not say whether Cluster Autoscaler may evict it.
	Evictable bool `json:"evictable,omitempty"`
	// AnnotationBytes is the size of a pending pod's annotations, if they take over half of what the API server allows.
	AnnotationBytes int32 `json:"annotationBytes,omitempty"`
	// InGang is true if the pod asks to be scheduled together with others. See AwaitsMember.
	InGang bool `json:"gang,omitempty"`
	// Running is true once a buffer's placeholder has all its images, and Stuck says why it cannot.
	Running bool   `json:"running,omitempty"`
	Stuck   string `json:"stuck,omitempty"`
	// Member says with which others.
	Member *Member `json:"member,omitempty"`
	// Buffer is set for Tidemark's own placeholders alone. The buffer's queue is Wanted.Queue.
	Buffer string `json:"buffer,omitempty"`
	// Wanted is the account that the pod's labels and annotations ask for; any field may be empty.
	Wanted Account `json:"wanted,omitzero"`
	// ChargedTo is the account that the bind recorded. It is ignored until the pod is bound.
	ChargedTo *Account `json:"stamp,omitempty"`
	// Marks and Reasons are the values of MarksAnnotation and ReasonsAnnotation.
	Marks   int `json:"marks,omitempty"`
	Reasons int `json:"reasons,omitempty"`
	// Version is the resourceVersion, kept only while the pod is unbound.
	Version string `json:"version,omitempty"`
	// Condition is PodScheduled while it is False and the pod is unbound.
	Condition Condition `json:"condition,omitzero"`
	// Scheduled is when PodScheduled became True.
	Scheduled time.Time `json:"scheduled,omitzero"`
	// Promoted is when an operator put the pod first in its queue. It stays once the pod is bound.
	Promoted time.Time `json:"promoted,omitzero"`
}

// Account says whose quota a pod uses.
type Account struct {
	Queue  string   `json:"queue,omitempty"`
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// Application is "namespace/id". A pod without one is an application of its own.
	Application string `json:"application,omitempty"`
}

// Equal reports whether two accounts are the same.
func (a Account) Equal(b Account) bool {
	return a.Queue == b.Queue && a.User == b.User && a.Application == b.Application && slices.Equal(a.Groups, b.Groups)
}

// Condition is a PodScheduled condition whose status is False.
type Condition struct {
	Reason  string    `json:"reason"`
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	// DeniedBy is the value of DeniedByAnnotation, while the reason is QuotaExceeded.
	DeniedBy string `json:"deniedBy,omitempty"`
}

// IsAsk reports whether the pod is waiting for Tidemark to place it.
func (p *Pod) IsAsk() bool { return p.Managed && p.Node == "" && !p.Gated() && !p.Terminating }

// Gated reports whether the pod has scheduling gates.
func (p *Pod) Gated() bool {
	return p.Withheld && (p.Member == nil || p.Member.Gated) && (p.Devices == nil || p.Devices.Gated)
}

// AwaitsMember reports whether the pod names a gang, and comes from a watcher that does not read which.
func (p *Pod) AwaitsMember() bool {
	return p.Member == nil && !p.Placeholder && (p.InGang || p.Labels.Has(GangLabel))
}

// IsForeignNominee reports whether another scheduler is making room for the pod, which may be nil.
func (p *Pod) IsForeignNominee() bool {
	return p != nil && !p.Managed && p.Node == "" && p.Nominated != "" && !p.Terminating
}

// Marked reports whether the pod is asking the autoscaler for a node.
func (p *Pod) Marked() bool { return p.Condition.Reason == corev1.PodReasonUnschedulable }

// ShowsGrant reports whether the pod's condition implies that it was granted headroom.
func (p *Pod) ShowsGrant() bool {
	return p.Marked() || p.Condition.Reason == string(schemas.ReasonWaitingForNode)
}

// CompareAge orders pods oldest first. The order is total and the same in every service.
func CompareAge(a, b *Pod) int {
	if order := a.Created.Compare(b.Created); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
}

// Keys with which a pod asks for an account.
const (
	// QueueKey and UserKey are read as a label, else as an annotation.
	QueueKey = "tidemark.dev/queue"
	UserKey  = "tidemark.dev/user"
	// CreatorAnnotation is the user of a pod that names no other. The chart can have the API server write it.
	CreatorAnnotation = "tidemark.dev/creator"
	// GroupsAnnotation is a comma-separated list.
	GroupsAnnotation = "tidemark.dev/groups"
)
