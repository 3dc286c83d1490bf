package scenario

import (
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// readCalendars returns the problems that have a line in one.
func (s *Scenario) readCalendars(c checks, beside config.Beside) (problems yamlfile.Problems) {
	settings := &s.Tidemark.Value
	for _, use := range settings.Calendars() {
		if use.Source.URL() != nil {
			c.refuse(use.At, "the simulator fetches no URL, so that a scenario always plays alike", "save the calendar beside the scenario, and name that file")
		}
	}
	s.Calendars, problems = settings.ReadCalendars(c.Decoder, beside, yamlfile.Error)
	return problems
}

// CalendarRecords returns the calendars as the watcher would publish them.
func (s *Scenario) CalendarRecords() (records []state.Record) {
	for _, key := range slices.Sorted(maps.Keys(s.Calendars)) {
		records = append(records, state.Record{Kind: state.KindCalendar, Key: key, Value: &state.Calendar{Packed: s.Calendars[key].Packed}})
	}
	return records
}
