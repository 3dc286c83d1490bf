package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

const (
	maxBars = 12
	// maxChartedUnits bounds the resources that get charts.
	maxChartedUnits = 4
)

// series is a colour, by its class in the style sheet, and what it stands for.
type series struct{ Class, Title string }

var (
	useSeries  = []series{{"guaranteed", "Within the guarantee"}, {"borrowed", "Borrowed"}}
	nodeSeries = append(slices.Clone(useSeries), series{"warm", "Warm seats"}, series{"others", "Other schedulers"}, series{"unrequested", "Unrequested"})
	costSeries = []series{{"direct", "Requested"}, {"share", "Idle share"}}
	gapSeries  = series{"gap", "No figures"}
)

// block is a rectangle of a chart, in percent of its width and height.
type block struct {
	Class, Tip          string
	X, Y, Width, Height float64
}

type bar struct {
	Name, Value string
	Blocks      []block
}

// barChart compares the largest rows.
type barChart struct {
	Title, Caption string
	Legend         []series
	Bars           []bar
}

// timeChart shows what took up the nodes, hour by hour or day by day.
type timeChart struct {
	Title  string
	Legend []series
	Blocks []block
	// Scale has the marks from top to bottom, and Times those from left to right.
	Scale, Times []string
}

// chartedUnits leaves out what nothing has used.
func chartedUnits(r *api.Report, overhead *api.Figures) []unit {
	units := slices.DeleteFunc(upTo(cores, unitsOf(r)), func(u unit) bool { return u.hours(r.Sum.ResourceSeconds)+u.hours(overhead.ResourceSeconds) == 0 })
	return units[:min(len(units), maxChartedUnits)]
}

func useChart(r *api.Report, u unit) barChart {
	return barsOf(r, capitalized(u.title()), useSeries, func(row *api.ReportRow) [2]float64 {
		return [2]float64{u.hours(row.GuaranteedSeconds), u.hours(row.BorrowedSeconds)}
	}, func(hours float64, _ *api.ReportRow) string { return rounded(hours, decimalsFor(hours)) })
}

func costChart(r *api.Report) barChart {
	return barsOf(r, "Cost in "+r.Bill.Currency, costSeries, func(row *api.ReportRow) [2]float64 {
		return [2]float64{float64(costOf(row).Direct), float64(costOf(row).IdleShare)}
	}, func(cents float64, row *api.ReportRow) string { return priceTag(api.Money(cents), costOf(row)) })
}

func barsOf(r *api.Report, title string, legend []series, parts func(*api.ReportRow) [2]float64, format func(float64, *api.ReportRow) string) barChart {
	type sized struct {
		at   int
		size float64
	}
	var rows []sized
	for at := range r.Items {
		if p := parts(&r.Items[at]); p[0]+p[1] > 0 {
			rows = append(rows, sized{at, p[0] + p[1]})
		}
	}
	slices.SortFunc(rows, func(a, b sized) int { return cmp.Or(cmp.Compare(b.size, a.size), a.at-b.at) })
	chart := barChart{Title: title, Legend: legend}
	if len(rows) > maxBars {
		chart.Caption = fmt.Sprintf("the largest %d of %s", maxBars, decimal(float64(len(rows)), 0))
	}
	for _, s := range rows[:min(len(rows), maxBars)] {
		row := &r.Items[s.at]
		var names []string
		for _, dimension := range r.By {
			names = append(names, cmp.Or(nameOf(row, dimension), NoName))
		}
		b, x := bar{Name: strings.Join(names, " · "), Value: format(s.size, row)}, 0.0
		for at, layer := range legend {
			part := parts(row)[at]
			width := 100 * part / rows[0].size
			b.Blocks, x = append(b.Blocks, block{layer.Class, layer.Title + ": " + format(part, row), x, 0, width, 100}), x+width
		}
		chart.Bars = append(chart.Bars, b)
	}
	return chart
}

// timelineChart draws each interval as wide as it is long, and as high as the mean amount in it.
func timelineChart(r *api.Report, u unit) timeChart {
	zone := zoneOf(r)
	whole := ledger.Period{Start: r.Timeline[0].Start, End: r.Timeline[len(r.Timeline)-1].End}
	across := func(period ledger.Period) (x, width float64) {
		return 100 * float64(period.Start.Sub(whole.Start)) / float64(whole.Duration()), 100 * float64(period.Duration()) / float64(whole.Duration())
	}
	means, highest := make([][]float64, len(r.Timeline)), 0.0
	for at, in := range r.Timeline {
		sum := 0.0
		for _, seconds := range []api.Seconds{in.Guaranteed, in.Borrowed, in.Warm, in.Others, in.Unrequested} {
			mean := u.hours(seconds) / in.Duration().Hours()
			means[at], sum = append(means[at], mean), sum+mean
		}
		highest = max(highest, sum)
	}
	top := roundTop(highest)
	chart := timeChart{Title: capitalized(u.plural()) + " over time", Scale: []string{grouped(exact(top)), grouped(exact(top / 2)), "0"}}
	drawn := map[series]bool{}
	for at, in := range r.Timeline {
		x, width := across(in.Period)
		y := 100.0
		for layer, mean := range means[at] {
			if s := nodeSeries[layer]; mean > 0 {
				y, drawn[s] = y-100*mean/top, true
				tip := fmt.Sprintf("%s, %s: %s on average", describePeriod(in.Period, zone), strings.ToLower(s.Title), rounded(mean, decimalsFor(mean*10)))
				chart.Blocks = append(chart.Blocks, block{s.Class, tip, x, y, width, 100 * mean / top})
			}
		}
	}
	for _, gap := range r.Gaps {
		if x, width := across(gap.Within(whole)); width > 0 && gap.Cause != ledger.Vanished {
			chart.Blocks, drawn[gapSeries] = append(chart.Blocks, block{gapSeries.Class, describeGap(gap, zone), x, 0, width, 100}), true
		}
	}
	chart.Legend = slices.DeleteFunc(append(slices.Clone(nodeSeries), gapSeries), func(s series) bool { return !drawn[s] })
	layout := "2 Jan 15:04"
	if whole.Duration() > 4*24*time.Hour {
		layout = "2 Jan 2006"
	}
	for _, at := range []time.Time{whole.Start, whole.Middle(), whole.End.Add(-time.Millisecond)} {
		chart.Times = append(chart.Times, at.In(zone).Format(layout))
	}
	return chart
}

// roundTop returns a round number that a value does not exceed by more than its own rounding.
func roundTop(value float64) float64 {
	if value <= 0 {
		return 1
	}
	power := math.Pow10(int(math.Floor(math.Log10(value))))
	for _, step := range []float64{1, 1.2, 1.6, 2, 3, 4, 5, 6, 8} {
		if value <= step*power*1.001 {
			return step * power
		}
	}
	return 10 * power
}

// capitalized leaves alone a resource's own name.
func capitalized(text string) string {
	if first, _, _ := strings.Cut(text, " "); text == "" || strings.ContainsAny(first, "./") {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}
