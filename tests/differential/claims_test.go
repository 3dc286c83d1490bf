package differential

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// withClaims is the family whose pods want devices. Where kube-scheduler 1.34 and the allocator of 1.37 differ,
// a constraint asks sameAllocator.
var withClaims = family{
	prefix: "d", replay: "-cases 0 -claims 1", batchSize: 184, borrows: ordinary.constraints, trips: trips,
	rounds: []round{{false, 1}, {false, 0}, {true, 0}, {true, .15}},
	constraints: []constraint{
		{"device counts", deviceCounts},
		{"overlapping classes", overlappingClasses},
		{"device selectors", deviceSelectors},
		{"matchAttribute", matchAttribute},
		{"distinctAttribute", distinctAttribute},
		{"shared claims", sharedClaims},
		{"abandoned allocations", abandonedAllocations},
		{"extended resources by DRA", extendedByDRA},
		{"extended resources by plugin", extendedByPlugin},
		{"extended resources, mixed nodes", extendedOnMixedNodes},
		{"shareable devices", shareableDevices},
		{"taken devices", takenDevices},
		{"device taints", deviceTaints},
		{"device taint rules", taintRules},
		{"all devices", allDevices},
		{"admin access", adminAccess},
		{"ordered alternatives", alternatives},
		{"partitionable devices", partitionableDevices},
		{"network-attached devices", networkAttached},
		{"old generations", oldGenerations},
		{"incomplete pools", incompletePools},
		{"claim templates", claimTemplates},
		{"missing claims and classes", missingClaimsAndClasses},
	},
}

// sameAllocator reports whether kube-scheduler is as new as the library that Tidemark allocates with.
func sameAllocator() bool { return lab.KubernetesMinor() >= 37 }

// trips reports whether kube-scheduler gets one constraint wrong beside another. docs/testing.md says how.
func trips(one, other string) bool {
	if byPlugin := one == "extended resources by plugin" || one == "extended resources, mixed nodes"; byPlugin || sameAllocator() {
		return byPlugin
	}
	switch one {
	case "distinctAttribute", "shareable devices":
		return true
	case "partitionable devices":
		return other == "matchAttribute" || other == "device taints" || other == "device taint rules"
	default:
		return one == "all devices" && other == "ordered alternatives"
	}
}

func deviceCounts(s *scenario) {
	r, more := s.wanted(), s.between(0, 2)
	r.add(more)
	more = lean(s, more, r.count()-r.need+1)
	if more == 0 || s.chance(.3) {
		r.request.Count += int64(more)
	} else {
		s.alsoWant(r.driver, more)
	}
	configuration := resourcev1.DeviceConfiguration{Opaque: &resourcev1.OpaqueDeviceConfiguration{
		Driver: r.driver, Parameters: runtime.RawExtension{Raw: []byte(`{"sharing":"TimeSlicing"}`)},
	}}
	r.class.Spec.Config = []resourcev1.DeviceClassConfiguration{{DeviceConfiguration: configuration}}
	r.claim.Spec.Devices.Config = []resourcev1.DeviceClaimConfiguration{{DeviceConfiguration: configuration}}
}

// overlappingClasses has the pod want a device of a narrow class, which its wider request could take first.
func overlappingClasses(s *scenario) {
	r := s.wanted()
	narrow := store(s, lab.DeviceClass(r.driver))
	narrow.Name = s.name("narrow")
	narrow.Spec.Selectors = append(narrow.Spec.Selectors, lab.Selectors(fmt.Sprintf("%s.endsWith('-0')", r.attribute("uuid")))...)
	switch {
	case !s.hostile():
		r.add(1)
	case s.chance(.5):
		s.take(&r.slice.Spec.Devices[0])
	default:
		// Each class has enough, and the two together have not.
		r.request.Count = int64(r.count())
	}
	s.alsoWant(narrow.Name, 1)
}

func deviceSelectors(s *scenario) {
	r := s.wanted()
	type attribute = resourcev1.DeviceAttribute
	choice := pick(s, []struct {
		expression string
		spoil      func(*resourcev1.Device)
	}{
		{r.attribute("model") + " == 'large'", func(d *resourcev1.Device) { d.Attributes["model"] = attribute{StringValue: new("small")} }},
		{r.attribute("healthy"), func(d *resourcev1.Device) { d.Attributes["healthy"] = attribute{BoolValue: new(false)} }},
		{"has(" + r.attribute("healthy") + ")", func(d *resourcev1.Device) { delete(d.Attributes, "healthy") }},
		{r.attribute("firmware") + ".isGreaterThan(semver('2.9.0'))", func(d *resourcev1.Device) { d.Attributes["firmware"] = attribute{VersionValue: new("2.9.0")} }},
		{
			fmt.Sprintf("device.capacity[%q].memory.compareTo(quantity('8Gi')) >= 0", r.driver),
			func(d *resourcev1.Device) { d.Capacity["memory"] = resourcev1.DeviceCapacity{Value: gibibytes(7)} },
		},
	}...)
	s.spoil(choice.spoil)
	if s.hostile() && s.chance(.15) {
		// This is an error on every device.
		choice.expression = r.attribute("absent") + " == 1"
	}
	selectors := pick(s, &r.request.Selectors, &r.request.Selectors, &r.class.Spec.Selectors)
	*selectors = append(*selectors, lab.Selectors(choice.expression)...)
}

