package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/config"
)

// Quarter is what every time zone's hours are made of. No Entry runs from one into the next.
const Quarter = 15 * time.Minute

// Period is a span of time that excludes its end.
type Period struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// IsEmpty reports whether the period has no time in it.
func (p Period) IsEmpty() bool { return !p.Start.Before(p.End) }

// Duration is how long the period is.
func (p Period) Duration() time.Duration { return max(0, p.End.Sub(p.Start)) }

// Middle is halfway through the period.
func (p Period) Middle() time.Time { return p.Start.Add(p.Duration() / 2) }

// Equal reports whether two periods have the same ends, in whichever zones.
func (p Period) Equal(other Period) bool { return p.Start.Equal(other.Start) && p.End.Equal(other.End) }

// Contains reports whether a time is in the period.
func (p Period) Contains(at time.Time) bool { return !at.Before(p.Start) && at.Before(p.End) }

// Overlaps reports whether two periods share some time.
func (p Period) Overlaps(other Period) bool { return !p.Within(other).IsEmpty() }

// Within returns the part of the period that is in another. It may be empty.
func (p Period) Within(other Period) Period {
	if other.End.Before(p.End) {
		p.End = other.End
	}
	return Period{alarms.Latest(p.Start, other.Start), p.End}
}

// DayOf returns the day in a zone that has the date of a time.
func DayOf(date time.Time, zone *time.Location) Period {
	year, month, day := date.Date()
	return Period{config.Midnight(year, month, day, zone), config.Midnight(year, month, day+1, zone)}
}

// hourOf returns the hour of a day that holds a time.
func hourOf(at time.Time, day Period) Period {
	start := day.Start.Add(at.Sub(day.Start).Truncate(time.Hour))
	return Period{start, start.Add(time.Hour)}.Within(day)
}

// field names a period in a section, in Unix milliseconds.
func (p Period) field() string { return fmt.Sprintf("%d-%d", p.Start.UnixMilli(), p.End.UnixMilli()) }

func parseField(field string) (Period, bool) {
	var start, end int64
	_, err := fmt.Sscanf(field, "%d-%d", &start, &end)
	return Period{time.UnixMilli(start).UTC(), time.UnixMilli(end).UTC()}, err == nil
}

// periods returns those that a section has, in order.
func (s *Store) periods(ctx context.Context, in section) (periods []Period, err error) {
	fields, err := s.medium.fields(ctx, in)
	for _, field := range fields {
		if period, valid := parseField(field); valid {
			periods = append(periods, period)
		}
	}
	slices.SortFunc(periods, func(a, b Period) int { return a.Start.Compare(b.Start) })
	return periods, s.failure(err)
}
