// Package trim turns Kubernetes objects into the values of package cluster, and writes what it reads back.
package trim

import (
	"context"
	"maps"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/utils/ptr"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	yuniKornPrefix = "yunikorn.apache.org/"
	// maxConditionText is far above what Tidemark writes, so its own messages come back unchanged.
	maxConditionText = 32 << 10
)

// Pod returns nil for a pod that has finished. The result shares maps and slices with pod.
func Pod(pod *corev1.Pod) *cluster.Pod { return trimPod(pod, isHubPlaceholder(pod)) }

func trimPod(pod *corev1.Pod, placeholder bool) *cluster.Pod {
	if hasFinished(pod) {
		return nil
	}
	requests, excess := podRequests(pod)
	trimmed := &cluster.Pod{
		UID:         string(pod.UID),
		Namespace:   pod.Namespace,
		Name:        pod.Name,
		OwnerPod:    ownerPod(pod),
		Created:     pod.CreationTimestamp.UTC(),
		Managed:     pod.Spec.SchedulerName == cluster.SchedulerName,
		Requests:    requests,
		Node:        pod.Spec.NodeName,
		Withheld:    len(pod.Spec.SchedulingGates) > 0,
		Terminating: pod.DeletionTimestamp != nil,
		Constraints: podConstraints(pod, excess),
		Devices:     podDevices(pod),

		Priority:        ptr.Deref(pod.Spec.Priority, 0),
		PriorityClass:   pod.Spec.PriorityClassName,
		NeverPreempts:   ptr.Deref(pod.Spec.PreemptionPolicy, "") == corev1.PreemptNever,
		PerNode:         isPerNode(pod),
		AllowPreemption: allowPreemption(pod.Annotations),
		Placeholder:     placeholder,
		Jupyter:         jupyterOf(pod),
		CreatorSpan:     creatorSpan(pod.Annotations[cluster.TraceParentAnnotation]),
	}
	// A pod that is blocked for its labels is on no node, where a selector would read them.
	if len(pod.Labels) <= maxLabels || !awaitsTidemark(&pod.Spec) {
		trimmed.Labels = cluster.LabelsOf(pod.Labels)
	}
	if trimmed.Terminating {
		trimmed.Deadline = pod.DeletionTimestamp.UTC()
	}
	bound := pod.Spec.NodeName != ""
	if !bound {
		trimmed.Nominated = pod.Status.NominatedNodeName
	} else if !trimmed.PerNode {
		trimmed.Mobility, trimmed.DisruptAfter = MobilityOf(pod)
	}
	if !trimmed.Managed {
		return trimmed
	}

	trimmed.Wanted = wantedAccount(pod)
	if !placeholder {
		joinGang(trimmed, pod)
		trimmed.Promoted = promotionOf(pod)
	}
	trimmed.Marks, trimmed.Reasons = countIn(pod.Annotations[cluster.MarksAnnotation]), countIn(pod.Annotations[cluster.ReasonsAnnotation])
	if bound {
		trimmed.ChargedTo = chargedAccount(pod.Annotations)
	} else {
		trimmed.Withheld = trimmed.Withheld || trimmed.Devices != nil
		trimmed.Version = pod.ResourceVersion
		trimmed.Protectable, trimmed.Evictable = exposureOf(pod)
		if size := annotationBytes(pod.Annotations); size > validation.TotalAnnotationSizeLimitB/2 {
			trimmed.AnnotationBytes = int32(size)
		}
	}
	for _, condition := range pod.Status.Conditions {
		switch {
		case condition.Type != corev1.PodScheduled:
		case condition.Status == corev1.ConditionTrue:
			trimmed.Scheduled = condition.LastTransitionTime.UTC()
		case condition.Status == corev1.ConditionFalse && !bound:
			trimmed.Condition = cluster.Condition{
				Reason:  shorten(condition.Reason, maxConditionText),
				Message: shorten(condition.Message, maxConditionText),
				Since:   condition.LastTransitionTime.UTC(),
			}
			if condition.Reason == string(schemas.ReasonQuotaExceeded) {
				trimmed.Condition.DeniedBy = shorten(pod.Annotations[cluster.DeniedByAnnotation], maxConditionText)
			}
		}
	}
	return trimmed
}

// countIn returns 0 for what is not a count.
func countIn(annotation string) int {
	if annotation == "" {
		return 0 // Most pods have none, and an error is an allocation.
	}
	count, err := strconv.ParseInt(annotation, 10, 32)
	if err != nil {
		return 0
	}
	return max(0, int(count))
}

// creatorSpan returns a trace context in the form of version 00, or nothing for one that is malformed.
func creatorSpan(annotation string) string {
	if annotation == "" {
		return ""
	}
	var format propagation.TraceContext
	written := propagation.MapCarrier{}
	format.Inject(format.Extract(context.Background(), propagation.MapCarrier{"traceparent": strings.TrimSpace(annotation)}), written)
	return written["traceparent"]
}

// ownerPod prefers the controller where several pods own this one.
func ownerPod(pod *corev1.Pod) (uid string) {
	for _, owner := range pod.OwnerReferences {
		if owner.APIVersion == "v1" && owner.Kind == "Pod" && (uid == "" || ptr.Deref(owner.Controller, false)) {
			uid = string(owner.UID)
		}
	}
	return shorten(uid, maxNameLength)
}

func annotationBytes(annotations map[string]string) (size int) {
	for key, value := range annotations {
		size += len(key) + len(value)
	}
	return size
}

// AnnotationsThatFit joins those of the sets that a pod has room for, the first ones first. A binding
// may take a pod's annotations past their limit, and the API server then refuses every update of the pod.
func AnnotationsThatFit(used int32, sets ...map[string]string) map[string]string {
	fitting, room := map[string]string{}, validation.TotalAnnotationSizeLimitB-int(used)
	for _, set := range sets {
		if size := annotationBytes(set); size <= room {
			maps.Copy(fitting, set)
			room -= size
		}
	}
	return fitting
}
