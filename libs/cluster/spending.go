package cluster

import "time"

// Where the spending of budgets is stored: a ConfigMap in Tidemark's namespace, its key, and the version of its format.
const (
	SpendingName   = "tidemark-spending"
	SpendingKey    = "spending.json.gz"
	SpendingFormat = "1"
)

// MaxSpendingBytes bounds a Spending in JSON, which must fit one record.
const MaxSpendingBytes = 1000 << 10

// WarnAtPercent is how much of a budget is used when people are told.
const WarnAtPercent = 80

// Spending is the last known figures of the budgets that are spent, or nearly. They are in Kubernetes,
// so that they hold from the first decision on, whatever becomes of NATS and Redis.
type Spending struct {
	Budgets []BudgetSpending `json:"budgets,omitempty"`
}

// BudgetSpending is one resource of one budget, for one period.
type BudgetSpending struct {
	Name     string `json:"name"`
	Queue    string `json:"queue"`
	PerUser  bool   `json:"perUser,omitempty"`
	Resource string `json:"resource"`
	// Start and End bound the period. The figures are void from End on.
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Seconds has what each user had used when it was last written, if that is WarnAtPercent or more. A budget of the whole queue has only the user "".
	Seconds map[string]float64 `json:"seconds"`
}
