package report

import (
	"cmp"
	_ "embed" // For the template and its style.
	"fmt"
	"html/template"
	"io"
	"strconv"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// maxArticleRows keeps the console quick. Its downloads have every row.
const maxArticleRows = 500

// Style is the style sheet of the page, which the console loads too.
//
//go:embed page.css
var Style string

//go:embed page.html
var pageTemplate string

var templates = template.Must(template.New("page").Funcs(template.FuncMap{
	"text": wording.Escape, "capitalized": capitalized, "row": rowMarkup,
	"percent": func(value float64) string { return strconv.FormatFloat(value, 'f', 3, 64) + "%" },
}).Parse(pageTemplate))

type tile struct{ Title, Value, Detail string }

type page struct {
	Layout
	*api.Report
	Style template.CSS
	Tiles []tile
	Times []timeChart
	Bars  []barChart
	// Cut says how many rows are shown, if not all.
	Cut string
	// Measured is true if the use of some GPU was.
	Measured bool
}

// WritePage writes one HTML file that needs no other, and has no script.
func WritePage(to io.Writer, r *api.Report) error { return templates.Execute(to, pageOf(r, MaxRows)) }

// WriteArticle writes the page's content alone, for the console.
func WriteArticle(to io.Writer, r *api.Report) error {
	return templates.ExecuteTemplate(to, "article", pageOf(r, maxArticleRows))
}

func pageOf(r *api.Report, maxRows int) page {
	p := page{Layout: Lay(r, Printed, maxRows), Report: r, Style: template.CSS(Style)}
	if r.Unknown() {
		return p
	}
	if len(r.Items) > maxRows || len(r.Overhead) > maxRows {
		p.Cut = fmt.Sprintf("A table here has at most %d rows. Its total is of all rows, and the downloads list them all.", maxRows)
	}
	overhead := sumOf(r.Overhead, r.Bill != nil)
	units := chartedUnits(r, overhead)
	for _, u := range units {
		if len(r.Timeline) > 0 {
			p.Times = append(p.Times, timelineChart(r, u))
		}
		if chart := useChart(r, u); len(chart.Bars) > 0 {
			p.Bars = append(p.Bars, chart)
		}
		if chart := gpuUseChart(r, u); len(chart.Bars) > 0 {
			p.Bars = append(p.Bars, chart)
		}
		p.Measured = p.Measured || isMeasured(r, u)
	}
	if r.Bill != nil && r.Sum.Cost.Total > 0 {
		p.Bars = append(p.Bars, costChart(r))
	}
	p.Tiles = tilesOf(r, overhead, units)
	return p
}

func tilesOf(r *api.Report, overhead *api.Figures, units []unit) (tiles []tile) {
	hours := func(value float64) string { return rounded(value, decimalsFor(value*10)) }
	share := func(part, whole float64) string { return fmt.Sprintf("%.0f%%", 100*part/cmp.Or(whole, 1)) }
	for _, u := range units {
		all := u.hours(r.Sum.ResourceSeconds)
		tiles = append(tiles, tile{capitalized(u.title()) + " used", hours(all),
			fmt.Sprintf("%s borrowed, %s in idle notebooks", share(u.hours(r.Sum.BorrowedSeconds), all), share(u.hours(r.Sum.IdleSeconds), all))})
		if measured, idle := u.hours(r.Sum.GPUMeasuredSeconds), u.hours(r.Sum.GPUIdleSeconds); measured > 0 {
			tiles = append(tiles, tile{capitalized(u.title()) + " left idle", hours(idle), fmt.Sprintf("%s of the %s that were measured", share(idle, measured), hours(measured))})
		}
	}
	if len(units) > 0 && len(r.Overhead) > 0 {
		u := units[0]
		rest := u.hours(overhead.ResourceSeconds)
		tiles = append(tiles, tile{capitalized(u.title()) + " of overhead", hours(rest), share(rest, rest+u.hours(r.Sum.ResourceSeconds)) + " of all: warm, unrequested, other schedulers"})
	}
	if r.Bill != nil {
		cost := *r.Sum.Cost
		addCost(&cost, *overhead.Cost)
		tiles = append(tiles, tile{"Cost in " + r.Bill.Currency, priceTag(cost.Total, &cost), share(float64(cost.Total-r.Sum.Cost.Direct), float64(cost.Total)) + " for overhead"})
	}
	return tiles
}

// rowMarkup escapes a row's cells itself, which is several times faster than the template for the same result.
func rowMarkup(names int, cells []string) template.HTML {
	var row strings.Builder
	for at, cell := range cells {
		text := template.HTMLEscapeString(wording.Escape(cell))
		if at < names {
			row.WriteString(`<th scope="row"><bdi>` + text + "</bdi></th>")
		} else {
			row.WriteString("<td>" + text + "</td>")
		}
	}
	return template.HTML("<tr>" + row.String() + "</tr>")
}
