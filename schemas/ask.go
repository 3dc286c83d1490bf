package schemas

import "time"

// Reason is the reason of a pod's PodScheduled=False condition.
type Reason string

// The reasons. Only ReasonUnschedulable, the mark, makes an autoscaler add a node.
const (
	ReasonUnschedulable        Reason = "Unschedulable"
	ReasonQuotaExceeded        Reason = "QuotaExceeded"
	ReasonAutoscalingDisabled  Reason = "AutoscalingDisabled"
	ReasonWaitingForPreemption Reason = "WaitingForPreemption"
	ReasonWaitingForVolume     Reason = "WaitingForVolume"
	ReasonWaitingForDevice     Reason = "WaitingForDevice"
	ReasonWaitingForNode       Reason = "WaitingForNode"
	ReasonNoMatchingPool       Reason = "NoMatchingPool"
	ReasonPoolAtMaximum        Reason = "PoolAtMaximum"
	ReasonBlocked              Reason = "Blocked"
	ReasonWaitingForGang       Reason = "WaitingForGang"
	ReasonBudgetExhausted      Reason = "BudgetExhausted"
	ReasonQueueHeld            Reason = "QueueHeld"
	// ReasonDeleted appears in events only: the pod went away while it was marked.
	ReasonDeleted Reason = "Deleted"
)

// Pod identifies a pod.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

// Ask is a pod with what it requests and whose quota it uses.
type Ask struct {
	Pod      Pod       `json:"pod"`
	Queue    string    `json:"queue"`
	User     string    `json:"user"`
	Priority int32     `json:"priority"`
	Requests Resources `json:"requests"`
	// Gang names the pod's gang within its namespace, if it is in one.
	Gang string `json:"gang,omitempty"`
	// Placeholder is true for a pod that only keeps a seat warm: a buffer's, or one of Zero to JupyterHub's.
	Placeholder bool `json:"placeholder,omitempty"`
	// CreatorSpan is the W3C trace context in the pod's annotation tidemark.dev/traceparent, if that is valid.
	CreatorSpan string `json:"creatorSpan,omitempty"`
}

// Creator returns the trace context of whoever created the pod, or nothing.
func (a Ask) Creator() string { return a.CreatorSpan }

// About returns the pod that an event is about.
func (a Ask) About() Pod { return a.Pod }

// AskWaiting says that a pod was given a new reason for waiting, which may be the mark.
type AskWaiting struct {
	Ask
	Reason Reason `json:"reason"`
	// Message is for people, and its wording may change.
	Message string `json:"message"`
	// PreviousReason is absent for the pod's first reason, and where it is not known.
	PreviousReason Reason `json:"previousReason,omitempty"`
	// Since is when the pod was given the reason.
	Since time.Time `json:"since,omitzero"`
}

// AskPlaced says that a pod was bound to a node.
type AskPlaced struct {
	Ask
	Node string `json:"node"`
	// WaitedSeconds runs from the pod's creation.
	WaitedSeconds float64 `json:"waitedSeconds"`
}

// AskPreempted says that a running pod was told to stop, to make room.
type AskPreempted struct {
	Ask
	Node string `json:"node"`
	// By is the pod that gets the room, if there is one.
	By    Pod             `json:"by,omitzero"`
	Cause PreemptionCause `json:"cause"`
}

// AskEnded says that a pod that had a node has finished or is gone. It is not sent for a
// placeholder, nor for a pod that ends while no core is at work.
type AskEnded struct {
	Ask
	Node string `json:"node"`
}

// PreemptionCause says why a pod had to give way.
type PreemptionCause string

// The causes.
const (
	// PreemptedByPriority means that a more important pod needed its room or its quota.
	PreemptedByPriority PreemptionCause = "Priority"
	// PreemptedByGuarantee means that another queue took back what it is guaranteed.
	PreemptedByGuarantee PreemptionCause = "Guarantee"
	// PreemptedAsPlaceholder means that the pod only kept a seat warm, and a real one came.
	PreemptedAsPlaceholder PreemptionCause = "Placeholder"
	// PreemptedAsBrokenGang means that the pod's gang stayed below its minimum until its timeout.
	PreemptedAsBrokenGang PreemptionCause = "BrokenGang"
)

// ScaleUpRequested says that a pod was marked: a new node would let it run.
type ScaleUpRequested struct {
	Ask
	// Mark is 1 for the pod's first mark, 2 for its second, and so on.
	Mark    int    `json:"mark"`
	Message string `json:"message"`
}

// ScaleUpRetracted says that a pod's mark was taken back.
type ScaleUpRetracted struct {
	Ask
	Mark    int    `json:"mark"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// TakenBy is the pod that took the headroom, where that is known.
	TakenBy Pod `json:"takenBy,omitzero"`
}

// ScaleUpFulfilled says that a marked pod got a node: it was bound, or only waits to be.
type ScaleUpFulfilled struct {
	Ask
	Mark int    `json:"mark"`
	Node string `json:"node"`
	// WaitedSeconds runs from the mark.
	WaitedSeconds float64 `json:"waitedSeconds"`
}

// EventName implements Data.
func (AskWaiting) EventName() Name { return NameAskWaiting }

// EventName implements Data.
func (AskPlaced) EventName() Name { return NameAskPlaced }

// EventName implements Data.
func (AskPreempted) EventName() Name { return NameAskPreempted }

// EventName implements Data.
func (AskEnded) EventName() Name { return NameAskEnded }

// EventName implements Data.
func (ScaleUpRequested) EventName() Name { return NameScaleUpRequested }

// EventName implements Data.
func (ScaleUpRetracted) EventName() Name { return NameScaleUpRetracted }

// EventName implements Data.
func (ScaleUpFulfilled) EventName() Name { return NameScaleUpFulfilled }
