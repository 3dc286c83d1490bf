package workload

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

// arrivalHeaders are what logs call the time of an arrival, the nearest to it first.
var arrivalHeaders = []string{
	"arrival", "arrival_time", "created", "created_at", "creation_time", "creationTimestamp", "submit", "start", "started", "started_at", "start_time",
	"timestamp", "datetime", "time", "date",
}

// looksLikeTime tells the first of a list of times, also one that will be refused, from a title.
var looksLikeTime = regexp.MustCompile(`^\s*(\d.*\d:\d\d|\d{10})`)

// startsWithClock matches a time whose day stands in another column.
var startsWithClock = regexp.MustCompile(`^\s*\d\d?:\d\d`)

// Log says how to read a file of arrivals.
type Log struct {
	File
	// Column is the header of the times, or empty to look for a usual one.
	Column string
	// Zone is that of times which name none. Start is what times that are no dates count from, and zero refuses those.
	Zone  *time.Location
	Start time.Time
	// Order is that of dates such as 01/02/2027, if it is known.
	Order scenario.DateOrder
}

// Arrivals reads recorded events, a workload's CSV, or any CSV with a column of times. It names each bad row, up to a limit.
func (l Log) Arrivals() (arrivals []warming.Arrival, err error) {
	if err := l.checkSize(); err != nil {
		return nil, err
	}
	if l.holdsEvents() {
		var jobs []Job
		jobs, err = readEvents(l.File, func(string) {})
		arrivals = arrivalsOf(jobs)
	} else {
		arrivals, err = l.readRows()
	}
	if err == nil && len(arrivals) == 0 {
		err = errors.New(l.Name + " has no arrivals")
	}
	return arrivals, err
}

func arrivalsOf(jobs []Job) (arrivals []warming.Arrival) {
	for _, job := range jobs {
		arrivals = append(arrivals, job.arrival())
	}
	return arrivals
}

func (job *Job) arrival() warming.Arrival {
	a := warming.Arrival{At: job.Arrives, Requests: job.Requests, Pool: job.Pool}
	if job.Queue != "" {
		a.Queue = queuepath.Full(job.Queue)
	}
	return a
}

func (l Log) readRows() (arrivals []warming.Arrival, err error) {
	t, first, err := l.open()
	if err != nil {
		return nil, err
	}
	s := &scenario.Scenario{Start: l.Start.In(l.Zone), Workload: scenario.Workload{Columns: map[string]string{"arrival": t.arrival}}}
	var problems []error
	timeOfDay, serialDates := false, true
	for cells, line := first, t.above; len(problems) < maxBadRows; cells = nil {
		if cells == nil {
			if cells, err = t.next(); errors.Is(err, io.EOF) {
				break
			} else if t.text.err != nil {
				return nil, err
			}
			line = t.text.first
		}
		r := row{table: t.table, cells: cells, scenario: s, err: err}
		if stepID.MatchString(r.text("JobID")) {
			continue
		}
		a := l.arrival(&r, t.day)
		timeOfDay = timeOfDay || !r.dated || strings.Contains(r.text("arrival"), ":") || a.At.In(l.Zone).Format(time.TimeOnly) != "00:00:00"
		serialDates = serialDates && r.couldBeSerialDate()
		if r.err != nil {
			problems = append(problems, fmt.Errorf("%s:%d: %w", l.Name, line, r.err))
		} else if arrivals = append(arrivals, a); len(arrivals) > maxJobs {
			return nil, fmt.Errorf("%s:%d: the file has more than %d arrivals: keep a shorter period", l.Name, line, maxJobs)
		}
	}
	if len(arrivals) > 0 && !timeOfDay {
		problems = append(problems, fmt.Errorf("%s: %s has days without a time: name the column that has the times", l.Name, wording.Quote(t.arrival)))
	}
	if len(arrivals) > 0 && serialDates {
		problems = append(problems, errSerialDates(l.Name))
	}
	return arrivals, errors.Join(problems...)
}

