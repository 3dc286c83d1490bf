package observing

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/scaledown"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

// asTidemarks returns a shallow copy that package trim reads in full, whichever scheduler the pod names.
func asTidemarks(object *corev1.Pod) *corev1.Pod {
	pod := *object
	pod.Spec.SchedulerName = cluster.SchedulerName
	return &pod
}

// describe reads all of a pod but its times, as Tidemark would if it had to place it.
func describe(home string, object *corev1.Pod) *journal.Pod {
	pending := asTidemarks(object)
	pending.Spec.NodeName, pending.Status.Phase = "", corev1.PodPending
	pod := trim.PodFor(home, pending)
	p := &journal.Pod{UID: pod.UID, Node: object.Spec.NodeName}
	for _, amount := range pod.Requests {
		if amount.Name != resources.Pods {
			p.Requests = append(p.Requests, amount)
		}
	}
	switch {
	case pod.PerNode:
		p.Role = journal.Overhead
		return p
	case pod.Placeholder || onlyPauses(object):
		p.Role = journal.Placeholder
		return p
	}

	p.Name, p.Namespace, p.Priority, p.Account, p.Packed = pod.Name, pod.Namespace, pod.Priority, pod.Wanted, packs(object.Spec.SchedulerName)
	if p.Account.Queue != "" {
		if p.Account.Queue = queuepath.Full(p.Account.Queue); !queuepath.IsFull(p.Account.Queue) {
			p.Account.Queue = ""
		}
	}
	mobility, _ := trim.MobilityOf(object)
	p.Traits = workload.Traits{
		Notebook: trim.LabelsServer(pod.Labels), NeverPreempts: pod.NeverPreempts,
		Evictable: scaledown.Anchor(pod.Namespace, mobility) == "", Disruptable: !mobility.Has(cluster.DoNotDisrupt),
	}
	if pod.Member != nil && !p.Notebook {
		p.Gang = pod.Member.Gang
	}
	p.Simplified = pod.Devices != nil || lacksVolume(object)
	if pod.Constraints != nil {
		addConstraints(p, pod.Constraints)
	}
	return p
}

func addConstraints(p *journal.Pod, c *cluster.Constraints) {
	required := func(term cluster.PodTerm) bool { return term.Weight == 0 }
	p.Simplified = p.Simplified || c.Unsupported != "" || len(c.Ports) > 0 || slices.ContainsFunc(c.Affinity, required) ||
		slices.ContainsFunc(c.AntiAffinity, required) || slices.ContainsFunc(c.Spread, func(s cluster.Spread) bool { return !s.Preferred })
	p.NodeSelector = c.NodeSelector
	if c.NodeAffinity != nil {
		p.NodeAffinity = c.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	for _, toleration := range c.Tolerations {
		// Nearly every pod has these, and no simulated node such a taint.
		if !strings.HasPrefix(toleration.Key, "node.kubernetes.io/") {
			p.Tolerations = append(p.Tolerations, toleration)
		}
	}
}

// lacksVolume goes by the scheduler's words, since the recorder reads no claims.
func lacksVolume(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && strings.Contains(strings.ToLower(c.Message), "volume")
	})
}

// onlyPauses finds the pods with which a cluster is overprovisioned: they run the pause image, and anything may preempt them.
func onlyPauses(pod *corev1.Pod) bool {
	return pod.Spec.Priority != nil && *pod.Spec.Priority < 0 &&
		!slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return !strings.HasPrefix(path.Base(c.Image), "pause") })
}

// isGangPlaceholder finds the pods with which YuniKorn holds room for a gang's members, which follow as pods of their own.
func isGangPlaceholder(pod *corev1.Pod) bool {
	return pod.Annotations["yunikorn.apache.org/placeholder"] == "true"
}

// packs goes by the names of the schedulers that fill nodes by default. Zero to JupyterHub's starts with its release's name.
func packs(scheduler string) bool {
	return strings.HasSuffix(scheduler, "user-scheduler") ||
		slices.Contains([]string{cluster.SchedulerName, "gke.io/optimize-utilization-scheduler", "kai-scheduler", "runai-scheduler"}, scheduler)
}
