package differential

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	resourcev1alpha3 "k8s.io/api/resource/v1alpha3"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// shareableDevices has other claims hold shares that leave just enough of a device, or just too little.
func shareableDevices(s *scenario) {
	r, asked := s.wanted(), pick(s, 1, 3)
	// 1.34 checks a request's nth device against the capacity of the slice's nth too. See trips.
	for i := 0; i < r.need && !sameAllocator(); i++ {
		r.lucky[i] = i
	}
	r.request.Capacity = &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{"memory": gibibytes(asked)}}
	// Each policy rounds the request up by one.
	policy, consumed := pick(s, nil,
		&resourcev1.CapacityRequestPolicy{Default: new(gibibytes(4)), ValidValues: []resource.Quantity{gibibytes(2), gibibytes(4)}},
		&resourcev1.CapacityRequestPolicy{Default: new(gibibytes(4)), ValidRange: &resourcev1.CapacityRequestPolicyRange{Min: new(gibibytes(2)), Step: new(gibibytes(2))}},
	), asked
	if policy != nil {
		consumed++
		if s.chance(.25) {
			r.request.Capacity, consumed = nil, 4
		}
	}
	spoiled := map[string]int{}
	s.spoil(func(device *resourcev1.Device) { spoiled[device.Name] = 1 })
	for i := range r.slice.Spec.Devices {
		device := &r.slice.Spec.Devices[i]
		if s.held(device.Name) {
			continue
		}
		size := device.Capacity["memory"].Value
		device.AllowMultipleAllocations, device.Capacity["memory"] = new(true), resourcev1.DeviceCapacity{Value: size, RequestPolicy: policy}
		if spoiled[device.Name] > 0 || s.chance(.6) {
			s.share(device, int(size.Value()>>30)-consumed+spoiled[device.Name])
		}
	}
}

func (s *scenario) share(device *resourcev1.Device, size int) {
	_, result := s.take(device)
	result.ShareID = new(types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", s.names)))
	result.ConsumedCapacity = map[resourcev1.QualifiedName]resource.Quantity{"memory": gibibytes(size)}
}

func deviceTaints(s *scenario) {
	r := s.wanted()
	effect := func() resourcev1.DeviceTaintEffect {
		return pick(s, resourcev1.DeviceTaintEffectNoSchedule, resourcev1.DeviceTaintEffectNoExecute)
	}
	tolerated := resourcev1.DeviceTaint{Key: "example.com/degraded", Value: "slightly", Effect: effect()}
	r.slice.Spec.Devices[r.lucky[0]].Taints = []resourcev1.DeviceTaint{tolerated}
	r.request.Tolerations = []resourcev1.DeviceToleration{pick(s,
		resourcev1.DeviceToleration{Key: tolerated.Key, Operator: resourcev1.DeviceTolerationOpEqual, Value: tolerated.Value},
		resourcev1.DeviceToleration{Key: tolerated.Key, Operator: resourcev1.DeviceTolerationOpExists, Effect: tolerated.Effect},
	)}
	s.spoil(func(device *resourcev1.Device) {
		taint := resourcev1.DeviceTaint{Key: "example.com/broken", Effect: effect()}
		if r.request.Tolerations[0].Value != "" && s.chance(.5) {
			taint.Key, taint.Value = tolerated.Key, "badly"
		}
		device.Taints = []resourcev1.DeviceTaint{taint}
	})
}

// taintRules taints devices from outside their slices.
func taintRules(s *scenario) {
	r := s.wanted()
	s.spoil(func(device *resourcev1.Device) {
		named := metav1.ObjectMeta{Name: s.name("rule")}
		if lab.KubernetesMinor() < 37 {
			store(s, &resourcev1alpha3.DeviceTaintRule{ObjectMeta: named, Spec: resourcev1alpha3.DeviceTaintRuleSpec{
				DeviceSelector: &resourcev1alpha3.DeviceTaintSelector{Driver: &r.driver, Device: new(device.Name)},
				Taint:          resourcev1alpha3.DeviceTaint{Key: "example.com/drained", Effect: resourcev1alpha3.DeviceTaintEffectNoSchedule},
			}})
			return
		}
		store(s, &resourcev1.DeviceTaintRule{ObjectMeta: named, Spec: resourcev1.DeviceTaintRuleSpec{
			DeviceSelector: &resourcev1.DeviceTaintSelector{Driver: &r.driver, Device: new(device.Name)},
			Taint:          resourcev1.DeviceTaint{Key: "example.com/drained", Effect: resourcev1.DeviceTaintEffectNoSchedule},
		}})
	})
}

// partitionableDevices has every device draw on one counter, of which a large partition may have taken some.
func partitionableDevices(s *scenario) {
	r := s.wanted()
	drawing := func(size int) []resourcev1.DeviceCounterConsumption {
		return []resourcev1.DeviceCounterConsumption{{CounterSet: "card", Counters: map[string]resourcev1.Counter{"memory": {Value: gibibytes(size)}}}}
	}
	for i := range r.slice.Spec.Devices {
		r.slice.Spec.Devices[i].ConsumesCounters = drawing(1)
	}
	size := lean(s, pick(s, r.need, r.count()), r.need-1)
	if s.chance(.6) {
		r.add(1)
		large := &r.slice.Spec.Devices[r.count()-1]
		large.ConsumesCounters, size = drawing(4), size+4
		s.take(large)
	}
	// 1.34 wants the counters in the slice of their devices, and later releases want them in another.
	counters := r.slice
	if lab.KubernetesMinor() > 34 {
		counters = s.extendPool()
	}
	counters.Spec.SharedCounters = []resourcev1.CounterSet{{Name: "card", Counters: drawing(size)[0].Counters}}
}

// pool returns the slices of the target's pool.
func (s *scenario) pool() (members []*resourcev1.ResourceSlice) {
	for _, object := range s.storage {
		if slice, is := object.(*resourcev1.ResourceSlice); is && slice.Spec.Pool == s.rig.slice.Spec.Pool {
			members = append(members, slice)
		}
	}
	return members
}

// sibling describes an empty slice that is otherwise like the target's.
func (s *scenario) sibling() *resourcev1.ResourceSlice {
	slice := s.rig.slice.DeepCopy()
	slice.Name, slice.Spec.Devices, slice.Spec.SharedCounters = s.name("slice"), nil, nil
	return slice
}

// extendPool adds an empty slice to the target's pool.
func (s *scenario) extendPool() *resourcev1.ResourceSlice {
	added := store(s, s.sibling())
	for _, slice := range s.pool() {
		slice.Spec.Pool.ResourceSliceCount++
	}
	return added
}

// networkAttached has the devices reached from a zone, from everywhere, or each from nodes of its own.
func networkAttached(s *scenario) {
	r := s.wanted()
	zone := func(name string) *corev1.NodeSelector {
		return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: s.zoneKey(), Operator: corev1.NodeSelectorOpIn, Values: []string{name}},
		}}}}
	}
	s.addNode("b")
	switch reach := s.between(1, 4); {
	case reach == 1 && len(s.pool()) == 1:
		r.slice.Spec.NodeName, r.slice.Spec.PerDeviceNodeSelection = nil, new(true)
		for i := range r.slice.Spec.Devices {
			if device := &r.slice.Spec.Devices[i]; s.chance(.5) {
				device.NodeName = &s.target.Name
			} else {
				device.NodeSelector = zone("a")
			}
		}
		s.spoil(func(device *resourcev1.Device) { device.NodeName, device.NodeSelector = nil, zone("b") })
	case reach == 2 && !s.hostile():
		for _, slice := range s.pool() {
			slice.Spec.NodeName, slice.Spec.AllNodes = nil, new(true)
		}
	default:
		selector := zone(lean(s, "a", "b"))
		for _, slice := range s.pool() {
			slice.Spec.NodeName, slice.Spec.NodeSelector = nil, selector
		}
	}
}

