package calendar

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

const (
	// maxWork bounds the rules of a calendar together. A weekly lesson counts for about one.
	maxWork = 10_000
	// maxDates bounds its RDATEs and EXDATEs together.
	maxDates        = 50_000
	maxSummaryRunes = 80
)

// fault is why an event cannot be read.
type fault struct {
	line  int
	cause string
}

// event is one VEVENT.
type event struct {
	line, sequence    int
	uid, summary      string
	size              Size
	cancelled, allDay bool
	start             moment
	// length is zero if the event has no end.
	length   length
	rules    []rule
	added    []period
	excluded []moment
	// replaces is the lesson of its series that the event stands for, if its wall is not zero.
	replaces      moment
	andFutureOnes bool
}

// period has a zero length if it is as long as its event.
type period struct {
	start  moment
	length length
}

// eventReader holds what the events of a calendar share.
type eventReader struct {
	zones zones
	// withUID counts the events that have each UID.
	withUID     map[string]int
	work, dates int
}

// Outlook marks a meeting that its organiser called off only in the title, and in the organiser's language.
var calledOff = regexp.MustCompile(`(?i)^(cancell?ed|abgesagt|annulée?|annullat[ao]|cancelad[ao]|geannuleerd)\pZ?:`)

// read returns the event's name even with a fault.
func (r *eventReader) read(c *component) (*event, *fault) {
	e := &event{line: c.line, uid: c.first("UID").value, summary: fmt.Sprintf("%.*s", maxSummaryRunes, strings.ToValidUTF8(c.first("SUMMARY").value, "?"))}
	e.sequence, _ = strconv.Atoi(c.first("SEQUENCE").value) // The first version need not say so.
	e.cancelled = strings.HasPrefix(strings.ToUpper(c.first("STATUS").value), "CANCEL") || calledOff.MatchString(e.summary)
	for _, p := range c.properties {
		if p.unreadable && p.name != "DESCRIPTION" && p.name != "X-ALT-DESC" && p.name != "SUMMARY" {
			return e, &fault{p.line, "its " + p.name + " cannot be read"}
		}
	}
	var f *fault
	// Outlook leaves the RECURRENCE-ID on a series that began as the copy of a lesson.
	isCopy := r.withUID[e.uid] == 1 && c.first("RRULE").value != ""
	if id := c.first("RECURRENCE-ID"); id.name != "" && !isCopy {
		e.andFutureOnes = strings.EqualFold(id.parameters["RANGE"], "THISANDFUTURE")
		if e.replaces, f = r.moment(id, id.value); f != nil {
			return e, f
		}
	}
	if e.cancelled {
		return e, nil
	}
	if e.size, f = readSize(c); f != nil {
		return e, f
	}
	switch f = r.readTimes(c, e); {
	case f == nil && e.andFutureOnes && e.length.roughly() > week:
		return e, &fault{c.line, "it makes each later lesson last longer than a week"}
	case f != nil || !e.replaces.wall.IsZero():
		return e, f
	}
	return e, cmp.Or(r.readRules(c, e), r.readDates(c, e))
}

func (r *eventReader) moment(p property, text string) (moment, *fault) {
	m, ok := parseMoment(text)
	if !ok {
		return m, &fault{p.line, fmt.Sprintf("its %s cannot be %s, only a time such as 20270119T090000", p.name, wording.Quote(text))}
	}
	if name := p.parameters["TZID"]; name != "" && m.zone == nil && !m.isDate {
		if m.zone = r.zones.lookup(name); m.zone == nil {
			return m, &fault{p.line, fmt.Sprintf("its time zone %s is no IANA or Windows name, and no readable VTIMEZONE defines it", wording.Quote(name))}
		}
	}
	return m, nil
}

