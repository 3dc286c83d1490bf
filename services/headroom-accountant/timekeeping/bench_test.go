package timekeeping

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// BenchmarkLargeCluster has 150,000 pods of 10,000 users on 5,000 nodes. In each heartbeat, 100 end and 100 start.
func BenchmarkLargeCluster(b *testing.B) {
	const nodes, users, pods, churn = 5000, 10_000, 150_000, 100
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	policy, now, before := &quota.Policy{}, time.Unix(1_800_000_000, 0), heap()
	require.NoError(b, policy.SetConfig(&state.Config{Version: "1"}))
	policy.Reopen()
	k, requests := New(policy), resources.FromMap(map[string]int64{"cpu": 1000, "memory": 1 << 30, "pods": 1})
	put := func(kind state.Kind, key string, value any) {
		k.Apply(state.Record{Kind: kind, Key: key, Value: value})
	}
	podOf := func(n int) *cluster.Pod {
		return &cluster.Pod{
			UID: fmt.Sprintf("%036d", n), Name: fmt.Sprint("pod-", n), Namespace: "hub", Managed: true, Node: fmt.Sprint("node-", n%nodes), Created: now, Requests: requests,
			ChargedTo: &cluster.Account{Queue: "root.hub", User: fmt.Sprint("user-", n%users)},
		}
	}
	beat := func() {
		now = now.Add(time.Second / 2)
		put(state.KindWatcherHeartbeat, state.Only, &state.WatcherHeartbeat{Synced: true, At: now})
	}
	for n := range nodes {
		put(state.KindNode, fmt.Sprint("node-", n), &cluster.Node{Name: fmt.Sprint("node-", n), Allocatable: requests.Times(64)})
	}
	for n := range pods {
		put(state.KindPod, podOf(n).UID, podOf(n))
	}
	put(state.KindProgress, state.Only, &state.Progress{})
	k.Lead()
	began := time.Now()
	beat()
	opening := time.Since(began)
	beat()
	k.Take(true)
	held, next := heap()-before, 0
	for b.Loop() {
		for range churn {
			old, replacement := podOf(next), podOf(next+pods)
			put(state.KindEnding, old.UID, &cluster.Ending{Pod: old, Ended: now})
			put(state.KindPod, old.UID, nil)
			put(state.KindEnding, old.UID, nil)
			put(state.KindPod, replacement.UID, replacement)
			next++
		}
		beat()
		k.Take(false)
	}
	b.ReportMetric(opening.Seconds(), "opening-s")
	b.ReportMetric(held/pods, "bytes/pod")
}
