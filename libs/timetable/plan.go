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
	// MaxOpenings bounds the openings of one window that are looked at together.
	MaxOpenings = 200
)

// Plan is a buffer with what is known of its pool.
type Plan struct {
	Buffer *config.Buffer
	// Boot is the 90th percentile of the pool's boot time, or zero if unknown.
	Boot time.Duration
	// SeatsPerNode is zero if unknown, and a node then counts as one seat.
	SeatsPerNode int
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

// Lead is how long before a window warming starts.
func (p Plan) Lead(window config.Window) time.Duration {
	if window.Lead != nil {
		return *window.Lead
	}
	lead := cmp.Or(p.Boot, DefaultBoot)
	if len(p.Buffer.Images) > 0 {
		lead += PullTime
	}
	return lead
}

// Openings yields, in order, up to MaxOpenings of a window's openings that end after a time.
func (p Plan) Openings(window config.Window, after time.Time) iter.Seq[state.Window] {
	return func(yield func(state.Window) bool) {
		opening := state.Window{
			Start: after.Add(-window.For), Timezone: window.Timezone,
			Seats: window.Seats + window.Replicas + p.seatsOn(window.Nodes), Refilled: window.Seats == 0,
		}
		for range MaxOpenings {
			if opening.Start = window.Next(opening.Start); opening.Start.IsZero() {
				return
			}
			opening.WarmFrom, opening.End = opening.Start.Add(-p.Lead(window)), opening.Start.Add(window.For)
			if !yield(opening) {
				return
			}
		}
	}
}

// Between returns the openings that hold seats at some time in a span, by their start.
func (p Plan) Between(from, until time.Time) []state.Window {
	var openings []state.Window
	for _, window := range p.Buffer.Schedule {
		for opening := range p.Openings(window, from) {
			if !opening.WarmFrom.Before(until) {
				break
			}
			openings = append(openings, opening)
		}
	}
	slices.SortStableFunc(openings, func(a, b state.Window) int { return a.Start.Compare(b.Start) })
	return openings
}

// Wanted is the seats to hold while these openings are served and more people are about to sit down.
// Seats that count down add up, since each is for another person. They serve as spare seats too.
func Wanted(spare int, open []state.Window, arriving int) int {
	expected := -arriving
	for _, opening := range open {
		if opening.Refilled {
			spare = max(spare, opening.Seats)
		} else {
			expected += max(0, opening.Seats-opening.Taken)
		}
	}
	return min(max(spare, expected), cluster.MaxSeats)
}
