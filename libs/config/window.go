package config

import (
	"cmp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone database.

	"github.com/robfig/cron/v3"

	"github.com/tidemark-dev/tidemark/libs/calendar"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

const day = 24 * time.Hour

// Window says when a buffer is larger. It has one of Cron, At and Calendar, and one of Seats,
// Replicas and Nodes. With a calendar, those and For are only for the events that give none.
type Window struct {
	Cron     string         `key:"cron" longest:"1024" doc:"When people arrive: minute, hour, day of month, month, day of week."`
	At       string         `key:"at" longest:"64" doc:"When people arrive for a window that opens once, such as 2027-02-11 09:00."`
	Calendar CalendarSource `key:"calendar" longest:"4096" is:"calendar" doc:"An iCalendar file whose events are windows: another key of the ConfigMap, or a URL."`
	Refresh  time.Duration  `key:"refresh" min:"1s" doc:"How often a calendar's URL is read. If absent, every 10 minutes."`
	For      time.Duration  `key:"for" min:"1s" doc:"How long the window stays open. With a calendar, the length of events that have no end."`
	// Timezone is never empty.
	Timezone string   `key:"timezone" longest:"64" doc:"The IANA time zone of its times and dates. If absent, the buffer's."`
	From     string   `key:"from" doc:"The first day on which the window opens, such as 2027-01-19."`
	Until    string   `key:"until" doc:"The last day on which the window opens."`
	Except   []string `key:"except" doc:"Days on which it does not open, such as 2027-02-15 or 2027-03-22..2027-03-26."`
	Seats    int      `key:"seats" doc:"Seats that count down as they are taken."`
	Replicas int      `key:"replicas" doc:"Spare seats that are refilled while the window is open."`
	Nodes    int      `key:"nodes" doc:"Spare seats, as many as fill this many new nodes of the buffer's pool."`
	// Lead is the buffer's own where the window has none.
	Lead *time.Duration `key:"lead" doc:"How long before the window warming starts. If absent, the buffer's lead."`

	opening opening
}

// opening says when a window opens, in wall time.
type opening struct {
	// times is nil for a calendar.
	times cron.Schedule
	wallClock
	// zoned is false if the zone is UTC only because none was named.
	zoned bool
	// period has a zero end if it never ends.
	period           span
	breaks, holidays []span
}

// once is a schedule of one time. With a zone of its own, it is an instant and no wall time.
type once struct {
	at        time.Time
	isInstant bool
}

func (o once) Next(after time.Time) time.Time {
	if o.at.After(after) {
		return o.at
	}
	return time.Time{}
}

// span excludes its end.
type span struct{ start, end time.Time }

// Next returns, in UTC, the first time after the given one at which the window opens, or the zero
// time if it never does or is a calendar. A time that a clock change repeats comes once, the first
// time round, and one that it skips comes at the moment of the change.
func (w Window) Next(after time.Time) time.Time {
	c := w.opening
	if c.times == nil {
		return time.Time{}
	}
	if one, is := c.times.(once); is && one.isInstant {
		return one.Next(after)
	}
	wall := c.wall(after)
	if wall.Before(c.period.start) {
		wall = c.period.start.Add(-time.Second)
	}
	for {
		wall = c.times.Next(wall)
		if wall.IsZero() || c.isOver(wall) {
			return time.Time{}
		}
		if end := c.breakEnd(wall); !end.IsZero() {
			wall = end.Add(-time.Second)
		} else if instant := c.instant(wall); instant.After(after) {
			return instant
		}
	}
}

// Zone is the location that Timezone names.
func (w Window) Zone() *time.Location { return w.opening.zone }

// Sized reports whether the window asks for any seats of its own.
func (w Window) Sized() bool { return w.Seats+w.Replicas+w.Nodes > 0 }

// Zoned reports whether the window or its buffer names a zone.
func (w Window) Zoned() bool { return w.opening.zoned }

// ZoneOf returns the zone in which a lesson of the window's calendar has its day.
func (w Window) ZoneOf(lesson calendar.Lesson) *time.Location {
	if w.Zoned() {
		return w.Zone()
	}
	return lesson.Zone
}

// Includes reports whether a lesson of its calendar starts on a day on which the window opens.
func (w Window) Includes(lesson calendar.Lesson) bool {
	c := w.opening
	c.zone = w.ZoneOf(lesson)
	wall := c.wall(lesson.Start)
	return !wall.Before(c.period.start) && !c.isOver(wall) && c.breakEnd(wall).IsZero()
}

// Narrow cuts a span down to what From and Until leave of it in any zone.
func (w Window) Narrow(from, until time.Time) (time.Time, time.Time) {
	period := w.opening.period
	if earliest := period.start.Add(-day); earliest.After(from) {
		from = earliest
	}
	if latest := period.end.Add(day); !period.end.IsZero() && latest.Before(until) {
		until = latest
	}
	return from, until
}

func (c opening) isOver(wall time.Time) bool {
	return !c.period.end.IsZero() && !wall.Before(c.period.end)
}

// breakEnd returns the zero time outside the breaks and holidays.
func (c opening) breakEnd(wall time.Time) time.Time {
	for _, spans := range [][]span{c.breaks, c.holidays} {
		if i := slices.IndexFunc(spans, func(s span) bool { return !wall.Before(s.start) && wall.Before(s.end) }); i >= 0 {
			return spans[i].end
		}
	}
	return time.Time{}
}

// wallClock converts between instants and what a zone's clocks show, held as if it were UTC.
type wallClock struct{ zone *time.Location }

func (c wallClock) wall(at time.Time) time.Time { return at.UTC().Add(c.offset(at)) }

func (c wallClock) offset(at time.Time) time.Duration {
	_, seconds := at.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// instant is the first moment at which the clocks show wall or later. time.Date leaves that open.
func (c wallClock) instant(wall time.Time) time.Time {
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
	if d.Sound(w) {
		w.checkKeys(d)
	}
	if w.Timezone != "" {
		w.opening.zone, w.opening.zoned = ParseZone(d.Decoder, &w.Timezone), true
	}
	if w.Cron != "" {
		w.opening.times = d.parseCron(&w.Cron)
	} else if w.At != "" {
		w.opening.times = d.parseOnce(&w.At)
	}
	if w.From != "" {
		w.opening.period.start = d.parseDay(&w.From, w.From).start
	}
	if w.Until != "" {
		w.opening.period.end = d.parseDay(&w.Until, w.Until).end
		d.checkOrder(&w.Until, w.opening.period)
	}
	w.opening.breaks = d.parseDays(w.Except)
}

func (w *Window) checkKeys(d *decoder) {
	kinds := slices.DeleteFunc([]string{w.Cron, w.At, string(w.Calendar)}, func(text string) bool { return text == "" })
	sizes := slices.DeleteFunc([]*int{&w.Seats, &w.Replicas, &w.Nodes}, func(size *int) bool { return !d.Written(size) })
	switch {
	case len(kinds) != 1:
		d.ErrorAt(d.At(w), "a window needs exactly one of cron, at and calendar").Advise("cron repeats, at opens once, and a calendar's events are windows")
	case w.Calendar == "" && !d.Written(&w.For):
		d.ErrorAt(d.At(w), `an entry of schedule lacks the key "for"`).Advise("add it")
	case w.At != "" && (w.From != "" || w.Until != "" || len(w.Except) > 0):
		d.ErrorAt(d.At(&w.At), "a window that opens once takes no from, until or except").Advise("remove them, or use cron")
	}
	if len(sizes) > 1 || len(sizes) == 0 && w.Calendar == "" {
		d.ErrorAt(d.At(w), "a window needs exactly one of seats, replicas and nodes").Advise("seats count down as people arrive, and the others are refilled")
	}
	if w.Refresh > 0 && w.Calendar.URL() == nil {
		d.WarnAt(d.At(&w.Refresh), "refresh has no effect without a calendar's URL").Advise("remove it")
	}
}

// inherit takes from the buffer what the window leaves open. One that opens once is meant for its day, holiday or not.
func (w *Window) inherit(b *Buffer, zone *time.Location, holidays []span) {
	w.Lead = cmp.Or(w.Lead, b.Lead)
	if w.Timezone == "" {
		w.Timezone, w.opening.zone, w.opening.zoned = cmp.Or(b.Timezone, "UTC"), zone, b.Timezone != ""
	}
	if w.At == "" {
		w.opening.holidays = holidays
	}
}

func (d *decoder) parseOnce(text *string) once {
	written := strings.Replace(strings.ToUpper(strings.Join(strings.Fields(*text), " ")), " ", "T", 1)
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", time.RFC3339} {
		if at, err := time.Parse(layout, written); err == nil {
			return once{at.UTC(), strings.Contains(layout, "Z")}
		}
	}
	d.ErrorAt(d.At(text), "at cannot be %s", wording.Quote(*text)).Advise("write year, month, day and a time of 24 hours, such as 2027-02-11 09:00")
	return once{}
}

// parseDays reads a list of days and ranges of days.
func (d *decoder) parseDays(list []string) (spans []span) {
	for i := range list {
		text := &list[i]
		first, last, isRange := strings.Cut(*text, "..")
		days := d.parseDay(text, first)
		if isRange && !days.end.IsZero() {
			days.end = d.parseDay(text, last).end
			d.checkOrder(text, days)
		}
		spans = append(spans, days)
	}
	return spans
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
