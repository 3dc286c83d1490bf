package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// NoName stands for an empty name.
const NoName = "(none)"

var kindTitles = map[ledger.Kind]string{ledger.Warm: "warm seats", ledger.Others: "other schedulers", ledger.Unrequested: "unrequested"}

// Sheet is a table for people, as the terminal and the page both show it. Its cells are not escaped.
type Sheet struct {
	// Names is the number of columns at the left that hold names. The rest hold figures.
	Names  int
	Header []Heading
	Rows   [][]string
	Total  []string
}

// Heading is that of a column. A part says more of the column before it.
type Heading struct {
	Title string
	Part  bool
}

type column struct {
	Heading
	cell func(*api.Figures) string
}

// Layout is a report laid out for people.
type Layout struct {
	// Title and Scope say what it is of.
	Title, Scope string
	// Use has the items, and Rest the overhead.
	Use, Rest Sheet
	// Summary has sentences on waiting, preemption, the bill and idle GPUs.
	Summary []string
}

// Width says how many figures get a column.
type Width int

// The widths.
const (
	// Narrow fits a terminal.
	Narrow Width = iota
	// Printed adds starts, preemptions and the work that they lost.
	Printed
	// Wide adds every resource.
	Wide
)

// Lay lays out the first rows of a report.
func Lay(r *api.Report, width Width, maxRows int) Layout {
	zone := zoneOf(r)
	l := Layout{Title: describePeriod(r.Asked, zone), Scope: scopeOf(r, zone)}
	if r.Unknown() {
		return l
	}
	units, overhead := unitsOf(r), sumOf(r.Overhead, r.Bill != nil)
	if width < Wide {
		units = upTo(memory, units)
	}
	l.Use = sheetOf(r.Items[:min(len(r.Items), maxRows)], r.Sum, r.By, useColumns(r, units, width))
	l.Rest = sheetOf(r.Overhead[:min(len(r.Overhead), maxRows)], overhead, overheadNames(r), overheadColumns(r, overhead, units))
	l.Summary = append(summaryOf(r, overhead, upTo(cores, units)), gpuUseSummary(r, upTo(accelerators, units))...)
	return l
}

func zoneOf(r *api.Report) *time.Location {
	zone, _ := loadZone(r.Timezone)
	return cmp.Or(zone, time.UTC)
}

func scopeOf(r *api.Report, zone *time.Location) string {
	parts := []string{"Times are in " + zone.String()}
	if r.Contains(r.Through) {
		parts = append(parts, "Counted up to "+clockIn(r.Through, zone))
	}
	for _, filter := range Filters {
		if values := r.Filters[filter]; values != nil {
			parts = append(parts, fmt.Sprintf("Only %s %s", filter, cmp.Or(strings.Join(values, " or "), NoName)))
		}
	}
	return strings.Join(parts, ". ") + "."
}

const kindColumn = "kind"

// overheadNames leaves out the names that no row has, such as the user.
func overheadNames(r *api.Report) []string {
	return append([]string{kindColumn, byPool}, slices.DeleteFunc(slices.Clone(r.By), func(dimension string) bool {
		return dimension == byPool || !slices.ContainsFunc(r.Overhead, func(row api.ReportRow) bool { return nameOf(&row, dimension) != "" })
	})...)
}

func sheetOf(rows []api.ReportRow, sum *api.Figures, names []string, columns []column) Sheet {
	sheet := Sheet{Names: len(names), Total: make([]string, len(names))}
	sheet.Total[0] = "Total"
	for _, name := range names {
		sheet.Header = append(sheet.Header, Heading{Title: name})
	}
	for _, c := range columns {
		sheet.Header, sheet.Total = append(sheet.Header, c.Heading), append(sheet.Total, c.cell(sum))
	}
	for at := range rows {
		cells := make([]string, 0, len(sheet.Header))
		for _, name := range names {
			if name == kindColumn {
				cells = append(cells, cmp.Or(kindTitles[rows[at].Kind], string(rows[at].Kind)))
			} else {
				cells = append(cells, cmp.Or(nameOf(&rows[at], name), NoName))
			}
		}
		for _, c := range columns {
			cells = append(cells, c.cell(&rows[at].Figures))
		}
		sheet.Rows = append(sheet.Rows, cells)
	}
	return sheet
}

// hoursColumn has as many decimals as suit the mean of some rows.
func hoursColumn(heading Heading, mean float64, hours func(*api.Figures) float64) column {
	return column{heading, func(f *api.Figures) string { return rounded(hours(f), decimalsFor(mean)) }}
}

