package cores

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

var modelHistories = flag.Int("model-histories", 4, "how many random histories of flavors to play")

const modelSettings = `settings {signal: {poolsComplete: true, holdHeadroom: %s}, reservation: {after: %s},
	flavors: [{name: a100, resource: nvidia.com/gpu, nodeSelector: {pool: a100}}, {name: t4, resource: nvidia.com/gpu, nodeSelector: {pool: t4}}],
	pools: [{name: a100, nodeSelector: {pool: a100}, max: 99, allocatable: {cpu: 8, nvidia.com/gpu: 2}}, {name: t4, nodeSelector: {pool: t4}, max: 99, allocatable: {cpu: 8, nvidia.com/gpu: 2}}]}`

// modelHistory plays pods that name a model, or none, in a queue that limits each.
type modelHistory struct {
	claimHistory
	limits map[string]int64
	nodes  int
}

func TestModelsKeepToTheirQuota(t *testing.T) {
	for seed := range *modelHistories {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			h := &modelHistory{claimHistory: claimHistory{world: newWorld(t), random: rand.New(rand.NewPCG(uint64(seed), 20))}}
			t.Cleanup(func() {
				if t.Failed() {
					t.Log("\n" + strings.Join(h.played, "\n"))
				}
			})
			h.beforeBind = h.requireWithinLimits
			reserves := seed%2 == 1
			h.play(fmt.Sprintf(modelSettings, h.oneOf("0s", "2m"), map[bool]string{true: "20s", false: "24h"}[reserves]))
			h.play(h.newLimits())
			for range 3 {
				for range 20 {
					h.play(h.next())
				}
				h.play("wait 3m; drain; wait 20m; drain; wait 1m; drain; wait 20s")
				h.requireAtRest(reserves)
			}
		})
	}
}

func (h *modelHistory) newLimits() string {
	h.limits = map[string]int64{"a100": 2 + h.random.Int64N(3), "t4": 2 + h.random.Int64N(3)}
	return fmt.Sprintf("queues [{name: a, resources: {max: {flavor.tidemark.dev/a100: %d, flavor.tidemark.dev/t4: %d}}}, {name: b}]", h.limits["a100"], h.limits["t4"])
}

func (h *modelHistory) next() string {
	switch roll, pods := h.random.IntN(20), h.api.pods(); {
	case roll < 7:
		h.pods++
		return fmt.Sprintf("pod p%d queue=%s priority=%s cpu=%s gpu=%s %s", h.pods, h.oneOf("a", "a", "a", "b"), h.oneOf("0", "0", "0", "5"),
			h.oneOf("1", "2"), h.oneOf("1", "1", "2"), h.oneOf("", "", "", "pool=a100", "pool=t4"))
	case roll < 8:
		h.pods++
		return fmt.Sprintf("pods g%dm 2 queue=a gang=g%d/2 gpu=1", h.pods, h.pods)
	case roll < 12 && len(pods) > 0:
		return "end " + pods[h.random.IntN(len(pods))].UID
	case roll < 14:
		h.nodes++
		return fmt.Sprintf("node n%d cpu=8 gpu=2 pool=%s", h.nodes, h.oneOf("a100", "t4"))
	case roll < 15:
		return h.newLimits()
	case roll < 17:
		return h.oneOf("restart scheduler-core", "restart headroom-accountant", "wipe")
	default:
		return "wait " + h.oneOf("1s", "10s", "30s")
	}
}

func gpusOf(pod *cluster.Pod) int64 { return pod.Requests.Get(cluster.DefaultGPU) / 1000 }

func isLimited(pod *cluster.Pod) bool { return pod.Wanted.Queue == "root.a" }

func (h *modelHistory) used(model string) (gpus int64) {
	for _, pod := range h.api.pods() {
		if isLimited(pod) && pod.Node != "" && h.api.node(pod.Node).Labels["pool"] == model {
			gpus += gpusOf(pod)
		}
	}
	return gpus
}

func (h *modelHistory) requireWithinLimits(pod *cluster.Pod) {
	if model := h.api.node(pod.Node).Labels["pool"]; isLimited(pod) {
		require.LessOrEqual(h.t, h.used(model)+gpusOf(pod), h.limits[model], "binding %s", pod.Name)
	}
}

// requireAtRest wants marks within each model's quota, and no pod unmarked that some model has quota for beside them.
func (h *modelHistory) requireAtRest(reserves bool) {
	left := map[string]int64{}
	for model, limit := range h.limits {
		left[model] = max(0, limit-h.used(model))
	}
	waiting := slices.DeleteFunc(h.api.pods(), func(pod *cluster.Pod) bool { return pod.Node != "" || !isLimited(pod) })
	for _, pod := range waiting {
		if !pod.Marked() {
			continue
		}
		charge := state.ValueOf[state.Charge](h.stream.records[h.stream.latest[subject{state.KindCharge, pod.UID}]-h.stream.first])
		for model := range left {
			left[model] -= charge.Amounts.Get("flavor.tidemark.dev/"+model) / 1000
			// A higher priority is marked for the quota that it would take by preemption.
			require.True(h.t, left[model] >= 0 || slices.ContainsFunc(waiting, func(p *cluster.Pod) bool { return p.Priority > 0 && p.Marked() }), "%s is marked beyond the quota", pod.Name)
		}
	}
	for _, pod := range waiting {
		for model, gpus := range left {
			if named := pod.Constraints.Selects("pool"); !reserves && !pod.Marked() && pod.Member == nil && (named == "" || named == model) {
				require.Less(h.t, gpus, gpusOf(pod), "%s waits though %s has quota: %s", pod.Name, model, pod.Condition.Message)
			}
		}
	}
}
