package config

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

func fixture(t testing.TB, name string) string {
	content, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(content)
}

func parseClean(t *testing.T, queues, settings string) *Config {
	t.Helper()
	config, problems := ParseEdit([]byte(queues), []byte(settings))
	require.Empty(t, problems.String())
	return config
}

func amounts(values map[string]int64) resources.List { return resources.FromMap(values) }

func TestDefaults(t *testing.T) {
	for _, empty := range []string{"", "\n", "# nothing yet\n", "---\n", "{}", "null", "\ufeff"} {
		config := parseClean(t, empty, empty)
		assert.Equal(t, Settings{
			FormatVersion: 1,
			Ledger:        Ledger{Timezone: "UTC", Currency: "USD"}, ScaleDown: ScaleDown{ProtectNotebooks: true},
			Signal:      Signal{Enabled: true, GrantTimeout: 15 * time.Minute, NodeTimeout: 10 * time.Minute},
			Reservation: Reservation{After: 10 * time.Minute, Timeout: time.Hour},
			Gangs:       Gangs{AdmitVolcanoGroups: true},
		}, config.Settings)
		assert.Equal(t, Partition{
			Root:              &Queue{Path: "root", Access: ACL{Everyone: true}, Allowance: Allowance{Properties: DefaultProperties()}},
			Rules:             []*Rule{{Kind: Tag, Value: TagNamespace, Create: true}},
			PreemptionEnabled: true,
			leaves:            map[string]bool{"root": false},
		}, config.Partition)
	}
}

func TestQueuesAreReadInKubernetesUnits(t *testing.T) {
	partition := parseClean(t, fixture(t, QueuesFile), "").Partition
	assert.False(t, partition.PreemptionEnabled)
	assert.True(t, partition.SpreadNodes)
	assert.Equal(t, map[string]float64{"cpu": 2, "nvidia.com/gpu": 0.5}, partition.ResourceWeights)
	assert.Equal(t, User, partition.Rules[1].Kind)
	assert.Equal(t, &Rule{Kind: Fixed, Value: "root.personal"}, partition.Rules[1].Parent)
	inherited := Properties{PreemptionDelay: 10 * time.Second}
	assert.Equal(t, []*Queue{{
		Path: "root.students",
		Leaf: true,
		Allowance: Allowance{
			Guaranteed:      amounts(map[string]int64{"cpu": 1500}),
			Max:             amounts(map[string]int64{"cpu": 64000, "memory": 256 << 30, "nvidia.com/gpu": 0}),
			MaxApplications: 300,
			Properties:      inherited,
		},
		Limits: []Limit{{Users: []string{"*"}, Max: amounts(map[string]int64{"cpu": 2000})}},
	}, {
		Path:      "root.personal",
		Allowance: Allowance{Properties: inherited},
		Template:  &Allowance{Max: amounts(map[string]int64{"memory": 8e9}), Properties: DefaultProperties()},
	}}, partition.Root.Children)
}

