package api

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestProblemsJoinTheWatchersAndTheCullersWithTheFailingFirst(t *testing.T) {
	const hub = "http://hub/api"
	r, now := newRecords(), time.Now()
	assert.Equal(t, []state.Problem{}, r.problems(now))

	r.apply(state.Record{Kind: state.KindConfig, Value: &state.Config{Version: "v", Settings: []byte("culling: {hubs: [{url: '" + hub + "'}]}")}})
	require.Len(t, r.problems(now), 1)
	assert.Contains(t, r.problems(now)[0].Message, "no current report on "+hub)

	queue, scope := state.Problem{Code: state.ProblemUnknownQueue}, state.Problem{Code: state.ProblemCullerScope, Failing: true}
	r.apply(state.Record{Kind: state.KindProblems, Value: &state.Problems{Items: []state.Problem{queue}}})
	r.apply(state.Record{Kind: state.KindCullSource, Key: hub, Value: &state.CullSource{Name: hub, LastPass: now, Problems: []state.Problem{scope}}})
	assert.Equal(t, []state.Problem{scope, queue}, r.problems(now))
	assert.Len(t, r.problems(now.Add(time.Hour)), 3, "the culler has stopped")

	r.apply(state.Record{Kind: state.KindProblems})
	assert.Equal(t, []state.Problem{scope}, r.problems(now))
}
