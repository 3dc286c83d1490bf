package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/world"
)

//go:embed page.html
var pageText string

var page = template.Must(template.New("page").Parse(pageText))

// The plots' sizes, inside their margins. page.html has the same.
const plotWidth, timelineHeight, scatterHeight = 880, 130, 280

type tick struct {
	At    float64
	Label string
}

// axis maps values from zero onto a length, with round ticks.
type axis struct{ step, top, length float64 }

func newAxis(most, length float64, steps ...float64) axis {
	a := axis{step: math.Pow(10, math.Floor(math.Log10(max(most, 1e-3)/4))), length: length}
	for _, step := range slices.Concat(steps, []float64{a.step, 2 * a.step, 5 * a.step, 10 * a.step}) {
		a.step = step
		if most <= 4*step {
			break
		}
	}
	a.top = a.step * max(1, math.Ceil(most/a.step))
	return a
}

func (a axis) at(value float64) float64 { return math.Round(10*a.length*value/a.top) / 10 }

func (a axis) ticks(format func(float64) string) (ticks []tick) {
	for i := 0.0; i*a.step < a.top+a.step/2; i++ {
		ticks = append(ticks, tick{a.at(i * a.step), format(i * a.step)})
	}
	return ticks
}

func plainNumber(value float64) string { return fmt.Sprintf("%.6g", value) }

type timeline struct{ Name, About, Users, Cores string }

type dot struct {
	X, Y             float64
	Numbers, Tooltip string
	Model            bool
}

// addDot joins a dot to one that it would hide.
func addDot(dots []dot, next dot) []dot {
	at := slices.IndexFunc(dots, func(d dot) bool { return math.Hypot(d.X-next.X, d.Y-next.Y) < 6 })
	if at < 0 {
		return append(dots, next)
	}
	d := &dots[at]
	d.Numbers, d.Tooltip, d.Model = d.Numbers+", "+next.Numbers, d.Tooltip+"\n"+next.Tooltip, d.Model && next.Model
	return dots
}

// WritePage writes a page that needs no network and no script.
func (r *Report) WritePage(to io.Writer) error {
	var users, cores, cost, wait float64
	for _, result := range r.Results {
		cost, wait = max(cost, result.Cost), max(wait, result.WaitP95)
		for _, sample := range result.Samples {
			users, cores = max(users, float64(sample.Users)), max(cores, sample.Cores)
		}
	}
	userAxis, coreAxis := newAxis(users, timelineHeight, 1), newAxis(cores, timelineHeight, 1)
	costAxis, waitAxis := newAxis(cost, scatterHeight), newAxis(wait, plotWidth, 1, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 3*3600, 12*3600, 48*3600)
	var timelines []timeline
	var dots []dot
	for i, x := range r.Results {
		timelines = append(timelines, timeline{
			label(x), x.About,
			r.line(x.Samples, func(s world.Sample) float64 { return userAxis.at(float64(s.Users)) }),
			r.line(x.Samples, func(s world.Sample) float64 { return coreAxis.at(s.Cores) }),
		})
		tooltip := fmt.Sprintf("%s: cost %.2f, wait %s", label(x), x.Cost, seconds(x.WaitP95))
		dots = addDot(dots, dot{waitAxis.at(x.WaitP95), costAxis.at(x.Cost), fmt.Sprint(i + 1), tooltip, x.Model})
	}
	header, rows := r.table()
	gangHeader, gangRows := r.gangTable()
	observedHeader, observedRows := r.observedTable()
	return page.Execute(to, map[string]any{
		"Title": r.Scenario, "Summary": r.summary(), "Header": header, "Rows": rows, "Notes": r.notes(), "Timelines": timelines, "Dots": dots,
		"Users": userAxis.ticks(plainNumber), "Cores": coreAxis.ticks(plainNumber), "Times": r.timeTicks(),
		"GangHeader": gangHeader, "GangRows": gangRows, "ObservedHeader": observedHeader, "ObservedRows": observedRows,
		"Costs": costAxis.ticks(plainNumber), "Waits": waitAxis.ticks(seconds),
	})
}

func (r *Report) x(at time.Time) float64 {
	return math.Round(10*plotWidth*float64(at.Sub(r.From))/float64(r.Until.Sub(r.From))) / 10
}

// line gives the points of a polyline.
func (r *Report) line(samples []world.Sample, height func(world.Sample) float64) string {
	var points strings.Builder
	for _, sample := range samples {
		fmt.Fprintf(&points, "%g,%g ", r.x(sample.At), height(sample))
	}
	return points.String()
}

func (r *Report) timeTicks() (ticks []tick) {
	const most, day = 8, 24 * time.Hour
	span := r.Until.Sub(r.From)
	next, layout := func(at time.Time) time.Time { return at.Add(span / most) }, time.TimeOnly
	if span > 2*day {
		next, layout = func(at time.Time) time.Time { return at.AddDate(0, 0, int((span/most+day-1)/day)) }, "Mon 2 Jan"
	}
	for at := r.From; at.Before(r.Until); at = next(at) {
		ticks = append(ticks, tick{r.x(at), at.Format(layout)})
	}
	return ticks
}
