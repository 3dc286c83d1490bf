package culling

import (
	"slices"
	"time"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// holdings knows which notebooks have a GPU. No pod enters a node in its registry, so a shared claim counts for each of its pods.
type holdings struct {
	registry *devices.Registry
	claims   map[string]*cluster.ResourceClaim
}

func (h *holdings) apply(record state.Record) {
	if record.Kind == state.KindResourceClaim {
		state.Mirror(h.claims, record)
	}
	h.registry.Apply(record)
	// Nobody here waits to hear of a change.
	h.registry.TakeStale()
	h.registry.TakeOpened()
}

// gpuOf is perhaps if no device is known to be an accelerator, and a claim or one of its devices is not known at all.
func (h *holdings) gpuOf(pod *cluster.Pod) match {
	h.registry.Advance(time.Time{})
	counted := h.registry.Count(pod, pod.Node, devices.AnyModel)
	if counted.Requests.Accelerators() > 0 || counted.Charges().Accelerators() > 0 {
		return yes
	}
	if pod.Devices == nil {
		return no
	}
	for _, use := range pod.Devices.Claims {
		claim := h.claims[pod.Namespace+"/"+use.Name]
		// Only a device that a slice lists takes room in its class.
		if claim == nil || claim.Allocation == nil || slices.ContainsFunc(claim.Allocation.Devices.Results, func(r resourcev1.DeviceRequestAllocationResult) bool {
			return counted.Requests.Get(resources.ClassPrefix+devices.ClassOf(&claim.Spec, &r)) == 0
		}) {
			return perhaps
		}
	}
	return no
}

// hasGPU says whether an override's condition holds.
func (s *Server) hasGPU(wanted bool) match {
	switch {
	case s.Pod == nil:
		return no
	case s.gpu == perhaps:
		return perhaps
	case wanted == (s.gpu == yes || s.Pod.Requests.Accelerators() > 0):
		return yes
	default:
		return no
	}
}

// gpuCount is how many the pod requests, or is charged for through its claims.
func (s *Server) gpuCount() float64 {
	count := s.Pod.Requests.AcceleratorCount()
	if s.charge != nil {
		count = max(count, s.charge.Amounts.AcceleratorCount())
	}
	return count
}
