// Package report turns the ledger's tables into reports of usage, cost and budgets, and writes those in each format.
// It does no I/O of its own and reads no clock.
package report

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

const (
	byMonth, byDay, byQueue, byGroup, byPool = "month", "day", "queue", "group", "pool"

	maxDepth = 64
	// maxHourlyPeriod is the longest period whose timeline is by the hour.
	maxHourlyPeriod = 49 * time.Hour
)

var (
	// Filters are the parts of a ledger's key. Each may be filtered and grouped by.
	Filters = []string{byQueue, "user", byGroup, "namespace", byPool, "model"}
	// Dimensions are all that a report may be grouped by.
	Dimensions = append(slices.Clone(Filters), byDay, byMonth)
	// Parameters are those that ParseQuery reads.
	Parameters = append([]string{"month", "from", "to", "timezone", "by", "depth"}, Filters...)
)

// partsOf is in the order of Filters.
func partsOf(key *ledger.Key) [6]*string {
	return [...]*string{&key.Queue, &key.User, &key.Group, &key.Namespace, &key.Pool, &key.Model}
}

// namesOf is in the order of Dimensions.
func namesOf(row *api.ReportRow) [8]**string {
	return [...]**string{&row.Queue, &row.User, &row.Group, &row.Namespace, &row.Pool, &row.Model, &row.Day, &row.Month}
}

// nameOf is empty for a dimension that the row lacks.
func nameOf(row *api.ReportRow, dimension string) string {
	if at := slices.Index(Dimensions, dimension); at >= 0 && *namesOf(row)[at] != nil {
		return **namesOf(row)[at]
	}
	return ""
}

// Query says which report is wanted.
type Query struct {
	period ledger.Period
	zone   *time.Location
	by     []string
	// depth is how many levels below the root are told apart, or 0 for all.
	depth int
	// grouped and filters are in the order of Filters.
	grouped [6]bool
	filters [6][]string
}

// ParseQuery reads Parameters. The zone is the ledger's.
func ParseQuery(values url.Values, zone *time.Location, now time.Time) (q Query, err error) {
	for _, name := range []string{"month", "from", "to", "timezone", "depth"} {
		if len(values[name]) > 1 {
			return q, fmt.Errorf("%s may be given only once", name)
		}
	}
	if q.zone = zone; values.Has("timezone") {
		if q.zone, err = loadZone(values.Get("timezone")); err != nil {
			return q, err
		}
	}
	if q.period, err = parsePeriod(values, now.In(q.zone)); err != nil {
		return q, err
	}
	if q.by, err = parseBy(values["by"]); err != nil {
		return q, err
	}
	for at, name := range Filters {
		q.grouped[at] = slices.Contains(q.by, name)
		for _, value := range values[name] {
			if name == byQueue && value != "" {
				value = queuepath.Full(value)
			}
			q.filters[at] = append(q.filters[at], value)
		}
	}
	if !values.Has("depth") {
		return q, nil
	}
	if q.depth, err = strconv.Atoi(values.Get("depth")); err != nil || q.depth < 1 || q.depth > maxDepth {
		return q, fmt.Errorf("depth must be from 1 to %d: 1 sums up each queue directly under the root", maxDepth)
	}
	if !slices.Contains(q.by, byQueue) {
		return q, errors.New("depth sums up queues, so by must have queue")
	}
	return q, nil
}

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// "Local" would be the server's.
	if err != nil || name == "" || zone == time.Local {
		return nil, fmt.Errorf("unknown time zone %s: write an IANA name, such as Europe/Berlin", wording.Quote(name))
	}
	return zone, nil
}

func parseBy(lists []string) (by []string, err error) {
	for name := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		switch name = strings.ToLower(strings.TrimSpace(name)); {
		case name == "" || slices.Contains(by, name):
		case slices.Contains(Dimensions, name):
			by = append(by, name)
		default:
			return nil, fmt.Errorf("a report cannot be by %s: want %s", wording.Quote(name), strings.Join(Dimensions, ", "))
		}
	}
	if by == nil {
		return []string{byQueue}, nil
	}
	return by, nil
}

// Ledger returns what to read of a ledger whose days are those of a zone.
func (q *Query) Ledger(zone *time.Location) ledger.Query {
	hourly := q.period.Duration() <= maxHourlyPeriod
	if slices.Contains(q.by, byDay) || slices.Contains(q.by, byMonth) {
		for at := q.spanAt(q.period.Start).End; at.Before(q.period.End) && !hourly; at = q.spanAt(at).End {
			hourly = !dayAt(at.In(zone)).Start.Equal(at)
		}
	}
	return ledger.Query{Period: q.period, Hourly: hourly}
}

// spanAt returns the day or month that has rows of its own, or else the whole period.
func (q *Query) spanAt(at time.Time) ledger.Period {
	switch {
	case slices.Contains(q.by, byDay):
		return dayAt(at.In(q.zone))
	case slices.Contains(q.by, byMonth):
		return monthAt(at.In(q.zone), 0)
	}
	return q.period
}

// wants reports whether a key passes the filters.
func (q *Query) wants(key *ledger.Key) bool {
	for at, part := range partsOf(key) {
		if q.filters[at] != nil && !slices.ContainsFunc(q.filters[at], func(wanted string) bool { return matches(Filters[at], *part, wanted) }) {
			return false
		}
	}
	return true
}

func matches(filter, name, wanted string) bool {
	switch {
	case filter == byQueue && wanted != "":
		return queuepath.IsUnder(name, wanted)
	case filter == byGroup && name != wanted:
		return slices.Contains(strings.Split(name, ","), wanted)
	}
	return name == wanted
}

// rowOf returns the key of the row that another counts toward.
func (q *Query) rowOf(key ledger.Key) ledger.Key {
	pool := key.Pool
	for at, part := range partsOf(&key) {
		if !q.grouped[at] {
			*part = ""
		}
	}
	if key.Kind != ledger.Pods {
		key.Pool = pool
	}
	for q.depth > 0 && strings.Count(key.Queue, ".") > q.depth {
		key.Queue = queuepath.Parent(key.Queue)
	}
	return key
}
