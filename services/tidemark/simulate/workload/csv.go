package workload

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

const (
	// maxPreamble is how many lines may stand above the header.
	maxPreamble = 20
	maxBadRows  = 10
	delimiters  = ",;\t|"
)

// table is a CSV whose header has been found.
type table struct {
	rows      interface{ Read() ([]string, error) }
	text      *lines
	header    []string
	delimiter string
	fromSacct bool
	// above counts the lines above the header.
	above, width int
	// columns holds the index of each standard column that is there.
	columns map[string]int
	// ignored holds the other headers, quoted.
	ignored []string
	// units holds those that are stated, by standard column. It is nil where none could be.
	units map[string]string
	// order is that of the dates, where it is stated or one of them shows it.
	order      scenario.DateOrder
	lastLayout int
}

// fold makes "Creation Time" and "creation_time" the same header.
func fold(header string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(header), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "")
}

// openTable takes for the header the first line that is sacct's or, with some delimiter, has the column of arrivals and another.
func openTable(file File, w *scenario.Workload) (*table, error) {
	arrival, text := cmp.Or(w.Columns["arrival"], "arrival"), file.lines(maxRowBytes)
	for range maxPreamble + 1 {
		line, err := text.next(nil)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		t, err := tableUnder(line, text, arrival)
		if t != nil {
			t.order = w.DateOrder
			t.stateUnits(w.Units)
			err = t.findColumns(w.Columns)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", file.Name, text.number, err)
		} else if t != nil {
			return t, nil
		}
	}
	return nil, fmt.Errorf("%s has no header with a column %s: add one, or name yours in workload.columns; run sacct without --noheader", file.Name, wording.Quote(arrival))
}

// tableUnder returns nil for a line that is no header.
func tableUnder(line []byte, text *lines, arrival string) (*table, error) {
	for _, delimiter := range delimiters {
		if bytes.Count(line, []byte{byte(delimiter)}) >= maxColumns {
			return nil, fmt.Errorf("the line has more than %d columns: keep those that are read", maxColumns)
		}
	}
	if pastedCommand.Match(line) {
		return nil, nil
	}
	if rows := openSacct(line, text); rows != nil {
		t := newTable(text, rows.header, ',')
		t.rows, t.delimiter, t.fromSacct = rows, rows.delimiter, true
		return t, nil
	}
	for _, delimiter := range delimiters {
		header, err := newReader(bytes.NewReader(line), delimiter).Read()
		if err == nil && len(header) > 1 && slices.ContainsFunc(header, func(cell string) bool { return fold(cell) == fold(arrival) }) {
			return newTable(text, header, delimiter), nil
		}
	}
	return nil, nil
}

// newTable reads the rows of a CSV, whose header is the line that was read last.
func newTable(text *lines, header []string, delimiter rune) *table {
	return &table{
		rows: newReader(text, delimiter), text: text, header: header, delimiter: string(delimiter),
		above: text.number, width: len(header), columns: map[string]int{},
	}
}

func newReader(text io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace, reader.ReuseRecord = delimiter, -1, delimiter != '\t', true
	return reader
}

// next returns the cells of the next row that is neither blank nor the header again, as where exports were joined. They are valid until the next call.
func (t *table) next() ([]string, error) {
	for {
		t.text.beginRow()
		cells, err := t.rows.Read()
		// The reader puts a row's bad quotes before the error that cut the row short.
		if t.text.err != nil {
			return nil, t.text.err
		}
		if err != nil || slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" }) && !t.isHeader(cells) {
			return cells, err
		}
	}
}

func (t *table) isHeader(cells []string) bool {
	return len(cells) > 1 && slices.EqualFunc(cells, t.header, func(cell, header string) bool {
		return strings.EqualFold(strings.TrimSpace(cell), strings.TrimSpace(header))
	})
}

