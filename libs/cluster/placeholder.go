package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	// BufferLabel names the buffer whose seat a pod in Tidemark's namespace holds.
	BufferLabel = "tidemark.dev/buffer"
	// RevisionLabel is a digest of what a placeholder was made from.
	RevisionLabel = "tidemark.dev/revision"
	// PlaceholderPriorityClass is given to Tidemark's placeholders where it exists.
	PlaceholderPriorityClass = "tidemark-placeholder"
)

const maxStuckText = 512

// A kubelet gives these reasons only after it has pulled the container's image.
var pulledReasons = []string{"CreateContainerConfigError", "CreateContainerError", "RunContainerError", "CrashLoopBackOff"}

// These are the reasons of a container that is simply on its way.
var startingReasons = []string{"", "ContainerCreating", "PodInitializing"}

// TrimPodFor is TrimPod for a Tidemark that lives in the namespace home. Only there does
// BufferLabel make a placeholder, so that Tidemark never deletes a user's pod for carrying it.
func TrimPodFor(home string, pod *corev1.Pod) *Pod {
	trimmed := TrimPod(pod)
	if trimmed == nil || pod.Namespace != home || !trimmed.Managed || pod.Labels[BufferLabel] == "" {
		return trimmed
	}
	trimmed.Placeholder, trimmed.Buffer = true, pod.Labels[BufferLabel]
	trimmed.Running, trimmed.Stuck = imagesPulled(pod)
	return trimmed
}

func isHubPlaceholder(pod *corev1.Pod) bool {
	const component = "user-placeholder"
	return pod.Labels["component"] == component || pod.Labels["app.kubernetes.io/component"] == component
}

func imagesPulled(pod *corev1.Pod) (pulled bool, stuck string) {
	if pod.Status.Phase == corev1.PodRunning {
		return true, ""
	}
	pulled = len(pod.Status.ContainerStatuses) > 0
	for _, container := range pod.Status.ContainerStatuses {
		waiting := container.State.Waiting
		if waiting == nil || slices.Contains(pulledReasons, waiting.Reason) {
			continue
		}
		pulled = false
		if stuck == "" && !slices.Contains(startingReasons, waiting.Reason) {
			// The kubelet alternates between reasons as it retries, so neither they nor its message are kept.
			stuck = shorten("cannot pull image "+container.Image, maxStuckText)
		}
	}
	return pulled, stuck
}

// Hindrance says what keeps a placeholder from getting warm, unless it ends by itself as a boot does.
func (p *Pod) Hindrance() string {
	switch schemas.Reason(p.Condition.Reason) {
	case "", corev1.PodReasonUnschedulable, schemas.ReasonWaitingForNode, schemas.ReasonWaitingForPreemption:
		return p.Stuck
	default:
		return p.Condition.Reason + ": " + p.Condition.Message
	}
}
