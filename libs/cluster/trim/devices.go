package trim

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// maxClaimBytes bounds a claim's spec, much of which its allocation repeats. Both must fit a record.
const maxClaimBytes = 64 << 10

// DeviceClass trims a DeviceClass.
func DeviceClass(class *resourcev1.DeviceClass) *cluster.DeviceClass {
	trimmed := &cluster.DeviceClass{Name: class.Name, Resource: ptr.Deref(class.Spec.ExtendedResourceName, ""), Created: class.CreationTimestamp.UTC()}
	for _, selector := range class.Spec.Selectors {
		// A selector of an unknown sort becomes an expression that does not compile, so that the class gives no device.
		trimmed.Selectors = append(trimmed.Selectors, ptr.Deref(selector.CEL, resourcev1.CELDeviceSelector{}).Expression)
	}
	for _, config := range class.Spec.Config {
		trimmed.Config = append(trimmed.Config, resourcev1.DeviceClassConfiguration{DeviceConfiguration: readable(config.DeviceConfiguration)})
	}
	return trimmed
}

// ResourceSlice trims a ResourceSlice. The result shares maps and slices with slice.
func ResourceSlice(slice *resourcev1.ResourceSlice) *cluster.ResourceSlice {
	return &cluster.ResourceSlice{Name: slice.Name, Spec: slice.Spec}
}

// DeviceTaintRule trims a DeviceTaintRule.
func DeviceTaintRule(rule *resourcev1.DeviceTaintRule) *cluster.DeviceTaintRule {
	return &cluster.DeviceTaintRule{Selector: rule.Spec.DeviceSelector, Taint: rule.Spec.Taint}
}

// ResourceClaim trims a ResourceClaim. The result shares maps and slices with claim.
func ResourceClaim(claim *resourcev1.ResourceClaim) *cluster.ResourceClaim {
	trimmed := &cluster.ResourceClaim{
		UID: string(claim.UID), Namespace: claim.Namespace, Name: claim.Name, Version: claim.ResourceVersion,
		Deleting:    claim.DeletionTimestamp != nil,
		Protected:   slices.Contains(claim.Finalizers, resourcev1.Finalizer),
		Unsupported: claimExcess(&claim.Spec.Devices),
	}
	if owner := metav1.GetControllerOfNoCopy(claim); owner != nil {
		trimmed.Owner = shorten(string(owner.UID), maxNameLength)
	}
	if trimmed.Unsupported == "" {
		trimmed.Spec = claim.Spec.Devices
		trimmed.Spec.Config = slices.Clone(trimmed.Spec.Config)
		for i, config := range trimmed.Spec.Config {
			trimmed.Spec.Config[i].DeviceConfiguration = readable(config.DeviceConfiguration)
		}
	}
	if claim.Status.Allocation != nil {
		trimmed.Allocation = new(*claim.Status.Allocation)
		trimmed.Allocation.Devices.Config = nil
		trimmed.Unready, trimmed.Failure = bindingOf(&claim.Status)
	}
	for _, consumer := range claim.Status.ReservedFor {
		if consumer.APIGroup == "" && consumer.Resource == string(corev1.ResourcePods) {
			trimmed.ReservedFor = append(trimmed.ReservedFor, shorten(string(consumer.UID), maxNameLength))
		} else {
			trimmed.ReservedForOthers++
		}
	}
	return trimmed
}

// claimExcess names a limit that a claim is past, or returns "".
func claimExcess(spec *resourcev1.DeviceClaim) string {
	if spec.Size() > maxClaimBytes {
		return fmt.Sprintf("a spec of more than %d KiB", maxClaimBytes>>10)
	}
	for _, request := range spec.Requests {
		if request.Exactly != nil && isAbsurd(request.Exactly.Capacity) ||
			slices.ContainsFunc(request.FirstAvailable, func(r resourcev1.DeviceSubRequest) bool { return isAbsurd(r.Capacity) }) {
			return "a request for a capacity of more than 2^63"
		}
	}
	return ""
}

// isAbsurd finds the huge exponents that take minutes to compare.
func isAbsurd(capacity *resourcev1.CapacityRequirements) bool {
	for _, quantity := range ptr.Deref(capacity, resourcev1.CapacityRequirements{}).Requests {
		if size := math.Abs(quantity.AsApproximateFloat64()); size > math.MaxInt64 || math.IsNaN(size) {
			return true
		}
	}
	return false
}

// readable replaces invalid Unicode, as a driver's own decoder would. The API server lets it through, and no reader of records does.
func readable(config resourcev1.DeviceConfiguration) resourcev1.DeviceConfiguration {
	repeats := jsontext.AllowDuplicateNames(true)
	if config.Opaque == nil || jsontext.Value(config.Opaque.Parameters.Raw).IsValid(repeats) {
		return config
	}
	config.Opaque = config.Opaque.DeepCopy()
	if (*jsontext.Value)(&config.Opaque.Parameters.Raw).Format(repeats, jsontext.AllowInvalidUTF8(true)) != nil {
		config.Opaque.Parameters.Raw = nil
	}
	return config
}

// bindingOf says whether the devices of an allocated claim are still to be made ready, and names a condition by which one has failed.
func bindingOf(status *resourcev1.ResourceClaimStatus) (unready bool, failure string) {
	for _, result := range status.Allocation.Devices.Results {
		if len(result.BindingConditions) == 0 {
			continue
		}
		var conditions []metav1.Condition
		for _, device := range status.Devices {
			if device.Driver == result.Driver && device.Pool == result.Pool && device.Device == result.Device &&
				(device.ShareID == nil || *device.ShareID == string(ptr.Deref(result.ShareID, ""))) {
				conditions = device.Conditions
			}
		}
		for _, condition := range result.BindingConditions {
			unready = unready || !meta.IsStatusConditionTrue(conditions, condition)
		}
		for _, condition := range result.BindingFailureConditions {
			if meta.IsStatusConditionTrue(conditions, condition) {
				failure = cmp.Or(failure, condition)
			}
		}
	}
	return unready, failure
}
