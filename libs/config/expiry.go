package config

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/calendar"
)

// checkExpiry warns of what will never apply again. Only a check by hand knows the time, since a configuration must read alike whenever it is read.
func (c *Config) checkExpiry(d *decoder, now time.Time) {
	for i := range c.Settings.Buffers {
		schedule := c.Settings.Buffers[i].Schedule
		for j := range schedule {
			schedule[j].checkExpiry(d, now, c.Calendars[schedule[j].Calendar.Key()].Calendar)
		}
	}
	for i := range c.Settings.Culling.Hubs {
		checkOverrideExpiry(d, now, c.Settings.Culling.Hubs[i].Overrides)
	}
	if notebooks := c.Settings.Culling.Notebooks; notebooks != nil {
		checkOverrideExpiry(d, now, notebooks.Overrides)
	}
}

func checkOverrideExpiry(d *decoder, now time.Time, overrides []CullOverride) {
	for i := range overrides {
		if o := &overrides[i]; o.Until != "" && !now.Before(o.period.end) {
			d.WarnAt(d.At(&o.Until), "the override has expired: its last day was %s", o.Until).Advise("check the year, or remove the override")
		}
	}
}

func (w *Window) checkExpiry(d *decoder, now time.Time, lessons *calendar.Calendar) {
	const fix = "check the year, or remove the window"
	switch {
	case w.Calendar == "" && !w.Next(now.Add(-w.For)).IsZero():
	case w.At != "":
		d.WarnAt(d.At(&w.At), "the window has expired: it opened at %s", w.At).Advise(fix)
	case w.Until != "" && !w.opening.wall(now).Before(w.opening.period.end):
		d.WarnAt(d.At(&w.Until), "the window has expired: its last day was %s", w.Until).Advise(fix)
	case w.Calendar == "":
		d.WarnAt(d.At(&w.Until, &w.Cron), "the window never opens again: its cron names none of the days that are left").Advise("check from, until, except and the holidays")
	case lessons.Census().Events > 0 && !w.hasLessonsAfter(now, lessons):
		d.WarnAt(d.At(&w.Calendar), "the window has expired: %s has no lesson for it in the next two years", w.Calendar).Advise("export the coming term's")
	}
}

func (w *Window) hasLessonsAfter(now time.Time, lessons *calendar.Calendar) bool {
	for month := range 24 {
		if slices.ContainsFunc(lessons.Between(now.AddDate(0, month, 0), now.AddDate(0, month+1, 0), w.Zone()), w.Includes) {
			return true
		}
	}
	return false
}
