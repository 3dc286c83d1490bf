package report

import (
	"io"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/console/report"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// printReport puts the notes last, where they are still seen after 10,000 rows.
func printReport(to io.Writer, r *api.Report, width report.Width) error {
	p, layout := cli.NewPrinter(to), report.Lay(r, width, report.MaxRows)
	p.Line("Usage, %s. %s", layout.Title, layout.Scope)
	switch {
	case len(layout.Use.Rows) > 0:
		p.Line("")
		printSheet(p, layout.Use)
	case !r.Unknown() && len(r.Filters) == 0:
		p.Line("\nNo pod of Tidemark's ran or waited in the time that is counted.")
	}
	if len(layout.Rest.Rows) > 0 {
		layout.Rest.Header[0].Title = "overhead"
		p.Line("")
		printSheet(p, layout.Rest)
	}
	p.Line("")
	for _, sentence := range layout.Summary {
		p.Line("%s", sentence)
	}
	for _, note := range r.Notes {
		p.Line("Note: %s", note)
	}
	return p.Err()
}

func printSheet(p *cli.Printer, sheet report.Sheet) {
	var header []string
	for _, heading := range sheet.Header {
		header = append(header, strings.ToUpper(heading.Title))
	}
	rows := sheet.Rows
	if len(rows) > 1 && sheet.Total != nil {
		// A space, since the printer would show an empty cell as a dash.
		copy(sheet.Total[1:], slices.Repeat([]string{" "}, sheet.Names-1))
		rows = append(rows, sheet.Total)
	}
	for column := sheet.Names; column < len(header); column++ {
		alignRight(append([][]string{header}, rows...), column)
	}
	p.Table(header, rows)
}

func alignRight(rows [][]string, column int) {
	width := 0
	for _, row := range rows {
		width = max(width, len(row[column]))
	}
	for _, row := range rows {
		row[column] = strings.Repeat(" ", width-len(row[column])) + row[column]
	}
}
