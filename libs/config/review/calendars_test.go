package review

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/calendar"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
)

func TestAFeedThatWillNotDoWhatItSeemsToIsReported(t *testing.T) {
	const feed config.CalendarSource = "https://calendar.invalid/s3cret.ics"
	parsed, _ := config.Parse(nil, []byte("buffers: [{name: labs, requests: {cpu: 1}, schedule: [{calendar: '"+feed+"'}, {calendar: '"+feed+"'}]}]"))
	require.Empty(t, Calendars(&parsed.Settings, timetable.Calendars{feed.Key(): {}}, time.Time{}), "before it is first read")
	for event, want := range map[string]string{
		"BEGIN:VEVENT\nDTSTART:20270201T090000Z\nSUMMARY:seats: 3\n": "",
		"BEGIN:VEVENT\nDTSTART:20270201T090000Z\nSUMMARY:Busy\n":     "no seat is warmed for 1 event of .* without a size",
		"BEGIN:VEVENT\nDTSTART:20270201T090000\nSUMMARY:seats: 3\n":  "read as UTC",
		"": "has no event",
	} {
		packed, err := calendar.Pack([]byte("BEGIN:VCALENDAR\n" + event + "END:VCALENDAR"))
		require.NoError(t, err)
		problems := Calendars(&parsed.Settings, timetable.Calendars{}.With(feed.Key(), &state.Calendar{Packed: packed}), time.Time{})
		if want == "" {
			assert.Empty(t, problems)
			continue
		}
		require.Len(t, problems, 1, want)
		assert.Regexp(t, "^For the buffer labs, .*"+want, problems[0].Message)
		assert.NotContains(t, problems[0].Message, "s3cret")
		assert.NotEmpty(t, problems[0].Fix)
		assert.False(t, problems[0].Failing)
	}
}