func TestEverySettingIsRead(t *testing.T) {
	settings := parseClean(t, fixture(t, QueuesFile), fixture(t, SettingsFile)).Settings
	windows := settings.Buffers[0].Schedule
	friday := time.Date(2026, time.March, 27, 12, 0, 0, 0, time.UTC)
	assert.Equal(t, time.Date(2026, time.March, 30, 6, 30, 0, 0, time.UTC), windows[0].Next(friday), "Berlin is on summer time by Monday")
	assert.Equal(t, friday.Add(12*time.Hour), windows[1].Next(friday.In(time.FixedZone("", 3600))).UTC())
	windows[0].opening, windows[1].opening = opening{}, opening{}

	policy := CullPolicy{Timeout: time.Hour, Every: time.Minute, Activity: ActivityHub, WarnBefore: 10 * time.Minute, KeepRunning: KeepRunning{Times: 3}, MaxStops: 100, Concurrency: 10}
	patient := policy
	patient.Timeout = 4 * time.Hour
	assert.Equal(t, Settings{
		FormatVersion: 1,
		Signal:        Signal{Enabled: true, DisabledQueues: []string{"root.personal"}, HoldHeadroom: 5 * time.Minute, GrantTimeout: 20 * time.Minute, NodeTimeout: 10 * time.Minute, PoolsComplete: true},
		Preemption:    Preemption{Delay: 3 * time.Second},
		Reservation:   Reservation{After: 10 * time.Minute, Timeout: time.Hour},
		Gangs:         Gangs{AdmitVolcanoGroups: true},
		Ledger:        Ledger{Timezone: "UTC", Currency: "USD"},
		Pools: []Pool{{
			Name: "gpu", Min: 1, Max: new(12),
			NodeSelector: map[string]string{"pool": "gpu"},
			Labels:       map[string]string{"topology.kubernetes.io/zone": "b"},
			Taints:       []corev1.Taint{{Key: "dedicated", Value: "gpu", Effect: corev1.TaintEffectNoSchedule}},
			Allocatable:  amounts(map[string]int64{"cpu": 7500, "memory": 60 << 30, "nvidia.com/gpu": 1}),
		}},
		Buffers: []Buffer{{
			Name: "class", Pool: "gpu", Queue: "root.students", Replicas: 2, Lead: new(10 * time.Minute),
			NodeSelector: map[string]string{"spot": "false"},
			Tolerations:  []corev1.Toleration{{Key: "spot", Operator: corev1.TolerationOpExists}},
			Images:       []string{"example.com/lab:1"},
			Requests:     amounts(map[string]int64{"cpu": 500, "memory": 2 << 30}),
			Schedule: []Window{
				{Cron: "30 8 * * MON-FRI", For: 90 * time.Minute, Timezone: "Europe/Berlin", Seats: 120, Lead: new(10 * time.Minute)},
				{Cron: "@daily", For: time.Hour, Timezone: "UTC", Replicas: 5, Lead: new(time.Duration(0))},
			},
			Forecast: &Forecast{Max: 40, Timezone: "UTC", zone: time.UTC},
		}},
		Culling: Culling{
			Hubs: []Hub{{
				URL: "http://hub.example:8081/hub/api", TokenFile: "/var/run/hub/token", Namespace: "hub", ProxyURL: "https://proxy.example",
				CullPolicy: CullPolicy{Timeout: 2 * time.Hour, PressureTimeout: 20 * time.Minute, Every: 30 * time.Second, Activity: ActivityKernels, KeepBusy: new(12 * time.Hour), DryRun: true, WarnBefore: 10 * time.Minute, KeepRunning: KeepRunning{Times: 3}, MaxStops: 100, Concurrency: 10},
			}, {
				URL: "http://other.example/hub/api", TokenEnv: "JUPYTERHUB_API_TOKEN", ProxyURL: "http://other.example", CullPolicy: policy,
			}},
			Notebooks: &Notebooks{CullPolicy: patient},
		},
	}, settings)
}

func TestSignalIsOffUnderADisabledQueue(t *testing.T) {
	signal := Signal{Enabled: true, DisabledQueues: []string{"Root.Batch"}}
	for path, on := range map[string]bool{"root.batch": false, "root.BATCH.x.y": false, "root.batches": true, "root": true, "": true} {
		assert.Equal(t, on, signal.OnFor(path), path)
	}
	assert.False(t, Signal{}.OnFor("root.a"))
}

