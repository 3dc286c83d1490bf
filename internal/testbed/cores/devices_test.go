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

var claimHistories = flag.Int("claim-histories", 4, "how many random histories of claims to play")

const (
	gpuQuota, a100Quota = 4000, 2000
	claimSettings       = `{devices: [{class: gpu.example.com, resource: nvidia.com/gpu}], reservation: {after: 20s},
		flavors: [{name: a100, resource: nvidia.com/gpu, nodeSelector: {pool: a100}}]}`
	claimCluster = "class gpu.example.com resource=nvidia.com/gpu; class anything; settings " + claimSettings +
		"; node n0 cpu=64 pool=a100; devices n0 4xa100; node n1 cpu=64 pool=t4; devices n1 2xt4 2xl4; node n2 cpu=64 pool=t4; devices n2 2xt4@40Gi"
)

// claimHistory plays pods with claims against faults, restarts and a claim watch that falls behind.
// The world itself fails the test if a device is given twice, or a pod is bound without its devices.
type claimHistory struct {
	*world
	random *rand.Rand
	pods   int
	played []string
}

func TestClaimsSurviveFaults(t *testing.T) {
	eachClaimHistory(t, func(h *claimHistory) {
		h.beforeBind = h.requireWithinQuota
		for range 60 {
			h.play(h.next())
		}
	})
}

// Quota is not checked here, since what a device is charged as changes under the pods.
func TestClaimsSurviveChurn(t *testing.T) {
	eachClaimHistory(t, func(h *claimHistory) {
		h.play("devices network 2xfar; resourceclaim far 1xfar")
		for range 80 {
			if h.random.IntN(3) == 0 {
				h.play(h.churn())
			} else {
				h.play(h.next())
			}
		}
		h.play(claimCluster + "; devices network 2xfar")
	})
}

func eachClaimHistory(t *testing.T, play func(*claimHistory)) {
	for seed := range *claimHistories {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			h := &claimHistory{world: newWorld(t), random: rand.New(rand.NewPCG(uint64(seed), 19))}
			if seed%2 == 1 {
				h.standbys = map[state.Publisher]*reader{}
			}
			t.Cleanup(func() {
				if t.Failed() {
					t.Log("\n" + strings.Join(h.played, "\n"))
				}
			})
			h.play(claimCluster)
			h.play("queues [{name: a, resources: {max: {nvidia.com/gpu: 4, flavor.tidemark.dev/a100: 2}}}, {name: b}]")
			h.play("resourceclaim c0 1; resourceclaim c1 1xt4")
			play(h)
			h.finishAll()
		})
	}
}

func (h *claimHistory) finishAll() {
	h.play("thaw claims; release controller; release allocate; release bind; release release")
	clear(h.faults)
	h.play("wait 11m; drain; wait 1m")
	h.requireNothingIdle()
	// Each pod fits by itself, so all run in the end.
	for rounds := 0; len(h.api.pods()) > 0; rounds++ {
		require.Less(h.t, rounds, 200, "some pods never start")
		for _, pod := range h.api.pods() {
			if pod.Node != "" || pod.Member != nil && rounds > 50 {
				h.play("end " + pod.UID)
			}
		}
		h.play("wait 20s")
	}
	h.play("wait 11m")
	for _, record := range h.stream.records {
		if (record.Kind == state.KindCharge || record.Kind == state.KindAllocation) && h.stream.holds(record) {
			require.Nil(h.t, record.Value, "%s %s is left behind", record.Kind, record.Key)
		}
	}
}

func (h *claimHistory) churn() string {
	node := h.oneOf("n0", "n1", "n2")
	switch h.random.IntN(12) {
	case 0:
		// The pods of a node that is gone are deleted.
		commands := "remove " + node
		for _, pod := range h.api.pods() {
			if pod.Node == node {
				commands += "; end " + pod.UID
			}
		}
		return commands
	case 1:
		return h.oneOf("undevices "+node, "undevices network", "devices n0 3xa100", "devices n1 2xt4")
	case 2:
		return h.oneOf("unclass anything", "unclass gpu.example.com", "class gpu.example.com", "class anything model=t4", "settings {}")
	case 3, 4, 5:
		return claimCluster + "; devices network 2xfar"
	case 6:
		return h.oneOf("relist claims", "wait 40s")
	case 7:
		h.pods++
		return fmt.Sprintf("pods g%dm 2 queue=b priority=%s gang=g%d/2 %s", h.pods, h.oneOf("0", "7"), h.pods, h.oneOf("shares=c1", "shares=far devices=1", "gpu=1", "devices=1xt4"))
	default:
		h.pods++
		return fmt.Sprintf("pod p%d queue=b priority=%s %s", h.pods, h.oneOf("0", "3", "7"),
			h.oneOf("devices=1xfar", "shares=far", "shares=far shares=c1", "shares=c1 devices=1", "devices=1xa100 devices=1xfar", "shares=c1 gpu=1", "cpu=40 devices=1", "cpu=40 shares=c1"))
	}
}

