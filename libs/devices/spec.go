package devices

import (
	"fmt"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// spec is what claims ask for. Those of one template share one.
type spec struct {
	resourcev1.DeviceClaim
	key string
	// requests has the alternatives of each request, the preferred first.
	requests [][]alternative
	// problem says, after a subject, why no devices could ever satisfy it.
	problem  string
	estimate estimate
	claims   map[*claim]struct{}
}

type alternative struct {
	class     string
	selectors []*selector
	// count is 1 for all the devices, since there must be one.
	count      int64
	all, admin bool
	capacity   *resourcev1.CapacityRequirements
}

func (x *Inventory) newSpec(key string, wanted resourcev1.DeviceClaim) *spec {
	s := &spec{DeviceClaim: wanted, key: key, claims: map[*claim]struct{}{}}
	var least int64
	for _, request := range wanted.Requests {
		var alternatives []alternative
		fewest := int64(resourcev1.AllocationResultsMaxSize + 1)
		for _, exact := range exactly(&request) {
			a := alternative{class: exact.DeviceClassName, count: exact.Count, admin: ptr.Deref(exact.AdminAccess, false), capacity: exact.Capacity}
			if a.all = exact.AllocationMode == resourcev1.DeviceAllocationModeAll; a.all {
				a.count = 1
			}
			for _, written := range exact.Selectors {
				compiled := x.selectors.compile(ptr.Deref(written.CEL, resourcev1.CELDeviceSelector{}).Expression)
				if a.selectors = append(a.selectors, compiled); compiled.program.Error != nil {
					s.problem = fmt.Sprintf("has a selector in the request %q that cannot be compiled: %s", request.Name, firstLine(compiled.program.Error))
				}
			}
			if len(exact.DerivedAttributes) > 0 {
				s.problem = "has derived attributes, which Tidemark cannot check"
			}
			alternatives, fewest = append(alternatives, a), min(fewest, a.count)
		}
		if len(alternatives) == 0 {
			s.problem = fmt.Sprintf("has a request, %q, of a kind that Tidemark does not know", request.Name)
			return s
		}
		s.requests, least = append(s.requests, alternatives), least+fewest
	}
	if least > resourcev1.AllocationResultsMaxSize {
		s.problem = fmt.Sprintf("asks for more than the %d devices that one claim can have", resourcev1.AllocationResultsMaxSize)
	}
	return s
}

// exactly returns a request's alternatives in one form.
func exactly(request *resourcev1.DeviceRequest) (alternatives []resourcev1.ExactDeviceRequest) {
	if request.Exactly != nil {
		alternatives = append(alternatives, *request.Exactly)
	}
	for _, sub := range request.FirstAvailable {
		alternatives = append(alternatives, resourcev1.ExactDeviceRequest{
			DeviceClassName: sub.DeviceClassName, Selectors: sub.Selectors, AllocationMode: sub.AllocationMode, Count: sub.Count,
			Capacity: sub.Capacity, DerivedAttributes: sub.DerivedAttributes,
		})
	}
	return alternatives
}

// firstLine leaves out the expression, which CEL repeats after its message.
func firstLine(err error) string {
	const most = 300
	line, _, _ := strings.Cut(err.Error(), "\n")
	return strings.ToValidUTF8(line[:min(len(line), most)], "")
}

// ClassOf returns the class through which a result was allocated, or "" if the claim has no such request.
func ClassOf(claim *resourcev1.DeviceClaim, result *resourcev1.DeviceRequestAllocationResult) string {
	name, sub, _ := strings.Cut(result.Request, "/")
	for _, request := range claim.Requests {
		if request.Name == name && request.Exactly != nil {
			return request.Exactly.DeviceClassName
		}
		for _, one := range request.FirstAvailable {
			if request.Name == name && one.Name == sub {
				return one.DeviceClassName
			}
		}
	}
	return ""
}

func (r *Registry) acquireSpec(c *claim) *spec {
	key := digestOf(c.object.Spec)
	if r.specs[key] == nil {
		r.specs[key] = r.inventory.newSpec(key, c.object.Spec)
		r.specs[key].estimate = r.estimateOf(r.specs[key])
	}
	r.specs[key].claims[c] = struct{}{}
	return r.specs[key]
}

func (r *Registry) releaseSpec(c *claim) {
	if delete(c.spec.claims, c); len(c.spec.claims) == 0 {
		delete(r.specs, c.spec.key)
	}
}
