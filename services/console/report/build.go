package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// MaxRows bounds the memory of one report. Whoever feeds a Builder gives up once it has more.
const MaxRows = 100_000

// Builder makes one report. It holds its rows, and never more than one of the ledger's tables.
type Builder struct {
	query Query
	// settings is nil if the configuration is not known, and biller is nil without prices.
	settings *config.Settings
	biller   *biller
	report   api.Report
	// span is the day, month or whole period that open has the rows of.
	span ledger.Period
	open *ledger.Table
	// overhang is how far a table has reached out of the day or month that it was counted in.
	overhang time.Duration
}

// NewBuilder takes nil for settings that are not known.
func NewBuilder(query Query, settings *config.Settings) *Builder {
	b := &Builder{query: query, settings: settings, open: &ledger.Table{}, report: api.Report{
		Asked: query.period, Timezone: query.zone.String(), By: query.by, Filters: map[string][]string{},
		Items: []api.ReportRow{}, Overhead: []api.ReportRow{}, Timeline: []api.Interval{},
	}}
	for at, values := range query.filters {
		if values != nil {
			b.report.Filters[Filters[at]] = values
		}
	}
	if settings != nil && len(settings.Prices) > 0 {
		b.biller = newBiller(&b.query, settings)
	}
	return b
}

// Add takes the tables in order.
func (b *Builder) Add(period ledger.Period, table *ledger.Table) {
	if !b.span.Contains(period.Middle()) {
		b.closeSpan()
		b.span = b.query.spanAt(period.Middle())
	}
	asked := period.Within(b.query.period)
	b.overhang = max(b.overhang, b.span.Start.Sub(asked.Start), asked.End.Sub(b.span.End))
	b.open.Fold(table, 1, func(key ledger.Key) (ledger.Key, bool) { return b.query.rowOf(key), b.query.wants(&key) })
	b.report.Timeline = append(b.report.Timeline, b.intervalOf(period, table))
	if b.biller != nil {
		b.biller.add(period.Middle(), table)
	}
}

// Rows counts those that the report has so far.
func (b *Builder) Rows() int { return len(b.report.Items) + len(b.report.Overhead) + b.open.Len() }

func (b *Builder) intervalOf(period ledger.Period, table *ledger.Table) api.Interval {
	var kinds ledger.Table
	kinds.Fold(table, 1, func(key ledger.Key) (ledger.Key, bool) { return ledger.Key{Kind: key.Kind}, b.query.wants(&key) })
	of := func(kind ledger.Kind) api.Figures { return figuresOf(kind, kinds.Row(ledger.Key{Kind: kind})) }
	pods := of(ledger.Pods)
	return api.Interval{
		Period: inUTC(period), Guaranteed: pods.GuaranteedSeconds, Borrowed: pods.BorrowedSeconds,
		Warm: of(ledger.Warm).ResourceSeconds, Others: of(ledger.Others).ResourceSeconds, Unrequested: of(ledger.Unrequested).ResourceSeconds,
	}
}

func inUTC(period ledger.Period) ledger.Period {
	return ledger.Period{Start: period.Start.UTC(), End: period.End.UTC()}
}

func (b *Builder) closeSpan() {
	var costs map[ledger.Key]*api.Cost
	if b.biller != nil {
		costs = b.biller.settle()
	}
	start := b.span.Start.In(b.query.zone)
	day, month := start.Format(time.DateOnly), start.Format(monthLayout)
	for key, figures := range b.open.All() {
		row := api.ReportRow{Kind: key.Kind, Figures: figuresOf(key.Kind, figures)}
		if b.biller != nil {
			row.Cost = cmp.Or(costs[key], &api.Cost{})
		}
		parts := partsOf(&key)
		for at, name := range append(parts[:], &day, &month) {
			if slices.Contains(b.query.by, Dimensions[at]) || Dimensions[at] == byPool && key.Kind != ledger.Pods {
				*namesOf(&row)[at] = name
			}
		}
		if key.Kind == ledger.Pods {
			b.report.Items = append(b.report.Items, row)
		} else {
			b.report.Overhead = append(b.report.Overhead, row)
		}
	}
	b.open = &ledger.Table{}
}

// Finish returns the report, given what the reading of the ledger covered.
func (b *Builder) Finish(coverage ledger.Coverage, now time.Time) *api.Report {
	b.closeSpan()
	r := &b.report
	r.Period, r.Through, r.Total = inUTC(coverage.Period), coverage.Through.UTC(), len(r.Items)
	r.Gaps = pastGaps(coverage, now)
	r.CountedSeconds = counted(coverage).Seconds()
	if r.CountedSeconds > 0 || len(r.Items)+len(r.Overhead) > 0 {
		r.Sum = sumOf(r.Items, b.biller != nil)
		if b.biller != nil {
			r.Bill = b.biller.bill()
		}
	}
	lead := unitsOf(r)[0].resource
	sortRows(r.Items, r.By, lead)
	sortRows(r.Overhead, append(slices.Clone(r.By), byPool), lead)
	b.writeNotes(now)
	return r
}

