package api

import (
	"time"

	"github.com/tidemark-dev/tidemark/schemas"
)

// Wait answers /waits/{uid}. It is what a pod's own user may be told, so it names no other pod or user.
type Wait struct {
	View View `json:"view"`
	// Reason is absent for a pod that has a node.
	Reason schemas.Reason `json:"reason,omitempty"`
	// Never says that the pod cannot start until it, the configuration or the cluster's machines are changed. A stale view never says so.
	Never bool `json:"never,omitempty"`
	// Message is that of the pod's condition, where that is the only account of why it never starts.
	Message string `json:"message,omitempty"`
	// NotBefore is when the budget that stops the pod renews or ends.
	NotBefore time.Time `json:"notBefore,omitzero"`
	Line      *Line     `json:"line,omitempty"`
	// Due is when its node should be usable, and may be past. Troubled means that no pool is delivering nodes for it.
	Due      time.Time `json:"due,omitzero"`
	Troubled bool      `json:"troubled,omitempty"`
	// Limit is the quota that stops the pod, and Short names the resources of it that do.
	Limit schemas.Limit `json:"limit,omitzero"`
	Short []string      `json:"short,omitempty"`
	// Budgets holds those that the pod spends, or is stopped by.
	Budgets []Allowance `json:"budgets,omitempty"`
}

// Allowance is what one user has left of one resource of a budget. Its fields are those of Budget.
type Allowance struct {
	Name      string    `json:"name"`
	Per       string    `json:"per"`
	Resource  string    `json:"resource"`
	Hours     float64   `json:"hours"`
	LeftHours float64   `json:"leftHours"`
	End       time.Time `json:"end"`
	Renews    bool      `json:"renews"`
}
