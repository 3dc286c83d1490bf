package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// extendedPlan divides a pod's extended resources among its containers, with the names and in the order that kube-scheduler gives.
type extendedPlan struct {
	requests []resourcev1.DeviceRequest
	mappings []corev1.ContainerExtendedResourceRequest
	// parts has the requests into which each ExtendedRequest is divided, by its name.
	parts map[string][]extendedPart
}

// extendedPart is a request that is named after the container at an index.
type extendedPart struct {
	name      string
	container int
	count     int64
}

func planExtendedClaim(spec *corev1.PodSpec, wanted []cluster.ExtendedRequest) *extendedPlan {
	plan := &extendedPlan{parts: map[string][]extendedPart{}}
	for _, whole := range slices.SortedFunc(slices.Values(wanted), func(a, b cluster.ExtendedRequest) int { return cmp.Compare(a.Resource, b.Resource) }) {
		plan.parts[whole.Name] = plan.divide(spec, corev1.ResourceName(whole.Resource))
		for _, part := range plan.parts[whole.Name] {
			plan.requests = append(plan.requests, resourcev1.DeviceRequest{Name: part.name, Exactly: &resourcev1.ExactDeviceRequest{
				DeviceClassName: whole.Class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: part.count,
			}})
		}
	}
	slices.SortFunc(plan.requests, func(a, b resourcev1.DeviceRequest) int { return cmp.Compare(a.Name, b.Name) })
	return plan
}

// divide adds the mappings of one resource. Each container that stays has a request of its own. An init container that ends
// borrows the requests of those that start after it, and all that still lack devices share one more, sized for the neediest.
func (p *extendedPlan) divide(spec *corev1.PodSpec, resource corev1.ResourceName) (parts []extendedPart) {
	containers := slices.Concat(spec.InitContainers, spec.Containers)
	assign := func(to extendedPart, request string) {
		p.mappings = append(p.mappings, corev1.ContainerExtendedResourceRequest{
			ContainerName: containers[to.container].Name, ResourceName: string(resource), RequestName: request,
		})
	}
	var passing []extendedPart
	for i := range containers {
		requests := containers[i].Resources.Requests
		quantity := requests[resource]
		if quantity.Value() <= 0 {
			continue
		}
		need := extendedPart{fmt.Sprintf("container-%d-request-%d", i, slices.Index(slices.Sorted(maps.Keys(requests)), resource)), i, quantity.Value()}
		if i < len(spec.InitContainers) && ptr.Deref(containers[i].RestartPolicy, "") != corev1.ContainerRestartPolicyAlways {
			passing = append(passing, need)
		} else {
			parts = append(parts, need)
			assign(need, need.name)
		}
	}
	var extra extendedPart
	var lacking []int
	for _, need := range passing {
		for _, lender := range parts {
			if lender.container > need.container && need.count > 0 {
				need.count -= lender.count
				assign(need, lender.name)
			}
		}
		if need.count > 0 {
			lacking = append(lacking, len(p.mappings))
			assign(need, "")
		}
		if need.count > extra.count {
			extra = need
		}
	}
	for _, at := range lacking {
		p.mappings[at].RequestName = extra.name
	}
	if extra.count > 0 {
		parts = append(parts, extra)
	}
	return parts
}

// shareOut turns an allocation for the whole pod into one for the plan's requests.
func (p *extendedPlan) shareOut(whole resourcev1.AllocationResult) (resourcev1.AllocationResult, error) {
	shared := *whole.DeepCopy()
	left := map[string][]extendedPart{}
	for name, parts := range p.parts {
		left[name] = slices.Clone(parts)
	}
	var needed int64
	for _, request := range p.requests {
		needed += request.Exactly.Count
	}
	mismatch := fmt.Errorf("the %d devices chosen for the pod's extended resources are not the %d that its containers request", len(whole.Devices.Results), needed)
	if needed != int64(len(whole.Devices.Results)) {
		return shared, mismatch
	}
	for i, result := range shared.Devices.Results {
		parts := left[result.Request]
		if len(parts) == 0 {
			return shared, mismatch
		}
		shared.Devices.Results[i].Request = parts[0].name
		if parts[0].count--; parts[0].count == 0 {
			left[result.Request] = parts[1:]
		}
	}
	slices.SortStableFunc(shared.Devices.Results, func(a, b resourcev1.DeviceRequestAllocationResult) int { return cmp.Compare(a.Request, b.Request) })
	for i, config := range shared.Devices.Config {
		var names []string
		for _, name := range config.Requests {
			for _, part := range p.parts[name] {
				names = append(names, part.name)
			}
		}
		slices.Sort(names)
		shared.Devices.Config[i].Requests = names
	}
	return shared, nil
}
