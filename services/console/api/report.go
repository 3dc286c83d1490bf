package api

import "github.com/tidemark-dev/tidemark/libs/ledger"

// Report answers /report.
type Report struct {
	ledger.Period
	Gaps  []ledger.Gap `json:"gaps"`
	Items []ReportRow  `json:"items"`
}

// ReportRow is what the pods of one user used.
type ReportRow struct {
	User            string             `json:"user"`
	ResourceSeconds map[string]float64 `json:"resourceSeconds"`
}
