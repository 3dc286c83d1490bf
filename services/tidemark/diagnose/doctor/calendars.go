package doctor

import (
	"github.com/tidemark-dev/tidemark/libs/config/review"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
)

// readCalendars returns those of the ConfigMap, and the feeds as the watcher last stored them.
func (e *exam) readCalendars() timetable.Calendars {
	if e.calendars == nil {
		e.calendars = timetable.CalendarsOf(e.Config.Calendars)
		for key, feed := range e.Feeds {
			e.calendars = e.calendars.With(key, &feed)
		}
	}
	return e.calendars
}

func (e *exam) checkCalendars() {
	problems := review.Calendars(&e.Config.Settings, e.readCalendars(), e.Taken)
	of := func(code Code) []state.Problem {
		return filter(problems, func(problem state.Problem) bool { return Code(problem.Code) == code })
	}
	e.findEach(of(CalendarFeed), "calendars", "A feed cannot be read, so its buffers follow no change to it.")
	e.findEach(of(CalendarEvent), "calendars", "An event cannot be used as it is, so its class may find no warm seat.")
}
