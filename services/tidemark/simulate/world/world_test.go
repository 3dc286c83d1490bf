package world

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

func play(t testing.TB, policy, text, csv string) Result {
	s, problems := scenario.Read("s.yaml", []byte(text))
	require.Empty(t, problems.String())
	file := workload.File{Name: map[bool]string{true: "jobs.csv"}[csv != ""], Content: io.NewSectionReader(strings.NewReader(csv), 0, int64(len(csv)))}
	jobs, err := workload.Build(s, file, func(warning string) { t.Error(warning) })
	require.NoError(t, err)
	s.Imported, err = workload.History(s, workload.File{}, func(warning string) { t.Error(warning) })
	require.NoError(t, err)
	result, err := Play(t.Context(), s, Policies[slices.IndexFunc(Policies, func(p Policy) bool { return p.Name == policy })], jobs, func(float64) {})
	require.NoError(t, err)
	return result
}

const quota = `queues: {partitions: [{name: default, queues: [{name: root, submitacl: "*", queues: [{name: a, resources: {max: {vcore: 8}}}]}]}]}
`

func TestANodeIsPaidForFromItsOrderToItsRemoval(t *testing.T) {
	const text = "duration: 6h\npools: [{name: p, allocatable: {cpu: 4}, pricePerHour: 2, bootTime: 5m, pullTime: 1m, restartTime: 1m}]"
	r := play(t, "tidemark", text, "arrival,duration,cpu\n0,44m,2\n")
	// It boots for 5 minutes, pulls for 1, runs for 44 and is unneeded for 10. The pod takes half of it for 45.
	assert.Equal(t, []float64{1, 2, 0, 0.625, 360}, []float64{r.NodeHours, r.Cost, r.NeverUsed, r.Idle, r.WaitWorst})
	assert.Equal(t, Sample{r.Samples[30].At, 1, 4}, r.Samples[30])

	r = play(t, "foresight", text, "arrival,duration,cpu\n0,45m,2\n")
	assert.Equal(t, []float64{0.375, 0.75, 0}, []float64{r.NodeHours, r.Cost, r.WaitWorst})

	r = play(t, "tidemark", "warmUp: 2h\n"+text, "arrival,duration,cpu\n0,44m,2\n3h,19m,4\n")
	assert.Equal(t, []float64{0.5, 60, 1}, []float64{r.NodeHours, r.WaitWorst, float64(r.Pods)}, "a stopped node restarts, with its images")
}

func TestTheAutoscalerCanBeChosen(t *testing.T) {
	const pools = "duration: 6h\npools: [{name: a, allocatable: {cpu: 8}, max: 2, bootTime: 20m}, {name: b, allocatable: {cpu: 3}, bootTime: 20m}]\n"
	jobs := "arrival,duration,cpu\n" + strings.Repeat("0,1h,3\n", 5)
	for kind, want := range map[string]map[string]int{"cluster-autoscaler": {"b": 5}, "karpenter": {"a": 2, "b": 1}} {
		r := play(t, "tidemark", pools+"autoscaler: {scaleDownDelay: 40m, kind: "+kind+"}", jobs)
		assert.Equal(t, want, r.NodesBought, kind)
		assert.Zero(t, r.NeverUsed, kind)
		assert.InDelta(t, 2*float64(want["a"]+want["b"]), r.NodeHours, 0.05, "%s: each node boots, works and waits for two hours in all", kind)
	}
}

func TestOnlyTheBaselineBuysNodesThatQuotaLetsNobodyUse(t *testing.T) {
	const text = quota + "duration: 6h\npools: [{name: p, allocatable: {cpu: 4}}]"
	const jobs = "arrival,duration,cpu,queue\n0,1h,4,a\n0,1h,4,a\n0,1h,4,a\n0,1h,4,a\n"
	for policy, want := range map[string][2]int{"mark-all": {4, 4}, "sticky-marks": {2, 2}, "tidemark": {2, 2}} {
		r := play(t, policy, text, jobs)
		assert.Equal(t, want, [2]int{r.NodesBought["p"], r.Marks}, policy)
		assert.Equal(t, policy == "mark-all", r.NeverUsed > 0, policy)
	}
}

