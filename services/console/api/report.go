package api

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/tidemark-dev/tidemark/libs/ledger"
)

// ReportTimeout is how long the server works on one report.
const ReportTimeout = 45 * time.Second

// Report answers /report.
type Report struct {
	View View `json:"view"`
	// Period is what the figures are of. It is Asked, with each end moved to an edge of what the ledger stores.
	ledger.Period
	Asked    ledger.Period `json:"asked"`
	Timezone string        `json:"timezone"`
	// Through is how far the ledger has counted, and CountedSeconds how much of the period it has figures for.
	Through        time.Time    `json:"through,omitzero"`
	CountedSeconds float64      `json:"countedSeconds"`
	Gaps           []ledger.Gap `json:"gaps"`
	// Complete is false if a figure may be too low. Notes says why, and what else a reader must know.
	Complete bool     `json:"complete"`
	Notes    []string `json:"notes"`

	By      []string            `json:"by"`
	Filters map[string][]string `json:"filters,omitempty"`
	// Items are Tidemark's real pods, and Sum is their sum. It is absent if nothing is known of the period.
	Items []ReportRow `json:"items"`
	Total int         `json:"total"`
	Sum   *Figures    `json:"sum,omitempty"`
	// Overhead is the rest of the nodes, which is nobody's use. Its rows always name their pool.
	Overhead []ReportRow `json:"overhead"`
	Timeline []Interval  `json:"timeline"`
	// Bill is absent without prices.
	Bill *Bill `json:"bill,omitempty"`
}

// Unknown reports whether the ledger has nothing of the period, which is not to say that nothing was used.
func (r *Report) Unknown() bool { return r.Sum == nil }

// ReportRow has the names that the report is grouped by, even if they are empty, and no others.
type ReportRow struct {
	Kind      ledger.Kind `json:"kind"`
	Month     *string     `json:"month,omitzero"`
	Day       *string     `json:"day,omitzero"`
	Queue     *string     `json:"queue,omitzero"`
	User      *string     `json:"user,omitzero"`
	Group     *string     `json:"group,omitzero"`
	Namespace *string     `json:"namespace,omitzero"`
	Pool      *string     `json:"pool,omitzero"`
	Model     *string     `json:"model,omitzero"`
	Figures
}

// Seconds has seconds of one core, byte or device, by resource.
type Seconds map[string]float64

// Figures are what the ledger measures.
type Figures struct {
	ResourceSeconds   Seconds `json:"resourceSeconds"`
	GuaranteedSeconds Seconds `json:"guaranteedSeconds,omitempty"`
	BorrowedSeconds   Seconds `json:"borrowedSeconds,omitempty"`
	IdleSeconds       Seconds `json:"idleSeconds,omitempty"`
	LostSeconds       Seconds `json:"lostSeconds,omitempty"`
	NodeSeconds       float64 `json:"nodeSeconds"`
	WaitingSeconds    float64 `json:"waitingSeconds"`
	Starts            float64 `json:"starts"`
	Preemptions       float64 `json:"preemptions"`
	Cost              *Cost   `json:"cost,omitzero"`
	// GPUMeasuredSeconds is the part of ResourceSeconds for which it is known how busy an accelerator was, and GPUIdleSeconds
	// the part of that in which it was idle. A resource is in both or, if it was never measured, in neither.
	GPUMeasuredSeconds Seconds `json:"gpuMeasuredSeconds,omitempty"`
	GPUIdleSeconds     Seconds `json:"gpuIdleSeconds,omitempty"`
}

// Cost is a row's part of the bill.
type Cost struct {
	// Direct is the cost of the row's own share of nodes.
	Direct Money `json:"direct"`
	// IdleShare is an item's share of its pools' overhead. For overhead it is negative: what was passed on to items.
	IdleShare Money `json:"idleShare"`
	Total     Money `json:"total"`
	// UnpricedNodeSeconds is the row's time on nodes without a price, which Total lacks.
	UnpricedNodeSeconds float64 `json:"unpricedNodeSeconds,omitzero"`
}

// Bill is what all nodes cost, whatever the filters.
type Bill struct {
	Currency string     `json:"currency"`
	Total    Money      `json:"total"`
	Unpriced []Unpriced `json:"unpriced"`
}

// Unpriced is the time of some nodes that no price covers.
type Unpriced struct {
	Pool         string  `json:"pool"`
	InstanceType string  `json:"instanceType"`
	NodeSeconds  float64 `json:"nodeSeconds"`
}

// Interval is a stored day or hour, with what took up the nodes in it.
type Interval struct {
	ledger.Period
	Guaranteed  Seconds `json:"guaranteed,omitempty"`
	Borrowed    Seconds `json:"borrowed,omitempty"`
	Warm        Seconds `json:"warm,omitempty"`
	Others      Seconds `json:"others,omitempty"`
	Unrequested Seconds `json:"unrequested,omitempty"`
}

// Money is in cents, so that sums are exact. In JSON it is a number with two decimals.
type Money int64

func (m Money) String() string {
	if m < 0 {
		return "-" + (-m).String()
	}
	return fmt.Sprintf("%d.%02d", m/100, m%100)
}

// MarshalJSON implements json.Marshaler.
func (m Money) MarshalJSON() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (m *Money) UnmarshalJSON(text []byte) error {
	amount, err := strconv.ParseFloat(string(text), 64)
	*m = Money(math.Round(amount * 100))
	return err
}
