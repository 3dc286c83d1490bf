package scenario

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Columns lists the standard headers of a CSV.
var Columns = []string{
	"name", "arrival", "start", "end", "duration", "idle", "cpu", "cpu_milli", "memory", "memory_mib", "gpu",
	"queue", "user", "namespace", "priority", "pool", "gang",
}

// DateOrder says how to read a date such as 01/02/2027.
type DateOrder string

// The orders of day, month and year.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
	YearFirst  DateOrder = "ymd"
)

// TimeUnits holds the units that a column of times or durations may have.
var TimeUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
}

// Each unit stands first among its spellings. For a quantity, it is a suffix of Kubernetes', with 1 for none.
var (
	timeSpellings = [][]string{
		{"s", "sec", "seconds"}, {"m", "min", "minutes"}, {"h", "hours"}, {"d", "days"}, {"ms", "milliseconds"}, {"us", "microseconds"}, {"ns", "nanoseconds"},
	}
	unitSpellings = map[string][][]string{
		"arrival": timeSpellings, "start": timeSpellings, "end": timeSpellings, "duration": timeSpellings, "idle": timeSpellings,
		"cpu": {{"1", "cores"}, {"m", "millicores"}},
		"memory": {
			{"1", "B", "bytes"}, {"Ki", "KiB"}, {"Mi", "MiB"}, {"Gi", "GiB"}, {"Ti", "TiB"}, {"k", "kB"}, {"M", "MB"}, {"G", "GB"}, {"T", "TB"},
		},
	}
)

// checkColumns also gives each unit its one spelling.
func (w *Workload) checkColumns(c checks) {
	for _, name := range slices.Sorted(maps.Keys(w.Columns)) {
		c.choose(&w.Columns, "standard column", name, Columns)
	}
	for _, name := range slices.Sorted(maps.Keys(w.Units)) {
		units, at := unitSpellings[name], c.AtEntry(&w.Units, name)
		if units == nil {
			c.ErrorAt(at, "%s is no standard column that takes a unit", wording.Quote(name)).
				Advise("write one of %s", strings.Join(slices.Sorted(maps.Keys(unitSpellings)), ", "))
			continue
		}
		var choices []string
		written := w.Units[name]
		w.Units[name] = ""
		for _, spellings := range units {
			choices = append(choices, spellings[len(spellings)-1])
			if slices.ContainsFunc(spellings, func(spelling string) bool { return strings.EqualFold(spelling, written) }) {
				w.Units[name] = spellings[0]
			}
		}
		if w.Units[name] == "" {
			c.ErrorAt(at, "%s cannot be in %s", name, wording.Quote(written)).Advise("write one of %s", strings.Join(choices, ", "))
		}
	}
}
