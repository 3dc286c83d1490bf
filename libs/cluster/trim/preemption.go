package trim

import (
	"strconv"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// DisruptionBudget trims a budget. The result shares its selector with budget.
func DisruptionBudget(budget *policyv1.PodDisruptionBudget) *cluster.DisruptionBudget {
	trimmed := &cluster.DisruptionBudget{Namespace: budget.Namespace, Name: budget.Name, Selector: budget.Spec.Selector}
	if budget.Status.ObservedGeneration >= budget.Generation {
		trimmed.Allowed = budget.Status.DisruptionsAllowed
	}
	return trimmed
}

// PriorityClass trims a priority class.
func PriorityClass(class *schedulingv1.PriorityClass) *cluster.PriorityClass {
	return &cluster.PriorityClass{Name: class.Name, Value: class.Value, AllowPreemption: allowPreemption(class.Annotations)}
}

func allowPreemption(annotations map[string]string) *bool {
	if text, has := annotations[yuniKornPrefix+"allow-preemption"]; has {
		if allow, err := strconv.ParseBool(strings.TrimSpace(text)); err == nil {
			return &allow
		}
	}
	return nil
}