// survey refuses a file that is past a limit, and returns the order of its dates. It stops where readCSV would, at enough rows with bad quotes.
func survey(file File, w *scenario.Workload) (scenario.DateOrder, error) {
	t, err := openTable(file, w)
	if err != nil {
		return "", err
	}
	for rows, bad := 0, 0; rows <= maxJobs; rows++ {
		cells, err := t.next()
		r := row{table: t, cells: cells}
		for _, column := range []string{"arrival", "start", "end", "Submit", "Eligible"} {
			t.order = cmp.Or(t.order, orderOf(r.text(column)))
		}
		switch {
		case t.text.err != nil:
			return "", t.text.err
		case errors.Is(err, io.EOF) || bad == maxBadRows:
			return t.order, nil
		case err != nil:
			bad++
		}
	}
	return "", fmt.Errorf("%s:%d: the file has more than %d pods: keep a shorter period", file.Name, t.text.first, maxJobs)
}

func (t *table) findColumns(renamed map[string]string) (err error) {
	for _, standard := range scenario.Columns {
		written := cmp.Or(renamed[standard], standard)
		if renamed[standard] == "" && slices.ContainsFunc(slices.Collect(maps.Values(renamed)), func(own string) bool { return fold(own) == fold(standard) }) {
			continue // that header stands for another column
		}
		for i, cell := range t.header {
			if _, twice := t.columns[standard]; fold(cell) == fold(written) && twice {
				return fmt.Errorf("the column %s is there twice", wording.Quote(written))
			} else if fold(cell) == fold(written) {
				t.columns[standard] = i
			}
		}
		if !t.has(standard) && renamed[standard] != "" {
			return fmt.Errorf("there is no column %s, which workload.columns names", wording.Quote(written))
		}
	}
	switch {
	case t.fromSacct:
		err = t.findFields(renamed)
	case !t.has("duration") && !t.has("end"):
		err = errors.New(`there is neither a column "duration" nor "end"`)
	case !t.has("cpu") && !t.has("cpu_milli"):
		err = errors.New(`there is neither a column "cpu" nor "cpu_milli"`)
	}
	read := slices.Collect(maps.Values(t.columns))
	for i, cell := range t.header {
		if fold(cell) != "" && !slices.Contains(read, i) {
			t.ignored = append(t.ignored, wording.Quote(cell))
		}
	}
	return err
}

func (t *table) has(column string) bool {
	_, has := t.columns[column]
	return has
}

// readCSV also reports whether the arrivals are dates. It names each bad row, up to a limit.
func readCSV(s *scenario.Scenario, file File, warn func(string)) (jobs []Job, dated bool, err error) {
	order, err := survey(file, &s.Workload)
	if err != nil {
		return nil, false, err
	}
	name := file.Name
	t, err := openTable(file, &s.Workload)
	if err != nil {
		return nil, false, err
	}
	t.order = order
	if len(t.ignored) > 0 {
		warn(fmt.Sprintf("%s: these columns are ignored, unless workload.columns names them: %.300s", name, strings.Join(t.ignored, ", ")))
	}
	var problems []error
	sacct, taken, serialDates := sacctReader{places: map[runID]int{}}, 0, true
	for len(problems) < maxBadRows {
		cells, err := t.next()
		if syntax, is := errors.AsType[*csv.ParseError](err); is {
			problems = append(problems, fmt.Errorf("%s:%d: %w", name, t.above+syntax.StartLine, syntax.Err))
			continue
		} else if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, false, err
		}
		r := row{table: t, cells: cells, scenario: s}
		if !t.fromSacct {
			jobs = append(jobs, r.job())
		} else if !sacct.take(&r) && r.err == nil {
			continue
		}
		serialDates = serialDates && r.couldBeSerialDate()
		if taken > 0 && r.dated != dated {
			r.refuse(r.arrivalColumn(), "give every arrival as a date, or none")
		}
		if r.err != nil {
			problems = append(problems, fmt.Errorf("%s:%d: %w", name, t.text.first, r.err))
			continue
		}
		taken, dated = taken+1, r.dated
	}
	if serialDates && taken > 0 {
		problems = append(problems, fmt.Errorf("%w, or give the scenario's workload units: {arrival: d} or {arrival: s}", errSerialDates(name)))
	}
	if err = errors.Join(problems...); err == nil && t.fromSacct {
		jobs, err = sacct.jobs(name, warn)
	}
	return jobs, dated, err
}

func errSerialDates(file string) error {
	return fmt.Errorf("%s: every arrival could be a spreadsheet's number for a date: format them as dates, or add the unit s", file)
}
