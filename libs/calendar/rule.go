package calendar

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/teambition/rrule-go"
)

const (
	maxRuleBytes   = 512
	maxTimesADay   = 48
	maxPositions   = 8
	maxCount       = 10_000
	maxPeriodHours = 10 * 366 * 24
)

// periodHours is the longest that a period of each frequency is. Shorter frequencies are no timetable's.
var periodHours = map[rrule.Frequency]int{rrule.HOURLY: 1, rrule.DAILY: 24, rrule.WEEKLY: 7 * 24, rrule.MONTHLY: 31 * 24, rrule.YEARLY: 366 * 24}

// rule is an RRULE. It works on wall time.
type rule struct {
	// options has no end, and spells out what the rule takes from its start.
	options rrule.ROption
	// until is zero if the rule never ends.
	until      moment
	count      int
	timesADay  int
	yearsApart int
}

func parseRule(text string, start time.Time) (r rule, err error) {
	if len(text) > maxRuleBytes {
		return r, fmt.Errorf("it is longer than %d bytes", maxRuleBytes)
	}
	var parts []string
	for part := range strings.SplitSeq(strings.ToUpper(strings.ReplaceAll(text, " ", "")), ";") {
		switch name, value, _ := strings.Cut(part, "="); {
		case name == "UNTIL":
			var ok bool
			if r.until, ok = parseMoment(value); !ok {
				return r, errors.New("its UNTIL is no date")
			}
			if r.until.isDate {
				r.until.wall = r.until.wall.Add(day - time.Second)
			}
		case value != "" && !strings.HasPrefix(name, "X-") && part != "RSCALE=GREGORIAN":
			parts = append(parts, part)
		}
	}
	options, err := rrule.StrToROption(strings.Join(parts, ";"))
	if err != nil {
		return r, err
	}
	r.count, options.Count, options.Dtstart = options.Count, 0, start
	built, err := rrule.NewRRule(*options)
	if err != nil {
		return r, err
	}
	r.options = built.Options
	return r, r.checkWork()
}

// checkWork refuses what the library would work on for long, or for ever.
func (r *rule) checkWork() error {
	o := r.options
	r.timesADay = max(1, len(o.Byhour)) * max(1, len(o.Byminute)) * max(1, len(o.Bysecond))
	if o.Freq == rrule.HOURLY && len(o.Byhour) == 0 {
		r.timesADay *= max(1, 24/o.Interval)
	}
	// The library looks outside the year for a sixth Monday of December.
	lateWeekday := slices.ContainsFunc(o.Byweekday, func(w rrule.Weekday) bool {
		return max(w.N(), -w.N()) > 5 && (o.Freq != rrule.YEARLY || len(o.Bymonth) > 0) || max(w.N(), -w.N()) > 52
	})
	switch hours := periodHours[o.Freq]; {
	case hours == 0 || r.timesADay > maxTimesADay:
		return fmt.Errorf("it repeats by the minute, or more than %d times a day", maxTimesADay)
	case o.Interval > maxPeriodHours/hours:
		return errors.New("its INTERVAL is longer than ten years")
	case r.count > maxCount:
		return fmt.Errorf("its COUNT is above %d", maxCount)
	case lateWeekday, len(o.Byeaster) > 0, len(o.Bysetpos) > maxPositions, o.Freq == rrule.HOURLY && (len(o.Bysetpos) > 0 || len(o.Byhour) > 0 && o.Interval > 1):
		return errors.New("its parts cannot be combined")
	}
	return nil
}

// settle turns COUNT into an end, and finds how far apart the rule's times are. The start counts as the first of them.
func (r *rule) settle() (comes bool) {
	const sample = 3
	start, seen := r.options.Dtstart, 1
	r.yearsApart = 2 * cycleYears
	if r.count == 1 {
		r.until = moment{wall: start}
	}
	for wall := range r.from(start.Add(time.Second)) {
		if seen++; seen == r.count {
			r.until = moment{wall: wall}
		}
		if seen == sample {
			r.yearsApart = wall.Year() - start.Year()
		}
		if seen >= max(sample, r.count) {
			break
		}
	}
	return seen > 1
}

// The library gives up a search only in the year 9999. Weekdays and leap years come round every 28 years from 1901
// to 2099, as they do from 9901 on. So a rule is played in the like year from lastCycles on, where any search soon ends.
const cycleYears, lastCycles, likeLastCycles = 28, 9944, 1944

// from yields the rule's times from a time on, whatever its end, for about cycleYears.
func (r rule) from(earliest time.Time) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		options := r.options
		start := r.startBefore(earliest)
		ahead := lastCycles + ((start.Year()-likeLastCycles)%cycleYears+cycleYears)%cycleYears - start.Year()
		options.Dtstart = start.AddDate(ahead, 0, 0)
		played, _ := rrule.NewRRule(options) // parseRule has built it before.
		next := played.Iterator()
		for wall, more := next(); more; wall, more = next() {
			if wall = wall.AddDate(-ahead, 0, 0); !wall.Before(earliest) && !yield(wall) {
				return
			}
		}
	}
}

// startBefore moves the start on by whole intervals, so that the work does not grow with a rule's age.
// It stays a whole period ahead of the time, since the first period may be played only in part.
func (r rule) startBefore(earliest time.Time) time.Time {
	o := r.options
	if o.Freq == rrule.MONTHLY || o.Freq == rrule.YEARLY {
		step := o.Interval
		if o.Freq == rrule.YEARLY {
			step *= 12
		}
		months := 12*(earliest.Year()-o.Dtstart.Year()) + int(earliest.Month()-o.Dtstart.Month())
		if steps := months/step - 1; steps > 0 {
			return o.Dtstart.AddDate(0, steps*step, 1-o.Dtstart.Day())
		}
		return o.Dtstart
	}
	step := int64(periodHours[o.Freq]*o.Interval) * 3600
	steps := max(0, (earliest.Unix()-o.Dtstart.Unix())/step-1)
	return time.Unix(o.Dtstart.Unix()+steps*step, 0).UTC()
}

// between yields the rule's times in a span of wall time, in a zone that its end is compared in.
func (r rule) between(from, until time.Time, zone *time.Location) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		if !r.until.wall.IsZero() {
			if end := r.until.wallIn(zone).Add(time.Second); end.Before(until) {
				until = end
			}
		}
		if !from.Before(until) || !r.options.Dtstart.Before(until) {
			return
		}
		for wall := range r.from(from) {
			if !wall.Before(until) || !yield(wall) {
				return
			}
		}
	}
}
