package cluster

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DisruptionBudget is a PodDisruptionBudget.
type DisruptionBudget struct {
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