func useColumns(r *api.Report, units []unit, width Width) (columns []column) {
	rows := float64(max(1, len(r.Items)))
	for _, u := range units {
		add := func(heading Heading, measure int) {
			columns = append(columns, hoursColumn(heading, u.hours(r.Sum.ResourceSeconds)/rows, func(f *api.Figures) float64 { return u.hours(*secondsOf(f)[measure]) }))
		}
		add(Heading{Title: u.title()}, used)
		if u.rank <= cores || width == Wide && u.rank == memory {
			add(Heading{"borrowed", true}, borrowed)
			add(Heading{"idle", true}, idle)
		}
		if isMeasured(r, u) {
			columns = append(columns, gpuUseColumns(u, u.hours(r.Sum.ResourceSeconds)/rows, "?")...)
		}
		if width == Wide && u.rank <= memory || width == Printed && u == units[0] {
			add(Heading{"lost", true}, lost)
		}
	}
	columns = append(columns, hoursColumn(Heading{Title: "hours waited"}, r.Sum.WaitingSeconds/secondsPerHour/rows, func(f *api.Figures) float64 { return f.WaitingSeconds / secondsPerHour }))
	if width > Narrow {
		columns = append(columns,
			column{Heading{Title: "starts"}, func(f *api.Figures) string { return decimal(f.Starts, 0) }},
			column{Heading{Title: "preempted"}, func(f *api.Figures) string { return decimal(f.Preemptions, 0) }})
	}
	if r.Bill == nil {
		return columns
	}
	return append(columns,
		moneyColumn(Heading{Title: "cost " + r.Bill.Currency}, func(c *api.Cost) api.Money { return c.Total }),
		moneyColumn(Heading{"idle share", true}, func(c *api.Cost) api.Money { return c.IdleShare }))
}

func overheadColumns(r *api.Report, sum *api.Figures, units []unit) (columns []column) {
	rows := float64(max(1, len(r.Overhead)))
	for _, u := range units {
		columns = append(columns, hoursColumn(Heading{Title: u.title()}, u.hours(sum.ResourceSeconds)/rows, func(f *api.Figures) float64 { return u.hours(f.ResourceSeconds) }))
		if isMeasuredInOverhead(r, u) {
			// Most overhead has no pod that could use a GPU, so nothing is in question.
			columns = append(columns, gpuUseColumns(u, u.hours(sum.ResourceSeconds)/rows, "-")...)
		}
	}
	columns = append(columns, hoursColumn(Heading{Title: "node-hours"}, sum.NodeSeconds/secondsPerHour/rows, func(f *api.Figures) float64 { return f.NodeSeconds / secondsPerHour }))
	if r.Bill == nil {
		return columns
	}
	return append(columns,
		moneyColumn(Heading{Title: "cost " + r.Bill.Currency}, func(c *api.Cost) api.Money { return c.Direct }),
		moneyColumn(Heading{"not shared", true}, func(c *api.Cost) api.Money { return c.Total }))
}

func moneyColumn(heading Heading, amount func(*api.Cost) api.Money) column {
	return column{heading, func(f *api.Figures) string {
		cost := cmp.Or(f.Cost, &api.Cost{})
		return priceTag(amount(cost), cost)
	}}
}

// priceTag keeps a cost that lacks some nodes from passing for the whole.
func priceTag(amount api.Money, cost *api.Cost) string {
	switch {
	case cost.UnpricedNodeSeconds == 0:
		return grouped(amount.String())
	case cost.Direct == 0 && amount == 0:
		return "no price"
	}
	return ">" + grouped(amount.String())
}

func summaryOf(r *api.Report, overhead *api.Figures, units []unit) []string {
	waited := r.Sum.WaitingSeconds / secondsPerHour
	pods := fmt.Sprintf("%s started, and pods waited %s hours in all.", countOf(r.Sum.Starts, "pod"), rounded(waited, decimalsFor(waited)))
	var work []string
	for _, u := range units {
		if hours := u.hours(r.Sum.LostSeconds); hours > 0 {
			work = append(work, rounded(hours, decimalsFor(hours))+" "+u.title())
		}
	}
	switch {
	case len(work) > 0:
		pods += fmt.Sprintf(" %s lost %s.", countOf(r.Sum.Preemptions, "preemption"), strings.Join(work, " and "))
	case r.Sum.Preemptions > 0:
		pods += fmt.Sprintf(" %s lost no work.", countOf(r.Sum.Preemptions, "preemption"))
	default:
		pods += " None was preempted."
	}
	if r.Bill == nil {
		return []string{pods}
	}
	money := func(amount api.Money) string { return grouped(amount.String()) + " " + r.Bill.Currency }
	nodes, cost := "The nodes", cmp.Or(r.Sum.Cost, &api.Cost{})
	if len(r.Bill.Unpriced) > 0 {
		nodes = "The nodes that have a price"
	}
	bill := fmt.Sprintf("%s cost %s: %s for what pods requested, %s as their idle share, and %s in pools that nobody used.",
		nodes, money(r.Bill.Total), money(cost.Direct), money(cost.IdleShare), money(overhead.Cost.Total))
	if len(r.Filters) > 0 {
		bill = fmt.Sprintf("%s cost %s in all, of which these rows bear %s.", nodes, money(r.Bill.Total), money(cost.Total+overhead.Cost.Total))
	}
	return []string{pods, bill}
}

func countOf(count float64, noun string) string {
	_, nouns, _ := strings.Cut(wording.Count(int64(count), noun), " ")
	return decimal(count, 0) + " " + nouns
}
