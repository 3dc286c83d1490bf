package cloudmodel_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
)

// world is a cluster with a first-fit scheduler that marks whatever it cannot place.
type world struct {
	model   *cloudmodel.Autoscaler
	nodes   []cloudmodel.Node
	free    map[string]int64
	pods    map[string]cloudmodel.Pod
	waiting []string
}

func newWorld(pools ...cloudmodel.Pool) *world {
	return &world{model: cloudmodel.New(cloudmodel.Defaults(), pools...), free: map[string]int64{}, pods: map[string]cloudmodel.Pod{}}
}

func (w *world) add(pod cloudmodel.Pod) {
	w.pods[pod.Key] = pod
	if !w.bind(pod.Key) {
		w.waiting = append(w.waiting, pod.Key)
		w.model.SetPod(pod)
	}
}

func (w *world) bind(key string) bool {
	pod, exists := w.pods[key]
	if !exists {
		return true
	}
	for _, node := range w.nodes {
		if w.free[node.Name] >= pod.Requests[0].Value && (pod.NodeSelector == nil || pod.NodeSelector["pool"] == node.Pool) {
			pod.Node, pod.Marked = node.Name, false
			w.free[node.Name] -= pod.Requests[0].Value
			w.pods[key] = pod
			w.model.SetPod(pod)
			return true
		}
	}
	return false
}

func (w *world) end(key string) {
	if pod := w.pods[key]; pod.Node != "" {
		w.free[pod.Node] += pod.Requests[0].Value
	}
	delete(w.pods, key)
	w.model.RemovePod(key)
}

func (w *world) step(now time.Time) cloudmodel.Actions {
	actions := w.model.Step(now)
	for _, node := range actions.Booted {
		w.nodes, w.free[node.Name] = append(w.nodes, node), node.Allocatable[0].Value
	}
	for _, removal := range actions.Removed {
		w.nodes = slices.DeleteFunc(w.nodes, func(n cloudmodel.Node) bool { return n.Name == removal.Node.Name })
		for _, key := range removal.Pods {
			w.end(key)
		}
	}
	w.waiting = slices.DeleteFunc(w.waiting, w.bind)
	return actions
}

// play runs a random history, drains the cluster, and checks the invariants on the way.
// With forceScans it denies the model its idle shortcut.
func play(t *testing.T, seed uint64, forceScans bool) (log []cloudmodel.Actions) {
	random := rand.New(rand.NewPCG(seed, 0))
	pools := []cloudmodel.Pool{pool("a", 4), pool("b", 8)}
	for i := range pools {
		pools[i].Min, pools[i].Max = random.IntN(2), 2+random.IntN(6)
	}
	w, sizes, due, now := newWorld(pools...), map[string]int{}, map[string]time.Time{}, start
	var lastOrder time.Time
	step := func() {
		now = now.Add(30 * time.Second)
		if forceScans {
			w.model.SetNode(cloudmodel.Node{Name: "roomless"})
		}
		var pinned []string
		for _, pod := range w.pods {
			if pod.Pinned {
				pinned = append(pinned, pod.Node)
			}
		}
		actions := w.step(now)
		for _, node := range actions.Ordered {
			require.NotContains(t, due, node.Name, "a name is used once")
			due[node.Name], lastOrder = now.Add(time.Minute), now
			sizes[node.Pool]++
		}
		for _, node := range actions.Booted {
			require.Equal(t, due[node.Name], now, "a node takes its boot time")
		}
		for _, removal := range actions.Removed {
			require.NotContains(t, pinned, removal.Node.Name)
			require.GreaterOrEqual(t, now.Sub(lastOrder), 10*time.Minute)
			require.GreaterOrEqual(t, now.Sub(due[removal.Node.Name]), 10*time.Minute)
			sizes[removal.Node.Pool]--
		}
		for _, p := range pools {
			require.True(t, p.Min <= sizes[p.Name] && sizes[p.Name] <= p.Max, "pool %s has %d nodes", p.Name, sizes[p.Name])
		}
		log = append(log, actions)
	}

	const keys = 30
	for range 80 {
		key := fmt.Sprint(random.IntN(keys))
		if _, exists := w.pods[key]; exists {
			w.end(key)
		} else {
			pod := marked(key, 1+random.IntN(4))
			pod.Created, pod.Pinned = now, random.IntN(3) == 0
			if random.IntN(2) == 0 {
				pod.NodeSelector = pools[random.IntN(2)].Labels
			}
			w.add(pod)
		}
		for range random.IntN(8) {
			step()
		}
	}
	for range 20 {
		step()
	}
	for _, key := range w.waiting {
		for _, p := range pools {
			if selector := w.pods[key].NodeSelector; selector == nil || selector["pool"] == p.Name {
				require.Equal(t, p.Max, sizes[p.Name], "pod %s waits while pool %s could grow", key, p.Name)
			}
		}
	}
	for key := range keys {
		w.end(fmt.Sprint(key))
	}
	for range 50 {
		step()
	}
	for _, p := range pools {
		require.Equal(t, p.Min, sizes[p.Name], "an empty pool shrinks to its minimum")
	}
	return log
}

func TestRandomHistoriesKeepTheInvariantsWithOrWithoutIdleScans(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			require.Equal(t, play(t, seed, true), play(t, seed, false))
		})
	}
}

// BenchmarkWeek has 5,000 users each start a two-hour notebook during working hours, on seven days.
func BenchmarkWeek(b *testing.B) {
	const scansPerHour = 360
	for b.Loop() {
		notebooks := pool("notebooks", 16)
		notebooks.Max, notebooks.BootTime = 1000, 5*time.Minute
		w, random := newWorld(notebooks), rand.New(rand.NewPCG(1, 0))
		starts := map[int][]string{}
		for i := range 7 * 5000 {
			scan := (i%7*24+8)*scansPerHour + random.IntN(10*scansPerHour)
			starts[scan] = append(starts[scan], fmt.Sprint(i))
		}
		for scan := range 7 * 24 * scansPerHour {
			now := start.Add(time.Duration(scan) * 10 * time.Second)
			for _, key := range starts[scan-2*scansPerHour] {
				w.end(key)
			}
			for _, key := range starts[scan] {
				w.add(cloudmodel.Pod{Key: key, Created: now, Requests: cores(1), Marked: true, Pinned: true})
			}
			w.step(now)
		}
	}
}
