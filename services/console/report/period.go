package report

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

const (
	// Years outside these are slips of the hand.
	firstYear, lastYear = 1970, 2200

	monthLayout = "2006-01"
)

// No layout has the year last after slashes, since 03/11/2026 is in March for some and in November for others.
var (
	monthLayouts = []string{"2006-1", "2006/1", "Jan 2006", "January 2006"}
	dayLayouts   = []string{"2006-1-2", "2006/1/2", "20060102", "2.1.2006", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"}
	clockLayouts = []string{"15:04", "15:04:05", "15:04Z07:00", "15:04:05Z07:00", "15:04:05Z0700"}
)

func dayAt(at time.Time) ledger.Period { return ledger.DayOf(at, at.Location()) }

// monthAt returns the month of a time, or one that is some months later.
func monthAt(at time.Time, later time.Month) ledger.Period {
	return monthOf(at.Year(), at.Month()+later, at.Location())
}

func monthOf(year int, month time.Month, zone *time.Location) ledger.Period {
	return ledger.Period{Start: config.Midnight(year, month, 1, zone), End: config.Midnight(year, month+1, 1, zone)}
}

// parsePeriod reads dates in the zone of now.
func parsePeriod(values url.Values, now time.Time) (period ledger.Period, err error) {
	switch {
	case values.Has("month") && (values.Has("from") || values.Has("to")):
		return period, errors.New("give either month, or from and to")
	case values.Has("month"):
		var valid bool
		if period, valid = parseMonth(tidied(values.Get("month")), now); !valid {
			return period, fmt.Errorf("month cannot be %s: write year and month, such as 2026-11, or last", wording.Quote(values.Get("month")))
		}
	case values.Has("from"):
		if period, err = parseRange(values, now); err != nil {
			return period, err
		}
	case values.Has("to"):
		return period, errors.New("to needs from")
	default:
		period = monthAt(now, 0)
	}
	switch {
	case period.Start.UTC().Year() < firstYear-1 || period.End.UTC().Year() > lastYear:
		return period, fmt.Errorf("the period must lie between the years %d and %d", firstYear, lastYear)
	case period.Start.After(now):
		return period, fmt.Errorf("the period has not begun: it starts on %s, and it is now %s", clockIn(period.Start, now.Location()), clockIn(now, now.Location()))
	case period.IsEmpty():
		return period, errors.New("to must be later than from")
	}
	return ledger.Period{Start: period.Start.UTC(), End: period.End.UTC()}, nil
}

// parseRange includes the whole of the day or month that it ends with.
func parseRange(values url.Values, now time.Time) (ledger.Period, error) {
	ends := map[string]ledger.Period{"to": dayAt(now)}
	for _, name := range []string{"from", "to"} {
		if !values.Has(name) {
			continue
		}
		var valid bool
		if ends[name], valid = parseMoment(tidied(values.Get(name)), now); !valid {
			return ledger.Period{}, fmt.Errorf("%s cannot be %s: write a date that exists, such as 2026-11-03 or 3 Nov 2026, or a time, such as 2026-11-03T14:00", name, wording.Quote(values.Get(name)))
		}
	}
	return ledger.Period{Start: ends["from"].Start, End: ends["to"].End}, nil
}

func tidied(text string) string {
	return strings.ToUpper(strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), " "))
}

// parseMonth takes a month without a year for the latest that has begun.
func parseMonth(text string, now time.Time) (ledger.Period, bool) {
	switch text {
	case "THIS", "CURRENT":
		return monthAt(now, 0), true
	case "LAST", "PREVIOUS":
		return monthAt(now, -1), true
	}
	if month, valid := parseAny(text, "Jan", "January"); valid {
		return monthAt(now, -(now.Month()-month.Month()+12)%12), true
	}
	month, valid := parseAny(text, monthLayouts...)
	return monthOf(month.Year(), month.Month(), now.Location()), valid
}

// parseMoment returns a month, a day, or for a time an empty period.
func parseMoment(text string, now time.Time) (ledger.Period, bool) {
	zone := now.Location()
	switch text {
	case "NOW":
		return ledger.Period{Start: now, End: now}, true
	case "TODAY":
		return dayAt(now), true
	case "YESTERDAY":
		return dayAt(dayAt(now).Start.Add(-time.Second).In(zone)), true
	}
	if date, valid := parseAny(text, dayLayouts...); valid {
		return ledger.DayOf(date, zone), true
	}
	for _, day := range dayLayouts {
		for _, clock := range clockLayouts {
			for _, between := range []string{"T", " "} {
				if at, err := time.ParseInLocation(day+between+clock, text, zone); err == nil {
					return ledger.Period{Start: at, End: at}, true
				}
			}
		}
	}
	month, valid := parseAny(text, monthLayouts...)
	return monthOf(month.Year(), month.Month(), zone), valid
}

func parseAny(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

// clockIn gives the seconds only if there are any.
func clockIn(at time.Time, zone *time.Location) string {
	if at.Second() != 0 {
		return at.In(zone).Format("2 Jan 2006 15:04:05")
	}
	return at.In(zone).Format("2 Jan 2006 15:04")
}

// describePeriod leaves no doubt about the last day.
func describePeriod(period ledger.Period, zone *time.Location) string {
	first, last := period.Start.In(zone), period.End.Add(-time.Second).In(zone)
	switch {
	case period.Equal(monthAt(first, 0)):
		return first.Format("January 2006")
	case period.Equal(dayAt(first)):
		return first.Format("2 January 2006")
	case dayAt(first).Start.Equal(period.Start) && dayAt(last).End.Equal(period.End):
		return first.Format("2 Jan 2006") + " to " + last.Format("2 Jan 2006") + ", both included"
	}
	return clockIn(period.Start, zone) + " to " + clockIn(period.End, zone)
}
