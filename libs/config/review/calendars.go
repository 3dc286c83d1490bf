package review

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
)

// copyServesFor is how long a feed may fail before its last good copy is taken to be out of date.
const copyServesFor = 24 * time.Hour

// Calendars returns the feeds that fail, and then the events that are skipped.
func Calendars(settings *config.Settings, calendars timetable.Calendars, now time.Time) []state.Problem {
	var feeds, events []state.Problem
	for _, use := range settings.Calendars() {
		calendar := calendars[use.Source.Key()]
		if trouble := calendar.Trouble(use.Source); trouble != "" {
			feeds = append(feeds, state.Problem{
				Code: state.ProblemCalendarFeed, Message: fmt.Sprintf("For the buffer %.200s, %s", strings.Join(use.Buffers, ", "), trouble),
				Fix:     "check that its URL gives the calendar without a login, and that the watcher can reach it",
				Failing: calendar.Events == nil || now.Sub(calendar.FailingSince) >= copyServesFor,
			})
		}
		if calendar.Events == nil {
			continue
		}
		for _, skipped := range calendar.Events.Skipped[:min(len(calendar.Events.Skipped), maxOfAKind+1)] {
			events = append(events, state.Problem{
				Code: state.ProblemCalendarEvent, Message: fmt.Sprintf("On line %d of the calendar %s, %s", skipped.Line, use.Source, skipped),
				Fix: "correct the event in the calendar",
			})
		}
	}
	return slices.Concat(bounded(feeds), bounded(events))
}
