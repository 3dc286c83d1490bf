package timetable

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/calendar"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// defaultLength is that of an event without an end, where its entry gives none.
	defaultLength = time.Hour
	// A calendar is searched a day ahead at first, and then in longer steps up to this.
	longestStep = 32 * day
	// maxPassedOver bounds the lessons that a search looks at in vain.
	maxPassedOver = 100_000
)

// Calendars holds those of a configuration by their keys. It is never changed, so it may be shared.
type Calendars map[string]Calendar

// Calendar is a record with its events, which are nil if it has none that can be read.
type Calendar struct {
	state.Calendar
	Events *calendar.Calendar
}

// CalendarsOf returns those that came with a configuration.
func CalendarsOf(files map[string]config.CalendarFile) Calendars {
	calendars := Calendars{}
	for key, file := range files {
		calendars[key] = Calendar{state.Calendar{Packed: file.Packed}, file.Calendar}
	}
	return calendars
}

// With returns a copy that has the value for a key or, if that is nil, lacks the key.
func (c Calendars) With(key string, value *state.Calendar) Calendars {
	next := Calendars{}
	maps.Copy(next, c)
	delete(next, key)
	if value == nil {
		return next
	}
	events := c[key].Events
	if !bytes.Equal(value.Packed, c[key].Packed) {
		events, _ = calendar.Open(value.Packed) // The watcher has read it.
	}
	next[key] = Calendar{*value, events}
	return next
}

// Trouble says why a feed is not up to date, or nothing.
func (c Calendar) Trouble(source config.CalendarSource) string {
	if c.Failure == "" {
		return ""
	}
	outcome := "its last good copy stays in force"
	if c.Events == nil {
		outcome = "there is no copy of it, so it has no events"
	}
	return fmt.Sprintf("the calendar %s has failed since %s, and %s: %s", source, c.FailingSince.UTC().Format("2006-01-02 15:04 UTC"), outcome, c.Failure)
}

// Troubles says, for each of the buffer's feeds that fails, why.
func (p Plan) Troubles() (troubles []string) {
	for _, use := range (&config.Settings{Buffers: []config.Buffer{*p.Buffer}}).Calendars() {
		if trouble := p.Calendars[use.Source.Key()].Trouble(use.Source); trouble != "" {
			troubles = append(troubles, trouble)
		}
	}
	return troubles
}

// CountsInNodes reports whether the buffer, a window or an event gives its size in nodes.
func (p Plan) CountsInNodes() bool {
	return p.Buffer.Nodes > 0 || slices.ContainsFunc(p.Buffer.Schedule, func(entry config.Window) bool {
		return entry.Nodes > 0 || entry.Calendar != "" && p.Calendars[entry.Calendar.Key()].Events.Census().InNodes > 0
	})
}

// lessons yields, by their start, the windows of a calendar that end after a time.
func (p Plan) lessons(entry config.Window, after, searchUntil time.Time) iter.Seq[state.Window] {
	return func(yield func(state.Window) bool) {
		events, holidays, passedOver := p.Calendars[entry.Calendar.Key()].Events, p.holidays(), 0
		if !entry.Sized() {
			events = events.Sized()
		}
		first, last := entry.Narrow(after.Add(-cmp.Or(entry.For, defaultLength)), searchUntil)
		// The first step is always taken, since a lesson may last beyond the entry's last day.
		for from, step := first, day; events != nil && (from.Equal(first) || from.Before(last)) && passedOver < maxPassedOver; from, step = from.Add(step), min(2*step, longestStep) {
			for _, lesson := range events.Between(from, from.Add(step), entry.Zone()) {
				window := p.lessonWindow(entry, lesson)
				// A lesson that lasts into this step came with an earlier one.
				repeated := lesson.Start.Before(from) && !from.Equal(first)
				if repeated || window.Seats == 0 || !window.End.After(after) || !entry.Includes(lesson) || holidays.has(lesson.Start.In(entry.ZoneOf(lesson))) {
					passedOver++
				} else if !yield(window) {
					return
				}
			}
		}
	}
}

// lessonWindow gives the entry's size to no all-day event, since those are mostly notes, such as "Reading week".
func (p Plan) lessonWindow(entry config.Window, lesson calendar.Lesson) state.Window {
	if size := lesson.Size; size.Given || lesson.Days > 0 {
		entry.Seats, entry.Replicas, entry.Nodes = size.Seats, size.Replicas, size.Nodes
	}
	if lesson.End.Equal(lesson.Start) {
		lesson.End = lesson.Start.Add(cmp.Or(entry.For, defaultLength))
	}
	window := p.window(entry, lesson.Start, lesson.End)
	window.Event, window.Timezone = lesson.Summary, cmp.Or(entry.ZoneOf(lesson).String(), entry.Timezone)
	return window
}

// holidays asks the buffer's calendar of holidays once about each day.
type holidays struct {
	events *calendar.Calendar
	known  map[time.Time]bool
}

func (p Plan) holidays() holidays {
	if p.Buffer.HolidayCalendar == "" {
		return holidays{}
	}
	return holidays{p.Calendars[p.Buffer.HolidayCalendar.Key()].Events, map[time.Time]bool{}}
}

func (h holidays) has(local time.Time) bool {
	if h.events == nil {
		return false
	}
	date := time.Date(local.Year(), local.Month(), local.Day(), 0, 0, 0, 0, time.UTC)
	if _, known := h.known[date]; !known {
		h.known[date] = h.events.Covers(date)
	}
	return h.known[date]
}
