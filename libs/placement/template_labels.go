package placement

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// absent stands for a label that is not set. It is no valid value.
const absent = "<absent>"

// labelChoice is an open label of a draft, with a value for each way in which a pod could see it.
type labelChoice struct {
	key    string
	values []string
}

// choose sets the labels to the combination of that number, and reports whether there is one.
func choose(labels map[string]string, choices []labelChoice, number int) bool {
	for _, choice := range choices {
		labels[choice.key] = choice.values[number%len(choice.values)]
		if labels[choice.key] == absent {
			delete(labels, choice.key)
		}
		number /= len(choice.values)
	}
	return number == 0
}

// labelChoices returns the open labels that the shape reads, by key.
func (c *Cluster) labelChoices(shape *Shape, known map[string]string, open func(string) ([]corev1.NodeSelectorRequirement, bool)) (choices []labelChoice) {
	asked := c.labelsAsked(shape)
	for _, key := range slices.Sorted(maps.Keys(asked)) {
		if _, has := known[key]; has {
			continue
		}
		bounds, isOpen := open(key)
		if !isOpen {
			continue
		}
		if value, selected := shape.Class.nodeSelector[key]; selected {
			bounds = append(slices.Clone(bounds), corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
		}
		if values := representativeValues(key, asked[key], bounds); len(values) > 0 {
			choices = append(choices, labelChoice{key, values})
		}
	}
	return choices
}

// labelsAsked returns every requirement that the shape and its volumes put on a node's labels, by key.
func (c *Cluster) labelsAsked(shape *Shape) map[string][]corev1.NodeSelectorRequirement {
	asked := map[string][]corev1.NodeSelectorRequirement{}
	ask := func(key string, values ...string) {
		asked[key] = append(asked[key], corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values})
	}
	askAll := func(selector *corev1.NodeSelector) {
		for _, requirement := range requirementsOf(selector) {
			asked[requirement.Key] = append(asked[requirement.Key], requirement)
		}
	}
	for key, value := range shape.Class.nodeSelector {
		ask(key, value)
	}
	askAll(shape.Class.required.selector)
	for _, pin := range shape.Demand.Pins() {
		askAll(pin)
	}
	plan := c.planOf(shape)
	for _, v := range plan.bound {
		askAll(v.Affinity)
	}
	for _, rule := range plan.zones {
		ask(rule.key, rule.values...)
	}
	for _, claim := range plan.unbound {
		if claim.class != nil {
			askAll(claim.class.Topology)
		}
		for _, v := range claim.volumes {
			askAll(v.Affinity)
		}
	}
	return asked
}

// representativeValues returns values within the bounds, one for each set of the asked requirements that can be met together.
func representativeValues(key string, asked, bounds []corev1.NodeSelectorRequirement) (values []string) {
	var candidates []string
	for _, requirement := range slices.Concat(asked, bounds) {
		candidates = append(candidates, requirement.Values...)
		if requirement.Operator == corev1.NodeSelectorOpGt || requirement.Operator == corev1.NodeSelectorOpLt {
			for _, text := range requirement.Values {
				if bound, err := strconv.ParseInt(text, 10, 64); err == nil {
					candidates = append(candidates, strconv.FormatInt(bound+1, 10), strconv.FormatInt(bound-1, 10))
				}
			}
		}
	}
	within, tests := allOf(bounds...), make([]*selection, len(asked))
	for i, requirement := range asked {
		tests[i] = allOf(requirement)
	}
	seen := map[string]bool{}
	for _, value := range append(distinct(candidates), templateName, absent) {
		labels := map[string]string{key: value}
		if value == absent {
			labels = nil
		}
		if !within.matches("", labels) {
			continue
		}
		var met []byte
		for _, test := range tests {
			met = strconv.AppendBool(met, test.matches("", labels))
		}
		if !seen[string(met)] {
			seen[string(met)], values = true, append(values, value)
		}
	}
	return values
}

func allOf(requirements ...corev1.NodeSelectorRequirement) *selection {
	if len(requirements) == 0 {
		return &selection{}
	}
	return &selection{selector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: requirements}}}}
}

func requirementsOf(selector *corev1.NodeSelector) (all []corev1.NodeSelectorRequirement) {
	if selector != nil {
		for _, term := range selector.NodeSelectorTerms {
			all = append(all, term.MatchExpressions...)
		}
	}
	return all
}