func TestPropertiesAreInheritedAsInYuniKorn(t *testing.T) {
	config, problems := Parse([]byte(under(`
- name: a
  properties: {application.sort.policy: fair, application.sort.priority: disabled, priority.policy: fence,
    priority.offset: -5, preemption.policy: fence, preemption.delay: 1m}
  queues: [{name: b}, {name: c, properties: {preemption.delay: soon}}]
- {name: d, properties: {preemption.policy: Disabled}, queues: [{name: e}]}`)), nil)
	require.Len(t, problems.Warnings(), 1)
	a, d := config.Partition.Root.Children[0], config.Partition.Root.Children[1]
	assert.Equal(t, Properties{true, true, -5, true, true, false, time.Minute, ""}, a.Properties)
	assert.Equal(t, Properties{FairApplications: true, IgnoresPriority: true, PreemptionDelay: time.Minute}, a.Children[0].Properties)
	assert.Equal(t, 30*time.Second, a.Children[1].Properties.PreemptionDelay)
	assert.True(t, d.Children[0].Properties.PreemptionDisabled)
}

func TestALimitMeansWhatItSays(t *testing.T) {
	for written, want := range map[string]resources.List{
		"{vcore: 0, memory: 0}": amounts(map[string]int64{"cpu": 0, "memory": 0}),
		"{cpu: 4}":              amounts(map[string]int64{"cpu": 4000}),
		"{cpu: 500m}":           amounts(map[string]int64{"cpu": 500}),
		"{cpu: 2, vcore: 4}":    amounts(map[string]int64{"cpu": 2000}),
		"{cpu: 4, vcore: 2}":    amounts(map[string]int64{"cpu": 2000}),
		"{memory: 9000Ei}":      amounts(map[string]int64{"memory": resources.MaxValue}),
	} {
		config, problems := Parse([]byte(under("[{name: a, resources: {max: "+written+"}}]")), nil)
		require.Empty(t, problems.Errors())
		assert.Equal(t, want, config.Partition.Root.Children[0].Max, written)
	}
}

func TestCPUAndVcoreAreOneResourceEverywhere(t *testing.T) {
	queues := under(`[{name: a, parent: true, resources: {max: {NAME: 4}, guaranteed: {NAME: 1}}, childtemplate: {resources: {max: {NAME: 0}}},
  limits: [{users: [ada], maxresources: {NAME: 0}}]}]`) + "\n  nodesortpolicy: {resourceweights: {NAME: 3}}"
	const settings = "{pools: [{name: p, allocatable: {NAME: 2}}], buffers: [{name: b, requests: {NAME: 500m}}]}"
	with := func(name string) *Config {
		return parseClean(t, strings.ReplaceAll(queues, "NAME", name), strings.ReplaceAll(settings, "NAME", name))
	}
	config := with("cpu")
	assert.Equal(t, with("vcore"), config)
	none, queue := amounts(map[string]int64{"cpu": 0}), config.Partition.Root.Children[0]
	assert.Equal(t, []resources.List{none, none}, []resources.List{queue.Template.Max, queue.Limits[0].Max})
}

func TestRootIsInsertedAndTakesThePartitionsLimits(t *testing.T) {
	partition := parseClean(t, `partitions: [{queues: [{name: a, submitacl: ada}], limits: [{users: [ada], maxapplications: 2}]}]`, "").Partition
	assert.Equal(t, "root.a", partition.Root.Children[0].Path)
	assert.Equal(t, []Limit{{Users: []string{"ada"}, MaxApplications: 2}}, partition.Root.Limits)
	assert.Equal(t, []*Rule{{Kind: Provided}}, partition.Rules)
	assert.True(t, partition.PreemptionEnabled)
	assert.False(t, partition.SpreadNodes)
}

func TestDigestTellsTheFilesApart(t *testing.T) {
	assert.Equal(t, Digest(nil, nil), Digest([]byte{}, []byte{}))
	assert.NotEqual(t, Digest([]byte("ab"), nil), Digest([]byte("a"), []byte("b")))
	assert.NotEqual(t, Digest(nil, []byte("a")), Digest(nil, []byte("b")))
	assert.Len(t, Digest(nil, nil), 12)
}

// under puts queues under a root that admits everyone.
func under(queues string) string {
	return "partitions:\n- queues:\n  - name: root\n    submitacl: '*'\n    queues:\n      " + strings.ReplaceAll(queues, "\n", "\n      ")
}
