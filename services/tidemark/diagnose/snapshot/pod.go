package snapshot

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
)

// Pod is a pod, with what Tidemark's services drop once it is bound or if it is another scheduler's.
type Pod struct {
	*cluster.Pod
	Scheduler string
	Placement
	// Bound is when PodScheduled became True.
	Bound time.Time
}

// Placement is the nodes that a pod may use.
type Placement struct {
	NodeSelector map[string]string
	NodeAffinity *corev1.NodeSelector
	Tolerations  []corev1.Toleration
}

// NewPod trims a pod for a Tidemark that lives in home. It returns nil for one that has finished.
func NewPod(home string, pod *corev1.Pod) *Pod {
	trimmed := trim.PodFor(home, pod)
	if trimmed == nil {
		return nil
	}
	kept := &Pod{
		Pod: trimmed, Scheduler: cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName),
		Placement: Placement{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations},
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		kept.NodeAffinity = affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionTrue {
			kept.Bound = condition.LastTransitionTime.UTC()
		}
	}
	return kept
}

// Component is the pod's part in its chart, such as "hub".
func (p *Pod) Component() string {
	return cmp.Or(p.Labels.Get("app.kubernetes.io/component"), p.Labels.Get("component"))
}

// IsHub reports whether the pod runs Zero to JupyterHub's hub.
func (p *Pod) IsHub() bool {
	return p.Component() == "hub" && (p.Labels.Get("app") == "jupyterhub" || p.Labels.Get("app.kubernetes.io/name") == "jupyterhub")
}
