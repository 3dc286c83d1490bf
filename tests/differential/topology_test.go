package differential

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

func selecting(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func expression(key string, operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
}

// appSelector mostly selects the pods of one app. Now and then it selects every pod, or none.
func (s *scenario) appSelector(app string) *metav1.LabelSelector {
	if s.chance(.15) {
		return pick(s, nil, &metav1.LabelSelector{}, expression("app", "Exists"), expression("app", "DoesNotExist"))
	}
	return pick(s, selecting("app", app), selecting("app", app), expression("app", "In", app, "cache"), expression("app", "NotIn", "batch"))
}

func (s *scenario) term(selector *metav1.LabelSelector) corev1.PodAffinityTerm {
	key := pick(s, s.zoneKey(), s.zoneKey(), s.hostKey(), corev1.LabelHostname)
	if key == corev1.LabelHostname && selector != nil {
		// Every scenario's nodes have this key, and whether any pod matches anywhere is part of the verdict.
		metav1.AddLabelToSelector(selector, caseLabel, s.id)
	}
	return corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: selector}
}

// webTerm selects the app that the pod belongs to.
func (s *scenario) webTerm() corev1.PodAffinityTerm { return s.term(selecting("app", "web")) }

func attract(pod *lab.PodBuilder, term corev1.PodAffinityTerm) {
	affinity := affinityOf(pod)
	if affinity.PodAffinity == nil {
		affinity.PodAffinity = &corev1.PodAffinity{}
	}
	terms := &affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, term)
}

func repel(pod *lab.PodBuilder, term corev1.PodAffinityTerm) {
	affinity := affinityOf(pod)
	if affinity.PodAntiAffinity == nil {
		affinity.PodAntiAffinity = &corev1.PodAntiAffinity{}
	}
	terms := &affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, term)
}

// addMember adds a resident of an app. A few are terminating, or in another namespace.
func (s *scenario) addMember(node *lab.NodeBuilder, app string) *lab.PodBuilder {
	pod := s.addResident(node).Label("app", app)
	if s.chance(.08) {
		pod.In("red")
	}
	if s.chance(.08) {
		pod.Status.Phase = corev1.PodRunning
		s.deleted = append(s.deleted, &pod.Pod)
	}
	return pod
}

// near returns the target, or less often another node of its zone. far returns a node of another zone, or of none.
func (s *scenario) near() *lab.NodeBuilder {
	if s.chance(.3) {
		return s.addNode("a")
	}
	return s.target
}

func (s *scenario) far() *lab.NodeBuilder { return s.addNode(pick(s, "b", "b", "c", "")) }

func (s *scenario) sometimesLoseZone() {
	if s.chance(.08) {
		delete(s.target.Labels, s.zoneKey())
	}
}

func podAffinity(s *scenario) {
	// Being drawn to its own app lets the first pod start anywhere.
	app := pick(s, "web", "db")
	attract(s.pod, s.term(s.appSelector(app)))
	if s.chance(.8) {
		s.addMember(lean(s, s.near, s.far)(), app).Label("tier", pick(s, "gold", "gold", "tin"))
	}
	if s.chance(.3) {
		// One pod must match both terms.
		attract(s.pod, s.term(selecting("tier", "gold")))
		s.addMember(s.anyNode(), "batch").Label("tier", "gold")
	}
	s.sometimesLoseZone()
}

func podAntiAffinity(s *scenario) {
	for range s.between(1, 2) {
		app := pick(s, "web", "db")
		repel(s.pod, s.term(s.appSelector(app)))
		s.addMember(lean(s, s.far, s.near)(), app)
	}
	s.addMember(s.anyNode(), "batch")
	s.sometimesLoseZone()
}

func residentsAntiAffinity(s *scenario) {
	for range s.between(1, 2) {
		repel(s.addMember(lean(s, s.anyNode, s.near)(), "db"), s.term(s.appSelector(lean(s, "db", "web"))))
	}
	// A running pod's own affinity binds nobody else.
	attract(s.addMember(s.anyNode(), "batch"), s.webTerm())
	s.sometimesLoseZone()
}

// relate sets a term between the pod and a resident, in one of the three directions. It tells
// narrow whose term it is, whom it is about, and whether it had better match.
func (s *scenario) relate(resident *lab.PodBuilder, narrow func(term *corev1.PodAffinityTerm, owner, about *lab.PodBuilder, match bool)) {
	resident.Label("app", "db")
	switch term := s.term(selecting("app", "db")); s.between(0, 2) {
	case 0:
		narrow(&term, s.pod, resident, !s.hostile())
		attract(s.pod, term)
	case 1:
		narrow(&term, s.pod, resident, s.hostile())
		repel(s.pod, term)
	case 2:
		term = s.webTerm()
		narrow(&term, resident, s.pod, s.hostile())
		repel(resident, term)
	}
}

