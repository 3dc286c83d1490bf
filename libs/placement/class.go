package placement

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// Class is the part of a shape that the node alone answers, whatever runs on it.
type Class struct {
	nodeSelector map[string]string
	required     selection
	tolerations  []corev1.Toleration
	features     []string
	outside      []map[string]string
	// admitted is where the class may run, and avoided is where it runs only as a last resort.
	admitted, avoided *region
	serial            uint64
}

// Admits reports whether the node's labels, taints, features and state allow pods of this class.
func (c *Class) Admits(node *Node) bool { return c.admitted.contains(node) }

func (c *Cluster) acquireClass(acquired *[]*ref, constraints *cluster.Constraints) *Class {
	var required *corev1.NodeSelector
	if constraints.NodeAffinity != nil {
		required = constraints.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	k := c.newKey("class").labels(constraints.NodeSelector).length(len(constraints.Tolerations))
	for _, t := range constraints.Tolerations {
		k = k.text(t.Key).text(string(t.Operator)).text(t.Value).text(string(t.Effect))
	}
	k = k.length(len(constraints.Outside))
	for _, selector := range constraints.Outside {
		k = k.labels(selector)
	}
	k = k.texts(constraints.Features).flag(required != nil)
	if required != nil {
		for _, term := range required.NodeSelectorTerms {
			k = k.nodeTerm(term)
		}
	}
	return share(&c.shared, acquired, k, func(owner *ref) *Class {
		class := &Class{
			nodeSelector: constraints.NodeSelector, required: selection{selector: required},
			tolerations: constraints.Tolerations, features: constraints.Features, outside: constraints.Outside, serial: c.nextSerial(),
		}
		candidates := c.mayMatch(required)
		for key, value := range class.nodeSelector {
			c.keepDomains(candidates, key, value)
		}
		class.admitted = c.trackRegion(&region{test: func(node *cluster.Node) bool { return class.refusal(node) == Accepted }}, candidates, owner)
		class.avoided = c.trackRegion(&region{test: class.avoids}, class.admitted.nodes, owner)
		return class
	})
}

// acquirePreferred returns the nodes that a term of preferred node affinity matches.
func (c *Cluster) acquirePreferred(acquired *[]*ref, term corev1.NodeSelectorTerm) *region {
	return share(&c.shared, acquired, c.newKey("preferred").nodeTerm(term), func(owner *ref) *region {
		s := &selection{selector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
		return c.trackRegion(&region{test: func(node *cluster.Node) bool { return s.matches(node.Name, node.Labels) }}, c.mayMatch(s.selector), owner)
	})
}

// mayMatch narrows the nodes to test by index, so that a pod that names its node does not cost a pass over all.
func (c *Cluster) mayMatch(selector *corev1.NodeSelector) nodeSet {
	c.scratch.reset(len(c.byID))
	nodes := c.scratch.copyOf(nil)
	if selector != nil && len(selector.NodeSelectorTerms) == 1 {
		for _, f := range selector.NodeSelectorTerms[0].MatchFields {
			if f.Key == metav1.ObjectNameField && f.Operator == corev1.NodeSelectorOpIn && len(f.Values) == 1 {
				if node := c.Node(f.Values[0]); node != nil {
					nodes.put(node.id, true)
				}
				return nodes
			}
		}
	}
	c.gather(nodes, selector)
	return nodes
}

func (c *Class) refusal(node *cluster.Node) Refusal {
	// The controller that turns these states into taints lags behind them.
	switch {
	case node.Cordoned && !c.tolerates(&corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}),
		node.NotReady && !c.tolerates(&corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}):
		return Closed
	case !c.toleratesTaints(node):
		return Tainted
	case !c.selects(node):
		return NotSelected
	case slices.ContainsFunc(c.features, func(feature string) bool { return !slices.Contains(node.Features, feature) }):
		return FeatureMissing
	default:
		return Accepted
	}
}

func (c *Class) selects(node *cluster.Node) bool {
	return node.HasLabels(c.nodeSelector) && c.required.matches(node.Name, node.Labels) && !slices.ContainsFunc(c.outside, node.HasLabels)
}

func (c *Class) toleratesTaints(node *cluster.Node) bool {
	for i := range node.Taints {
		if taint := &node.Taints[i]; taint.Effect != corev1.TaintEffectPreferNoSchedule && !c.tolerates(taint) {
			return false
		}
	}
	return true
}

func (c *Class) avoids(node *cluster.Node) bool {
	for i := range node.Taints {
		if taint := &node.Taints[i]; taint.Effect == corev1.TaintEffectPreferNoSchedule && !c.tolerates(taint) {
			return true
		}
	}
	return node.HasTaint(cluster.DeletionCandidateTaint, cluster.ToBeDeletedTaint, cluster.DisruptedTaint)
}

func (c *Class) tolerates(taint *corev1.Taint) bool {
	return schedulinghelpers.TolerationsTolerateTaint(logr.Discard(), c.tolerations, taint, true)
}

// Breadth is how many nodes admit the class.
func (c *Class) Breadth() int { return c.admitted.nodes.count() }
