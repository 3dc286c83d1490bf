package trim

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// podDevices returns nil for a pod without resource claims. Of a pod past the limit it keeps the first.
func podDevices(pod *corev1.Pod) *cluster.PodDevices {
	entries, extended := pod.Spec.ResourceClaims, pod.Status.ExtendedResourceClaimStatus
	if len(entries) == 0 && extended == nil {
		return nil
	}
	devices := &cluster.PodDevices{Gated: len(pod.Spec.SchedulingGates) > 0}
	if extended != nil {
		devices.Extended = extended.ResourceClaimName
	}
	for i := range min(len(entries), maxResourceClaims) {
		var use cluster.ResourceClaimUse
		name, generated, err := resourceclaim.Name(pod, &entries[i])
		if template := entries[i].ResourceClaimTemplateName; template != nil && (generated || err != nil) {
			use.Template = *template
		}
		if name != nil {
			use.Name = *name
		}
		switch at := slices.IndexFunc(devices.Claims, func(other cluster.ResourceClaimUse) bool { return other.Name == use.Name }); {
		case use.Name == "":
			// Each entry that waits for its claim gets one of its own, even from the same template.
			if err != nil && use.Template != "" {
				devices.Claims = append(devices.Claims, use)
			}
		case at < 0:
			devices.Claims = append(devices.Claims, use)
		case generated:
			devices.Claims[at] = use
		}
	}
	return devices
}

// unsupported names a feature that kube-scheduler would honour for the pod and Tidemark cannot, or returns "".
func unsupported(spec *corev1.PodSpec) string {
	for _, entry := range spec.ResourceClaims {
		if entry.ResourceClaimName == nil && entry.ResourceClaimTemplateName == nil {
			return "resource claims that name neither a claim nor a template"
		}
	}
	return ""
}
