package scenario

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzScenario requires that a scenario is refused with a cause, or that the cores accept it and read what it says.
func FuzzScenario(f *testing.F) {
	f.Add([]byte(valid))
	f.Add([]byte(`{start: 2027-03-28, timezone: Europe/Berlin, warmUp: 1h, pools: [{name: g, allocatable: {cpu: 1, a.b/c: 2}, min: 1}],
queues: {partitions: [{queues: [&q {name: a, resources: {max: {vcore: 1}}}, {<<: *q, name: "b"}]}]},
workload: {holidays: [2027-03-29], columns: {arrival: t}, rollouts: [{name: r, cron: "@daily", requests: {a.b/c: 1}, pool: g}]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		s, problems := Read("s.yaml", text)
		require.Equal(t, s == nil, len(problems.Errors()) > 0)
		for _, problem := range problems {
			require.NotRegexp(t, `\p{Cc}`, problem.String())
		}
		if s == nil {
			return
		}
		require.True(t, s.End().After(s.Start) && s.End().Sub(s.Start) <= maxDuration)
		_, parsed, err := s.Config()
		require.NoError(t, err)
		require.Len(t, parsed.Settings.Pools, len(s.Pools))
		for i, pool := range parsed.Settings.Pools {
			require.Equal(t, []any{s.Pools[i].Allocatable, s.Pools[i].Min, s.Pools[i].Max}, []any{pool.Allocatable, pool.Min, *pool.Max})
		}
		written := s.Tidemark.Value
		require.Equal(t, []any{written.Culling, len(written.Buffers)}, []any{parsed.Settings.Culling, len(parsed.Settings.Buffers)})
		if s.Tidemark.Tree != nil {
			require.Equal(t, written.Signal, parsed.Settings.Signal)
		}
	})
}