func TestAMarkIsTakenBackOrItsQuotaHeld(t *testing.T) {
	const text = quota + "duration: 6h\npools: [{name: small, allocatable: {cpu: 4}, min: 1, max: 1}, {name: big, allocatable: {cpu: 8}}]"
	const jobs = "arrival,duration,cpu,queue\n10m,10m,6,a\n11m,3h,4,a\n"
	reset, sticky, held := play(t, "tidemark", text, jobs), play(t, "sticky-marks", text, jobs), play(t, "held-grants", text, jobs)
	assert.Equal(t, []int{1, 0, 0}, []int{reset.Resets, sticky.Resets, held.Resets})
	assert.Greater(t, sticky.NodeHours, reset.NodeHours+2, "its node waits for as long as the rival runs")
	assert.Greater(t, reset.WaitWorst, 3*3600.0)
	assert.Less(t, held.WaitWorst, 20*60.0)
}

func TestSeatsAreWarmAndWorkIsSpared(t *testing.T) {
	const text = `duration: 24h
pools: [{name: p, allocatable: {cpu: 8}, pullTime: 2m}]
tidemark:
  buffers: [{name: b, pool: p, requests: {cpu: 1}, images: [lab], schedule: [{cron: "55 8 * * *", for: 20m, seats: 20}]}]
  culling: {hubs: [{url: "http://hub/hub/api", timeout: 30m}]}
workload:
  classes: [{name: c, cron: "0 9 * * *", users: 20, attendance: 1, over: 10m, stay: 1h, forgotten: 1, computing: 1, requests: {cpu: 1}}]
`
	ours, plain := play(t, "tidemark", text, ""), play(t, "mark-all", text, "")
	assert.Equal(t, []any{1.0, ours.Pods, 0}, []any{ours.OnTime, ours.Culls, ours.CulledWorking})
	assert.Zero(t, plain.OnTime)
	assert.Greater(t, plain.CulledWorking, plain.Pods/2)
}

func TestARolloutWaitsUnlessItWarmsAhead(t *testing.T) {
	const text = `{warmUp: 1h, duration: 23h, pools: [{name: p, allocatable: {cpu: 4}, bootTime: 7m, pullTime: 4m}],
workload: {rollouts: [{name: r, cron: "0 9 * * *", warmAhead: 12m, requests: {cpu: 4}}]}}`
	warm, cold := play(t, "tidemark", text, ""), play(t, "mark-all", text, "")
	assert.Equal(t, []float64{0, 660}, []float64{warm.WaitWorst, cold.WaitWorst})
	assert.InDelta(t, 23.37, warm.NodeHours, 0.02)
}

func TestAPodThatCanNeverRunIsCountedAndExplained(t *testing.T) {
	r := play(t, "tidemark", quota+"duration: 1h\npools: [{name: p, allocatable: {cpu: 4}}]", "arrival,duration,cpu,queue\n0,1,1,b\n")
	assert.Equal(t, []any{1, 3600.0, false}, []any{r.Unserved, r.WaitWorst, r.MeetsTarget})
	assert.Contains(t, r.Refusal, "root.b")

	r = play(t, "tidemark", "{target: {within: 1h, share: 0.5}, duration: 2h, pools: [{name: p, allocatable: {cpu: 4}}]}", "arrival,duration,cpu\n0,1,1\n0,1,5\n")
	assert.Equal(t, []any{0.5, false}, []any{r.OnTime, r.MeetsTarget}, "a pod that fits no node")

	held := strings.Replace(quota, "name: a,", "name: a, properties: {tidemark.dev/hold: repairs},", 1)
	r = play(t, "tidemark", held+"duration: 1h\npools: [{name: p, allocatable: {cpu: 4}}]", "arrival,duration,cpu,queue\n0,1,1,a\n")
	assert.Contains(t, r.Refusal, "repairs")
}

func TestOnlyAPodThatCouldNeverStartSpoilsASetting(t *testing.T) {
	r := play(t, "tidemark", "{target: {within: 1h, share: 0.5}, duration: 2h, pools: [{name: p, allocatable: {cpu: 4}, max: 1}]}", "arrival,duration,cpu\n0,9h,4\n110m,1,4\n")
	assert.Equal(t, []any{1, true}, []any{r.Unserved, r.MeetsTarget}, "a pool that is full at the end")

	r = play(t, "tidemark", "{target: {within: 1h}, warmUp: 1h, duration: 2h, pools: [{name: p, allocatable: {cpu: 4}}]}", "arrival,duration,cpu\n0,1,5\n90m,1,1\n")
	assert.Equal(t, []any{1.0, 1, false}, []any{r.OnTime, r.Unserved, r.MeetsTarget}, "a pod of the warm-up that fits no node")
}

