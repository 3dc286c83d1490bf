package differential

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

func nodeSelector(s *scenario) {
	wanted := pick(s, "ssd", "")
	s.pod.Select("disk", wanted)
	if has := lean(s, wanted, pick(s, "hdd", "absent")); has != "absent" {
		s.target.Label("disk", has)
	}
}

// nodeTerm labels the target, and returns a term about such labels.
func (s *scenario) nodeTerm() (term corev1.NodeSelectorTerm) {
	s.target.Label("generation", "3").Label("model", "large")
	on := func(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: key, Operator: operator, Values: values}
	}
	met := []corev1.NodeSelectorRequirement{
		on("generation", "In", "1", "3"), on("generation", "NotIn", "2"), on("absent", "NotIn", "3"), on("model", "Exists"),
		on("absent", "DoesNotExist"), on("generation", "Gt", "2"), on("generation", "Lt", "10"),
	}
	unmet := []corev1.NodeSelectorRequirement{
		on("generation", "In", "1", "2"), on("absent", "In", ""), on("generation", "NotIn", "3", "4"), on("absent", "Exists"),
		on("model", "DoesNotExist"), on("generation", "Gt", "3"), on("generation", "Lt", "3"), on("model", "Gt", "0"), on("absent", "Lt", "9"),
	}
	term.MatchExpressions = append(term.MatchExpressions, pick(s, lean(s, met, unmet)...))
	if s.chance(.4) {
		term.MatchExpressions = append(term.MatchExpressions, pick(s, met...))
	}
	return term
}

func affinityOf(pod *lab.PodBuilder) *corev1.Affinity {
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{}
	}
	return pod.Spec.Affinity
}

func nodeAffinity(s *scenario) {
	terms := []corev1.NodeSelectorTerm{s.nodeTerm()}
	switch s.between(0, 5) {
	case 0:
		terms = append(terms, s.nodeTerm())
	case 1:
		// An empty term matches no node.
		terms = append(terms, corev1.NodeSelectorTerm{})
	case 2:
		terms[0] = corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{
			Key: metav1.ObjectNameField, Operator: lean(s, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), Values: []string{s.target.Name},
		}}}
	}
	affinity := &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}
	if s.chance(.3) {
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: s.nodeTerm()}}
	}
	affinityOf(s.pod).NodeAffinity = affinity
}

func taints(s *scenario) {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute}
	for _, key := range []string{"dedicated", "spot"}[:s.between(1, 2)] {
		at := s.between(0, 1)
		taint := corev1.Taint{Key: key, Value: pick(s, "yes", ""), Effect: effects[at]}
		toleration := lean(s,
			pick(s, corev1.Toleration{Operator: "Exists"}, corev1.Toleration{Operator: "Exists", Effect: taint.Effect},
				corev1.Toleration{Key: key, Operator: "Exists"}, corev1.Toleration{Key: key, Value: taint.Value, Effect: taint.Effect}),
			pick(s, corev1.Toleration{Key: "another", Operator: "Exists"}, corev1.Toleration{Key: key, Value: "no"},
				corev1.Toleration{Key: key, Operator: "Exists", Effect: effects[1-at]}))
		if s.chance(.15) {
			taint.Effect = corev1.TaintEffectPreferNoSchedule
		}
		s.target.Spec.Taints, s.pod.Spec.Tolerations = append(s.target.Spec.Taints, taint), append(s.pod.Spec.Tolerations, toleration)
	}
}

func cordon(s *scenario) {
	s.target.Spec.Unschedulable = true
	s.pod.Tolerate(lean(s, pick(s, corev1.TaintNodeUnschedulable, ""), corev1.TaintNodeNotReady))
}

// listen gives a pod a new container with a port.
func (s *scenario) listen(pod *lab.PodBuilder, port corev1.ContainerPort) {
	pod.Spec.Containers = append(pod.Spec.Containers, withPort(s.container(0), port))
}

func withPort(container corev1.Container, port corev1.ContainerPort) corev1.Container {
	port.ContainerPort = max(port.ContainerPort, port.HostPort)
	container.Ports = []corev1.ContainerPort{port}
	return container
}

func hostPorts(s *scenario) {
	one, other := s.rivals()
	taken := corev1.ContainerPort{HostPort: 8080, Protocol: pick(s, "", corev1.ProtocolTCP, corev1.ProtocolUDP), HostIP: pick(s, "", "0.0.0.0", "192.0.2.1")}
	s.listen(other, taken)
	port := taken
	port.HostIP = pick(s, "", "0.0.0.0", "192.0.2.1")
	if !s.hostile() {
		switch s.between(0, 3) {
		case 0:
			port.HostPort++
		case 1:
			port.Protocol = corev1.ProtocolSCTP
		case 2:
			port.HostIP = "192.0.2.2"
		case 3:
			port.ContainerPort, port.HostPort = port.HostPort, 0
		}
	}
	switch s.between(0, 7) {
	case 0:
		one.Spec.InitContainers = append(one.Spec.InitContainers, withPort(s.container(0), port))
	case 1, 2:
		one.Spec.InitContainers = append(one.Spec.InitContainers, withPort(s.sidecar(0), port))
	case 3:
		one.Spec.HostNetwork = true
		s.listen(one, port)
	default:
		s.listen(one, port)
	}
}
