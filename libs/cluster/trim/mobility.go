package trim

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

var replacingOwners = []string{"ReplicaSet", "StatefulSet", "Job", "ReplicationController"}

// MobilityOf reads a pod's mobility, and when a do-not-disrupt that gives a duration ends.
func MobilityOf(pod *corev1.Pod) (mobility cluster.Mobility, disruptAfter time.Time) {
	note := func(fact cluster.Mobility, holds bool) {
		if holds {
			mobility |= fact
		}
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	note(cluster.Replaced, owner != nil && slices.Contains(replacingOwners, owner.Kind))
	note(cluster.SafeToEvict, pod.Annotations[cluster.SafeToEvictAnnotation] == "true")
	note(cluster.UnsafeToEvict, pod.Annotations[cluster.SafeToEvictAnnotation] == "false")
	note(cluster.KeepsData, slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		local := v.HostPath != nil || v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory
		return local && !slices.Contains(strings.Split(pod.Annotations[cluster.DisposableVolumesAnnotation], ","), v.Name)
	}))
	if value := pod.Annotations[cluster.DoNotDisruptAnnotation]; value != "" {
		span, err := time.ParseDuration(value)
		timed := err == nil && span > 0
		note(cluster.DoNotDisrupt, value == "true" || timed)
		if timed && pod.Status.StartTime != nil {
			disruptAfter = pod.Status.StartTime.UTC().Add(span)
		}
	}
	return mobility, disruptAfter
}
