package scenario

import (
	"encoding/json"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

const (
	productionQueues = `partitions: [{name: default, queues: [{name: root, submitacl: "*", queues: [{name: lab, resources: {max: {vcore: 8}}}]}]}]`

	productionSettings = `signal: {grantTimeout: 20m, poolsComplete: true}
pools: [{name: gpu, nodeSelector: {pool: big}, taints: [{key: gpu, effect: NoSchedule}], allocatable: {cpu: 6}, min: 1, max: 10}]
prices: [{pool: gpu, pricePerHour: 3}]
buffers: [{name: seats, nodeSelector: {pool: big}, requests: {cpu: 1}, schedule: [{calendar: term.ics}]}]
`
	term = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270104T090000Z\nDURATION:PT1H\nDESCRIPTION:seats: 8\nEND:VEVENT\nEND:VCALENDAR\n"
	feed = "https://calendar.invalid/secret"
)

// readWith reads a scenario beside the production files, in which it replaces one text by another.
func readWith(t *testing.T, text string, edit ...string) (*Scenario, string) {
	files := map[string]string{config.QueuesFile: productionQueues, config.SettingsFile: strings.NewReplacer(edit...).Replace(productionSettings), "term.ics": term}
	manifest, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": files})
	require.NoError(t, err)
	s, problems := ReadBeside("s.yaml", []byte(text), func(path string) ([]byte, error) {
		if name, inside := strings.CutPrefix(path, "prod/"); inside && files[name] != "" {
			return []byte(files[name]), nil
		} else if path == "map.json" {
			return manifest, nil
		}
		return nil, fs.ErrNotExist
	})
	return s, problems.String()
}

func TestAScenarioPlaysTheProductionConfiguration(t *testing.T) {
	for _, files := range []string{"[prod/tidemark.yaml, prod/queues.yaml]", "map.json"} {
		s, problems := readWith(t, "configuration: "+files+"\ntidemark: {signal: {grantTimeout: 1m}}\nfixedPlaceholders: {seats: 1}")
		require.Empty(t, problems)
		text, parsed, err := s.Config()
		require.NoError(t, err)
		assert.Contains(t, string(text.Queues), `"vcore":"8"`)
		assert.Equal(t, []any{time.Minute, true}, []any{parsed.Settings.Signal.GrantTimeout, parsed.Settings.Signal.PoolsComplete})
		assert.Equal(t, map[string]string{"pool": "big"}, parsed.Settings.Buffers[0].NodeSelector)
		assert.Equal(t, "term.ics", s.CalendarRecords()[0].Key)
		pool := s.Pools[0]
		assert.Equal(t, []any{"6 cpu, 110 pods", 1, 10, 3.0, 5 * time.Minute, "big", "gpu"},
			[]any{pool.Allocatable.String(), pool.Min, pool.Max, pool.Price, pool.BootTime, pool.Labels()["pool"], pool.Taints[0].Key})
	}

	key := config.CalendarSource(feed).Key()
	s, problems := readWith(t, "configuration: prod/tidemark.yaml\npools: [{name: gpu, min: 0, pricePerHour: 2}]\nfeeds: {"+key+": prod/term.ics}", "term.ics", `"`+feed+`"`)
	require.Empty(t, problems)
	assert.Equal(t, []any{0, 10, 2.0}, []any{s.Pools[0].Min, s.Pools[0].Max, s.Pools[0].Price})
	assert.Equal(t, key, s.CalendarRecords()[0].Key)
}

func TestWhatKeepsProductionFromBeingPlayedIsNamed(t *testing.T) {
	const settings = "configuration: prod/tidemark.yaml\n"
	for test, want := range map[[3]string]string{
		{"configuration: absent.yaml"}:                                    "s.yaml:1:16: error: the configuration cannot be read",
		{"configuration: [map.json, prod/queues.yaml]"}:                   "has queues.yaml twice",
		{settings, "max: 10", "most: 10"}:                                 `prod/tidemark.yaml:2:121: error: unknown key "most"`,
		{settings, "allocatable: {cpu: 6}, ", ""}:                         `its pool "gpu" has no allocatable`,
		{settings + "pools: [{name: other}]"}:                             `s.yaml:2:9: error: a node of the pool "other" has no cpu`,
		{settings + "pools: [{name: other, allocatable: {cpu: 1}}]"}:      "s.yaml:1:16: error: for its buffer seats, no simulated node has the labels",
		{settings, "term.ics", "last.ics"}:                                "error: there is no calendar last.ics",
		{settings, "term.ics", `"` + feed + `"`}:                          "at calendar.invalid beside the scenario, and add feeds: {feed/",
		{settings, "requests:", "resourceClaimTemplates: [a], requests:"}: "warning: its buffer seats has claims",

		{settings + "timezone: Asia/Tokyo", "calendar: term.ics", `cron: "@daily", for: 1h, seats: 1`}: "played in Asia/Tokyo but the cluster opens them in UTC",
	} {
		edit := test[1:]
		if edit[0] == "" {
			edit = nil
		}
		_, problems := readWith(t, test[0], edit...)
		assert.Contains(t, problems, want)
		assert.NotContains(t, problems, "secret")
	}
}

func TestTheTimeZoneHoldsForWhatNamesNone(t *testing.T) {
	const nine = `cron: "0 9 * * *", for: 1h, seats: 1`
	s := read(t, `pools: [{name: a, allocatable: {cpu: 1}}]
tidemark:
  buffers:
  - &b {name: b, requests: {cpu: 1}, forecast: {max: 1}, schedule: [{`+nine+`}, {`+nine+`, timezone: UTC}]}
  - {<<: *b, name: c, timezone: Europe/Berlin}
  culling: {notebooks: {overrides: [{from: 2027-01-05, timeout: 2h, timezone: }]}}
timezone: Asia/Tokyo`)
	_, parsed, err := s.Config()
	require.NoError(t, err)
	for _, settings := range []config.Settings{s.Tidemark.Value, parsed.Settings} {
		b, c := settings.Buffers[0], settings.Buffers[1]
		assert.Equal(t, []int{0, 9, 8}, []int{b.Schedule[0].Next(s.Start).Hour(), b.Schedule[1].Next(s.Start).Hour(), c.Schedule[0].Next(s.Start).Hour()})
		assert.Equal(t, "Asia/Tokyo", b.Forecast.Zone().String())
		assert.True(t, settings.Culling.Notebooks.Overrides[0].InForce(s.Start.AddDate(0, 0, 1)))
	}
}

func TestASmallerNodeHasTheSameOverhead(t *testing.T) {
	s := read(t, "pools: [{name: a, allocatable: {cpu: 15, memory: 60Gi, nvidia.com/gpu: 4}, overhead: {cpu: 1, memory: 4Gi}, max: 10, pricePerHour: 4}]")
	variants, err := s.Sweep([]string{"node-size=4,16"})
	require.NoError(t, err)
	small := variants[0].Pools[0]
	assert.Equal(t, []any{"3 cpu, 12Gi memory, 1 nvidia.com/gpu, 110 pods", 1.0, 50}, []any{small.Allocatable.String(), small.Price, small.Max})
	assert.Equal(t, s.Pools, variants[1].Pools)
	_, err = s.Sweep([]string{"node-size=1"})
	assert.ErrorContains(t, err, "at 1: the overhead of the pool a leaves no cpu")
}

func TestAPodToleratesOnlyTheTaintsThatItMust(t *testing.T) {
	s, problems := Read("s.yaml", []byte(`pools: [{name: cpu, allocatable: {cpu: 8}}, {name: large, allocatable: {cpu: 64}, taints: [{key: large, effect: NoSchedule}]},
  {name: gpu, allocatable: {cpu: 8, nvidia.com/gpu: 1}, taints: [{key: gpu, effect: NoSchedule}]}]`))
	require.Empty(t, problems)
	tolerates := func(pool, resource string, amount int64) bool {
		return len(s.Constraints(pool, resources.FromMap(map[string]int64{resource: amount})).Tolerations) > 0
	}
	assert.False(t, tolerates("", resources.CPU, 1000))
	assert.True(t, tolerates("", resources.CPU, 9000))
	assert.True(t, tolerates("", "nvidia.com/gpu", 1))
	assert.True(t, tolerates("gpu", resources.CPU, 1000))
}
