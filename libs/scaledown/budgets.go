package scaledown

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// Budgets is a cluster's PodDisruptionBudgets. The zero value has none.
type Budgets struct{ byNamespace map[string][]budget }

type budget struct {
	name     string
	selector labels.Selector
	spent    bool
}

// Set takes in the budget whose key is namespace/name, or its deletion.
func (b *Budgets) Set(key string, object *cluster.Budget) {
	namespace, name, _ := strings.Cut(key, "/")
	budgets := slices.DeleteFunc(b.byNamespace[namespace], func(old budget) bool { return old.name == name })
	if object != nil {
		if selector, err := metav1.LabelSelectorAsSelector(object.Selector); err == nil {
			budgets = append(budgets, budget{name, selector, object.Allowed <= 0})
		}
	}
	if b.byNamespace == nil {
		b.byNamespace = map[string][]budget{}
	}
	if b.byNamespace[namespace] = budgets; len(budgets) == 0 {
		delete(b.byNamespace, namespace)
	}
}

// cover reports whether a budget selects the pod, and names the first that allows no eviction.
func (b *Budgets) cover(pod *cluster.Pod) (covered bool, spent string) {
	for _, candidate := range b.byNamespace[pod.Namespace] {
		if candidate.selector.Matches(pod.Labels) {
			if covered = true; candidate.spent && (spent == "" || candidate.name < spent) {
				spent = candidate.name
			}
		}
	}
	return covered, spent
}
