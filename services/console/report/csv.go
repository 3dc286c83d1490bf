package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// byteOrderMark is how Excel tells UTF-8. A line "sep=" would make it ignore the mark, so there is none.
const byteOrderMark = "\uFEFF"

// ParseSeparator reads the name of a CSV file's separator, or the character itself.
func ParseSeparator(name string) (rune, error) {
	switch name {
	case "", "comma", ",":
		return ',', nil
	case "semicolon", ";":
		return ';', nil
	}
	return 0, fmt.Errorf("separator cannot be %s: want comma or semicolon", wording.Quote(name))
}

type field struct {
	title string
	value func(*api.ReportRow) string
}

// WriteCSV writes a file for a spreadsheet. With semicolons, numbers have the decimal comma that goes with them.
// There is no row of totals, so that a column can be summed. The notes come last, as rows of the kind "note".
func WriteCSV(to io.Writer, r *api.Report, separator rune) error {
	if _, err := io.WriteString(to, byteOrderMark); err != nil {
		return err
	}
	out := csv.NewWriter(to)
	out.Comma, out.UseCRLF = separator, true
	fields := nameFields(r)
	numbersFrom := len(fields)
	fields = slices.Concat(fields, figureFields(r), gpuUseFields(r))
	// A failed write fails all later ones, and Error returns it.
	cells := make([]string, len(fields)+1)
	for at, f := range fields {
		cells[at] = asText(f.title)
	}
	cells[len(fields)] = "note"
	_ = out.Write(cells)
	clear(cells)
	for _, rows := range [][]api.ReportRow{r.Items, r.Overhead} {
		for i := range rows {
			for at, f := range fields {
				if cells[at] = f.value(&rows[i]); at >= numbersFrom && separator == ';' {
					cells[at] = strings.Replace(cells[at], ".", ",", 1)
				}
			}
			_ = out.Write(cells)
		}
	}
	clear(cells)
	notes := r.Notes
	if len(r.Filters) > 0 {
		notes = append(slices.Clone(notes), scopeOf(r, zoneOf(r)))
	}
	for _, note := range notes {
		cells[0], cells[len(fields)] = "note", asText(note)
		_ = out.Write(cells)
	}
	out.Flush()
	return out.Error()
}

func nameFields(r *api.Report) []field {
	fields := []field{{kindColumn, func(row *api.ReportRow) string { return asText(string(row.Kind)) }}}
	names := r.By
	if !slices.Contains(names, byPool) {
		names = append(slices.Clone(names), byPool)
	}
	for _, name := range names {
		fields = append(fields, field{name, func(row *api.ReportRow) string {
			// A day is meant to be read as a date.
			if name == byDay {
				return nameOf(row, name)
			}
			return asText(nameOf(row, name))
		}})
	}
	zone := zoneOf(r)
	return append(fields,
		field{"from (" + zone.String() + ")", func(row *api.ReportRow) string { return periodOf(r, row, zone).Start.In(zone).Format(time.DateTime) }},
		field{"until (" + zone.String() + ")", func(row *api.ReportRow) string { return periodOf(r, row, zone).End.In(zone).Format(time.DateTime) }})
}

// periodOf returns the time that a row's figures are of.
func periodOf(r *api.Report, row *api.ReportRow, zone *time.Location) ledger.Period {
	period := r.Within(ledger.Period{End: r.Through})
	if row.Day != nil {
		date, _ := time.Parse(time.DateOnly, *row.Day)
		return period.Within(ledger.DayOf(date, zone))
	}
	if row.Month != nil {
		date, _ := time.Parse(monthLayout, *row.Month)
		return period.Within(monthOf(date.Year(), date.Month(), zone))
	}
	return period
}

func figureFields(r *api.Report) (fields []field) {
	for _, u := range unitsOf(r) {
		for measure, suffix := range []string{used: "", guaranteed: " guaranteed", borrowed: " borrowed", idle: " idle", lost: " lost"} {
			if measure == used || u.rank <= memory {
				fields = append(fields, field{u.title() + suffix, func(row *api.ReportRow) string { return exact(u.hours(*secondsOf(&row.Figures)[measure])) }})
			}
		}
	}
	fields = append(fields,
		field{"node-hours", func(row *api.ReportRow) string { return exact(row.NodeSeconds / secondsPerHour) }},
		field{"hours waited", func(row *api.ReportRow) string { return exact(row.WaitingSeconds / secondsPerHour) }},
		field{"starts", func(row *api.ReportRow) string { return exact(row.Starts) }},
		field{"preemptions", func(row *api.ReportRow) string { return exact(row.Preemptions) }})
	if r.Bill == nil {
		return fields
	}
	money := func(title string, amount func(*api.Cost) api.Money) field {
		return field{title + " (" + r.Bill.Currency + ")", func(row *api.ReportRow) string {
			if cost := costOf(row); cost.UnpricedNodeSeconds == 0 || cost.Direct != 0 || cost.Total != 0 {
				return amount(cost).String()
			}
			return ""
		}}
	}
	return append(fields,
		money("direct cost", func(c *api.Cost) api.Money { return c.Direct }),
		money("idle share", func(c *api.Cost) api.Money { return c.IdleShare }),
		money("cost", func(c *api.Cost) api.Money { return c.Total }),
		field{"node-hours without a price", func(row *api.ReportRow) string { return exact(costOf(row).UnpricedNodeSeconds / secondsPerHour) }})
}

func costOf(row *api.ReportRow) *api.Cost {
	if row.Cost == nil {
		return &api.Cost{}
	}
	return row.Cost
}

var (
	// converted matches what begins with a letter and is still read as a truth value, a date or money, in some common locale.
	converted = regexp.MustCompile(`(?i)^(?:(?:true|false|wahr|falsch|vrai|faux|verdadero|verdadeiro|falso|vero|waar|onwaar|sant|falskt|prawda|fałsz|истина|ложь)\s*|` +
		`(?:(?:jan|jän|ene|gen|feb|fév|fev|mar|mär|mrz|mrt|apr|avr|abr|ma[iyjg]|mei|jun|jui|giu|jul|lug|aug|aoû|ago|sep|set|oct|okt|ott|out|nov|dec|déc|dez|dic)\pL*|r\$?|kr|zł|eur|usd|gbp|chf)` +
		`[\s\pP]*\d[\s\pP\d]*(?:[ap]m?)?)$`)
	// inert matches what can stand between the quotes of a formula, however the line is split.
	inert = regexp.MustCompile(`^[\pL\pN.($#][\pL\pN .:/%$€£()_@#!+-]{0,200}$`)
	// innerFormula matches where a formula would begin if the file were opened with the other separator.
	innerFormula = regexp.MustCompile(`([,;])([\s"]*[=+@-])`)
)

// asText keeps a spreadsheet from taking a name for anything else. One such as 007 becomes ="007", which shows
// as the name itself. One that could be a formula gets an apostrophe, and is never put inside one.
func asText(name string) string {
	name = wording.Escape(name)
	if strings.ContainsAny(name, ",;") {
		name = innerFormula.ReplaceAllString(name, "$1'$2")
	}
	switch first, _ := utf8.DecodeRuneInString(name); {
	case name == "" || unicode.IsLetter(first) && !converted.MatchString(name):
		return name
	case inert.MatchString(name):
		return `="` + name + `"`
	}
	return "'" + name
}
