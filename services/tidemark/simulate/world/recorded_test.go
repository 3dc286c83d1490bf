package world

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

// replay plays four recorded hours. Each pod is the keys of its line that differ from those of a one-core pod at the start.
func replay(t *testing.T, policy Policy, text, observed string, pods ...string) Result {
	s, problems := scenario.Read("s.yaml", []byte(text+"\nduration: 4h\nobserved: {from: 2027-03-01T10:17:03Z, duration: 4h, "+observed+"}"))
	require.Empty(t, problems.String())
	lines := workload.RecordingHeader + "\n"
	for _, pod := range pods {
		lines += `{"name":"p","namespace":"n","requests":{"cpu":1000},"arrives":0,` + pod + "}\n"
	}
	file := workload.File{Name: "pods.jsonl", Content: io.NewSectionReader(strings.NewReader(lines), 0, int64(len(lines)))}
	jobs, err := workload.Build(s, file, func(warning string) { t.Error(warning) })
	require.NoError(t, err)
	result, err := Play(t.Context(), s, policy, jobs, func(float64) {})
	require.NoError(t, err)
	return result
}

func TestARecordingStartsWithItsNodesAndTheirPods(t *testing.T) {
	const pools = "pools: [{name: p, allocatable: {cpu: 4}, nodes: 2}]\n"
	pods := []string{`"on":{"pool":"p","node":0}`, `"on":{"pool":"p","node":1},"runs":3000`}
	for _, policy := range []Policy{Present, Tidemark} {
		r := replay(t, policy, pools, "", pods...)
		assert.Equal(t, []any{2, 2, 0, 5.0}, []any{r.Pods, r.RunningAtStart, len(r.NodesBought), r.NodeHours}, policy.Name)
	}
	r := replay(t, Tidemark, "pools: [{name: p, allocatable: {cpu: 4}, nodes: 1}]", "", pods...)
	assert.Equal(t, []any{2, 1, 4.0}, []any{r.Pods, r.RunningAtStart, r.NodeHours}, "a pod whose node is not there is placed like any other")
}

func TestTheOperatorsQueuesBindOnlyTidemark(t *testing.T) {
	const text = quota + "pools: [{name: p, allocatable: {cpu: 8}, nodes: 1}]"
	pods := []string{`"queue":"root.a","requests":{"cpu":8000},"on":{"pool":"p","node":0},"runs":3600`, `"queue":"root.a","arrives":60,"runs":60`}
	present, tidemark := replay(t, Present, text, "", pods...), replay(t, Tidemark, text, "", pods...)
	assert.Equal(t, []any{1, 300.0, ""}, []any{present.NodesBought["p"], present.WaitWorst, present.Misplaced})
	assert.Equal(t, []any{0, 3540.0}, []any{tidemark.NodesBought["p"], tidemark.WaitWorst}, "the pod that ran at the start uses the quota")
}

func TestRecordedPodsKeepToTheirSelectorsAndTolerations(t *testing.T) {
	const pools = `pools: [{name: open, allocatable: {cpu: 16}, labels: {pool: a}}, {name: kept, allocatable: {cpu: 1}, labels: {pool: b}, taints: [{key: k, effect: NoSchedule}]}]`
	const tolerates = `"tolerations":[{"key":"k","operator":"Exists"}]`
	for pod, want := range map[string]map[string]int{
		`"runs":60`: {"open": 1}, tolerates: {"kept": 1}, `"pool":"kept"`: {"kept": 1}, `"nodeSelector":{"pool":"b"}`: {},
		tolerates + `,"nodeAffinity":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"pool","operator":"NotIn","values":["b"]}]}]}`: {"open": 1},
	} {
		for _, policy := range []Policy{Present, Tidemark} {
			r := replay(t, policy, pools, "", pod)
			assert.Equal(t, []any{want, 1 - len(want)}, []any{r.NodesBought, r.Unserved}, "%s: %s", policy.Name, pod)
		}
	}
}

func TestThePresentSchedulerSpreadsAndKeepsItsPlaceholders(t *testing.T) {
	const pools = "pools: [{name: p, allocatable: {cpu: 4}, nodes: 2}]"
	assert.Equal(t, 8.0, replay(t, Present, pools, "", `"arrives":1`, `"arrives":2`).NodeHours)
	assert.InDelta(t, 4.17, replay(t, Present, pools, "packs: true", `"arrives":1`, `"arrives":2`).NodeHours, 0.01)
	r := replay(t, Present, pools, "placeholders: [{pool: p, requests: {cpu: 4}, replicas: 1}]", `"arrives":7200`)
	assert.Equal(t, []any{0.0, 1}, []any{r.WaitWorst, r.NodesBought["p"]}, "the pod takes the seat, which is made anew")
}

func TestAMovedPodGoesOnWhereItWas(t *testing.T) {
	r := replay(t, Tidemark, "pools: [{name: p, allocatable: {cpu: 4}, nodes: 2}]", "",
		`"on":{"pool":"p","node":0},"runs":60,"requests":{"cpu":1}`, `"on":{"pool":"p","node":0},"runs":1200`, `"on":{"pool":"p","node":1},"runs":3000,"evictable":true`)
	// One node goes after 10 minutes, and the other 10 after the moved pod's 50.
	assert.Equal(t, 1, r.Evicted)
	assert.InDelta(t, 70.0/60, r.NodeHours, 0.01)
}

func TestAPodThatNeverRanIsWithdrawnOrWaitsOn(t *testing.T) {
	r := replay(t, Tidemark, "pools: [{name: p, allocatable: {cpu: 4}}]", "", `"withdrawn":100`)
	assert.Equal(t, []any{100.0, 0, true}, []any{r.WaitWorst, r.Unserved, r.NeverUsed > 0})
	r = replay(t, Tidemark, "pools: [{name: p, allocatable: {cpu: 4}}]", "", `"waiting":true,"requests":{"cpu":9000}`)
	assert.Equal(t, []any{1, ""}, []any{r.Unserved, r.Refusal})
}

func TestKarpenterLeavesAFixedPoolAlone(t *testing.T) {
	r := replay(t, Present, `autoscaler: {kind: karpenter, scaleDownDelay: 1m}
pools: [{name: system, allocatable: {cpu: 1}, min: 2, max: 2}, {name: work, allocatable: {cpu: 4}, nodes: 1, labels: {karpenter.sh/nodepool: Work}}]`, "",
		`"arrives":3600,"runs":60,"nodeSelector":{"karpenter.sh/nodepool":"Work"}`)
	assert.Equal(t, []any{map[string]int{"work": 1}, 0}, []any{r.NodesBought, r.Unserved})
	assert.InDelta(t, 8.15, r.NodeHours, 0.02)
}

func TestADryRunIsPlayedAsIfItCulled(t *testing.T) {
	const jobs = "arrival,duration,cpu,idle\n0,10m,1,5h\n"
	text := "duration: 6h\npools: [{name: p, allocatable: {cpu: 4}}]\ntidemark: {culling: {hubs: [{url: \"http://hub/hub/api\", timeout: 30m, dryRun: true}]}}"
	dry := play(t, "tidemark", text, jobs)
	assert.Equal(t, 1, dry.Culls)
	assert.Equal(t, play(t, "tidemark", strings.Replace(text, "true", "false", 1), jobs), dry)
}
