package server

import (
	"net/http"
	"time"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

func (s *API) report(request *http.Request) (any, error) {
	if _, err := parameters(request, "by"); err != nil {
		return nil, err
	}
	year, month, _ := time.Now().UTC().Date()
	start := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	var sum ledger.Table
	coverage, err := s.ledger.Read(request.Context(), ledger.Query{Period: ledger.Period{Start: start, End: start.AddDate(0, 1, 0)}}, func(_ ledger.Period, table *ledger.Table) {
		sum.Fold(table, 1, func(key ledger.Key) (ledger.Key, bool) { return ledger.Key{User: key.User}, key.Kind == ledger.Pods })
	})
	if err != nil {
		return nil, refusal{http.StatusServiceUnavailable, err.Error()}
	}
	report := api.Report{Period: coverage.Period, Gaps: coverage.Gaps, Items: []api.ReportRow{}}
	for key, row := range sum.All() {
		item := api.ReportRow{User: key.User, ResourceSeconds: map[string]float64{}}
		for column, value := range row.All() {
			if column.Measure == ledger.Used {
				item.ResourceSeconds[column.Name] = value
			}
		}
		report.Items = append(report.Items, item)
	}
	return report, nil
}