func namespaceSelectors(s *scenario) {
	s.relate(s.addResident(s.near()).In(pick(s, namespaces...)), func(term *corev1.PodAffinityTerm, _, about *lab.PodBuilder, match bool) {
		name := about.Namespace
		if !match {
			name = namespaces[(slices.Index(namespaces, name)+s.between(1, 2))%len(namespaces)]
		}
		byTeam := selecting("team", name)
		if name == home {
			// kube-scheduler 1.34 takes a pending pod's selector that would match a namespace with no labels
			// to match every namespace. Tidemark follows the API, so the selector also demands a label that all have.
			byTeam = expression("team", "DoesNotExist")
			byTeam.MatchExpressions = append(byTeam.MatchExpressions, expression(corev1.LabelMetadataName, "Exists").MatchExpressions...)
		}
		switch s.between(0, 6) {
		case 0:
			term.Namespaces = []string{name}
		case 1:
			term.Namespaces, term.NamespaceSelector = []string{name}, selecting("team", "nobody")
		case 2:
			term.Namespaces, term.NamespaceSelector = []string{"absent"}, byTeam
		case 3:
			term.NamespaceSelector = selecting(corev1.LabelMetadataName, name)
		case 4:
			// The empty selector means every namespace, and none at all means the owner's.
			term.NamespaceSelector = pick(s, nil, &metav1.LabelSelector{})
		default:
			term.NamespaceSelector = byTeam
		}
	})
}

func affinityLabelKeys(s *scenario) {
	s.relate(s.addResident(s.near()), func(term *corev1.PodAffinityTerm, owner, about *lab.PodBuilder, match bool) {
		keys, same := []string{"revision", "absent"}[:s.between(1, 2)], match
		if s.chance(.6) {
			term.MatchLabelKeys = keys
		} else {
			term.MismatchLabelKeys, same = keys, !match
		}
		owner.Label("revision", "1")
		about.Label("revision", map[bool]string{true: "1", false: "2"}[same])
	})
}

// spreadOver adds a constraint on a topology key of its own, since a pod may have only one for each.
// It gives every node so far a domain, the first of which is the target's.
func (s *scenario) spreadOver(domains ...string) *corev1.TopologySpreadConstraint {
	key := s.name("key") + ".example.com/domain"
	for i, node := range s.nodes {
		node.Label(key, domains[i%len(domains)])
	}
	s.pod.Spec.TopologySpreadConstraints = append(s.pod.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selecting("app", "web"),
	})
	return &s.pod.Spec.TopologySpreadConstraints[len(s.pod.Spec.TopologySpreadConstraints)-1]
}

func spread(s *scenario) {
	s.far()
	s.anyNode()
	for _, key := range []string{s.zoneKey(), pick(s, s.hostKey(), corev1.LabelHostname)}[s.between(0, 1):] {
		s.pod.Spec.TopologySpreadConstraints = append(s.pod.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: pick[int32](s, 1, 1, 2), LabelSelector: s.appSelector(pick(s, "web", "web", "web", "db")),
			WhenUnsatisfiable: pick(s, corev1.DoNotSchedule, corev1.DoNotSchedule, corev1.DoNotSchedule, corev1.ScheduleAnyway),
		})
	}
	for range s.between(2, 5) {
		s.addMember(lean(s, s.anyNode(), s.target), pick(s, "web", "web", "web", "db"))
	}
	s.sometimesLoseZone()
}

// minDomains fills every domain evenly, which is a skew only if there are too few of them.
func minDomains(s *scenario) {
	domains := []string{"x", "y", "z"}[:s.between(1, 3)]
	for len(s.nodes) < len(domains) {
		s.far()
	}
	s.spreadOver(domains...).MinDomains = new(int32(len(domains) + lean(s, 0, 1)))
	for _, node := range s.nodes[:len(domains)] {
		s.addMember(node, "web")
	}
}

// emptyDomain puts a pod in the target's domain, and adds a node that is alone in another.
// The pod may run only if that node does not count.
func (s *scenario) emptyDomain() (*corev1.TopologySpreadConstraint, *lab.NodeBuilder) {
	constraint := s.spreadOver("x")
	s.addMember(s.target, "web")
	return constraint, s.far().Label(constraint.TopologyKey, "y")
}

func nodeAffinityPolicy(s *scenario) {
	constraint, node := s.emptyDomain()
	node.Label(caseLabel, "another")
	if s.chance(.2) {
		// The pods on a node that does not count do not count either.
		s.addMember(node.Label(constraint.TopologyKey, pick(s, "x", "y")), "web")
	}
	constraint.NodeAffinityPolicy = lean(s, pick(s, nil, new(corev1.NodeInclusionPolicyHonor)), new(corev1.NodeInclusionPolicyIgnore))
}

func nodeTaintsPolicy(s *scenario) {
	constraint, node := s.emptyDomain()
	node.Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: pick[corev1.TaintEffect](s, "NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule")}}
	if s.chance(.15) {
		s.pod.Tolerate("reserved")
	}
	constraint.NodeTaintsPolicy = lean(s, new(corev1.NodeInclusionPolicyHonor), pick(s, nil, new(corev1.NodeInclusionPolicyIgnore)))
}

func spreadLabelKeys(s *scenario) {
	constraint, _ := s.emptyDomain()
	constraint.MatchLabelKeys = []string{"release", "absent"}[:s.between(1, 2)]
	s.pod.Label("release", "2")
	s.others[len(s.others)-1].Label("release", lean(s, "1", "2"))
}
