package workload

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

var (
	clock = regexp.MustCompile(`^(\d{1,6}):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)
	// daysAndClock is how Slurm and Python write a day or more.
	daysAndClock = regexp.MustCompile(`^(\d{1,4})(?:-| days?,? )(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$`)
	shortClock   = regexp.MustCompile(`^(\d{1,6}):([0-5]\d(\.\d+)?)$`)

	// namedOffset is how Go ends a time. The offset says it all.
	namedOffset = regexp.MustCompile(`( [+-]\d{4}) [A-Z]{3,5}$`)
	weekday     = regexp.MustCompile(`^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? `)
	// joint is what stands between a date and its clock.
	joint     = regexp.MustCompile(`(\d)[T_-](\d\d?:\d\d(?:$|:|Z|[ +-]))`)
	plainDate = strings.NewReplacer(" UTC", "Z", " GMT", "Z", "/", "-", ", ", " ")
	// shortDate does not start with a whole year, so it needs an order.
	shortDate = regexp.MustCompile(`^(\d\d?)([/.-])(\d\d?)[/.-](\d{4}|\d\d?)(\D.*)?$`)

	dateLayouts = func() (layouts []string) {
		for _, date := range []string{"2006-1-2", "2 Jan 2006", "2-Jan-2006", "Jan 2 2006", "2 January 2006", "January 2 2006"} {
			for _, clock := range []string{
				"15:04:05", "15:04:05Z07:00", "15:04:05Z0700", "15:04:05Z07", "15:04:05 Z07:00", "15:04:05 Z0700", "15:04", "15:04Z07:00", "3:04:05 PM", "3:04 PM",
			} {
				layouts = append(layouts, date+" "+clock)
			}
		}
		return append(layouts, "2006-1-2", "Jan 2 15:04:05 2006")
	}()
)

// A spreadsheet counts days, and these are its numbers for 2020 and 2050.
const firstSerialDate, lastSerialDate = 43831, 54789

// timeUnit is the unit of a column's plain numbers, or zero if none is stated.
func (r *row) timeUnit(column string) time.Duration {
	if slices.Contains(sacctSources["arrival"], column) {
		column = "arrival"
	}
	return scenario.TimeUnits[r.units[column]]
}

// parseDuration reports false for a cell that is no duration, and refuses one that could be two.
func (r *row) parseDuration(column string) (time.Duration, bool) {
	text, unit := r.number(column), r.timeUnit(column)
	if count, err := strconv.ParseFloat(text, 64); err == nil {
		length := count * float64(cmp.Or(unit, time.Second))
		valid := length >= 0 && length <= float64(Forever)
		if valid {
			r.checkUnitIsKnown(column)
		}
		return time.Duration(math.Round(length)), valid
	}
	if parts := clock.FindStringSubmatch(text); parts != nil {
		text = parts[1] + "h" + parts[2] + "m" + parts[3] + "s"
	} else if parts := daysAndClock.FindStringSubmatch(text); parts != nil {
		days, _ := strconv.Atoi(parts[1])
		text = strconv.Itoa(24*days) + "h" + parts[2] + "h" + parts[3] + "m" + cmp.Or(parts[4], "0") + "s"
	} else if parts := shortClock.FindStringSubmatch(text); parts != nil {
		switch {
		case unit == time.Hour && parts[3] == "":
			text = parts[1] + "h" + parts[2] + "m"
		case unit == time.Minute || parts[3] != "" || r.fromSacct:
			text = parts[1] + "m" + parts[2] + "s"
		default:
			r.refuse(column, "it could start with hours or with minutes, so write H:MM:SS"+r.orState("units: {"+column+": h} or {"+column+": m}"))
		}
	}
	duration, err := time.ParseDuration(text)
	return duration, err == nil && duration >= 0 && duration <= Forever
}

func (r *row) duration(column string) time.Duration {
	duration, valid := r.parseDuration(column)
	if !valid {
		r.refuse(column, "write seconds, H:MM:SS, D-HH:MM:SS, or a duration such as 1h30m")
		return 0
	}
	return duration
}

func (r *row) arrivalColumn() string { return cmp.Or(r.first("arrival"), "arrival") }

// couldBeSerialDate reports whether the arrival could be a spreadsheet's number for a day, and no unit says otherwise.
func (r *row) couldBeSerialDate() bool {
	days, err := strconv.ParseFloat(r.number(r.arrivalColumn()), 64)
	return err == nil && days >= firstSerialDate && days < lastSerialDate && r.timeUnit("arrival") == 0
}

// time reads a date, a Unix time, or a duration since the scenario's start.
func (r *row) time(column string) (at time.Time, dated bool) {
	if offset, valid := r.parseDuration(column); valid {
		return r.scenario.Start.Add(offset), false
	}
	if at, valid := r.parseCount(column); valid {
		return at, true
	}
	text := strings.ToUpper(strings.Join(strings.Fields(r.text(column)), " "))
	text = r.withYearFirst(column, weekday.ReplaceAllString(namedOffset.ReplaceAllString(text, "$1"), ""))
	if where := joint.FindStringSubmatchIndex(text); where != nil && !strings.Contains(text[:where[3]], ":") {
		text = text[:where[3]] + " " + text[where[4]:]
	}
	text = plainDate.Replace(text)
	for i := range dateLayouts {
		// The layout that fitted the last cell is tried first.
		layout := (r.lastLayout + i) % len(dateLayouts)
		if at, err := time.ParseInLocation(dateLayouts[layout], text, r.scenario.Start.Location()); err == nil && at.Year() > 1970 {
			r.lastLayout = layout
			return at, true
		}
	}
	if r.fromSacct {
		r.refuse(column, wholeDates)
	}
	r.refuse(column, "write seconds since the start, or a date with the year first, such as 2027-01-19 09:30:00")
	return r.scenario.Start, false
}

// parseCount reads a Unix time, or a spreadsheet's count of days.
func (r *row) parseCount(column string) (at time.Time, valid bool) {
	count, err := strconv.ParseFloat(r.number(column), 64)
	unit := r.timeUnit(column)
	switch {
	case err != nil:
		return at, false
	case unit == scenario.TimeUnits["d"] && count >= firstSerialDate && count < lastSerialDate:
		return time.Date(1899, 12, 30+int(count), 0, 0, int(math.Round(math.Mod(count, 1)*unit.Seconds())), 0, r.scenario.Start.Location()), true
	case unit == 0 && count >= 1e12: // as Grafana exports them
		unit = time.Millisecond
	}
	milliseconds := count * float64(cmp.Or(unit, time.Second)) / float64(time.Millisecond)
	return time.UnixMilli(int64(math.Round(milliseconds))), milliseconds > float64(Forever.Milliseconds()) && milliseconds < 1e13
}

// orderOf returns the only order in which a date can be read, if its year is whole and its day is above 12.
func orderOf(text string) scenario.DateOrder {
	if !strings.ContainsAny(text[:min(3, len(text))], "/.-") {
		return ""
	}
	parts := shortDate.FindStringSubmatch(text)
	if parts == nil || len(parts[4]) < 4 {
		return ""
	}
	first, _ := strconv.Atoi(parts[1])
	second, _ := strconv.Atoi(parts[3])
	switch {
	case first > 12 && second <= 12:
		return scenario.DayFirst
	case second > 12 && first <= 12:
		return scenario.MonthFirst
	default:
		return ""
	}
}

// withYearFirst rewrites a date such as 01/02/2027 by the table's order.
func (r *row) withYearFirst(column, text string) string {
	parts := shortDate.FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	day, month, year, order := parts[1], parts[3], parts[4], r.order
	if order == "" && len(year) == 4 && (parts[2] == "." || day == month) {
		order = scenario.DayFirst // Nobody who writes dots puts the month first.
	}
	switch order {
	case "":
		r.refuse(column, "nothing tells the order of day, month and year, so write the year first, such as 2027-01-19 09:30:00"+r.orState("dateOrder: dmy, mdy or ymd"))
	case scenario.MonthFirst:
		day, month = month, day
	case scenario.YearFirst:
		day, year = year, day
	}
	if len(year) == 2 {
		year = "20" + year
	}
	date := year + "-" + month + "-" + day
	if _, err := time.Parse("2006-1-2", date); err != nil {
		r.refuse(column, "there is no such day in the order "+string(order)+", which the file's dates must share")
	}
	return date + parts[5]
}
