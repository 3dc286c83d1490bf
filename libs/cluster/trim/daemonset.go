package trim

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// DaemonSet returns nil for a DaemonSet that is being deleted. The result shares maps and slices with set.
func DaemonSet(set *appsv1.DaemonSet) *cluster.DaemonSet {
	if set.DeletionTimestamp != nil {
		return nil
	}
	spec := &set.Spec.Template.Spec
	pod := &corev1.Pod{Spec: *spec.DeepCopy()}
	// A limit stands in for a missing request, which the API server fills in for pods but not for templates.
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			RequestLimits(&containers[i].Resources)
		}
	}
	trimmed := &cluster.DaemonSet{
		Namespace: set.Namespace, Name: set.Name, Pods: set.Spec.Selector, Requests: podRequests(pod),
		NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations,
	}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		trimmed.NodeAffinity = spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return trimmed
}

// RequestLimits does what the API server does for pods, but not for templates.
func RequestLimits(wanted *corev1.ResourceRequirements) {
	if wanted.Requests == nil {
		wanted.Requests = corev1.ResourceList{}
	}
	for name, limit := range wanted.Limits {
		if _, requested := wanted.Requests[name]; !requested {
			wanted.Requests[name] = limit
		}
	}
}
