package lab

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HasDevices reports whether the lab's Kubernetes serves resource.k8s.io/v1.
func HasDevices() bool { return KubernetesMinor() >= 34 }

// DeviceOptions turns on the features of devices that are alpha in 1.34, if the lab's Kubernetes has the API.
func DeviceOptions() Options {
	options := Options{FeatureGates: map[string]bool{}}
	if !HasDevices() {
		return options
	}
	for _, gate := range []string{"DRAConsumableCapacity", "DRADeviceBindingConditions", "DRADeviceTaints", "DRAExtendedResource", "DRAPartitionableDevices"} {
		options.FeatureGates[gate] = true
	}
	if KubernetesMinor() == 34 {
		// With device taints on, its kube-scheduler waits until it can list their rules.
		options.APIServerFlags = []string{"--runtime-config=resource.k8s.io/v1alpha3=true"}
	}
	return options
}

// DeviceClass describes a class, named after a driver, of all that driver's devices.
func DeviceClass(driver string) *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: driver}, Spec: resourcev1.DeviceClassSpec{Selectors: Selectors(fmt.Sprintf("device.driver == %q", driver))},
	}
}

// Selectors wraps expressions in CEL.
func Selectors(expressions ...string) (selectors []resourcev1.DeviceSelector) {
	for _, expression := range expressions {
		selectors = append(selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return selectors
}

// CostlySelector is close to the most that the API server lets a selector cost. It picks no device,
// and reads the uuid, so that the answer for one device says nothing of another.
func CostlySelector(driver string) string {
	const digits = "[0,1,2,3,4,5,6,7,8,9]"
	var loops strings.Builder
	for _, variable := range "abcd" {
		fmt.Fprintf(&loops, "%s.all(%c, ", digits, variable)
	}
	return fmt.Sprintf(`![0,1,2,3,4,5,6,7,8].all(e, %sdevice.attributes[%q].uuid != "none")))))`, &loops, driver)
}

// Device describes a device of a pool, with the attribute uuid.
func Device(pool string, index int) resourcev1.Device {
	return resourcev1.Device{
		Name:       fmt.Sprint("gpu-", index),
		Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"uuid": {StringValue: new(fmt.Sprint(pool, "-", index))}},
	}
}

// Slice describes what a driver publishes for a node: a pool of one slice, named after the node.
func Slice(driver, node string, devices int) *resourcev1.ResourceSlice {
	slice := &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: node + "-" + driver},
		Spec:       resourcev1.ResourceSliceSpec{Driver: driver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, Generation: 1, ResourceSliceCount: 1}},
	}
	for i := range devices {
		slice.Spec.Devices = append(slice.Spec.Devices, Device(node, i))
	}
	return slice
}

// DeviceRequest describes a request for so many devices of a class.
func DeviceRequest(name, class string, count int, selectors ...string) resourcev1.DeviceRequest {
	return resourcev1.DeviceRequest{Name: name, Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: int64(count), Selectors: Selectors(selectors...),
	}}
}

// ResourceClaim describes a claim in the default namespace.
func ResourceClaim(name string, requests ...resourcev1.DeviceRequest) *resourcev1.ResourceClaim {
	return &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec:       resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: requests}},
	}
}

// ClaimTemplate describes a template in the default namespace.
func ClaimTemplate(name string, requests ...resourcev1.DeviceRequest) *resourcev1.ResourceClaimTemplate {
	claim := ResourceClaim(name, requests...)
	return &resourcev1.ResourceClaimTemplate{ObjectMeta: claim.ObjectMeta, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: claim.Spec}}
}

// Claim has the pod use a resource claim, which other pods may use too.
func (p *PodBuilder) Claim(name string) *PodBuilder {
	return p.use(corev1.PodResourceClaim{ResourceClaimName: &name})
}

// ClaimFrom gives the pod a claim of its own, which the claim controller makes from a template.
func (p *PodBuilder) ClaimFrom(template string) *PodBuilder {
	return p.use(corev1.PodResourceClaim{ResourceClaimTemplateName: &template})
}

func (p *PodBuilder) use(claim corev1.PodResourceClaim) *PodBuilder {
	claim.Name = fmt.Sprint("claim-", len(p.Spec.ResourceClaims))
	p.Spec.ResourceClaims = append(p.Spec.ResourceClaims, claim)
	used := &p.Spec.Containers[0].Resources
	used.Claims = append(used.Claims, corev1.ResourceClaim{Name: claim.Name})
	return p
}

// ClaimNames returns the claims that a pod names or has been given, with that of its extended resources last.
func ClaimNames(pod *corev1.Pod) (names []string) {
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.ResourceClaimName != nil {
			names = append(names, *claim.ResourceClaimName)
		}
	}
	for _, made := range pod.Status.ResourceClaimStatuses {
		if made.ResourceClaimName != nil {
			names = append(names, *made.ResourceClaimName)
		}
	}
	if extended := pod.Status.ExtendedResourceClaimStatus; extended != nil {
		names = append(names, extended.ResourceClaimName)
	}
	return names
}
