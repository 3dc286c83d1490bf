package calendar

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	// maxDays bounds the length of an event.
	maxDays = 3660
)

// moment is a date or a time as it was written.
type moment struct {
	// wall is what the clocks show, held as if it were UTC.
	wall time.Time
	// zone is nil for a date, and for a time that holds wherever it is read.
	zone   *time.Location
	isDate bool
}

// People who write a calendar by hand put in the separators that other formats have.
var withoutSeparators = strings.NewReplacer("-", "", ":", "")

// parseMoment leaves the zone of a local time to the caller.
func parseMoment(text string) (m moment, ok bool) {
	text, isUTC := strings.CutSuffix(withoutSeparators.Replace(strings.ToUpper(strings.TrimSpace(text))), "Z")
	for _, layout := range []string{"20060102T150405", "20060102T1504", "20060102"} {
		if wall, err := time.Parse(layout, text); err == nil {
			m = moment{wall: wall, isDate: !strings.Contains(layout, "T")}
			if isUTC && !m.isDate {
				m.zone = time.UTC
			}
			return m, true
		}
	}
	return m, false
}

// instant follows RFC 5545: a time that a clock change repeats is the first, and one that it skips has the offset from before.
func (m moment) instant(otherwise *time.Location) time.Time {
	zone := cmp.Or(m.zone, otherwise)
	before, after := offsetAt(m.wall.Add(-day), zone), offsetAt(m.wall.Add(day), zone)
	if early, late := m.wall.Add(-before), m.wall.Add(-after); offsetAt(early, zone) != before && offsetAt(late, zone) == after {
		return late
	}
	return m.wall.Add(-before)
}

// wallIn is what the clocks of a zone show at the moment.
func (m moment) wallIn(zone *time.Location) time.Time {
	if m.zone == nil || m.zone == zone {
		return m.wall
	}
	instant := m.instant(zone)
	return instant.Add(offsetAt(instant, zone))
}

// date reads a time that stands where a date is due. In UTC, it is the first or the last second of a day
// by the writer's clocks, which are taken to be from 10 hours behind to 13 ahead.
func (m moment) date() moment {
	if m.zone == time.UTC && m.wall.Second() == 59 {
		m.wall = m.wall.Add(time.Second - 11*time.Hour)
	} else if m.zone == time.UTC {
		m.wall = m.wall.Add(13 * time.Hour)
	}
	return moment{wall: m.wall.Truncate(day), isDate: true}
}

func offsetAt(at time.Time, zone *time.Location) time.Duration {
	_, seconds := at.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// length is days by the calendar, whatever the clocks do in them, and then elapsed time.
type length struct {
	days    int
	elapsed time.Duration
}

func (l length) roughly() time.Duration { return time.Duration(l.days)*day + l.elapsed }

func lengthBetween(start, end moment) length {
	if start.isDate {
		return length{days: int(end.wall.Add(day-time.Second).Sub(start.wall) / day)}
	}
	zone := cmp.Or(start.zone, end.zone, time.UTC)
	return length{elapsed: end.instant(zone).Sub(start.instant(zone))}
}

var duration = regexp.MustCompile(`^\+?P(?:(\d{1,3})W)?(?:(\d{1,4})D)?(?:T(?:(\d{1,5})H)?(?:(\d{1,7})M)?(?:(\d{1,9})S)?)?$`)

func parseLength(text string) (length, bool) {
	parts := duration.FindStringSubmatch(strings.ToUpper(text))
	var n [6]int
	for i := range parts {
		n[i], _ = strconv.Atoi(parts[i]) // What is absent is zero.
	}
	return length{7*n[1] + n[2], time.Duration(n[3]*3600+n[4]*60+n[5]) * time.Second}, parts != nil
}
