package trim

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// The API server bounds a pod only by its bytes, and one loop places everybody's pods. Each limit is far
// above real use. BenchmarkAtTheLimits in package placement shows what a pod costs that reaches one.
const (
	maxLabels = 512
	// Each term and each constraint may cost a pass over the pods of a namespace.
	maxPodTerms       = 32
	maxSpread         = 16
	maxPodExpressions = 128
	maxPodValues      = 1024
	// These cost a pass over the nodes. A list of values may name every node of a large cluster.
	maxRequiredNodeTerms  = 256
	maxPreferredNodeTerms = 64
	maxNodeExpressions    = 512
	maxNodeValues         = 5000
	maxTolerations        = 512
	maxHostPorts          = 1024
	maxVolumes            = 256
	// Each costs two writes before the bind.
	maxResourceClaims = 64
)

// excessOf names the first limit that the constraints are past, or returns "".
func excessOf(c *cluster.Constraints, pod *corev1.Pod) string {
	var ofPods, ofNodes selectorSize
	for _, terms := range [][]cluster.PodTerm{c.Affinity, c.AntiAffinity} {
		for i := range terms {
			ofPods.addLabels(terms[i].Selector)
			ofPods.addLabels(terms[i].NamespaceSelector)
			ofPods.values += len(terms[i].Namespaces)
		}
	}
	// What a pod asks for itself costs nothing unless Tidemark has to place it.
	own := &corev1.PodSpec{}
	if awaitsTidemark(&pod.Spec) {
		own = &pod.Spec
	}
	for _, spread := range own.TopologySpreadConstraints {
		ofPods.addLabels(spread.LabelSelector)
		ofPods.expressions += len(spread.MatchLabelKeys)
	}
	required, preferred := nodeTerms(own.Affinity)
	ofNodes.expressions = len(own.NodeSelector)
	for _, term := range required {
		ofNodes.addNodes(term)
	}
	for _, term := range preferred {
		ofNodes.addNodes(term.Preference)
	}

	for _, limit := range []struct {
		count, most int
		what        string
	}{
		{len(pod.Labels), maxLabels, "labels"},
		{len(c.Affinity) + len(c.AntiAffinity), maxPodTerms, "terms of pod affinity and anti-affinity"},
		{len(own.TopologySpreadConstraints), maxSpread, "topology spread constraints"},
		{ofPods.expressions, maxPodExpressions, "expressions in selectors of pods"},
		{ofPods.values, maxPodValues, "values and namespaces in selectors of pods"},
		{len(required), maxRequiredNodeTerms, "terms of required node affinity"},
		{len(preferred), maxPreferredNodeTerms, "terms of preferred node affinity"},
		{ofNodes.expressions, maxNodeExpressions, "expressions in a node selector and node affinity"},
		{ofNodes.values, maxNodeValues, "values in node affinity"},
		{len(own.Tolerations), maxTolerations, "tolerations"},
		{len(c.Ports), maxHostPorts, "host ports"},
		{len(c.Claims) + len(c.Disks), maxVolumes, "volume claims and disks"},
		{len(own.ResourceClaims), maxResourceClaims, "resource claims"},
	} {
		if limit.count > limit.most {
			return fmt.Sprintf("more than %d %s", limit.most, limit.what)
		}
	}
	return ""
}

func nodeTerms(affinity *corev1.Affinity) (required []corev1.NodeSelectorTerm, preferred []corev1.PreferredSchedulingTerm) {
	if affinity == nil || affinity.NodeAffinity == nil {
		return nil, nil
	}
	if selector := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
		required = selector.NodeSelectorTerms
	}
	return required, affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
}

// selectorSize is the length of some selectors together.
type selectorSize struct{ expressions, values int }

func (s *selectorSize) addLabels(selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	s.expressions += len(selector.MatchLabels) + len(selector.MatchExpressions)
	for _, e := range selector.MatchExpressions {
		s.values += len(e.Values)
	}
}

func (s *selectorSize) addNodes(term corev1.NodeSelectorTerm) {
	for _, requirements := range [][]corev1.NodeSelectorRequirement{term.MatchExpressions, term.MatchFields} {
		s.expressions += len(requirements)
		for _, r := range requirements {
			s.values += len(r.Values)
		}
	}
}
