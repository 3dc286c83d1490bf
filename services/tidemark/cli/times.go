package cli

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Due says how far off a time is, or nothing for the zero time.
func Due(due, now time.Time) string {
	switch {
	case due.IsZero():
		return ""
	case due.Before(now):
		return wording.Roughly(now.Sub(due)) + " ago"
	default:
		return "in " + wording.Roughly(due.Sub(now))
	}
}

// DayAndTime is the layout of a time within weeks of now.
const DayAndTime = "Mon 02 Jan 15:04"

// TimeNear leaves out the day if it is that of the other time.
func TimeNear(t, other time.Time) string {
	t = t.In(other.Location())
	if t.Format(time.DateOnly) == other.Format(time.DateOnly) {
		return t.Format("15:04")
	}
	return t.Format(DayAndTime)
}
