// Package timetable works out when a buffer wants how many seats. It is pure.
package timetable

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// DefaultBoot stands in for a boot time that has not been measured.
	DefaultBoot = 10 * time.Minute
	// PullTime is added to the lead of a buffer with images, which a boot time does not cover.
	PullTime = 5 * time.Minute
	// MaxWindows bounds the windows of one entry of a schedule that are looked at together.
	MaxWindows = 200
	// maxLessons does so for a calendar, which stands for many entries.
	maxLessons = 2000
	// horizon bounds the search for the next lesson, and for the end of a calendar's holidays.
	horizon = 2 * 366 * day
	day     = 24 * time.Hour
)

// Plan is a buffer with what is known of its pool.
type Plan struct {
	Buffer *config.Buffer
	// Boot is the 90th percentile of the pool's boot time, or zero if unknown.
	Boot time.Duration
	// SeatsPerNode is zero if unknown, and a node then counts as one seat.
	SeatsPerNode int
	// Calendars may lack any that the buffer names, which then has no events.
	Calendars Calendars
}

// SeatsPerNode is how many seats fit the room on a new node. Room that names no pod slots has enough.
func SeatsPerNode(seat, room resources.List) int {
	seats := int64(cluster.MaxSeats)
	if slots, limited := room.Lookup(resources.Pods); limited {
		seats = min(seats, slots)
	}
	for _, amount := range seat {
		if amount.Value > 0 {
			seats = min(seats, room.Get(amount.Name)/amount.Value)
		}
	}
	return int(max(0, seats))
}

// Spare is the seats that the buffer keeps at all times.
func (p Plan) Spare() int { return p.Buffer.Replicas + p.seatsOn(p.Buffer.Nodes) }

func (p Plan) seatsOn(nodes int) int { return min(nodes*max(1, p.SeatsPerNode), cluster.MaxSeats) }

// Lead is how long before the windows of an entry of the schedule warming starts.
func (p Plan) Lead(entry config.Window) time.Duration {
	if entry.Lead != nil {
		return *entry.Lead
	}
	lead := cmp.Or(p.Boot, DefaultBoot)
	if len(p.Buffer.Images) > 0 {
		lead += PullTime
	}
	return lead
}

// Windows yields, by their start, a bounded number of an entry's windows that end after a time.
func (p Plan) Windows(entry config.Window, after time.Time) iter.Seq[state.Window] {
	return p.first(entry, after, after.Add(horizon))
}

// first is all with the bound of Windows.
func (p Plan) first(entry config.Window, after, searchUntil time.Time) iter.Seq[state.Window] {
	return func(yield func(state.Window) bool) {
		left := MaxWindows
		if entry.Calendar != "" {
			left = maxLessons
		}
		for window := range p.all(entry, after, searchUntil) {
			if left--; !yield(window) || left == 0 {
				return
			}
		}
	}
}

// all yields the windows that end after a time. No calendar is searched for those that start after searchUntil.
func (p Plan) all(entry config.Window, after, searchUntil time.Time) iter.Seq[state.Window] {
	if entry.Calendar != "" {
		return p.lessons(entry, after, searchUntil)
	}
	return func(yield func(state.Window) bool) {
		holidays := p.holidays()
		for start := entry.Next(after.Add(-entry.For)); !start.IsZero(); start = entry.Next(start) {
			switch local := start.In(entry.Zone()); {
			case entry.At != "" || !holidays.has(local):
				if !yield(p.window(entry, start, start.Add(entry.For))) {
					return
				}
			case start.After(searchUntil):
				return
			default:
				// This skips to the last hour of the day, which may be an hour short.
				start = start.Add(max(0, time.Duration((22-local.Hour())*60-local.Minute())*time.Minute))
			}
		}
	}
}

func (p Plan) window(entry config.Window, start, end time.Time) state.Window {
	return state.Window{
		WarmFrom: start.Add(-p.Lead(entry)), Start: start, End: end, Timezone: entry.Timezone,
		Seats: entry.Seats + entry.Replicas + p.seatsOn(entry.Nodes), Refilled: entry.Seats == 0,
	}
}

// Between returns the windows that hold seats at some time in a span, by their start.
func (p Plan) Between(from, until time.Time) []state.Window {
	var windows []state.Window
	for _, entry := range p.Buffer.Schedule {
		for window := range p.first(entry, from, until.Add(p.Lead(entry))) {
			if !window.WarmFrom.Before(until) {
				break
			}
			windows = append(windows, window)
		}
	}
	slices.SortStableFunc(windows, func(a, b state.Window) int { return a.Start.Compare(b.Start) })
	return windows
}

// Wanted is the seats to hold while these windows are served and more people are about to sit down.
// Seats that count down add up, since each is for another person. They serve as spare seats too.
func Wanted(spare int, open []state.Window, arriving int) int {
	expected := -arriving
	for _, window := range open {
		if window.Refilled {
			spare = max(spare, window.Seats)
		} else {
			expected += max(0, window.Seats-window.Taken)
		}
	}
	return min(max(spare, expected), cluster.MaxSeats)
}
