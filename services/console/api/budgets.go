package api

import "time"

// Budgets answers /budgets. It has an item for each resource of each budget that is in force.
type Budgets struct {
	List[Budget]
	Timezone string `json:"timezone"`
	// Through is how far the ledger has counted.
	Through time.Time `json:"through,omitzero"`
	// LedgerError says why the ledger cannot be read. All figures are then the last known.
	LedgerError string   `json:"ledgerError,omitempty"`
	Notes       []string `json:"notes"`
}

// Budget is one resource of a budget, in its current period.
type Budget struct {
	Name  string `json:"name"`
	Queue string `json:"queue"`
	Per   string `json:"per"`
	// Period is absent for a budget between two dates. Renews is false if End is the end of the budget.
	Period   string    `json:"period,omitempty"`
	Start    time.Time `json:"start"`
	End      time.Time `json:"end"`
	Renews   bool      `json:"renews"`
	Resource string    `json:"resource"`
	// Hours are of one core, byte or device.
	Hours float64 `json:"hours"`
	// Use has the users asked for, or those who have used most. Without any, as for a whole queue, it has one item with no user.
	Use []BudgetUse `json:"use"`
	// Users counts those who have used some of a budget per user, and SpentUsers those who have used it up.
	Users      int `json:"users,omitzero"`
	SpentUsers int `json:"spentUsers,omitzero"`
}

// BudgetState says how far a budget is used.
type BudgetState string

// The states.
const (
	BudgetOpen        BudgetState = "Open"
	BudgetNearlySpent BudgetState = "NearlySpent"
	BudgetSpent       BudgetState = "Spent"
	// BudgetUnknown is one that was open when last known, while the ledger cannot be read.
	BudgetUnknown BudgetState = "Unknown"
)

// BudgetUse is what a queue or a user has used.
type BudgetUse struct {
	User string `json:"user,omitempty"`
	// The hours are absent if they are not known.
	UsedHours *float64    `json:"usedHours,omitzero"`
	LeftHours *float64    `json:"leftHours,omitzero"`
	State     BudgetState `json:"state"`
	// LastKnown is true if the figure is the one kept in Kubernetes, and the ledger has less or cannot be read.
	LastKnown bool `json:"lastKnown,omitzero"`
}