func (r *eventReader) readTimes(c *component, e *event) (f *fault) {
	start, end, duration := c.first("DTSTART"), c.first("DTEND"), c.first("DURATION")
	switch {
	case start.name != "":
		e.start, f = r.moment(start, start.value)
	case !e.replaces.wall.IsZero():
		e.start = e.replaces
	default:
		f = &fault{c.line, "it has no DTSTART"}
	}
	if f != nil {
		return f
	}
	// Outlook may write a whole day as midnight to midnight.
	e.allDay = e.start.isDate || strings.EqualFold(c.first("X-MICROSOFT-CDO-ALLDAYEVENT").value, "TRUE")
	if until := cmp.Or(end.value, duration.value); end.value != "" {
		e.length, f = r.lengthUntil(end, e.start, until)
	} else if until != "" {
		e.length, f = r.lengthUntil(duration, e.start, until)
	}
	if e.allDay {
		e.length = length{days: max(1, int(e.length.roughly().Round(day)/day))}
	}
	return f
}

// lengthUntil reads an end or a duration.
func (r *eventReader) lengthUntil(p property, start moment, text string) (length, *fault) {
	l, isDuration := parseLength(text)
	if !isDuration && p.name == "DURATION" {
		return l, &fault{p.line, fmt.Sprintf("its DURATION cannot be %s, only a length such as PT1H30M", wording.Quote(text))}
	}
	if !isDuration {
		end, f := r.moment(p, text)
		if f != nil {
			return l, f
		}
		l = lengthBetween(start, end)
	}
	if l.roughly() < 0 || l.roughly() > maxDays*day {
		return l, &fault{p.line, "it ends before it starts, or more than ten years after"}
	}
	return l, nil
}

func (r *eventReader) readRules(c *component, e *event) *fault {
	if p := c.first("EXRULE"); p.value != "" {
		return &fault{p.line, "it has an EXRULE, which iCalendar has withdrawn for EXDATE"}
	}
	for _, p := range c.all("RRULE") {
		if p.value == "" {
			continue
		}
		parsed, err := parseRule(p.value, e.start.wall)
		if err != nil {
			return &fault{p.line, "its RRULE is not read: " + wording.Escape(err.Error())}
		}
		if e.start.isDate && parsed.until.zone != nil {
			parsed.until = parsed.until.date()
		}
		// A search for the lessons that are under way goes back as far as one lasts.
		work := parsed.timesADay*(1+int(e.length.roughly()/week)) + parsed.count/100
		if r.work+work > maxWork {
			return &fault{p.line, "the calendar's events repeat too often to follow them all"}
		}
		comes := parsed.settle()
		r.work += work + parsed.yearsApart
		if !comes {
			return &fault{p.line, "its RRULE names no day that comes"}
		}
		e.rules = append(e.rules, parsed)
	}
	return nil
}

func (r *eventReader) readDates(c *component, e *event) *fault {
	for _, p := range append(c.all("RDATE"), c.all("EXDATE")...) {
		for text := range strings.FieldsFuncSeq(p.value, func(c rune) bool { return c == ',' }) {
			if r.dates++; r.dates > maxDates {
				return &fault{p.line, fmt.Sprintf("the calendar lists more than %d added and excluded dates", maxDates)}
			}
			first, last, isPeriod := strings.Cut(text, "/")
			start, f := r.moment(p, first)
			var l length
			if f == nil && isPeriod {
				l, f = r.lengthUntil(p, start, last)
			}
			switch {
			case f != nil:
				return f
			case p.name == "EXDATE":
				e.excluded = append(e.excluded, e.lessonNamed(start))
			default:
				e.added = append(e.added, period{e.atUsualTime(start), l})
			}
		}
	}
	return nil
}

// lessonNamed reads an EXDATE or a RECURRENCE-ID. Outlook may name a lesson by the midnight of its day.
func (e *event) lessonNamed(m moment) moment {
	switch {
	case e.start.isDate:
		return m.date()
	case timeOfDay(m.wall) != 0, m.zone != nil && m.zone != e.start.zone, slices.ContainsFunc(e.rules, func(r rule) bool { return r.timesADay > 1 }):
		return m
	}
	return moment{wall: m.wall, isDate: true}
}

// atUsualTime gives a date the event's time of day.
func (e *event) atUsualTime(m moment) moment {
	if m.isDate && !e.start.isDate {
		return moment{wall: m.wall.Add(timeOfDay(e.start.wall))}
	}
	return m
}

func timeOfDay(wall time.Time) time.Duration { return wall.Sub(wall.Truncate(day)) }
