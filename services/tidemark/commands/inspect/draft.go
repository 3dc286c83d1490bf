package inspect

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/calendarfeed"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/config/review"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// draftBuffers previews a configuration that is yet to be applied. A node's room is what its pool declares.
func draftBuffers(command *cobra.Command, path string, days timetable.Days, now time.Time) (list api.List[api.Buffer], err error) {
	draft, err := readDraft(command, path, now)
	if err != nil {
		return list, err
	}
	calendars, err := draftCalendars(command, draft, now)
	if err != nil {
		return list, err
	}
	list.Items = []api.Buffer{}
	for _, buffer := range draft.Settings.Buffers {
		plan, pools := timetable.Plan{Buffer: &buffer, Calendars: calendars}, draft.Settings.Pools
		if i := slices.IndexFunc(pools, func(pool config.Pool) bool { return pool.Name == buffer.Pool || buffer.Pool == "" && len(pools) == 1 }); i >= 0 && len(buffer.ClaimTemplates) == 0 {
			plan.SeatsPerNode = timetable.SeatsPerNode(buffer.Requests, pools[i].Allocatable)
		}
		list.Items = append(list.Items, api.Buffer{
			BufferStatus: state.BufferStatus{Name: buffer.Name, Pool: buffer.Pool, Queue: buffer.Queue, Seat: buffer.Requests, SeatsPerNode: plan.SeatsPerNode},
			Week:         append([]state.Window{}, plan.Between(now, now.AddDate(0, 0, 7))...), Term: new(plan.Term(days, now)),
		})
	}
	return list, nil
}

func readDraft(command *cobra.Command, path string, now time.Time) (*config.Config, error) {
	file, err := cli.ReadConfigFile(path, command.InOrStdin())
	if err != nil {
		return nil, err
	}
	_, draft, problems := config.Examine(file.Name, file.Content, config.Circumstances{Now: now, Beside: file.Beside})
	for _, problem := range problems {
		command.PrintErrln(problem)
	}
	if draft == nil {
		return nil, fmt.Errorf("%s is no valid configuration: %s", file.Name, wording.Count(len(problems.Errors()), "error"))
	}
	return draft, nil
}

// draftCalendars fails for a calendar that cannot be read, since a preview without it would look right and be wrong.
func draftCalendars(command *cobra.Command, draft *config.Config, now time.Time) (timetable.Calendars, error) {
	calendars, feeds := timetable.CalendarsOf(draft.Calendars), timetable.Calendars{}
	for _, use := range draft.Settings.Calendars() {
		key := use.Source.Key()
		if !strings.HasPrefix(key, config.FeedPrefix) {
			if calendars[key].Events == nil {
				return nil, fmt.Errorf("there is no preview without the calendar %s", use.Source)
			}
			continue
		}
		packed, err := calendarfeed.Fetch(command.Context(), nil, use.Source.URL())
		if err != nil {
			return nil, fmt.Errorf("cannot read the calendar %s: %w", use.Source, err)
		}
		feeds = feeds.With(key, &state.Calendar{Packed: packed})
		calendars[key] = feeds[key]
	}
	for _, problem := range review.Calendars(&draft.Settings, feeds, now) {
		cli.NewPrinter(command.ErrOrStderr()).Line("Warning: %s.", problem.Message)
	}
	return calendars, nil
}
