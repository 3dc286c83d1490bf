package forecast

import (
	"fmt"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// Question is what a forecast is made of, besides the history.
type Question struct {
	Now time.Time
	// Horizon is how long a seat that is asked for now takes to get warm.
	Horizon time.Duration
	Zone    *time.Location
	// Windows returns the windows of the buffer's schedule that hold seats at some time in a span.
	Windows    func(from, until time.Time) []state.Window
	MaxReserve int
	// Batched is a part of the history. It counts toward the usual arrivals, but makes no pace and no burst.
	Batched History
	// Holiday is true on a day for which the history does not speak.
	Holiday bool
}

// Answer is the seats that should be free, and why.
type Answer struct {
	Seats int
	Why   string
	// Weekly is true if this time of the week has been watched before.
	Weekly bool
}

// atLeast takes the larger need. Needs never add up, since they may be about the same people.
func (a *Answer) atLeast(seats int, why string, arguments ...any) {
	if seats > a.Seats {
		a.Seats, a.Why = seats, fmt.Sprintf(why, arguments...)
	}
}

// Forecaster holds what is known of one buffer and is not worth storing. The zero value has seen nothing.
type Forecaster struct {
	asks     asks
	turnover turnover
	survey   survey
}

// Forecast says how many seats people will take within the horizon.
func (f *Forecaster) Forecast(h *History, q Question) Answer {
	q.Now = q.Now.In(q.Zone)
	weekly, known := h.Predict(q.Now, q.Horizon, q.Zone)
	a := Answer{Seats: weekly.Seats, Weekly: known}
	expected, people := weekly.expected(), h.without(q.Batched)
	if known && !q.Holiday {
		a.Why = weekly.String()
	} else {
		expected = people.background(q.Now.Add(-paceSpan), paceSpan) * float64(q.Horizon) / float64(paceSpan)
		a.Seats, a.Why = 0, "nobody has arrived lately"
		a.atLeast(seatsFor(expected), "%.1f will arrive within %.0f min at the pace of the last hour", expected, q.Horizon.Minutes())
	}
	if share, suffices := f.turnover.suffices(q.Now); suffices {
		if level, _ := h.between(q.Now.Add(-day), q.Now); !standsOut(expected, level*float64(q.Horizon)/float64(day)) {
			a.Seats, a.Why = 0, fmt.Sprintf("the load is steady, and %.0f%% of the last day's people found room that others had left", 100*share)
		}
	}
	f.coverEarlyComers(&a, h, q)
	f.followSurge(&a, h, q, f.keepReserve(&a, people, q))
	return a
}

// early is how long before a class its people begin to come, until the history knows better.
const early = 10 * time.Minute

// coverEarlyComers holds the seats of the classes that the history has not seen, until their windows do.
func (f *Forecaster) coverEarlyComers(a *Answer, h *History, q Question) {
	seats, first := 0, time.Time{}
	for _, window := range q.Windows(q.Now, q.Now.Add(early)) {
		if window.Refilled || !window.WarmFrom.After(q.Now) {
			continue
		}
		if usual, _ := h.usual(window.Start.Add(-2*early).In(q.Zone), 4*early); 2*usual < float64(window.Seats) {
			if seats += window.Seats; first.IsZero() {
				first = window.Start
			}
		}
	}
	a.atLeast(seats, "the class at %s has no history, and its people may come early", first.In(q.Zone).Format("15:04"))
}

// scheduled is the seats of those windows whose people may come at some time in a span.
func scheduled(windows []state.Window, from, until time.Time) (seats float64) {
	for _, window := range windows {
		if window.End.After(from) && window.WarmFrom.Before(until.Add(early)) {
			seats += float64(window.Seats)
		}
	}
	return seats
}
