package scenario

import (
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/calendar"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// readCalendars reads those that the scenario's own buffers name. It returns the problems that have a line in one.
func (s *Scenario) readCalendars(c checks, beside config.Beside) yamlfile.Problems {
	files, problems := s.Tidemark.Value.ReadCalendars(c.Decoder, beside, yamlfile.Error)
	maps.Copy(s.Calendars, files)
	return problems
}

// readFeeds takes a saved copy for each URL, and refuses a calendar that is still missing.
func (s *Scenario) readFeeds(c checks, beside config.Beside) {
	for _, use := range s.Tidemark.Value.Calendars() {
		key, at := use.Source.Key(), c.At(use.At, &s.Configuration)
		_, read := s.Calendars[key]
		switch saved := s.Feeds[key]; {
		case read:
		case use.Source.URL() == nil:
			c.ErrorAt(at, "there is no calendar %s", use.Source).Advise("put it beside tidemark.yaml, under exactly this name")
		case saved == "":
			c.ErrorAt(at, "the simulator fetches no URL, so that a scenario always plays alike").
				Advise("save the calendar at %s beside the scenario, and add feeds: {%s: FILE}", use.Source.URL().Host, key)
		default:
			file, err := readSavedCalendar(beside, saved)
			if s.Calendars[key] = file; err != nil {
				c.ErrorAt(c.AtEntry(&s.Feeds, key), "the calendar cannot be used: %s", wording.Escape(err.Error())).Advise("save it again as an iCalendar (.ics) file")
				continue
			}
			for _, skipped := range file.Skipped {
				c.WarnAt(c.AtEntry(&s.Feeds, key), "on line %d of the calendar, %s", skipped.Line, skipped)
			}
		}
	}
}

func readSavedCalendar(beside config.Beside, path string) (file config.CalendarFile, err error) {
	content, err := beside(path)
	if err == nil {
		file.Packed, err = calendar.Pack(content)
	}
	if err == nil {
		file.Calendar, err = calendar.Open(file.Packed)
	}
	return file, err
}

// CalendarRecords returns the calendars as the watcher would publish them.
func (s *Scenario) CalendarRecords() (records []state.Record) {
	for _, key := range slices.Sorted(maps.Keys(s.Calendars)) {
		records = append(records, state.Record{Kind: state.KindCalendar, Key: key, Value: &state.Calendar{Packed: s.Calendars[key].Packed}})
	}
	return records
}
