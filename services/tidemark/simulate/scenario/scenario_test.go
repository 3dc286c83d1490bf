package scenario

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const valid = `pools: [{name: a, allocatable: {cpu: 16, memory: 64Gi}, max: 10, pricePerHour: 2}]
tidemark:
  buffers: [{name: b, requests: &seat {cpu: 1}, forecast: {max: 9}, schedule: [{cron: "0 9 * * *", for: 1h, seats: 5, from: 2027-01-19}]}]
  culling: {hubs: [{url: "http://hub/hub/api", namespace: hub, pressureTimeout: 20m}]}
workload:
  classes: [{name: c, cron: "0 9 * * *", users: 5, over: 5m, stay: 1h, requests: *seat}]
`

func read(t *testing.T, text string) *Scenario {
	s, problems := Read("s.yaml", []byte(text))
	require.Empty(t, problems.String())
	return s
}

func TestTheCoresReadWhatTheScenarioSays(t *testing.T) {
	s := read(t, "\ufeff"+strings.ReplaceAll(valid, "\n", "\r\n"))
	_, parsed, err := s.Config()
	require.NoError(t, err)
	assert.Equal(t, "2027-01-19", parsed.Settings.Buffers[0].Schedule[0].From)
	assert.Equal(t, s.Pools[0].Allocatable, parsed.Settings.Pools[0].Allocatable)
}

func TestAMistakeIsNamedWithItsPlace(t *testing.T) {
	for edit, want := range map[[2]string]string{
		{"max: 10", "max: 10, min: 11"}:                               "s.yaml:1:9: error: the pool's limits",
		{"max: 9", "most: 9"}:                                         `s.yaml:3:60: error: unknown key "most"`,
		{"name: b,", "name: b, pool: z,"}:                             `s.yaml:3:29: error: there is no pool "z"`,
		{"users: 5", "users: 5, attendance: 80"}:                      "s.yaml:6:64: error: a share cannot be 80",
		{`c, cron: "0 9 * * *"`, "c, cron: TZ=UTC"}:                   "s.yaml:6:29: error: cron cannot be",
		{"{cpu: 1}", "{cpu: 17}"}:                                     "no node could hold such a pod",
		{"workload:", "start: 19.1.27\nworkload:"}:                    "s.yaml:5:8: error: a day cannot be",
		{"workload:", "duration: 9999h\nworkload:"}:                   "too long",
		{"{cpu: 1}", "{cpu: 1, memory: 33Ti}"}:                        "no pod may request so much",
		{"pools: [", "pools: [" + strings.Repeat("{name: z},", 1000)}: "s.yaml:1:8: error: the file has more than 1000 entries of pools",
		{"pools: [", "pools: [" + strings.Repeat("{name: z, allocatable: {cpu: 1}, min: 5000, max: 5000},", 5)}: "more than 20000 nodes",
		{"workload:", "autoscaler: {kind: keda}\nworkload:"}:                                                    "s.yaml:5:20: error:",
		{"pools: [", "autoscaler: {kind: Karpenter}\npools: [{name: z, allocatable: {cpu: 1}, min: 1},"}:        "s.yaml:2:9: error: Karpenter keeps no minimum",
		{"workload:", "workload:\n  units: {memory: furlongs}"}:                                                 `s.yaml:6:11: error: memory cannot be in "furlongs"`,
		{"workload:", "workload:\n  units: {user: s}"}:                                                          "no standard column that takes a unit",
		{valid, ""}: "has no pools",
	} {
		s, problems := Read("s.yaml", []byte(strings.Replace(valid, edit[0], edit[1], 1)))
		assert.Nil(t, s)
		assert.Contains(t, problems.String(), want)
	}
}

func TestADamagedScenarioIsRefusedOrUsable(t *testing.T) {
	for seed := range uint64(500) {
		random, text := rand.New(rand.NewPCG(seed, 0)), []byte(valid)
		text[random.IntN(len(text))] = valid[random.IntN(len(valid))]
		if s, problems := Read("s.yaml", text); s == nil {
			require.NotEmpty(t, problems.Errors())
		} else {
			_, _, err := s.Config()
			require.NoError(t, err, "%s", text)
		}
	}
}

func TestASweepTriesEveryCombinationAndLeavesTheScenario(t *testing.T) {
	s := read(t, valid)
	variants, err := s.Sweep([]string{"buffer.b=0..20:10", "timeout=15m, 2h", "node-size=8"})
	require.NoError(t, err)
	require.Len(t, variants, 6)
	assert.Equal(t, "buffer.b=10 timeout=15m node-size=8", variants[2].Name)
	_, parsed, err := variants[2].Config()
	require.NoError(t, err)
	assert.Equal(t, 10, parsed.Settings.Buffers[0].Replicas)
	assert.Nil(t, parsed.Settings.Buffers[0].Forecast)
	assert.Equal(t, 15*time.Minute, parsed.Settings.Culling.Hubs[0].Timeout)
	pool := variants[2].Pools[0]
	assert.Equal(t, []any{"8 cpu, 32Gi memory, 110 pods", 2 * (8.5 / 16.5), 20}, []any{pool.Allocatable.String(), pool.Price, pool.Max})
	assert.Equal(t, read(t, valid).Tidemark.Tree, s.Tidemark.Tree)
	assert.Equal(t, read(t, valid).Pools, s.Pools)

	for sweep, want := range map[string]string{
		"size=1": "write buffer", "buffer=1..9": "needs a step", "buffer=9..1:1": "go up", "buffer=0..9:0": "go up", "buffer=": "whole number",
		"buffer.z=1": "no such", "timeout=30": "not a duration", "timeout=0s": "at 0s", "buffer=0..999:1": "at most 200", "node-size=0": "whole number from 1",
	} {
		_, err := s.Sweep([]string{sweep})
		assert.ErrorContains(t, err, want, sweep)
	}
	_, err = s.Sweep([]string{"buffer=0,10", "buffer=5"})
	assert.ErrorContains(t, err, "swept twice")
}

func TestASeatThatFitsNoNodeIsRefused(t *testing.T) {
	_, problems := Read("s.yaml", []byte("pools: [{name: p, allocatable: {cpu: 4}}]\ntidemark: {buffers: [{name: b, requests: {cpu: 5}}]}"))
	assert.Contains(t, problems.String(), "s.yaml:2:42: error: no node could hold such a pod")
}
