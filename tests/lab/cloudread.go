package lab

import (
	"slices"

	"k8s.io/utils/ptr"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podresource "k8s.io/component-helpers/resource"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/scaledown"
)

// readPod reads a pod as Cluster Autoscaler does, disruption budgets aside. Its key is namespace/name.
func readPod(object *corev1.Pod) cloudmodel.Pod {
	var owner string
	if reference := metav1.GetControllerOf(object); reference != nil {
		owner = reference.Kind
	}
	_, mirror := object.Annotations[corev1.MirrorPodAnnotationKey]
	requests := resources.FromKubernetes(podresource.PodRequests(object, podresource.PodResourcesOptions{}))
	mobility, _ := trim.MobilityOf(object)
	p := cloudmodel.Pod{
		Key: object.Namespace + "/" + object.Name, Created: object.CreationTimestamp.Time,
		Priority:     ptr.Deref(object.Spec.Priority, 0),
		Requests:     requests.Plus(resources.List{{Name: resources.Pods, Value: 1}}),
		NodeSelector: object.Spec.NodeSelector, Tolerations: object.Spec.Tolerations,
		Node: object.Spec.NodeName, Nominated: object.Status.NominatedNodeName,
		Marked: slices.ContainsFunc(object.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
		}),
		Terminating: object.DeletionTimestamp != nil,
		PerNode:     mirror || owner == "DaemonSet",
		Pinned:      scaledown.Anchor(object.Namespace, mobility) != "",
	}
	if object.Spec.Affinity != nil {
		p.NodeAffinity = object.Spec.Affinity.NodeAffinity
	}
	return p
}

// readNode reads a node as Cluster Autoscaler does. The label poolLabel names its pool.
func readNode(object *corev1.Node, poolLabel string) cloudmodel.Node {
	ready := slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	return cloudmodel.Node{
		Name: object.Name, Pool: object.Labels[poolLabel], Labels: object.Labels, Taints: object.Spec.Taints,
		Allocatable:       resources.FromKubernetes(object.Status.Allocatable),
		Unavailable:       object.Spec.Unschedulable || !ready,
		ScaleDownDisabled: object.Annotations[cluster.ScaleDownDisabledAnnotation] == "true",
	}
}
