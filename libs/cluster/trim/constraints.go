package trim

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/utils/ptr"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// podConstraints returns nil where there is nothing to keep. excess names a limit that the pod is past, if any.
func podConstraints(pod *corev1.Pod, excess string) *cluster.Constraints {
	spec := &pod.Spec
	constraints := &cluster.Constraints{Ports: hostPorts(spec)}
	if spec.Affinity != nil {
		if a := spec.Affinity.PodAffinity; a != nil {
			constraints.Affinity = podTerms(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
		}
		if a := spec.Affinity.PodAntiAffinity; a != nil {
			constraints.AntiAffinity = podTerms(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
		}
	}
	claimed := map[cluster.ClaimUse]bool{}
	claim := func(use cluster.ClaimUse) {
		if !claimed[use] {
			claimed[use], constraints.Claims = true, append(constraints.Claims, use)
		}
	}
	for i := range spec.Volumes {
		switch volume := &spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			claim(cluster.ClaimUse{Name: volume.PersistentVolumeClaim.ClaimName})
		case volume.Ephemeral != nil:
			claim(cluster.ClaimUse{Name: ephemeral.VolumeClaimName(pod, volume), Ephemeral: true})
		default:
			constraints.Disks = append(constraints.Disks, inlineDisks(&volume.VolumeSource)...)
		}
	}
	switch excess = cmp.Or(excess, excessOf(constraints, pod)); {
	case excess != "" && awaitsTidemark(spec):
		return &cluster.Constraints{Unsupported: excess}
	case excess != "":
		// It cannot be blocked, so what it forbids to others stands. What would only sway their choice goes.
		constraints.Unsupported, constraints.Affinity = excess, nil
		constraints.AntiAffinity = slices.DeleteFunc(constraints.AntiAffinity, func(term cluster.PodTerm) bool { return term.Weight > 0 })
	case awaitsTidemark(spec):
		addOwnNeeds(constraints, pod)
		constraints.Unsupported = unsupported(spec)
	}
	if reflect.ValueOf(constraints).Elem().IsZero() {
		return nil
	}
	return constraints
}

func awaitsTidemark(spec *corev1.PodSpec) bool {
	return spec.NodeName == "" && spec.SchedulerName == cluster.SchedulerName
}

func addOwnNeeds(c *cluster.Constraints, pod *corev1.Pod) {
	spec := &pod.Spec
	if len(spec.NodeSelector) > 0 {
		c.NodeSelector = spec.NodeSelector
	}
	if spec.Affinity != nil {
		c.NodeAffinity = spec.Affinity.NodeAffinity
	}
	for _, toleration := range spec.Tolerations {
		// How long a pod stays on a tainted node has no bearing on where it may start.
		toleration.TolerationSeconds = nil
		c.Tolerations = append(c.Tolerations, toleration)
	}
	for _, constraint := range spec.TopologySpreadConstraints {
		c.Spread = append(c.Spread, spreadOf(constraint, pod.Labels))
	}
	c.Features, c.Images = neededFeatures(spec), podImages(spec)
}

// hostPorts also covers hostNetwork, for which the API server sets each port's hostPort.
func hostPorts(spec *corev1.PodSpec) (ports []cluster.Port) {
	add := func(container *corev1.Container) {
		for _, declared := range container.Ports {
			if declared.HostPort <= 0 {
				continue
			}
			port := cluster.Port{Number: declared.HostPort}
			if declared.Protocol != corev1.ProtocolTCP {
				port.Protocol = string(declared.Protocol)
			}
			if declared.HostIP != "0.0.0.0" {
				port.IP = declared.HostIP
			}
			ports = append(ports, port)
		}
	}
	for i := range spec.InitContainers {
		// The kubelet ignores the host ports of an init container that runs to completion.
		if policy := spec.InitContainers[i].RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			add(&spec.InitContainers[i])
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return ports
}

func podTerms(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) (terms []cluster.PodTerm) {
	add := func(term corev1.PodAffinityTerm, weight int32) {
		terms = append(terms, cluster.PodTerm{
			Selector: term.LabelSelector, Namespaces: term.Namespaces, NamespaceSelector: term.NamespaceSelector,
			TopologyKey: term.TopologyKey, Weight: weight,
		})
	}
	for _, term := range required {
		add(term, 0)
	}
	for _, term := range preferred {
		if term.Weight > 0 {
			add(term.PodAffinityTerm, term.Weight)
		}
	}
	return terms
}

func spreadOf(constraint corev1.TopologySpreadConstraint, labels map[string]string) cluster.Spread {
	spread := cluster.Spread{
		Selector: constraint.LabelSelector, TopologyKey: constraint.TopologyKey, MaxSkew: constraint.MaxSkew,
		MinDomains:     ptr.Deref(constraint.MinDomains, 0),
		Preferred:      constraint.WhenUnsatisfiable == corev1.ScheduleAnyway,
		IgnoreAffinity: ptr.Deref(constraint.NodeAffinityPolicy, "") == corev1.NodeInclusionPolicyIgnore,
		HonorTaints:    ptr.Deref(constraint.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor,
	}
	// API servers before 1.34 leave this merge to the scheduler, and doing it twice is harmless.
	for _, key := range constraint.MatchLabelKeys {
		if value, has := labels[key]; has && spread.Selector != nil {
			spread.Selector = spread.Selector.DeepCopy()
			spread.Selector.MatchExpressions = append(spread.Selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
		}
	}
	return spread
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
