package autoscaler

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podresource "k8s.io/component-helpers/resource"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

const (
	safeToEvict        = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeToEvictVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	scaleDownDisabled  = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

var replacingOwners = []string{"ReplicaSet", "StatefulSet", "Job", "ReplicationController"}

// ReadPod reads a pod as Cluster Autoscaler does, disruption budgets aside. Its key is namespace/name.
func ReadPod(object *corev1.Pod) Pod {
	var owner string
	if reference := metav1.GetControllerOf(object); reference != nil {
		owner = reference.Kind
	}
	_, mirror := object.Annotations[corev1.MirrorPodAnnotationKey]
	requests := resources.FromKubernetes(podresource.PodRequests(object, podresource.PodResourcesOptions{}))
	p := Pod{
		Key: object.Namespace + "/" + object.Name, Created: object.CreationTimestamp.Time,
		Requests:     requests.Plus(resources.List{{Name: resources.Pods, Value: 1}}),
		NodeSelector: object.Spec.NodeSelector, Tolerations: object.Spec.Tolerations,
		Node: object.Spec.NodeName, Nominated: object.Status.NominatedNodeName,
		Marked: slices.ContainsFunc(object.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
		}),
		Terminating: object.DeletionTimestamp != nil,
		PerNode:     mirror || owner == "DaemonSet",
		Pinned:      isPinned(object, owner),
	}
	if object.Spec.Priority != nil {
		p.Priority = *object.Spec.Priority
	}
	if object.Spec.Affinity != nil {
		p.NodeAffinity = object.Spec.Affinity.NodeAffinity
	}
	return p
}

func isPinned(object *corev1.Pod, owner string) bool {
	switch object.Annotations[safeToEvict] {
	case "true":
		return false
	case "false":
		return true
	}
	disposable := strings.Split(object.Annotations[safeToEvictVolumes], ",")
	keepsData := slices.ContainsFunc(object.Spec.Volumes, func(v corev1.Volume) bool {
		local := v.HostPath != nil || v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory
		return local && !slices.Contains(disposable, v.Name)
	})
	return keepsData || !slices.Contains(replacingOwners, owner) || object.Namespace == metav1.NamespaceSystem
}

// ReadNode reads a node as Cluster Autoscaler does. The label poolLabel names its pool.
func ReadNode(object *corev1.Node, poolLabel string) Node {
	ready := slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	return Node{
		Name: object.Name, Pool: object.Labels[poolLabel], Labels: object.Labels, Taints: object.Spec.Taints,
		Allocatable:       resources.FromKubernetes(object.Status.Allocatable),
		Unavailable:       object.Spec.Unschedulable || !ready,
		ScaleDownDisabled: object.Annotations[scaleDownDisabled] == "true",
	}
}
