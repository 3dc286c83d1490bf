package world

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

func TestACalendarWarmsASimulatedClass(t *testing.T) {
	const lesson = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270104T020000Z\nDURATION:PT1H\nDESCRIPTION:seats: 8\nEND:VEVENT\nEND:VCALENDAR\n"
	read := func(entry string) (*scenario.Scenario, string) {
		s, problems := scenario.ReadBeside("s.yaml", []byte(`duration: 4h
pools: [{name: p, allocatable: {cpu: 4}, bootTime: 5m}]
workload: {classes: [{name: c, cron: "0 2 * * *", users: 8, attendance: 1, over: 1m, stay: 30m, requests: {cpu: 1}}]}
tidemark: {buffers: [{name: b, requests: {cpu: 1}, schedule: [`+entry+`]}]}`), func(string) ([]byte, error) { return []byte(lesson), nil })
		return s, problems.String()
	}
	worstWait := func(entry string) float64 {
		s, problems := read(entry)
		require.Empty(t, problems)
		jobs, err := workload.Build(s, workload.File{}, func(warning string) { t.Error(warning) })
		require.NoError(t, err)
		result, err := Play(t.Context(), s, Policies[slices.IndexFunc(Policies, func(p Policy) bool { return p.Name == "tidemark" })], jobs, func(float64) {})
		require.NoError(t, err)
		return result.WaitWorst
	}
	assert.Less(t, worstWait("{calendar: term.ics}"), 5.0)
	assert.Greater(t, worstWait("{calendar: term.ics, except: [2027-01-04]}"), 200.0)
	_, problems := read("{calendar: 'https://calendar.invalid/term.ics'}")
	assert.Contains(t, problems, "fetches no URL")
}
