package cluster

import (
	"slices"
	"time"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// DeviceClass is a DeviceClass.
type DeviceClass struct {
	Name string `json:"name"`
	// Resource is extendedResourceName, or empty. Of the classes that give the same, the one created last stands for it.
	Resource string    `json:"resource,omitempty"`
	Created  time.Time `json:"created,omitzero"`
	// Selectors is in CEL.
	Selectors []string                              `json:"selectors,omitempty"`
	Config    []resourcev1.DeviceClassConfiguration `json:"config,omitempty"`
}

// ResourceSlice is a ResourceSlice. The allocator reads all of its spec.
type ResourceSlice struct {
	Name string                       `json:"name"`
	Spec resourcev1.ResourceSliceSpec `json:"spec"`
}

// DeviceTaintRule is a DeviceTaintRule. A nil selector picks no device.
type DeviceTaintRule struct {
	Selector *resourcev1.DeviceTaintSelector `json:"selector,omitempty"`
	Taint    resourcev1.DeviceTaint          `json:"taint"`
}

// ResourceClaim is a ResourceClaim, whichever scheduler it is for.
type ResourceClaim struct {
	UID       string `json:"uid"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Version is the resourceVersion.
	Version string `json:"version"`
	// Owner is the UID of the claim's controller.
	Owner    string `json:"owner,omitempty"`
	Deleting bool   `json:"deleting,omitempty"`
	// Protected is true if it has the finalizer without which no controller releases its devices.
	Protected bool                   `json:"protected,omitempty"`
	Spec      resourcev1.DeviceClaim `json:"spec"`
	// Unsupported names a limit that the claim is past. Its Spec is then empty, and its Allocation still stands.
	Unsupported string `json:"unsupported,omitempty"`

	// Allocation lacks the configuration, which only drivers read.
	Allocation *resourcev1.AllocationResult `json:"allocation,omitempty"`
	// ReservedFor has the UIDs of the pods that have reserved it, and ReservedForOthers counts the consumers that are no pods.
	ReservedFor       []string `json:"reservedFor,omitempty"`
	ReservedForOthers int      `json:"reservedForOthers,omitempty"`
	// Unready is true while a binding condition of one of its devices is not met. Failure names a binding failure condition that is.
	Unready bool   `json:"unready,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// PodDevices is the resource claims of a pod.
type PodDevices struct {
	Claims []ResourceClaimUse `json:"claims,omitempty"`
	// Extended names the claim that a scheduler has made for the pod's extended resources.
	Extended string `json:"extended,omitempty"`
	// Gated is true while the pod has scheduling gates. See Pod.Withheld.
	Gated bool `json:"gated,omitempty"`
}

// ResourceClaimUse names a claim in the pod's namespace.
type ResourceClaimUse struct {
	// Name is empty until a claim has been made from the template.
	Name string `json:"name,omitempty"`
	// Template is set if the claim is made for the pod, which must then own it.
	Template string `json:"template,omitempty"`
}

// ClaimWrite reserves a claim for a pod, and allocates it if nobody has.
type ClaimWrite struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// UID is empty for a claim that is to be made for the pod's extended resources.
	UID string `json:"uid,omitempty"`
	// Protected is true if the claim is known to have its finalizer.
	Protected bool `json:"protected,omitempty"`
	// Allocation is what the claim must have. If Allocated, it has been seen to, and nothing but the reservation may be written.
	Allocation resourcev1.AllocationResult `json:"allocation"`
	Allocated  bool                        `json:"allocated,omitempty"`
	// Extended is set for the claim of the pod's extended resources. Allocation has one request for each,
	// with the devices of the whole pod, which are still to be shared out among its containers.
	Extended []ExtendedRequest `json:"extended,omitempty"`
}

// ExtendedRequest is a request that stands for an extended resource.
type ExtendedRequest struct {
	Name     string `json:"name"`
	Resource string `json:"resource"`
	Class    string `json:"class"`
}

// ClaimRelease takes an allocation back from a claim that only pending pods have reserved, if it is still at that version.
type ClaimRelease struct {
	Namespace, Name, UID, Version string
	// Extended is true for the claim of a pod's extended resources, which is deleted.
	Extended bool
}

// Counted is what a service has worked out of a pod's devices and of their model.
type Counted struct {
	// Own is Pod.Requests as the watcher gave it.
	Own     resources.List
	Charges resources.List
	// Demand differs between pods whose claims need different things of a node.
	Demand string
}

// Equal reports whether two values, either of which may be nil, are the same.
func (c *Counted) Equal(other *Counted) bool {
	if c == nil || other == nil {
		return c == other
	}
	return c.Demand == other.Demand && slices.Equal(c.Own, other.Own) && slices.Equal(c.Charges, other.Charges)
}

// Charges is what the pod counts toward quota.
func (p *Pod) Charges() resources.List {
	if p.Counted == nil {
		return p.Requests
	}
	return p.Counted.Charges
}

// OwnRequests is what the pod's containers request.
func (p *Pod) OwnRequests() resources.List {
	if p.Counted == nil {
		return p.Requests
	}
	return p.Counted.Own
}
