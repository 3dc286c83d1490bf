package trim

import (
	"maps"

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
	DefaultRequests(&pod.Spec)
	requests, _ := podRequests(pod)
	trimmed := &cluster.DaemonSet{
		Namespace: set.Namespace, Name: set.Name, Pods: set.Spec.Selector, Requests: requests,
		NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations,
	}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		trimmed.NodeAffinity = spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return trimmed
}

// DefaultRequests lets a limit stand in for a missing request, as the API server does for pods but not for templates.
func DefaultRequests(spec *corev1.PodSpec) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			requests := corev1.ResourceList{}
			maps.Copy(requests, containers[i].Resources.Limits)
			maps.Copy(requests, containers[i].Resources.Requests)
			containers[i].Resources.Requests = requests
		}
	}
}
