package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// podConstraints returns nil for a pod that may run anywhere.
func podConstraints(spec *corev1.PodSpec) *Constraints {
	constraints := Constraints{
		NodeSelector: spec.NodeSelector,
		Unsupported:  unsupportedConstraint(spec),
	}
	if spec.Affinity != nil {
		constraints.NodeAffinity = spec.Affinity.NodeAffinity
	}
	for _, toleration := range spec.Tolerations {
		// How long a pod stays on a tainted node has no bearing on where it may start.
		toleration.TolerationSeconds = nil
		constraints.Tolerations = append(constraints.Tolerations, toleration)
	}
	if len(constraints.NodeSelector) == 0 && constraints.NodeAffinity == nil && constraints.Tolerations == nil && constraints.Unsupported == "" {
		return nil
	}
	return &constraints
}

// unsupportedConstraint names the first hard constraint that Constraints does not hold.
func unsupportedConstraint(spec *corev1.PodSpec) string {
	affinity := spec.Affinity
	switch {
	case slices.ContainsFunc(spec.Containers, usesHostPort), slices.ContainsFunc(spec.InitContainers, isSidecarWithHostPort):
		return "host ports"
	case affinity != nil && affinity.PodAffinity != nil && len(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0:
		return "required pod affinity"
	case affinity != nil && affinity.PodAntiAffinity != nil && len(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0:
		return "required pod anti-affinity"
	case slices.ContainsFunc(spec.TopologySpreadConstraints, isHardSpread):
		return "topology spread with whenUnsatisfiable: DoNotSchedule"
	case slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }):
		return "persistent volume claims"
	case slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }):
		return "generic ephemeral volumes"
	case len(spec.ResourceClaims) > 0:
		return "resource claims (dynamic resource allocation)"
	default:
		return ""
	}
}

// usesHostPort also covers hostNetwork, for which the API server sets each port's hostPort.
func usesHostPort(container corev1.Container) bool {
	return slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.HostPort > 0 })
}

// The kubelet ignores the host ports of an init container that runs to completion.
func isSidecarWithHostPort(container corev1.Container) bool {
	return container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways && usesHostPort(container)
}

func isHardSpread(constraint corev1.TopologySpreadConstraint) bool {
	return constraint.WhenUnsatisfiable == corev1.DoNotSchedule
}
