package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

// gpuPod has a size of its own. One in eight asks for no GPU, and one in eight for two.
func gpuPod(i int, random *rand.Rand) *lab.PodBuilder {
	pod := lab.Pod(podName(i)).Queue("root.open").
		Request(corev1.ResourceCPU, fmt.Sprint(1000+random.IntN(14_000), "m")).Request(corev1.ResourceMemory, fmt.Sprint(4096+random.IntN(60_000), "Mi"))
	if gpus := []int{0, 2, 1, 1, 1, 1, 1, 1}[random.IntN(8)]; gpus > 0 {
		pod.Request("nvidia.com/gpu", fmt.Sprint(gpus))
	}
	return pod
}

// loadGPUs has 5,000 nodes of eight GPUs, on which so many pods lie at random.
func loadGPUs(b *testing.B, policy string, running int, random *rand.Rand) *loaded {
	l := &loaded{large: large{5000}, scheduler: scheduling.New()}
	apply := func(kind state.Kind, key string, value any) {
		require.NoError(b, l.scheduler.Apply(l.next(kind, key, value)))
	}
	apply(state.KindConfig, state.Only, &state.Config{Version: "1", Queues: []byte(
		"partitions:\n- name: default\n  nodesortpolicy: " + policy + "\n  queues: [{name: root, submitacl: '*', queues: [{name: open}]}]\n")})
	apply(state.KindNamespace, "default", &cluster.Namespace{Name: "default"})
	for i := range l.nodes {
		apply(state.KindNode, nodeName(i), trim.Node(&lab.Node(nodeName(i)).CPU(96).Offer(corev1.ResourceMemory, "384Gi").Offer("nvidia.com/gpu", "8").Node))
	}
	for i := range running {
		pod := trimmed(&gpuPod(i, random).On(nodeName(random.IntN(l.nodes))).Pod)
		apply(state.KindPod, pod.UID, pod)
	}
	l.settle()
	return l
}

func ownCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPacking compares the default choice of node with the fullest node, on bursts of GPU pods. A burst ends before the
// next, but is long enough for that to be forgotten, which is when the most nodes are weighed. The two take turns, and are
// timed by the CPU that they use, so that a busy machine slows both alike.
func BenchmarkPacking(b *testing.B) {
	for _, running := range []int{0, 20_000, 45_000} {
		b.Run(fmt.Sprint(running, "running"), func(b *testing.B) {
			var cores [2]*loaded
			for i, policy := range []string{"{type: binpacking}", "{resourceweights: {vcore: 1, memory: 1}}"} {
				cores[i] = loadGPUs(b, policy, running, rand.New(rand.NewPCG(1, 2)))
			}
			random, burst := rand.New(rand.NewPCG(3, 4)), make([]*cluster.Pod, 2000)
			for i := range burst {
				burst[i] = trimmed(&gpuPod(running+i, random).Pod)
			}
			var spent [2]time.Duration
			for b.Loop() {
				for i, l := range cores {
					runtime.GC()
					start := ownCPU(b)
					for _, pod := range burst {
						_ = l.scheduler.Apply(l.next(state.KindPod, pod.UID, pod))
					}
					_, placed := l.settle()
					spent[i] += ownCPU(b) - start
					require.Equal(b, len(burst), placed)
					for _, pod := range burst {
						_ = l.scheduler.Apply(l.next(state.KindPod, pod.UID, nil))
					}
					l.settle()
				}
			}
			b.ReportMetric(float64(b.N*len(burst))/spent[0].Seconds(), "placements/s")
			b.ReportMetric(100*spent[1].Seconds()/spent[0].Seconds(), "%-of-fullest")
		})
	}
}
