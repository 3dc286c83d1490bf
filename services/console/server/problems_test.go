package server

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestProblemsJoinTheWatchersAndTheCullersWithTheFailingFirst(t *testing.T) {
	const hub = "http://hub/api"
	r, culler, now := newRecords(), new(cullerWatch), time.Now()
	assert.Equal(t, []state.Problem{}, r.problems(culler, now))

	r.apply(state.Record{Kind: state.KindConfig, Value: &state.Config{Version: "v", Settings: []byte("culling: {hubs: [{url: '" + hub + "'}]}")}})
	require.Len(t, r.problems(culler, now), 1)
	assert.Contains(t, r.problems(culler, now)[0].Message, "no current report on "+hub)

	queue, scope := state.Problem{Code: state.ProblemUnknownQueue}, state.Problem{Code: state.ProblemCullerScope, Failing: true}
	r.apply(state.Record{Kind: state.KindProblems, Value: &state.Problems{Items: []state.Problem{queue}}})
	r.apply(state.Record{Kind: state.KindCullSource, Key: hub, Value: &state.CullSource{Name: hub, LastPass: now, Problems: []state.Problem{scope}}})
	assert.Equal(t, []state.Problem{scope, queue}, r.problems(culler, now))
	assert.Len(t, r.problems(culler, now.Add(time.Hour)), 3, "the culler has stopped")

	r.apply(state.Record{Kind: state.KindProblems})
	assert.Equal(t, []state.Problem{scope}, r.problems(culler, now))
}

func TestADeadCullerFailsButNotJustAfterAStartOrAnEdit(t *testing.T) {
	m, seen, now := newMirror(), &reading{records: newRecords(), whole: true}, time.Unix(1e9, 0)
	take := func(record state.Record) { m.take(seen, bus.Delivery{Record: record, Arrived: now}) }
	configure := func(settings string) {
		take(state.Record{Kind: state.KindConfig, Value: &state.Config{Version: settings, Settings: []byte(settings)}})
	}
	report := func() {
		take(state.Record{Kind: state.KindCullSource, Key: state.NotebooksSource, Value: &state.CullSource{LastPass: now}})
	}
	failsAfter := func(span time.Duration) bool {
		for range span / time.Second {
			now = now.Add(time.Second)
			take(state.Record{Kind: state.KindWatcherHeartbeat, Sequence: 1, Value: &state.WatcherHeartbeat{Synced: true}})
		}
		return slices.ContainsFunc(m.records.problems(&m.culler, now), func(p state.Problem) bool { return p.Failing })
	}
	assert.False(t, failsAfter(time.Hour), "nothing is culled")

	configure("culling: {notebooks: {every: 1m}}")
	assert.False(t, failsAfter(0))
	assert.False(t, failsAfter(3*time.Minute))
	configure("culling: {notebooks: {every: 1h}}")
	assert.False(t, failsAfter(2*time.Minute))
	assert.True(t, failsAfter(time.Second), "there never was a report, and an edit does not start the five minutes again")

	report()
	assert.False(t, failsAfter(time.Hour))
	configure("culling: {notebooks: {every: 1m}}")
	assert.False(t, failsAfter(settleTime), "the culler has yet to follow the shorter interval")
	report()
	assert.False(t, failsAfter(8*time.Minute-time.Second))
	assert.True(t, failsAfter(time.Second), "the report is overdue")

	now = now.Add(time.Hour)
	assert.False(t, failsAfter(settleTime), "the culler resumes after the watcher")
	assert.True(t, failsAfter(time.Second))
}
