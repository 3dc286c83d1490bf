package server

import (
	"net/http"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// buffers adds a term to each if from or until is given, even without a value.
func (s *API) buffers(request *http.Request) (any, error) {
	query, now := request.URL.Query(), time.Now()
	days, err := timetable.ParseDays(query.Get("from"), query.Get("until"), now)
	if err != nil {
		return nil, err
	}
	var statuses []*state.BufferStatus
	var configured []config.Buffer
	var calendars timetable.Calendars
	view := s.mirror.read(now, func(r *records) {
		statuses, calendars = byKey(r.buffers), r.calendars
		if r.config != nil {
			configured = r.config.Settings.Buffers
		}
	})
	buffers := make([]api.Buffer, len(statuses))
	for i, status := range statuses {
		buffers[i] = api.Buffer{BufferStatus: *status, Week: []state.Window{}}
		at := slices.IndexFunc(configured, func(b config.Buffer) bool { return b.Name == status.Name })
		if at < 0 {
			continue
		}
		plan := timetable.Plan{
			Buffer: &configured[at], Boot: time.Duration(status.BootSeconds) * time.Second, SeatsPerNode: status.SeatsPerNode, Calendars: calendars,
		}
		buffers[i].Week = append(buffers[i].Week, plan.Between(now, now.Add(week))...)
		if query.Has("from") || query.Has("until") {
			buffers[i].Term = new(plan.Term(days, now))
		}
	}
	return listOf(view, buffers), nil
}