// several makes sure that the pod needs more than one device, so that a constraint has something to compare.
func (s *scenario) several() *rig {
	r := s.wanted()
	if r.need == 1 {
		r.need, r.request.Count, r.lucky = 2, r.request.Count+1, append(r.lucky, r.count())
		r.add(1)
	}
	return r
}

func (r *rig) constrain(constraint resourcev1.DeviceConstraint) {
	r.claim.Spec.Devices.Constraints = append(r.claim.Spec.Devices.Constraints, constraint)
}

func matchAttribute(s *scenario) {
	r, numa := s.several(), int64(0)
	s.spoil(func(device *resourcev1.Device) {
		numa++
		device.Attributes["numa"] = resourcev1.DeviceAttribute{IntValue: new(numa)}
		if s.chance(.2) {
			delete(device.Attributes, "numa")
		}
	})
	r.constrain(resourcev1.DeviceConstraint{Requests: pick(s, nil, []string{"main"}), MatchAttribute: new(resourcev1.FullyQualifiedName(r.driver + "/numa"))})
}

func distinctAttribute(s *scenario) {
	r := s.several()
	for i, device := range r.slice.Spec.Devices {
		device.Attributes["root"] = resourcev1.DeviceAttribute{IntValue: new(int64(i))}
	}
	r.constrain(resourcev1.DeviceConstraint{DistinctAttribute: new(resourcev1.FullyQualifiedName(r.driver + "/root"))})
	if sameAllocator() {
		s.spoil(func(device *resourcev1.Device) {
			device.Attributes["root"] = resourcev1.DeviceAttribute{IntValue: new(int64(r.lucky[1]))}
		})
		return
	}
	// 1.34 compares no values, and only keeps two requests from sharing one device.
	r.slice.Spec.Devices = r.slice.Spec.Devices[:lean(s, r.need, r.need-1)]
	for i := range r.slice.Spec.Devices {
		r.slice.Spec.Devices[i].AllowMultipleAllocations, r.slice.Spec.Devices[i].Capacity = new(true), nil
	}
	for ; r.request.Count > 1; r.request.Count-- {
		r.claim.Spec.Devices.Requests = append(r.claim.Spec.Devices.Requests, lab.DeviceRequest(s.name("request"), r.driver, 1))
	}
}

// elsewhere gives a claim the one device of a new node, which has no room for the pod.
func (s *scenario) elsewhere(claim *resourcev1.ResourceClaim) *lab.NodeBuilder {
	node := s.addNode("b").Offer(corev1.ResourcePods, "0")
	slice := store(s, lab.Slice(s.rig.driver, node.Name, 0))
	slice.Spec.Devices = []resourcev1.Device{*s.rig.slice.Spec.Devices[s.rig.lucky[0]].DeepCopy()}
	allocate(claim, slice, slice.Spec.Devices[0].Name)
	return node
}

// sharedClaims has the pod join one that runs already.
func sharedClaims(s *scenario) {
	r := s.devices()
	claim, node, hostile := s.addClaim(lab.DeviceRequest("shared", r.driver, 1)), s.target, s.hostile()
	if hostile && s.chance(.7) {
		node = s.elsewhere(claim)
	} else {
		allocate(claim, r.slice, r.add(1).Name)
		if s.chance(.5) {
			// Of all the consumers that a claim may have, one or none is left.
			for i := range resourcev1.ResourceClaimReservedForMaxSize - 2 {
				claim.Status.ReservedFor = append(claim.Status.ReservedFor, otherConsumer(i))
			}
		}
		for i := len(claim.Status.ReservedFor); hostile && i < resourcev1.ResourceClaimReservedForMaxSize-1; i++ {
			claim.Status.ReservedFor = append(claim.Status.ReservedFor, otherConsumer(i))
		}
	}
	reserve(claim, s.addResident(node).Claim(claim.Name))
	s.pod.Claim(claim.Name)
}

func otherConsumer(i int) resourcev1.ResourceClaimConsumerReference {
	name := fmt.Sprint("machine-", i)
	return resourcev1.ResourceClaimConsumerReference{APIGroup: "example.com", Resource: "machines", Name: name, UID: types.UID(name)}
}

