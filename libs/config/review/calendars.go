package review

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/calendar"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
)

// copyServesFor is how long a feed may fail before its last good copy is taken to be out of date.
const copyServesFor = 24 * time.Hour

// Calendars returns the feeds that fail, then what is doubtful in the others, and then the events that are skipped.
func Calendars(settings *config.Settings, calendars timetable.Calendars, now time.Time) []state.Problem {
	var feeds, events []state.Problem
	for _, use := range settings.Calendars() {
		read := calendars[use.Source.Key()]
		if trouble := read.Trouble(use.Source); trouble != "" {
			feeds = append(feeds, state.Problem{
				Code: state.ProblemCalendarFeed, Message: fmt.Sprintf("For the buffer %.200s, %s", strings.Join(use.Buffers, ", "), trouble),
				Fix:     "check that its URL gives the calendar without a login, and that the watcher can reach it",
				Failing: read.Events == nil || now.Sub(read.FailingSince) >= copyServesFor,
			})
		}
		if read.Events == nil {
			continue
		}
		for _, skipped := range read.Events.Skipped[:min(len(read.Events.Skipped), maxOfAKind+1)] {
			events = append(events, state.Problem{
				Code: state.ProblemCalendarEvent, Message: fmt.Sprintf("On line %d of the calendar %s, %s", skipped.Line, use.Source, skipped),
				Fix: "correct the event in the calendar",
			})
		}
	}
	return slices.Concat(bounded(feeds), bounded(feedDoubts(settings, calendars)), bounded(events))
}

// feedDoubts says of feeds what a check of the configuration can say only of files.
func feedDoubts(settings *config.Settings, calendars timetable.Calendars) (problems []state.Problem) {
	eventsOf := func(source config.CalendarSource) *calendar.Calendar {
		if feed := calendars[source.Key()]; source.URL() != nil && feed.Failure == "" {
			return feed.Events
		}
		return nil
	}
	for i := range settings.Buffers {
		for _, doubt := range settings.Buffers[i].Doubts(eventsOf) {
			problem := state.Problem{Code: state.ProblemCalendarEvent, Message: "For the buffer " + settings.Buffers[i].Name + ", " + doubt.Message, Fix: doubt.Fix}
			if len(problems) <= maxOfAKind && !slices.Contains(problems, problem) {
				problems = append(problems, problem)
			}
		}
	}
	return problems
}
