package schemas

import "time"

// NameBudgetReached is the event that carries BudgetReached.
const NameBudgetReached Name = "budget.reached"

// BudgetReached says that a queue, or one of its users, has used 80% or all of a budget's hours of one resource.
type BudgetReached struct {
	Budget string `json:"budget"`
	Queue  string `json:"queue"`
	// User is absent for a budget of the whole queue.
	User     string `json:"user,omitempty"`
	Resource string `json:"resource"`
	// Percent is 80 or 100. At 100, no further pod is admitted that is charged the resource.
	Percent int `json:"percent"`
	// Hours and UsedHours are of one core, byte or device.
	Hours       float64   `json:"hours"`
	UsedHours   float64   `json:"usedHours"`
	PeriodStart time.Time `json:"periodStart"`
	PeriodEnd   time.Time `json:"periodEnd"`
	// Renews is false if the budget ends with this period.
	Renews bool `json:"renews"`
}

// EventName implements Data.
func (BudgetReached) EventName() Name { return NameBudgetReached }
