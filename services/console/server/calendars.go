package server

import (
	"net/http"
	"time"

	"github.com/tidemark-dev/tidemark/services/console/api"
)

// listCalendars never gives a feed's URL, which may hold a token.
func (s *API) listCalendars(*http.Request) (any, error) {
	calendars := []api.Calendar{}
	view := s.mirror.read(time.Now(), func(r *records) {
		if r.config == nil {
			return
		}
		for _, use := range r.config.Settings.Calendars() {
			known := r.calendars[use.Source.Key()]
			calendar := api.Calendar{
				Name: use.Source.String(), Buffers: use.Buffers, Read: known.Events != nil, Failure: known.Failure, FailingSince: known.FailingSince,
			}
			if use.Source.URL() != nil {
				calendar.RefreshSeconds = int(use.Refresh / time.Second)
			}
			calendars = append(calendars, calendar)
		}
	})
	return listOf(view, calendars), nil
}
