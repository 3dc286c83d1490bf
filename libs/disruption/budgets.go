// Package disruption finds the PodDisruptionBudgets that cover a pod.
package disruption

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
)

// Budgets is a cluster's PodDisruptionBudgets. The zero value has none.
type Budgets struct {
	byNamespace multimap.Lists[string, *Budget]
}

// Budget is a PodDisruptionBudget.
type Budget struct {
	Name string
	// Allowed is how many more pods may be disrupted. Whoever evicts one may lower it until the next Set.
	Allowed  int32
	selector labels.Selector
}

// Set takes in the budget whose key is namespace/name, or its deletion.
func (b *Budgets) Set(key string, object *cluster.DisruptionBudget) {
	namespace, name, _ := strings.Cut(key, "/")
	budgets := slices.DeleteFunc(b.byNamespace[namespace], func(old *Budget) bool { return old.Name == name })
	if object != nil {
		if selector, err := metav1.LabelSelectorAsSelector(object.Selector); err == nil {
			budgets = append(budgets, &Budget{name, object.Allowed, selector})
		}
	}
	if b.byNamespace == nil {
		b.byNamespace = multimap.Lists[string, *Budget]{}
	}
	b.byNamespace.Set(namespace, budgets)
}

// Covering returns the budgets that select the pod.
func (b *Budgets) Covering(pod *cluster.Pod) (budgets []*Budget) {
	for _, budget := range b.byNamespace[pod.Namespace] {
		if budget.selector.Matches(pod.Labels) {
			budgets = append(budgets, budget)
		}
	}
	return budgets
}
