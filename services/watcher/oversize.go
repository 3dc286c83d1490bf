package watcher

import (
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// shrink returns what must be known of a value that is too large for a record, or nil if no part
// of it is safe to act on. A node without its labels, for one, could be given the wrong pods.
func shrink(value any) any {
	switch value := value.(type) {
	case *cluster.Pod:
		return shrinkPod(*value)
	case *cluster.Namespace:
		return &cluster.Namespace{Name: value.Name, Annotations: value.Annotations}
	case *cluster.ResourceClaim:
		return shrinkClaim(*value)
	case *cluster.ResourceSlice:
		// The rest of its pool stays whole.
		spec := value.Spec
		return &cluster.ResourceSlice{Name: value.Name, Spec: resourcev1.ResourceSliceSpec{
			Driver: spec.Driver, Pool: spec.Pool, NodeName: spec.NodeName, AllNodes: new(spec.NodeName == nil),
		}}
	case *cluster.DeviceClass:
		return &cluster.DeviceClass{Name: value.Name, Resource: value.Resource, Created: value.Created, Selectors: []string{"false"}}
	default:
		return nil
	}
}

// shrinkClaim keeps a claim's devices taken, and blocks the pods that wait for it.
func shrinkClaim(claim cluster.ResourceClaim) *cluster.ResourceClaim {
	claim.Spec, claim.Unsupported = resourcev1.DeviceClaim{}, "a megabyte of spec and allocation"
	if held := claim.Allocation; held != nil {
		claim.Allocation = &resourcev1.AllocationResult{}
		for _, result := range held.Devices.Results {
			claim.Allocation.Devices.Results = append(claim.Allocation.Devices.Results, resourcev1.DeviceRequestAllocationResult{
				Request: result.Request, Driver: result.Driver, Pool: result.Pool, Device: result.Device,
				AdminAccess: result.AdminAccess, ShareID: result.ShareID, ConsumedCapacity: result.ConsumedCapacity,
			})
		}
	}
	return &claim
}

// shrinkPod keeps a bound pod using up its node and its quota, and blocks a pending one.
func shrinkPod(pod cluster.Pod) *cluster.Pod {
	pod.Labels, pod.Constraints = "", nil
	// A leader's role repeats its constraints.
	if pod.Member != nil {
		member := *pod.Member
		member.Spec, pod.Member = nil, &member
	}
	if pod.Node == "" {
		pod.Constraints = &cluster.Constraints{Unsupported: "a megabyte of labels and constraints"}
	}
	return &pod
}
