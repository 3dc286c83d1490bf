package scheduling

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// protections holds what makes a pod the last choice of victim, though never an impossible one.
type protections struct {
	budgets map[string][]*budget
	// sparedClasses holds the priority classes that say allow-preemption: "false".
	sparedClasses map[string]bool
}

// budget is a PodDisruptionBudget. allowed is lowered for each victim until its status catches up.
type budget struct {
	name     string
	selector labels.Selector
	allowed  int32
}

func (p *protections) setBudget(key string, object *cluster.Budget) {
	namespace, name, _ := strings.Cut(key, "/")
	budgets := slices.DeleteFunc(p.budgets[namespace], func(b *budget) bool { return b.name == name })
	if object != nil {
		if selector, err := metav1.LabelSelectorAsSelector(object.Selector); err == nil {
			budgets = append(budgets, &budget{name, selector, object.Allowed})
		}
	}
	if p.budgets[namespace] = budgets; len(budgets) == 0 {
		delete(p.budgets, namespace)
	}
}

func (p *protections) setPriorityClass(name string, class *cluster.PriorityClass) {
	if class != nil && class.AllowPreemption != nil && !*class.AllowPreemption {
		p.sparedClasses[name] = true
	} else {
		delete(p.sparedClasses, name)
	}
}

func (p *protections) budgetsOf(pod *cluster.Pod) (budgets []*budget) {
	for _, b := range p.budgets[pod.Namespace] {
		if b.selector.Matches(pod.Labels) {
			budgets = append(budgets, b)
		}
	}
	return budgets
}

func (p *protections) asksToBeSpared(pod *cluster.Pod) bool {
	if pod.AllowPreemption != nil {
		return !*pod.AllowPreemption
	}
	return p.sparedClasses[pod.PriorityClass]
}
