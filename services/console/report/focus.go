package report

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

const (
	// DefaultAccount is the BillingAccountId of a cluster that is given no name.
	DefaultAccount = "tidemark"

	focusTime = "2006-01-02T15:04:05Z"
	tagPrefix = "tidemark.dev/"
)

// CheckFOCUS says why a report cannot be written in FOCUS' columns, which have no way to say that a cost is not known.
func CheckFOCUS(r *api.Report) error {
	switch {
	case r.Unknown():
		return errors.New(strings.Join(r.Notes, " "))
	case r.Bill == nil:
		return errors.New("every row of FOCUS has a cost, and there are no prices: add prices to tidemark.yaml, or take the format csv")
	case len(r.Notes) > 0 && !slices.ContainsFunc(slices.Concat(r.Items[:min(1, len(r.Items))], r.Overhead), isCharge):
		return errors.New("there is no charge in this period. " + strings.Join(r.Notes, " "))
	}
	return nil
}

// isCharge is false for overhead that was passed on to items.
func isCharge(row api.ReportRow) bool {
	return row.Kind == ledger.Pods || costOf(&row).Total != 0 || costOf(&row).UnpricedNodeSeconds > 0
}

// WriteFOCUS writes CSV with the columns of the FinOps Open Cost and Usage Specification 1.2.
// It is for programs, so names are as they are. An empty field is null.
func WriteFOCUS(to io.Writer, r *api.Report, account string) error {
	if err := CheckFOCUS(r); err != nil {
		return err
	}
	out, fields := csv.NewWriter(to), focusFields(r, cmp.Or(strings.TrimSpace(account), DefaultAccount))
	cells := make([]string, len(fields)+1)
	for at, f := range fields {
		cells[at] = f.title
	}
	cells[len(fields)] = "x_Notes"
	// A failed write fails all later ones, and Error returns it.
	_ = out.Write(cells)
	cells[len(fields)] = strings.Join(r.Notes, " ")
	for _, rows := range [][]api.ReportRow{r.Items, r.Overhead} {
		for i := range rows {
			if !isCharge(rows[i]) {
				continue
			}
			for at, f := range fields {
				cells[at] = f.value(&rows[i])
			}
			_ = out.Write(cells)
			cells[len(fields)] = ""
		}
	}
	out.Flush()
	return out.Error()
}

func focusFields(r *api.Report, account string) []field {
	zone, units := zoneOf(r), unitsOf(r)
	always := func(value string) func(*api.ReportRow) string { return func(*api.ReportRow) string { return value } }
	cost := func(row *api.ReportRow) string { return costOf(row).Total.String() }
	nodeHours := func(row *api.ReportRow) string { return exact(row.NodeSeconds / secondsPerHour) }
	queue := func(row *api.ReportRow) string { return nameOf(row, byQueue) }
	hours := func(measure int) func(*api.ReportRow) string {
		return func(row *api.ReportRow) string {
			byResource := map[string]json.Number{}
			for _, u := range units {
				if hours := u.hours(*secondsOf(&row.Figures)[measure]); hours > 0 || measure == gpuIdle && row.GPUMeasuredSeconds[u.resource] > 0 {
					byResource[u.resource] = json.Number(exact(hours))
				}
			}
			return keyValues(byResource)
		}
	}
	return []field{
		{"BilledCost", cost},
		{"BillingAccountId", always(account)},
		{"BillingAccountName", always(account)},
		{"BillingCurrency", always(r.Bill.Currency)},
		{"BillingPeriodEnd", always(focusEnd(r.End))},
		{"BillingPeriodStart", always(r.Start.UTC().Format(focusTime))},
		{"ChargeCategory", always("Usage")},
		{"ChargeClass", always("")},
		{"ChargeDescription", describeCharge},
		{"ChargeFrequency", always("Usage-Based")},
		{"ChargePeriodEnd", func(row *api.ReportRow) string { return focusEnd(periodOf(r, row, zone).End) }},
		{"ChargePeriodStart", func(row *api.ReportRow) string { return periodOf(r, row, zone).Start.UTC().Format(focusTime) }},
		{"ConsumedQuantity", nodeHours},
		{"ConsumedUnit", always("Node-Hours")},
		{"ContractedCost", cost},
		{"EffectiveCost", cost},
		{"InvoiceIssuerName", always("Tidemark")},
		{"ListCost", cost},
		{"PricingQuantity", nodeHours},
		{"PricingUnit", always("Node-Hours")},
		{"ProviderName", always("Tidemark")},
		{"PublisherName", always("Tidemark")},
		{"ServiceCategory", always("Compute")},
		{"ServiceName", always("Kubernetes")},
		{"ServiceSubcategory", always("Containers")},
		{"SubAccountId", queue},
		{"SubAccountName", queue},
		{"Tags", tagsOf},
		{"x_Kind", func(row *api.ReportRow) string { return string(row.Kind) }},
		{"x_DirectCost", func(row *api.ReportRow) string { return costOf(row).Direct.String() }},
		{"x_IdleShareCost", func(row *api.ReportRow) string { return costOf(row).IdleShare.String() }},
		{"x_UnpricedNodeHours", func(row *api.ReportRow) string { return exact(costOf(row).UnpricedNodeSeconds / secondsPerHour) }},
		{"x_UsedHours", hours(used)},
		{"x_BorrowedHours", hours(borrowed)},
		{"x_IdleHours", hours(idle)},
		{"x_LostHours", hours(lost)},
		{"x_WaitingHours", func(row *api.ReportRow) string { return exact(row.WaitingSeconds / secondsPerHour) }},
		{"x_Complete", always(strconv.FormatBool(r.Complete))},
		{"x_GpuMeasuredHours", hours(gpuMeasured)},
		{"x_GpuIdleHours", hours(gpuIdle)},
	}
}

// focusEnd rounds up, since an end is exclusive and has whole seconds.
func focusEnd(end time.Time) string { return end.Add(time.Second - 1).UTC().Format(focusTime) }

func describeCharge(row *api.ReportRow) string {
	if row.Kind == ledger.Pods {
		return "What pods requested of the nodes, and their share of the rest"
	}
	return "Node time that no pod bears: " + cmp.Or(kindTitles[row.Kind], string(row.Kind))
}

func tagsOf(row *api.ReportRow) string {
	tags := map[string]string{}
	for _, dimension := range Filters {
		if name := nameOf(row, dimension); name != "" {
			tags[tagPrefix+dimension] = name
		}
	}
	return keyValues(tags)
}

// keyValues is FOCUS' key-value format, or null.
func keyValues[V ~string](values map[string]V) string {
	if len(values) == 0 {
		return ""
	}
	text, _ := json.Marshal(values) // Text and finite numbers cannot fail it.
	return string(text)
}
