package timetable

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// usualTerm is what is previewed of a schedule that names no end.
	usualTerm   = 16 * 7 * day
	longestTerm = 366 * day
	// maxTermWindows bounds the windows of one preview.
	maxTermWindows = 20_000
)

// Term is what a buffer's schedule comes to between two times.
type Term struct {
	Load
	Timezone string `json:"timezone"`
	// Weeks divides it at each Monday.
	Weeks   []Load         `json:"weeks"`
	Windows []state.Window `json:"windows"`
	// Cut is true if it ends early, since it has too many windows.
	Cut bool `json:"cut,omitempty"`
}

// Load is what is held between two times. A seat that someone takes counts until its window closes, since its node stays.
type Load struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	// Opened counts the windows that start in that time.
	Opened    int     `json:"opened"`
	PeakSeats int     `json:"peakSeats"`
	SeatHours float64 `json:"seatHours"`
	// These are in whole nodes, and are zero if the seats of a node are unknown.
	PeakNodes int     `json:"peakNodes"`
	NodeHours float64 `json:"nodeHours"`
}

// Days is the first and the last day of a preview, at midnight in UTC. Either may be zero.
type Days struct{ First, Last time.Time }

// ParseDays takes an empty text for a day that is left open.
func ParseDays(first, last string, now time.Time) (days Days, err error) {
	parse := func(text string) (date time.Time, err error) {
		if date, err = time.Parse(time.DateOnly, text); text != "" && (err != nil || date.Year() < 2000 || date.Year() > 2090) {
			return date, fmt.Errorf("a day cannot be %.40q: write year, month and day, such as 2027-01-19", text)
		}
		return date, nil
	}
	if days.First, err = parse(first); err != nil {
		return days, err
	}
	if days.Last, err = parse(last); err != nil || last == "" {
		return days, err
	}
	// Today may be yesterday's date in the buffer's zone.
	switch length := days.Last.Sub(cmp.Or(days.First, now.Add(-day).Truncate(day))); {
	case length < 0:
		return days, errors.New("the last day is before the first, which is today unless it is given")
	case length > longestTerm:
		return days, errors.New("a preview covers at most a year")
	}
	return days, nil
}

// Term previews some days. Without the first it starts now. Without the last it goes on to the last window
// of those entries that end within a year or, if none does, for 16 weeks.
func (p Plan) Term(days Days, now time.Time) Term {
	zone := p.zone(now)
	midnight := func(date time.Time, later int) time.Time {
		return time.Date(date.Year(), date.Month(), date.Day()+later, 0, 0, 0, 0, zone).UTC()
	}
	term := Term{Load: Load{From: now.UTC().Truncate(time.Second)}, Timezone: zone.String()}
	if !days.First.IsZero() {
		term.From = midnight(days.First, 0)
	}
	if term.Until = midnight(days.Last, 1); days.Last.IsZero() {
		term.Until = midnight(p.lastEnd(term.From).Add(-time.Second).In(zone), 1)
	}
	p.gather(&term)
	for from := term.From; from.Before(term.Until); from = term.Weeks[len(term.Weeks)-1].Until {
		local := from.In(zone)
		monday := midnight(local, 7-(int(local.Weekday())+6)%7)
		term.Weeks = append(term.Weeks, Load{From: from, Until: slices.MinFunc([]time.Time{monday, term.Until}, time.Time.Compare)})
	}
	steps := p.steps(term.Windows)
	p.measure(&term.Load, term.Windows, steps)
	for i := range term.Weeks {
		p.measure(&term.Weeks[i], term.Windows, steps)
	}
	return term
}

// zone is the buffer's, or else that of the first window that it has.
func (p Plan) zone(now time.Time) *time.Location {
	name := p.Buffer.Timezone
	for _, entry := range p.Buffer.Schedule {
		if name != "" {
			break
		}
		for window := range p.Windows(entry, now) {
			name = window.Timezone
			break
		}
	}
	zone, _ := time.LoadLocation(name) // It has been loaded before.
	return cmp.Or(zone, time.UTC)
}

func (p Plan) lastEnd(from time.Time) (last time.Time) {
	left := maxTermWindows
	for _, entry := range p.Buffer.Schedule {
		if end := p.endOf(entry, from, &left); end.After(last) {
			last = end
		}
	}
	return cmp.Or(last, from.Add(usualTerm))
}

// endOf is the zero time for an entry that goes on for more than a year.
func (p Plan) endOf(entry config.Window, from time.Time, left *int) (end time.Time) {
	if entry.Cron != "" && entry.Until == "" {
		return end
	}
	for window := range p.all(entry, from, from.Add(horizon)) {
		if *left--; *left < 0 || window.End.Sub(from) > longestTerm {
			return time.Time{}
		}
		if window.End.After(end) {
			end = window.End
		}
	}
	return end
}

// gather halves a term until its windows are few enough, so that its figures are always whole.
func (p Plan) gather(term *Term) {
	term.Windows = []state.Window{}
	for _, entry := range p.Buffer.Schedule {
		for window := range p.all(entry, term.From, term.Until.Add(p.Lead(entry))) {
			if !window.WarmFrom.Before(term.Until) {
				break
			}
			if len(term.Windows) == maxTermWindows {
				term.Cut, term.Until, term.Windows = true, term.From.Add((term.Until.Sub(term.From) / 2).Truncate(time.Hour)), []state.Window{}
				if term.Until.After(term.From) {
					p.gather(term)
				}
				return
			}
			term.Windows = append(term.Windows, window)
		}
	}
	slices.SortStableFunc(term.Windows, func(a, b state.Window) int { return a.Start.Compare(b.Start) })
}

// step is the seats that are held from a time on.
type step struct {
	at    time.Time
	seats int
}

// steps is what Wanted gives at each time if nobody comes.
func (p Plan) steps(windows []state.Window) []step {
	type edge struct {
		at     time.Time
		window *state.Window
		sign   int
	}
	var edges []edge
	for i := range windows {
		edges = append(edges, edge{windows[i].WarmFrom, &windows[i], 1}, edge{windows[i].End, &windows[i], -1})
	}
	slices.SortFunc(edges, func(a, b edge) int { return a.at.Compare(b.at) })
	steps, expected, refilled := []step{{seats: p.Spare()}}, 0, map[int]int{}
	for _, e := range edges {
		if seats := e.window.Seats; !e.window.Refilled {
			expected += e.sign * seats
		} else if refilled[seats] += e.sign; refilled[seats] == 0 {
			delete(refilled, seats)
		}
		held := max(p.Spare(), expected)
		for seats := range refilled {
			held = max(held, seats)
		}
		steps = append(steps, step{e.at, min(held, cluster.MaxSeats)})
	}
	return steps
}

func (p Plan) measure(load *Load, windows []state.Window, steps []step) {
	for _, window := range windows {
		if !window.Start.Before(load.From) && window.Start.Before(load.Until) {
			load.Opened++
		}
	}
	for i, s := range steps {
		from, until := load.From, load.Until
		if s.at.After(from) {
			from = s.at
		}
		if i+1 < len(steps) && steps[i+1].at.Before(until) {
			until = steps[i+1].at
		}
		hours := until.Sub(from).Hours()
		if hours <= 0 {
			continue
		}
		load.PeakSeats, load.SeatHours = max(load.PeakSeats, s.seats), load.SeatHours+hours*float64(s.seats)
		if p.SeatsPerNode > 0 {
			nodes := (s.seats + p.SeatsPerNode - 1) / p.SeatsPerNode
			load.PeakNodes, load.NodeHours = max(load.PeakNodes, nodes), load.NodeHours+hours*float64(nodes)
		}
	}
}
