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
	*csv.Reader
	text *lines
	// above counts the lines above the header.
	above, width int
	// columns holds the index of each standard column that is there.
	columns map[string]int
	// ignored holds the other headers, quoted.
	ignored []string
}

// fold makes "Creation Time" and "creation_time" the same header.
func fold(header string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(header), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "")
}

// openTable takes for the header the first line that, with some delimiter, has the column of arrivals and another.
func openTable(file File, renamed map[string]string) (*table, error) {
	arrival, text := cmp.Or(renamed["arrival"], "arrival"), file.lines(maxRowBytes)
	folded := fold(arrival)
	for range maxPreamble + 1 {
		line, err := text.next(nil)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		for _, delimiter := range delimiters {
			if bytes.Count(line, []byte{byte(delimiter)}) >= maxColumns {
				return nil, fmt.Errorf("%s:%d: the line has more than %d columns: keep those that are read", file.Name, text.number, maxColumns)
			}
			header, err := newReader(bytes.NewReader(line), delimiter).Read()
			if err == nil && len(header) > 1 && slices.ContainsFunc(header, func(cell string) bool { return fold(cell) == folded }) {
				t := &table{Reader: newReader(text, delimiter), text: text, above: text.number, width: len(header), columns: map[string]int{}}
				if err := t.findColumns(header, renamed); err != nil {
					return nil, fmt.Errorf("%s:%d: %w", file.Name, t.above, err)
				}
				return t, nil
			}
		}
	}
	return nil, fmt.Errorf("%s has no header with a column %s: add one, or name yours in workload.columns", file.Name, wording.Quote(arrival))
}

func newReader(text io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace, reader.ReuseRecord = delimiter, -1, delimiter != '\t', true
	return reader
}

// next returns the cells of the next row that is not blank. They are valid until the next call.
func (t *table) next() ([]string, error) {
	for {
		t.text.beginRow()
		cells, err := t.Read()
		// The reader puts a row's bad quotes before the error that cut the row short.
		if t.text.err != nil {
			return nil, t.text.err
		}
		if err != nil || slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" }) {
			return cells, err
		}
	}
}

// countRows refuses a file that is past a limit. It stops where readCSV would, at enough rows with bad quotes.
func countRows(file File, renamed map[string]string) error {
	t, err := openTable(file, renamed)
	if err != nil {
		return err
	}
	for rows, bad := 0, 0; rows <= maxJobs; rows++ {
		switch _, err := t.next(); {
		case t.text.err != nil:
			return t.text.err
		case errors.Is(err, io.EOF) || bad == maxBadRows:
			return nil
		case err != nil:
			bad++
		}
	}
	return fmt.Errorf("%s:%d: the file has more than %d pods: keep a shorter period", file.Name, t.text.first, maxJobs)
}

func (t *table) findColumns(header []string, renamed map[string]string) error {
	for _, standard := range scenario.Columns {
		written := cmp.Or(renamed[standard], standard)
		if renamed[standard] == "" && slices.ContainsFunc(slices.Collect(maps.Values(renamed)), func(own string) bool { return fold(own) == fold(standard) }) {
			continue // that header stands for another column
		}
		for i, cell := range header {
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
	read := slices.Collect(maps.Values(t.columns))
	for i, cell := range header {
		if fold(cell) != "" && !slices.Contains(read, i) {
			t.ignored = append(t.ignored, wording.Quote(cell))
		}
	}
	switch {
	case !t.has("duration") && !t.has("end"):
		return errors.New(`there is neither a column "duration" nor "end"`)
	case !t.has("cpu") && !t.has("cpu_milli"):
		return errors.New(`there is neither a column "cpu" nor "cpu_milli"`)
	}
	return nil
}

func (t *table) has(column string) bool {
	_, has := t.columns[column]
	return has
}

// readCSV also reports whether the arrivals are dates. It names each bad row, up to a limit.
func readCSV(s *scenario.Scenario, file File, warn func(string)) (jobs []Job, dated bool, err error) {
	if err := countRows(file, s.Workload.Columns); err != nil {
		return nil, false, err
	}
	name := file.Name
	t, err := openTable(file, s.Workload.Columns)
	if err != nil {
		return nil, false, err
	}
	if len(t.ignored) > 0 {
		warn(fmt.Sprintf("%s: these columns are ignored, unless workload.columns names them: %.300s", name, strings.Join(t.ignored, ", ")))
	}
	var problems []error
	serialDates := true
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
		job := r.job()
		serialDates = serialDates && r.couldBeSerialDate()
		if len(jobs) > 0 && r.dated != dated {
			r.refuse("arrival", "give every arrival as a date, or none")
		}
		if line, _ := t.FieldPos(0); r.err != nil {
			problems = append(problems, fmt.Errorf("%s:%d: %w", name, t.above+line, r.err))
			continue
		}
		jobs, dated = append(jobs, job), r.dated
	}
	if serialDates && len(jobs) > 0 {
		problems = append(problems, errSerialDates(name))
	}
	return jobs, dated, errors.Join(problems...)
}

func errSerialDates(file string) error {
	return fmt.Errorf("%s: every arrival could be a spreadsheet's number for a date: format them as dates, or add the unit s", file)
}
