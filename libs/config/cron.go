package config

import (
	"math/bits"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

// cronStar is the bit that the library sets in a field that is written as * or ?.
const cronStar = 1 << 63

func (d *decoder) parseCron(text *string) cron.Schedule {
	const fix = `write minute, hour, day of month, month and day of week (0-6 or SUN-SAT), such as "0 9 * * MON-FRI"`
	if strings.Contains(*text, "TZ=") {
		d.ErrorAt(d.At(text), "cron cannot name a time zone").Advise("use the key timezone")
		return nil
	}
	parsed, err := cron.ParseStandard(strings.TrimSpace(*text))
	// "@every" parses, but to an interval with no fixed start.
	schedule, ok := parsed.(*cron.SpecSchedule)
	if err != nil || !ok {
		d.ErrorAt(d.At(text), "cron cannot be %s", wording.Quote(*text)).Advise(fix)
		return nil
	}
	schedule.Location = time.UTC
	// Any date that exists comes within the five years that Next searches.
	if schedule.Next(time.Unix(0, 0).UTC()).IsZero() {
		d.ErrorAt(d.At(text), "cron %s never comes", wording.Quote(*text)).Advise("check the day and the month")
	} else if fields := strings.Fields(*text); len(fields) == 5 {
		d.checkCronTimes(text, fields[0], fields[1], schedule)
		d.checkCronDays(text, fields[2], fields[3], fields[4], schedule)
	}
	return schedule
}

// checkCronTimes warns of a minute or an hour that does not mean what it seems to.
func (d *decoder) checkCronTimes(text *string, minute, hour string, s *cron.SpecSchedule) {
	at := d.At(text)
	if s.Minute&cronStar != 0 && s.Hour&cronStar == 0 {
		d.WarnAt(at, "with %s for the minute, the window opens 60 times in each of its hours", wording.Quote(minute)).Advise("write 0 for the minute, and give the length in for")
	}
	// Nobody starts a class at 00:09, though a quarter past midnight may be meant.
	if n, err := strconv.Atoi(minute); err == nil && strings.Trim(hour, "0") == "" && n > 5 && n < 24 && n != 15 {
		d.WarnAt(at, "the minute comes first, so the window opens at 00:%02d", n).Advise(`for %02d:00, write "0 %d"`, n, n)
	}
	if isUneven(minute, 60) {
		d.WarnAt(at, "%s starts afresh in each hour, so it means minute %s", wording.Quote(minute), members(s.Minute, strconv.Itoa)).Advise("list the minutes that you mean")
	}
	if isUneven(hour, 24) {
		d.WarnAt(at, "%s starts afresh on each day, so it means hour %s", wording.Quote(hour), members(s.Hour, strconv.Itoa)).Advise("list the hours that you mean")
	}
}

// checkCronDays does so for the fields of the date.
func (d *decoder) checkCronDays(text *string, dayOfMonth, month, dayOfWeek string, s *cron.SpecSchedule) {
	const useCalendar = "list the days that you mean, or use a calendar, which can say %s"
	at := d.At(text)
	weekdays := members(s.Dow, func(n int) string { return time.Weekday(n).String() })
	if strings.Contains(strings.ReplaceAll(dayOfWeek+",", "/1,", ""), "/") {
		d.WarnAt(at, "a step counts days and not weeks, so %s means every %s", wording.Quote(dayOfWeek), weekdays).Advise(useCalendar, "every other week")
	}
	if isUneven(dayOfMonth, 31) {
		d.WarnAt(at, "%s starts afresh in each month, so it means day %s", wording.Quote(dayOfMonth), members(s.Dom, strconv.Itoa)).Advise(useCalendar, "every so many days")
	}
	if isUneven(month, 12) {
		d.WarnAt(at, "%s starts afresh in each year, so it means %s", wording.Quote(month), members(s.Month, func(n int) string { return time.Month(n).String() })).
			Advise("list the months that you mean")
	}
	if s.Dom&cronStar == 0 && s.Dow&cronStar == 0 {
		d.WarnAt(at, "either day field is enough, so the window opens on day %s of the month and also on every %s", wording.Quote(dayOfMonth), weekdays).
			Advise("write * for one of them, or use a calendar, which can say the first Monday of a month")
	}
}

// isUneven reports whether a field has a step without an end that does not divide its cycle.
func isUneven(field string, cycle int) bool {
	for part := range strings.SplitSeq(field, ",") {
		start, text, _ := strings.Cut(part, "/")
		if step, _ := strconv.Atoi(text); step > 1 && (cycle%step != 0 || step == 31) && !strings.Contains(start, "-") {
			return true
		}
	}
	return false
}

// members reads like "1, 3 and 5".
func members(set uint64, name func(int) string) string {
	var all []string
	for set &^= cronStar; set != 0; set &= set - 1 {
		all = append(all, name(bits.TrailingZeros64(set)))
	}
	if len(all) < 2 {
		return strings.Join(all, "")
	}
	return strings.Join(all[:len(all)-1], ", ") + " and " + all[len(all)-1]
}
