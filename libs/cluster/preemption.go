package cluster

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Budget is a PodDisruptionBudget.
type Budget struct {
	Namespace string                `json:"namespace"`
	Name      string                `json:"name"`
	Selector  *metav1.LabelSelector `json:"selector,omitempty"`
	// Allowed is how many more pods may be disrupted. It is zero while the status is out of date.
	Allowed int32 `json:"allowed,omitempty"`
}

// PriorityClass is a PriorityClass.
type PriorityClass struct {
	Name  string `json:"name"`
	Value int32  `json:"value"`
	// AllowPreemption is YuniKorn's annotation of that name, or nil.
	AllowPreemption *bool `json:"allowPreemption,omitempty"`
}

// TrimBudget trims a budget. The result shares its selector with budget.
func TrimBudget(budget *policyv1.PodDisruptionBudget) *Budget {
	trimmed := &Budget{Namespace: budget.Namespace, Name: budget.Name, Selector: budget.Spec.Selector}
	if budget.Status.ObservedGeneration >= budget.Generation {
		trimmed.Allowed = budget.Status.DisruptionsAllowed
	}
	return trimmed
}

// TrimPriorityClass trims a priority class.
func TrimPriorityClass(class *schedulingv1.PriorityClass) *PriorityClass {
	return &PriorityClass{Name: class.Name, Value: class.Value, AllowPreemption: allowPreemption(class.Annotations)}
}

func allowPreemption(annotations map[string]string) *bool {
	if text, has := annotations[yuniKornPrefix+"allow-preemption"]; has {
		if allow, err := strconv.ParseBool(strings.TrimSpace(text)); err == nil {
			return &allow
		}
	}
	return nil
}

func isPinned(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	return mirror || owner != nil && owner.Kind == "DaemonSet"
}
