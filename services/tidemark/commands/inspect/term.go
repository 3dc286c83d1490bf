package inspect

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

const (
	// maxTermRows is far more than a department has lessons in a term.
	maxTermRows = 2000
	dayLayout   = "Mon 02 Jan 2006"
)

var loadColumns = []string{"WINDOWS", "PEAK SEATS", "PEAK NODES", "SEAT-HOURS", "NODE-HOURS"}

func loadCells(load timetable.Load, seatsPerNode int) []string {
	nodes, nodeHours := strconv.Itoa(load.PeakNodes), fmt.Sprintf("%.1f", load.NodeHours)
	if seatsPerNode == 0 {
		nodes, nodeHours = "", ""
	}
	return []string{strconv.Itoa(load.Opened), strconv.Itoa(load.PeakSeats), nodes, fmt.Sprintf("%.1f", load.SeatHours), nodeHours}
}

// printTerms gives each buffer's term one row, and before that, in detail, its windows and its weeks.
func printTerms(p *cli.Printer, buffers []api.Buffer, inDetail bool) {
	var rows [][]string
	var notes []string
	for _, b := range buffers {
		if b.Term == nil || !inDetail && len(b.Term.Windows) == 0 {
			continue
		}
		if inDetail {
			printTerm(p, b)
		}
		zone := zoneOf(b.Term.Timezone)
		first, last := b.Term.From.In(zone).Format(dayLayout), b.Term.Until.Add(-time.Second).In(zone).Format(dayLayout)
		rows = append(rows, append([]string{b.Name, first, last}, loadCells(b.Term.Load, b.SeatsPerNode)...))
		if b.SeatsPerNode == 0 {
			notes = append(notes, b.Name+" has no pool whose nodes are known to fit a seat, so its node-hours are unknown.")
		}
		if b.Term.Cut {
			notes = append(notes, b.Name+" has too many windows, so its preview ends early.")
		}
	}
	if len(rows) == 0 {
		return
	}
	p.Line("\nThe whole term:")
	p.Table(append([]string{"NAME", "FROM", "UNTIL"}, loadColumns...), rows)
	if !inDetail {
		notes = append(notes, "--term lists each of its windows and weeks.")
	}
	for _, note := range notes {
		p.Line("\n%s", note)
	}
}

func printTerm(p *cli.Printer, b api.Buffer) {
	var rows [][]string
	for _, window := range b.Term.Windows[:min(len(b.Term.Windows), maxTermRows)] {
		rows = append(rows, windowCells(b.Name, window))
	}
	if len(rows) > 0 {
		p.Line("\nThe windows of %s:", b.Name)
		printWindows(p, rows)
	}
	if len(b.Term.Windows) > maxTermRows {
		p.Line("\n%s has more windows, which -o json shows.", b.Name)
	}
	rows = nil
	for _, week := range b.Term.Weeks {
		rows = append(rows, append([]string{week.From.In(zoneOf(b.Term.Timezone)).Format(dayLayout)}, loadCells(week, b.SeatsPerNode)...))
	}
	p.Line("\nThe weeks of %s:", b.Name)
	p.Table(append([]string{"FROM"}, loadColumns...), rows)
}

func windowCells(buffer string, window state.Window) []string {
	seats := strconv.Itoa(window.Seats) + ", counting down"
	if window.Refilled {
		seats = strconv.Itoa(window.Seats) + ", refilled"
	}
	start := window.Start.In(zoneOf(window.Timezone))
	return []string{
		buffer, start.Format(cli.DayAndTime), cli.TimeNear(window.End, start), cli.TimeNear(window.WarmFrom, start), start.Location().String(), seats, window.Event,
	}
}

// printWindows leaves out the last column where no window comes from a calendar.
func printWindows(p *cli.Printer, rows [][]string) {
	header := []string{"NAME", "OPENS", "CLOSES", "WARMS FROM", "ZONE", "SEATS", "EVENT"}
	if event := len(header) - 1; !slices.ContainsFunc(rows, func(row []string) bool { return row[event] != "" }) {
		header = header[:event]
		for i := range rows {
			rows[i] = rows[i][:event]
		}
	}
	p.Table(header, rows)
}
