package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/libs/calendar"
	"github.com/tidemark-dev/tidemark/libs/calendarfeed"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

// withFeed gives the first buffer a feed whose copy has one event.
func withFeed(event, failure string) func(*campus) {
	const source config.CalendarSource = "https://calendar.invalid/s3cret.ics"
	parsed, _ := config.Parse(nil, []byte("buffers: [{name: b, requests: {cpu: 1}, schedule: [{calendar: '"+source+"'}]}]"))
	if event != "" {
		event = "BEGIN:VEVENT\n" + event + "\nEND:VEVENT\n"
	}
	packed, _ := calendar.Pack([]byte("BEGIN:VCALENDAR\n" + event + "END:VCALENDAR"))
	return func(c *campus) {
		c.then(func(s *snapshot.Snapshot) {
			buffer := &s.Config.Settings.Buffers[0]
			buffer.Schedule = append(buffer.Schedule, parsed.Settings.Buffers[0].Schedule...)
			s.Feeds = calendarfeed.Copies{source.Key(): {Packed: packed, Failure: failure, FailingSince: now}}
		})
	}
}

func TestAFeedsLessonsAreHeldAgainstThePool(t *testing.T) {
	report := examine(t, withFeed("DTSTART:20270601T090000Z\nDESCRIPTION:seats: 900", ""))
	assert.Contains(t, codesOf(report), OverPoolMaximum)
	said := only(t, examine(t, faults[CalendarFeed]), CalendarFeed, Warning)
	assert.Contains(t, said, "status 404")
	assert.NotContains(t, said, "s3cret")
}
