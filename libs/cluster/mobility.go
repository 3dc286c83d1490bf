package cluster

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations that Cluster Autoscaler reads before it removes a node.
const (
	SafeToEvictAnnotation       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	DisposableVolumesAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	ScaleDownDisabledAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// Mobility is a set of the facts on which an autoscaler's right to evict a pod rests.
type Mobility uint8

// The facts.
const (
	// Replaced means that a controller that Cluster Autoscaler knows would start the pod again.
	Replaced Mobility = 1 << iota
	SafeToEvict
	UnsafeToEvict
	// KeepsData means that the pod has a hostPath or disk emptyDir that is not listed as disposable.
	KeepsData
	// DoNotDisrupt holds until Pod.DisruptAfter, if that is set.
	DoNotDisrupt
)

// Has reports whether a fact is in the set.
func (m Mobility) Has(fact Mobility) bool { return m&fact != 0 }

var replacingOwners = []string{"ReplicaSet", "StatefulSet", "Job", "ReplicationController"}

// MobilityOf reads a pod's mobility, and when a do-not-disrupt that gives a duration ends.
func MobilityOf(pod *corev1.Pod) (mobility Mobility, disruptAfter time.Time) {
	note := func(fact Mobility, holds bool) {
		if holds {
			mobility |= fact
		}
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	note(Replaced, owner != nil && slices.Contains(replacingOwners, owner.Kind))
	note(SafeToEvict, pod.Annotations[SafeToEvictAnnotation] == "true")
	note(UnsafeToEvict, pod.Annotations[SafeToEvictAnnotation] == "false")
	note(KeepsData, slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		local := v.HostPath != nil || v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory
		return local && !slices.Contains(strings.Split(pod.Annotations[DisposableVolumesAnnotation], ","), v.Name)
	}))
	if value := pod.Annotations[DoNotDisruptAnnotation]; value != "" {
		span, err := time.ParseDuration(value)
		timed := err == nil && span > 0
		note(DoNotDisrupt, value == "true" || timed)
		if timed && pod.Status.StartTime != nil {
			disruptAfter = pod.Status.StartTime.UTC().Add(span)
		}
	}
	return mobility, disruptAfter
}