func (l Log) arrival(r *row, dayColumn int) warming.Arrival {
	r.checkWidth()
	if at := r.columns["arrival"]; dayColumn >= 0 && max(dayColumn, at) < len(r.cells) && startsWithClock.MatchString(r.cells[at]) {
		r.cells[at] = strings.TrimSpace(r.cells[dayColumn]) + " " + strings.TrimSpace(r.cells[at])
	}
	job := Job{Queue: strings.ToLower(r.name("queue")), Pool: r.name("pool")}
	if r.text("cpu")+r.text("cpu_milli") != "" {
		job.Requests = r.requests()
	}
	job.Arrives, r.dated = r.time("arrival")
	switch {
	case r.dated:
	case r.couldBeSerialDate() && l.Start.IsZero():
		r.refuse("arrival", "it could be a spreadsheet's number for a date, so format the column as dates")
	case l.Start.IsZero():
		r.refuse("arrival", "write a date with the year first, such as 2027-01-19 09:30:00, or give the day that it counts from")
	}
	return job.arrival()
}

// logTable is a table with the header of its times, and the column of their days or -1.
type logTable struct {
	*table
	arrival string
	day     int
}

// open finds the header. A plain list of times needs none, and its first row is then returned too.
func (l Log) open() (t logTable, first []string, err error) {
	wanted, text := arrivalHeaders, l.lines(maxRowBytes)
	if l.Column != "" {
		wanted = []string{l.Column}
	}
	for range maxPreamble + 1 {
		line, err := text.next(nil)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return t, nil, err
		}
		header, delimiter := widestSplit(line)
		if len(header) > maxColumns {
			return t, nil, fmt.Errorf("%s:%d: the line has more than %d columns: keep those that are read", l.Name, text.number, maxColumns)
		}
		find := func(name string) int {
			return slices.IndexFunc(header, func(cell string) bool { return fold(cell) == fold(name) })
		}
		t = logTable{table: newTable(text, header, delimiter), day: -1}
		t.order = l.Order
		if at := slices.IndexFunc(wanted, func(name string) bool { return find(name) >= 0 }); at >= 0 {
			if err := checkHeader(header, wanted[at]); err != nil {
				return t, nil, fmt.Errorf("%s:%d: %w", l.Name, text.number, err)
			}
			for _, column := range []string{"cpu", "cpu_milli", "memory", "memory_mib", "gpu", "queue", "pool"} {
				if find(column) >= 0 {
					t.columns[column] = find(column)
				}
			}
			if isSacctHeader(header) && max(find("JobID"), find("JobIDRaw")) >= 0 {
				t.columns["JobID"] = max(find("JobID"), find("JobIDRaw"))
			}
			t.columns["arrival"] = find(wanted[at])
			t.arrival = strings.TrimSpace(header[t.columns["arrival"]])
			if day := max(find("date"), find("start_date")); day != t.columns["arrival"] {
				t.day = day
			}
			return t, nil, nil
		}
		t.columns["arrival"], t.arrival = 0, "the time"
		if l.Column == "" && len(header) == 1 && looksLikeTime.MatchString(header[0]) {
			return t, header, nil
		}
	}
	return t, nil, fmt.Errorf("%s has no header with a column %s: add one, or name the column of the times", l.Name, wording.Quote(wanted[0]))
}

func checkHeader(header []string, arrival string) error {
	seen := false
	for _, cell := range header {
		switch name := fold(cell); {
		case name == fold(arrival) && seen:
			return fmt.Errorf("the column %s is there twice", wording.Quote(cell))
		case name == fold(arrival):
			seen = true
		case name == "count" || name == "arrivals":
			return fmt.Errorf("the column %s looks like totals: write one row for each arrival, or remove the column", wording.Quote(cell))
		}
	}
	return nil
}

// widestSplit reads a line with the delimiter that gives it the most cells.
func widestSplit(line []byte) (cells []string, delimiter rune) {
	delimiter = ','
	for _, candidate := range delimiters {
		if split, err := newReader(strings.NewReader(string(line)), candidate).Read(); err == nil && len(split) > len(cells) {
			cells, delimiter = split, candidate
		}
	}
	return cells, delimiter
}