// oldGenerations leaves a slice behind that lists every device, and takes some out of the present one.
func oldGenerations(s *scenario) {
	r := s.wanted()
	old := r.slice.DeepCopy()
	old.Name = s.name(pick(s, "a", "z"))
	for _, slice := range s.pool() {
		slice.Spec.Pool.Generation++
	}
	store(s, old)
	gone := map[string]bool{}
	s.spoil(func(device *resourcev1.Device) { gone[device.Name] = true })
	r.slice.Spec.Devices = slices.DeleteFunc(r.slice.Spec.Devices, func(device resourcev1.Device) bool { return gone[device.Name] })
}

// incompletePools spreads the pool over one more slice, which may not have been published yet.
func incompletePools(s *scenario) {
	r := s.wanted()
	// An incomplete pool that every node reaches would keep the other scenarios from having all devices.
	if r.slice.Spec.AllNodes != nil || r.slice.Spec.PerDeviceNodeSelection != nil {
		return
	}
	rest, missing := s.extendPool(), s.hostile()
	// 1.34 allocates from an incomplete pool, unless all devices are wanted. The allocator of 1.37 never does.
	if missing && !sameAllocator() {
		if r.claim.Spec.Devices.Requests[0].Exactly == nil || len(s.pod.Spec.ResourceClaims) > 1 || s.chance(.5) {
			rest.Spec.Devices, r.slice.Spec.Devices = r.slice.Spec.Devices, nil
		} else {
			r.request.AllocationMode, r.request.Count = resourcev1.DeviceAllocationModeAll, 0
		}
	}
	// 1.34 crashes on a slice with fewer devices than a request has been given.
	if missing {
		s.omit(rest)
	} else if half := r.count() / 2; sameAllocator() {
		r.slice.Spec.Devices, rest.Spec.Devices = r.slice.Spec.Devices[:half:half], r.slice.Spec.Devices[half:]
	}
}