func (h *claimHistory) play(commands string) {
	h.played = append(h.played, "> "+commands)
	for command := range strings.SplitSeq(commands, ";") {
		verb, rest, _ := strings.Cut(strings.TrimSpace(command), " ")
		h.do(verb, rest)
	}
	h.run()
	h.played, h.log = append(h.played, h.log...), nil
}

func (h *claimHistory) oneOf(choices ...string) string { return choices[h.random.IntN(len(choices))] }

func (h *claimHistory) next() string {
	switch roll, pods := h.random.IntN(20), h.api.pods(); {
	case roll < 7:
		h.pods++
		return fmt.Sprintf("pod p%d queue=%s priority=%s %s", h.pods, h.oneOf("a", "a", "b"), h.oneOf("0", "0", "0", "5"),
			h.oneOf("devices=1", "devices=1", "devices=2", "devices=1xa100", "devices=anything:1xt4", "devices=1@10Gi", "devices=1xl4|2xt4", "gpu=1", "gpu=2",
				"devices=1 placeholder=seat"))
	case roll < 8:
		// A claim that pods of two queues share would pass from one's quota to the other's.
		h.pods++
		return fmt.Sprintf("pod p%d priority=%s %s", h.pods, h.oneOf("0", "5"), h.oneOf("queue=a shares=c0", "queue=b shares=c1"))
	case roll < 9:
		h.pods++
		return fmt.Sprintf("pods g%dm 2 queue=%s gang=g%d/2 devices=1", h.pods, h.oneOf("a", "b"), h.pods)
	case roll < 13 && len(pods) > 0:
		return "end " + pods[h.random.IntN(len(pods))].UID
	case roll < 15:
		return h.oneOf("hold", "release", "release") + " " + h.oneOf("controller", "allocate", "bind", "release")
	case roll < 16:
		return "fail " + h.oneOf("allocate", "bind", "release") + " " + h.oneOf("dropped", "reply-lost", "throttled", "refused")
	case roll < 17:
		return h.oneOf("freeze claims", "thaw claims")
	case roll < 18:
		return h.oneOf("restart scheduler-core", "restart scheduler-core", "restart headroom-accountant", "wipe")
	default:
		return "wait " + h.oneOf("1s", "3s", "10s")
	}
}

// usage goes by the devices that the claims of a queue's running pods have.
func (h *claimHistory) usage(queue string, more ...*cluster.Pod) (gpus, a100s int64) {
	pods := slices.DeleteFunc(append(h.api.pods(), more...), func(pod *cluster.Pod) bool {
		return pod.Node == "" || pod.Placeholder || pod.Wanted.Queue != queue
	})
	for _, claim := range h.api.resourceClaims() {
		if !slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return slices.Contains(claim.ReservedFor, pod.UID) }) {
			continue
		}
		for _, result := range resultsOf(claim) {
			if gpus += h.api.thousandthsOf(&result); result.Pool == "n0" {
				a100s += h.api.thousandthsOf(&result)
			}
		}
	}
	return gpus, a100s
}

func (h *claimHistory) requireWithinQuota(pod *cluster.Pod) {
	gpus, a100s := h.usage("root.a", pod)
	require.LessOrEqual(h.t, gpus, int64(gpuQuota), "binding %s", pod.Name)
	require.LessOrEqual(h.t, a100s, int64(a100Quota), "binding %s", pod.Name)
	if pod.Devices == nil {
		require.True(h.t, slices.ContainsFunc(h.api.resourceClaims(), func(claim *cluster.ResourceClaim) bool {
			return slices.Contains(claim.ReservedFor, pod.UID) && resultsOf(claim)[0].Pool == pod.Node
		}), "%s is bound without a claim for its GPUs", pod.Name)
	}
}

// requireNothingIdle wants no device held for a pod that has no node, and every such pod told why.
func (h *claimHistory) requireNothingIdle() {
	for _, claim := range h.api.resourceClaims() {
		require.Equal(h.t, claim.Allocation != nil, slices.ContainsFunc(claim.ReservedFor, func(uid string) bool { return h.api.pod(uid).Node != "" }), claim.Name)
	}
	wrong := []string{"", "Blocked", "WaitingForPreemption"}
	if slices.ContainsFunc(h.api.pods(), func(pod *cluster.Pod) bool { return pod.Terminating }) {
		wrong = wrong[:2]
	}
	for _, pod := range h.api.pods() {
		if pod.Node == "" {
			require.NotContains(h.t, wrong, pod.Condition.Reason, "%s: %s", pod.Name, pod.Condition.Message)
		}
	}
}
