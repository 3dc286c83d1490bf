// Package calendar reads iCalendar files as Google Calendar and Outlook export them, and says when their lessons are. It is pure.
package calendar

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

// The limits of one calendar.
const (
	MaxBytes  = 8 << 20
	MaxEvents = 10_000
)

// Calendar is never changed once it is read, so it may be shared. A nil one has no lessons.
type Calendar struct {
	// Skipped lists the events that cannot be read.
	Skipped []Skipped

	// zone is that of X-WR-TIMEZONE, or nil.
	zone   *time.Location
	series []*series
	// These are parts of series, so that a search for them does not play every other rule.
	sized, allDay []*series
	census        Census
}

// Skipped is an event that cannot be read. Line is that of the cause.
type Skipped struct {
	Line           int
	Summary, Cause string
}

// String reads like `the event "Statistics" is skipped: it has no DTSTART`.
func (s Skipped) String() string {
	if s.Summary == "" {
		return "an event is skipped: " + s.Cause
	}
	return fmt.Sprintf("the event %s is skipped: %s", wording.Quote(s.Summary), s.Cause)
}

// Lesson is one occurrence of an event.
type Lesson struct {
	Summary string
	// Start and End are in UTC. They are equal if the event has no end.
	Start, End time.Time
	// Days is the length of an event of whole days, and zero for any other.
	Days int
	// Zone is the one whose clocks the lesson keeps. It has no name if only the calendar defines it.
	Zone *time.Location
	Size Size
}

// Parse fails only for a file that is no whole calendar, or too large. Its errors quote nothing of the file.
func Parse(file []byte) (*Calendar, error) {
	d, err := readDocument(file)
	if err != nil {
		return nil, err
	}
	reader := eventReader{zones: zones{defined: d.zones, found: map[string]*time.Location{}}, withUID: map[string]int{}}
	for _, component := range d.events {
		reader.withUID[component.first("UID").value]++
	}
	c := &Calendar{zone: reader.zones.lookup(d.calendar.first("X-WR-TIMEZONE").value)}
	if strings.EqualFold(d.calendar.first("METHOD").value, "CANCEL") {
		return c, nil
	}
	var events []*event
	for _, component := range d.events {
		if e, f := reader.read(component); f != nil {
			c.Skipped = append(c.Skipped, Skipped{f.line, e.summary, f.cause})
		} else {
			events = append(events, e)
		}
	}
	c.series, events = join(events)
	for _, s := range c.series {
		if s.size.Given || slices.ContainsFunc(s.changes, func(e *event) bool { return e.size.Given }) {
			c.sized = append(c.sized, s)
		}
		if s.allDay {
			c.allDay = append(c.allDay, s)
		}
	}
	c.census = c.count()
	for _, e := range events {
		c.Skipped = append(c.Skipped, Skipped{e.line, e.summary, fmt.Sprintf("its series is changed from a lesson on more than %d times", maxChanges)})
	}
	return c, nil
}

// Sized returns a calendar of those events that give a size for any of their lessons. It has no census.
func (c *Calendar) Sized() *Calendar {
	if c == nil || len(c.sized) == 0 {
		return nil
	}
	return &Calendar{zone: c.zone, series: c.sized}
}

// Between returns, by their start, the lessons that are under way at some time in a span of up to ten years.
// Dates, and times that name no zone, are read in the calendar's own zone or, if it has none, in the given one.
func (c *Calendar) Between(from, until time.Time, zone *time.Location) (lessons []Lesson) {
	if c == nil {
		return nil
	}
	for _, s := range c.series {
		lessons = s.appendLessons(lessons, from.UTC(), until.UTC(), cmp.Or(c.zone, zone))
	}
	for i := range lessons {
		// Google Calendar writes what does not repeat in UTC.
		if lessons[i].Zone == time.UTC {
			lessons[i].Zone = cmp.Or(c.zone, zone)
		}
	}
	slices.SortStableFunc(lessons, func(a, b Lesson) int { return a.Start.Compare(b.Start) })
	return lessons
}

// Covers reports whether an event of whole days lies on a date, which is given as its midnight in UTC.
func (c *Calendar) Covers(date time.Time) bool {
	if c == nil {
		return false
	}
	allDay := Calendar{zone: c.zone, series: c.allDay}
	return slices.ContainsFunc(allDay.Between(date.Add(-day), date.Add(2*day), time.UTC), func(l Lesson) bool {
		first := l.Start.Add(offsetAt(l.Start, l.Zone)).Truncate(day)
		return !date.Before(first) && date.Before(first.AddDate(0, 0, l.Days))
	})
}

// Census counts the events that were read. A lesson that was moved counts as one.
type Census struct {
	Events, AllDay int
	// Unsized counts the events with a time of day and no size, and FirstUnsized is the line of one.
	Unsized, FirstUnsized int
	InNodes               int
	// Floating counts those whose time zone the calendar leaves open.
	Floating int
}

// Census counts the calendar's events.
func (c *Calendar) Census() Census {
	if c == nil {
		return Census{}
	}
	return c.census
}

func (c *Calendar) count() (census Census) {
	for _, s := range c.series {
		census.Events++
		switch {
		case s.allDay:
			census.AllDay++
		case !s.size.Given:
			census.Unsized, census.FirstUnsized = census.Unsized+1, cmp.Or(census.FirstUnsized, s.line)
		}
		if s.size.Nodes > 0 {
			census.InNodes++
		}
		if s.start.zone == nil && c.zone == nil && (!s.allDay || s.size.Given) {
			census.Floating++
		}
	}
	return census
}