func TestOnlyPodsThatNeedThemBuyNodesWithDevices(t *testing.T) {
	const pools = "duration: 2h\npools: [{name: plain, allocatable: {cpu: 16}}, {name: gpu, allocatable: {cpu: 2, nvidia.com/gpu: 1}}]\n"
	assert.Equal(t, map[string]int{"plain": 1}, play(t, "tidemark", pools, "arrival,duration,cpu\n0,1h,2\n").NodesBought)
	assert.Equal(t, map[string]int{"gpu": 1}, play(t, "tidemark", pools, "arrival,duration,cpu,gpu\n0,1h,2,1\n").NodesBought)
	warm := play(t, "tidemark", pools+"tidemark: {buffers: [{name: b, requests: {cpu: 2}, replicas: 1}]}", "arrival,duration,cpu\n1h,1m,2\n")
	assert.Equal(t, []any{map[string]int{"plain": 1}, 1.0}, []any{warm.NodesBought, warm.OnTime})
	rollout := play(t, "tidemark", pools+`workload: {rollouts: [{name: r, cron: "0 1 * * *", warmAhead: 12m, requests: {cpu: 2}, replicas: 8}]}`, "")
	assert.Equal(t, map[string]int{"plain": 2}, rollout.NodesBought)
}

func TestAQueueThatIsNotTheOneNamedIsPointedOut(t *testing.T) {
	const text = `duration: 1h
pools: [{name: p, allocatable: {cpu: 4}}]
queues: {partitions: [{name: default, queues: [{name: root, submitacl: "*", queues: [{name: students}, {name: default}]}]}]}`
	assert.Empty(t, play(t, "tidemark", text, "arrival,duration,cpu,queue\n0,1,1,students\n").Misplaced)
	assert.Contains(t, play(t, "tidemark", text, "arrival,duration,cpu,queue\n0,1,1,studnets\n").Misplaced, "root.studnets were charged to root.default")
}

func TestEveryPolicyServesAllTheWorkAndRepeatsItself(t *testing.T) {
	for seed := range 4 {
		text := quota + fmt.Sprintf(`seed: %d
duration: 24h
autoscaler: {scanInterval: 30s}
pools: [{name: p, allocatable: {cpu: 4}, max: 6, pullTime: 1m}, {name: q, allocatable: {cpu: 8}, pricePerHour: 2}]
tidemark:
  buffers: [{name: b, pool: p, queue: root.a, requests: {cpu: 1}, replicas: 2}]
  culling: {hubs: [{url: "http://hub/hub/api", namespace: default, pressureTimeout: 10m}]}
workload:
  officeHours: [{name: o, cron: "0 1 * * *", users: 20, over: 3h, stay: 30m, queue: root.a, requests: {cpu: 1}}]
  batches: [{name: j, cron: "0 1,3 * * *", jobs: 5, over: 1h, runFor: 10m, priority: 1, queue: root.a, requests: {cpu: 5}}]
`, seed)
		bound := play(t, "foresight", text, "")
		for _, policy := range Policies {
			r := play(t, policy.Name, text, "")
			require.Equal(t, r, play(t, policy.Name, text, ""), policy.Name)
			require.Equal(t, []int{bound.Pods, 0}, []int{r.Pods, r.Unserved}, policy.Name)
			require.True(t, r.NeverUsed <= r.Idle && r.Idle <= r.NodeHours && bound.Cost <= r.Cost, "%s: %v", policy.Name, []float64{r.NeverUsed, r.Idle, r.NodeHours, r.Cost, bound.Cost})
		}
	}
}

// BenchmarkWeek has 5,000 users, nearly all of whom start a notebook on each of seven days.
func BenchmarkWeek(b *testing.B) {
	const text = `pools: [{name: p, allocatable: {cpu: 32, memory: 128Gi}, pullTime: 3m}]
tidemark:
  buffers: [{name: b, pool: p, requests: &seat {cpu: 1, memory: 4Gi}, images: [lab], replicas: 64}]
  culling: {hubs: [{url: "http://hub/hub/api", namespace: default, pressureTimeout: 20m}]}
workload:
  officeHours: [{name: o, cron: "0 7 * * *", users: 5000, attendance: 1, over: 14h, stay: 2h, requests: *seat}]
`
	for _, policy := range Policies {
		b.Run(policy.Name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(play(b, policy.Name, text, "").Pods), "pods")
			}
		})
	}
}
