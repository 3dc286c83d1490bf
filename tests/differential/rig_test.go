package differential

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// A rig is a driver of one scenario's own, with a class and the target's devices.
// The constraints of a scenario all work on the same devices and the same request, so they meet.
type rig struct {
	driver string
	class  *resourcev1.DeviceClass
	slice  *resourcev1.ResourceSlice
	// need is how many devices the pod wants. No friendly choice spoils the lucky ones, which are as many.
	need  int
	lucky []int
	// initial counts the devices that it began with. A constraint adds more for its own sake, which no friendly choice spoils either.
	initial int
	// claim is the pod's, and request its first. See scenario.wanted.
	claim   *resourcev1.ResourceClaim
	request *resourcev1.ExactDeviceRequest
}

// devices returns the rig, which is made on first use.
func (s *scenario) devices() *rig {
	if s.rig == nil {
		driver := s.id + ".example.com"
		s.rig = &rig{driver: driver, class: store(s, lab.DeviceClass(driver)), slice: store(s, lab.Slice(driver, s.target.Name, 0)), need: s.between(1, 3)}
		s.rig.initial = s.rig.need + s.between(0, 3)
		s.rig.add(s.rig.initial)
		s.rig.lucky = s.random.Perm(s.rig.initial)[:s.rig.need]
	}
	return s.rig
}

// wanted returns the rig, once the pod has a claim for what it needs.
func (s *scenario) wanted() *rig {
	r := s.devices()
	if r.claim == nil {
		r.claim = s.addClaim(lab.DeviceRequest("main", r.driver, r.need))
		r.request = r.claim.Spec.Devices.Requests[0].Exactly
		s.pod.Claim(r.claim.Name)
	}
	return r
}

func (s *scenario) addClaim(requests ...resourcev1.DeviceRequest) *resourcev1.ResourceClaim {
	return store(s, lab.ResourceClaim(s.name("devices"), requests...))
}

// alsoWant adds a request to the pod's claim, or gives the pod another claim with it.
func (s *scenario) alsoWant(class string, count int) {
	request := lab.DeviceRequest(s.name("request"), class, count)
	if requests := &s.wanted().claim.Spec.Devices.Requests; s.chance(.5) {
		*requests = append(*requests, request)
	} else {
		s.pod.Claim(s.addClaim(request).Name)
	}
}

// add adds devices to the target, and returns the last.
func (r *rig) add(count int) (last resourcev1.Device) {
	for range count {
		last = lab.Device(r.slice.Spec.Pool.Name, r.count())
		last.Attributes["model"] = resourcev1.DeviceAttribute{StringValue: new("large")}
		last.Attributes["numa"] = resourcev1.DeviceAttribute{IntValue: new(int64(0))}
		last.Attributes["healthy"] = resourcev1.DeviceAttribute{BoolValue: new(true)}
		last.Attributes["firmware"] = resourcev1.DeviceAttribute{VersionValue: new("2.10.0")}
		last.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: gibibytes(8)}}
		r.slice.Spec.Devices = append(r.slice.Spec.Devices, last)
	}
	return last
}

func (r *rig) count() int { return len(r.slice.Spec.Devices) }

func (r *rig) attribute(name string) string {
	return fmt.Sprintf("device.attributes[%q].%s", r.driver, name)
}

func gibibytes(count int) resource.Quantity {
	return *resource.NewQuantity(int64(count)<<30, resource.BinarySI)
}

// spoil calls a function for some devices that the pod can do without, or for just too many.
func (s *scenario) spoil(change func(*resourcev1.Device)) {
	r, hostile := s.devices(), s.hostile()
	for i := range r.slice.Spec.Devices {
		if at := slices.Index(r.lucky, i); at < 0 && (hostile || i < r.initial && s.chance(.7)) || at == 0 && hostile {
			change(&r.slice.Spec.Devices[i])
		}
	}
}

// allocate gives a claim's one request a device, as a scheduler would have, and returns the result for further changes.
func allocate(claim *resourcev1.ResourceClaim, slice *resourcev1.ResourceSlice, device string) *resourcev1.DeviceRequestAllocationResult {
	claim.Finalizers = []string{resourcev1.Finalizer}
	claim.Status.Allocation = &resourcev1.AllocationResult{
		// With binding conditions on, 1.34 cannot reserve a claim that lacks this.
		AllocationTimestamp: new(metav1.Unix(1e9, 0)),
		Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{
			{Request: claim.Spec.Devices.Requests[0].Name, Driver: slice.Spec.Driver, Pool: slice.Spec.Pool.Name, Device: device},
		}},
		NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{*slice.Spec.NodeName}},
		}}}},
	}
	return &claim.Status.Allocation.Devices.Results[0]
}

// reserve leaves the UID out, which is known only once the pod exists.
func reserve(claim *resourcev1.ResourceClaim, pod *lab.PodBuilder) {
	claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: pod.Name})
}

// take gives a device of the target to a new claim, which a pod there usually has reserved.
// If the device is held already, that claim is not created.
func (s *scenario) take(device *resourcev1.Device) (*resourcev1.ResourceClaim, *resourcev1.DeviceRequestAllocationResult) {
	claim := s.addClaim(lab.DeviceRequest("held", s.rig.driver, 1))
	if s.held(device.Name) {
		s.omit(claim)
	} else if s.chance(.7) {
		reserve(claim, s.addResident(s.target).Claim(claim.Name))
	}
	return claim, allocate(claim, s.rig.slice, device.Name)
}

// held reports whether a claim has one of the target's devices.
func (s *scenario) held(device string) bool {
	for _, object := range s.storage {
		if claim, is := object.(*resourcev1.ResourceClaim); is && claim.Status.Allocation != nil {
			if result := claim.Status.Allocation.Devices.Results[0]; result.Pool == s.rig.slice.Spec.Pool.Name && result.Device == device {
				return true
			}
		}
	}
	return false
}

// omit keeps an object that was stored from being created.
func (s *scenario) omit(object lab.Object) {
	s.storage = slices.DeleteFunc(s.storage, func(stored lab.Object) bool { return stored == object })
}