// sortRows puts the largest first within each day and kind.
func sortRows(rows []api.ReportRow, by []string, lead string) {
	type ranked struct {
		row       api.ReportRow
		span      string
		cost, use float64
	}
	all, order := make([]ranked, len(rows)), make([]*ranked, len(rows))
	for at := range rows {
		row := &rows[at]
		all[at], order[at] = ranked{row: *row, span: nameOf(row, byMonth) + nameOf(row, byDay), use: row.ResourceSeconds[lead]}, &all[at]
		if row.Cost != nil {
			all[at].cost = float64(max(row.Cost.Total, row.Cost.Direct))
		}
	}
	slices.SortFunc(order, func(a, b *ranked) int {
		// Backward, the kinds are warm, unrequested and others.
		found := cmp.Or(cmp.Compare(a.span, b.span), cmp.Compare(b.row.Kind, a.row.Kind), cmp.Compare(b.cost, a.cost), cmp.Compare(b.use, a.use))
		for at := 0; found == 0 && at < len(by); at++ {
			found = cmp.Compare(nameOf(&a.row, by[at]), nameOf(&b.row, by[at]))
		}
		return found
	})
	for at, r := range order {
		rows[at] = r.row
	}
}

// storedPrecision is the relative error of a stored figure. A difference below it is no use that was borrowed.
const storedPrecision = 2e-7

func figuresOf(kind ledger.Kind, row ledger.Row) api.Figures {
	f := api.Figures{ResourceSeconds: api.Seconds{}}
	for column, value := range row.All() {
		switch column.Measure {
		case ledger.Used:
			addTo(&f.ResourceSeconds, column.Name, value)
		case ledger.Guaranteed:
			addTo(&f.GuaranteedSeconds, column.Name, value)
		case ledger.Idle:
			addTo(&f.IdleSeconds, column.Name, value)
		case ledger.Lost:
			addTo(&f.LostSeconds, column.Name, value)
		case ledger.GPUMeasured:
			addTo(&f.GPUMeasuredSeconds, column.Name, value)
			addTo(&f.GPUIdleSeconds, column.Name, 0)
		case ledger.GPUIdle:
			addTo(&f.GPUIdleSeconds, column.Name, value)
		case ledger.NodeTime:
			f.NodeSeconds = thousandths(f.NodeSeconds + value)
		case ledger.Waiting:
			f.WaitingSeconds = thousandths(value)
		case ledger.Starts:
			f.Starts = math.Round(value)
		case ledger.Preemptions:
			f.Preemptions = math.Round(value)
		}
	}
	for resource, all := range f.ResourceSeconds {
		if rest := all - f.GuaranteedSeconds[resource]; kind == ledger.Pods && rest > all*storedPrecision {
			addTo(&f.BorrowedSeconds, resource, rest)
		}
	}
	return f
}

func thousandths(value float64) float64 { return math.Round(value*1000) / 1000 }

func addTo(seconds *api.Seconds, resource string, value float64) {
	if *seconds == nil {
		*seconds = api.Seconds{}
	}
	(*seconds)[resource] = thousandths((*seconds)[resource] + value)
}

// The figures that are by resource, as places in secondsOf.
const (
	used = iota
	guaranteed
	borrowed
	idle
	lost
	gpuMeasured
	gpuIdle
)

func secondsOf(f *api.Figures) [7]*api.Seconds {
	return [...]*api.Seconds{&f.ResourceSeconds, &f.GuaranteedSeconds, &f.BorrowedSeconds, &f.IdleSeconds, &f.LostSeconds, &f.GPUMeasuredSeconds, &f.GPUIdleSeconds}
}

func sumOf(rows []api.ReportRow, priced bool) *api.Figures {
	sum := &api.Figures{ResourceSeconds: api.Seconds{}}
	if priced {
		sum.Cost = &api.Cost{}
	}
	for at := range rows {
		row := &rows[at].Figures
		for measure, seconds := range secondsOf(row) {
			for resource, value := range *seconds {
				addTo(secondsOf(sum)[measure], resource, value)
			}
		}
		sum.NodeSeconds, sum.WaitingSeconds = thousandths(sum.NodeSeconds+row.NodeSeconds), thousandths(sum.WaitingSeconds+row.WaitingSeconds)
		sum.Starts, sum.Preemptions = sum.Starts+row.Starts, sum.Preemptions+row.Preemptions
		if priced && row.Cost != nil {
			addCost(sum.Cost, *row.Cost)
		}
	}
	return sum
}
