package trim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func hasFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Ending returns nil unless a pod of Tidemark's had a node, and has finished or was deleted.
// Its time is the best that the pod tells, and no later than now.
func Ending(home string, pod *corev1.Pod, deleted bool, now time.Time) *cluster.Ending {
	if pod.Spec.SchedulerName != cluster.SchedulerName || pod.Spec.NodeName == "" || !deleted && !hasFinished(pod) {
		return nil
	}
	running := *pod
	running.Status.Phase = corev1.PodRunning
	last := PodFor(home, &running)
	last.Labels, last.Constraints, last.Jupyter = "", nil, nil
	if last.Member != nil {
		last.Member.Spec = nil
	}
	ending := &cluster.Ending{Pod: last, Ended: now.UTC(), Preempted: slices.ContainsFunc(pod.Status.Conditions, isPreemption)}
	told := last.Deadline
	if hasFinished(pod) {
		told = alarms.Latest(finishOf(pod), last.Scheduled) // The kubelet's clock may be slow.
	}
	// News from within the second that the pod names is fresh. The later it comes, the less it says of when in that second.
	if late := now.Sub(told.Add(time.Second)); !told.IsZero() && late > 0 {
		ending.Ended = told.UTC().Add(time.Second - min(late, cluster.HalfSecond))
	}
	return ending
}

func isPreemption(condition corev1.PodCondition) bool {
	return condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue && condition.Reason == corev1.PodReasonPreemptionByScheduler
}

// finishOf is when the last container ended. A pod that the kubelet refused, or that was lost with its node, has no such time.
// It goes by the last write of its status then, and failing that by the last thing known of it.
func finishOf(pod *corev1.Pod) (finished time.Time) {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := container.State.Terminated; ended != nil {
			finished = alarms.Latest(finished, ended.FinishedAt.Time)
		}
	}
	allTell := !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Running != nil || c.State.Terminated != nil && c.State.Terminated.FinishedAt.Unix() <= 0
	})
	if allTell && finished.Unix() > 0 {
		return finished
	}
	finished = alarms.Latest(finished, pod.CreationTimestamp.Time)
	for _, condition := range pod.Status.Conditions {
		finished = alarms.Latest(finished, condition.LastTransitionTime.Time)
	}
	for _, write := range pod.ManagedFields {
		if write.Subresource == "status" && write.Time != nil {
			finished = alarms.Latest(finished, write.Time.Time)
		}
	}
	return finished
}
