package config

import (
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone database.

	"github.com/robfig/cron/v3"

	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

const day = 24 * time.Hour

// Window is a recurring time at which a buffer is larger. It has one of Seats, Replicas and Nodes.
type Window struct {
	Cron     string        `key:"cron" longest:"1024" required:"true" doc:"When people arrive: minute, hour, day of month, month, day of week."`
	For      time.Duration `key:"for" required:"true" min:"1s" doc:"How long the window stays open."`
	Timezone string        `key:"timezone" longest:"64" default:"UTC" doc:"The IANA time zone of cron and of the dates."`
	From     string        `key:"from" doc:"The first day on which the window opens, such as 2027-01-19."`
	Until    string        `key:"until" doc:"The last day on which the window opens."`
	Except   []string      `key:"except" doc:"Days on which it does not open, such as 2027-02-15 or 2027-03-22..2027-03-26."`
	Seats    int           `key:"seats" doc:"Seats that count down as they are taken."`
	Replicas int           `key:"replicas" doc:"Spare seats that are refilled while the window is open."`
	Nodes    int           `key:"nodes" doc:"Spare seats, as many as fill this many new nodes of the buffer's pool."`
	// Lead is the buffer's own where the window has none.
	Lead *time.Duration `key:"lead" doc:"How long before the window warming starts. If absent, the buffer's lead."`

	calendar calendar
}

// calendar works on wall time: what the zone's clocks show, held as if it were UTC.
type calendar struct {
	cron cron.Schedule
	zone *time.Location
	// period has a zero end if it never ends.
	period span
	breaks []span
}

// span excludes its end.
type span struct{ start, end time.Time }

// Next returns, in UTC, the first time after the given one at which the window opens, or the zero
// time if it never does. A time that a clock change repeats comes once, the first time round,
// and one that it skips comes at the moment of the change.
func (w Window) Next(after time.Time) time.Time {
	c := w.calendar
	wall := c.wall(after)
	if wall.Before(c.period.start) {
		wall = c.period.start.Add(-time.Second)
	}
	for {
		wall = c.cron.Next(wall)
		if wall.IsZero() || !c.period.end.IsZero() && !wall.Before(c.period.end) {
			return time.Time{}
		}
		if i := slices.IndexFunc(c.breaks, func(s span) bool { return !wall.Before(s.start) && wall.Before(s.end) }); i >= 0 {
			wall = c.breaks[i].end.Add(-time.Second)
		} else if instant := c.instant(wall); instant.After(after) {
			return instant
		}
	}
}

func (c calendar) wall(at time.Time) time.Time { return at.UTC().Add(c.offset(at)) }

func (c calendar) offset(at time.Time) time.Duration {
	_, seconds := at.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// instant is the first moment at which the clocks show wall or later. time.Date leaves that open.
func (c calendar) instant(wall time.Time) time.Time {
	before, after := c.offset(wall.Add(-day)), c.offset(wall.Add(day))
	for _, offset := range []time.Duration{before, after} {
		if instant := wall.Add(-offset); c.offset(instant) == offset {
			return instant
		}
	}
	change, _ := wall.Add(-before).In(c.zone).ZoneBounds()
	return change.UTC()
}

func (w *Window) check(d *decoder) {
	sizes := slices.DeleteFunc([]*int{&w.Seats, &w.Replicas, &w.Nodes}, func(size *int) bool { return !d.Written(size) })
	if len(sizes) != 1 && d.Sound(w) {
		d.ErrorAt(d.At(w), "a window needs exactly one of seats, replicas and nodes").Advise("seats count down as people arrive, and the others are refilled")
	}
	w.calendar.zone = ParseZone(d.Decoder, &w.Timezone)
	if w.Cron != "" {
		w.calendar.cron = d.parseCron(&w.Cron)
	}
	if w.From != "" {
		w.calendar.period.start = d.parseDay(&w.From, w.From).start
	}
	if w.Until != "" {
		w.calendar.period.end = d.parseDay(&w.Until, w.Until).end
		d.checkOrder(&w.Until, w.calendar.period)
	}
	for i := range w.Except {
		text := &w.Except[i]
		first, last, isRange := strings.Cut(*text, "..")
		days := d.parseDay(text, first)
		if isRange && !days.end.IsZero() {
			days.end = d.parseDay(text, last).end
			d.checkOrder(text, days)
		}
		w.calendar.breaks = append(w.calendar.breaks, days)
	}
}

// ParseZone reads the name of a time zone. It reports an error, and returns nil, for one that is unknown.
func ParseZone(d *yamlfile.Decoder, name *string) *time.Location {
	zone, err := time.LoadLocation(*name)
	// "Local" would differ from one service's machine to another's.
	if err != nil || zone == time.Local {
		d.ErrorAt(d.At(name), "unknown time zone %s", wording.Quote(*name)).Advise("write an IANA name, such as Europe/Berlin")
	}
	return zone
}

func (d *decoder) parseDay(at *string, text string) span {
	start, err := time.Parse(time.DateOnly, strings.TrimSpace(text))
	if err == nil {
		return span{start, start.Add(day)}
	}
	if d.Sound(at) {
		d.ErrorAt(d.At(at), "a day cannot be %s", wording.Quote(text)).Advise("write year, month and day, such as 2027-01-19")
	}
	return span{}
}

func (d *decoder) checkOrder(at *string, days span) {
	if !days.end.IsZero() && !days.start.Before(days.end) {
		d.ErrorAt(d.At(at), "the last day is before the first").Advise("check the years")
	}
}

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
	}
	return schedule
}