// abandonedAllocations is what a scheduler leaves if it dies before the bind. The allocation must be used, or cleared.
func abandonedAllocations(s *scenario) {
	r := s.devices()
	claim := s.addClaim(lab.DeviceRequest("abandoned", r.driver, 1))
	switch {
	case s.hostile():
		s.elsewhere(claim)
		for i := range r.slice.Spec.Devices {
			s.take(&r.slice.Spec.Devices[i])
		}
	// Tidemark also clears an allocation within reach, if that keeps the pod's other claims from theirs.
	case s.combined || s.chance(.5):
		r.add(1)
		s.elsewhere(claim)
	default:
		allocate(claim, r.slice, r.add(1).Name)
	}
	if s.pod.Claim(claim.Name); s.chance(.5) {
		reserve(claim, s.pod)
	}
}

func takenDevices(s *scenario) {
	r := s.wanted()
	s.spoil(func(device *resourcev1.Device) { s.take(device) })
	if s.chance(.4) {
		// Admin access takes nothing.
		claim, result := s.take(&r.slice.Spec.Devices[r.lucky[0]])
		claim.Spec.Devices.Requests[0].Exactly.AdminAccess, result.AdminAccess = new(true), new(true)
	}
}

func allDevices(s *scenario) {
	r := s.wanted()
	r.request.AllocationMode, r.request.Count = resourcev1.DeviceAllocationModeAll, 0
	switch {
	case !s.hostile():
	case s.chance(.6):
		s.take(&r.slice.Spec.Devices[s.random.IntN(r.count())])
	default:
		// All of nothing is not enough.
		r.request.Selectors = lab.Selectors(r.attribute("model") + " == 'none'")
	}
}

func adminAccess(s *scenario) {
	r := s.wanted()
	r.request.AdminAccess = new(true)
	s.take(&r.slice.Spec.Devices[r.lucky[0]])
	if r.request.Count > 0 {
		r.request.Count = int64(r.count())
	}
	switch {
	case !s.hostile():
	case r.request.Count > 0 && s.chance(.5):
		r.request.Count++
	default:
		r.request.AdminAccess = nil
	}
}

// alternatives puts the pod's request among others. The verdict says which was taken.
func alternatives(s *scenario) {
	r := s.wanted()
	if r.request.AdminAccess != nil {
		return // The API has no such alternative.
	}
	var list []resourcev1.DeviceSubRequest
	offer := func(possible bool) {
		exact := r.request.DeepCopy()
		if !possible && exact.Count > 0 && s.chance(.5) {
			exact.Count = int64(r.count() + 1)
		} else if !possible {
			exact.Selectors = lab.Selectors(r.attribute("model") + " == 'none'")
		}
		list = append(list, resourcev1.DeviceSubRequest{
			Name: fmt.Sprint("choice-", len(list)), DeviceClassName: exact.DeviceClassName, Selectors: exact.Selectors,
			AllocationMode: exact.AllocationMode, Count: exact.Count, Tolerations: exact.Tolerations, Capacity: exact.Capacity,
		})
	}
	for range s.between(0, 2) {
		offer(false)
	}
	possible := !s.hostile()
	offer(possible)
	// The last asks for less, and so would suit a scheduler that only packs.
	if offer(possible); possible && r.request.Count > 1 {
		list[len(list)-1].Count = 1
	}
	r.claim.Spec.Devices.Requests[0] = resourcev1.DeviceRequest{Name: "main", FirstAvailable: list}
}

// claimTemplates plays the claim controller, which may be late, or may find that no claim is needed.
func claimTemplates(s *scenario) {
	r := s.wanted()
	r.claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: s.pod.Name, Controller: new(true)}}
	made := corev1.PodResourceClaimStatus{ResourceClaimName: &r.claim.Name}
	for i := range s.pod.Spec.ResourceClaims {
		if use := &s.pod.Spec.ResourceClaims[i]; *use.ResourceClaimName == r.claim.Name {
			made.Name, use.ResourceClaimName, use.ResourceClaimTemplateName = use.Name, nil, new(s.name("template"))
		}
	}
	s.pod.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{made}
	switch hostile := s.hostile(); {
	case hostile && s.chance(.5):
		r.claim.OwnerReferences[0].UID, s.unanswered = "an-earlier-pod", true
	case hostile:
		s.pod.Status.ResourceClaimStatuses, s.unanswered = nil, true
		s.omit(r.claim)
	case s.chance(.2):
		s.pod.Status.ResourceClaimStatuses[0].ResourceClaimName = nil
		s.omit(r.claim)
	}
}

func missingClaimsAndClasses(s *scenario) {
	r := s.wanted()
	if !s.hostile() {
		return
	}
	switch s.between(1, 3) {
	case 1:
		s.omit(r.class)
	case 2:
		s.omit(r.claim)
		s.unanswered = true
	default:
		claim := s.addClaim(lab.DeviceRequest("deleted", r.driver, 1))
		claim.Finalizers, s.deleted, s.unanswered = []string{"example.com/keep"}, append(s.deleted, claim), true
		s.pod.Claim(claim.Name)
		r.add(1)
	}
}
