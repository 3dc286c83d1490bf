package posting

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Pods start in the middle of a second, where the timekeeper takes them to, so the sums must be exact.
func TestEachSecondCountsOnceWhateverFails(t *testing.T) {
	for seed := range uint64(12) {
		r, random := newRig(t, groups, ""), rand.New(rand.NewPCG(seed, 1))
		r.node("n", 1000, nil)
		r.start()
		r.pass(time.Second)
		r.mustPost()
		began, want, starts := r.now.Add(-time.Second), map[string]float64{}, 0.0
		var running []*cluster.Pod
		var deposed *Clerk
		elapse := func(duration time.Duration) {
			r.now = r.now.Add(duration)
			for _, pod := range running {
				want[pod.Wanted.User] += pod.Requests.AcceleratorCount() * duration.Seconds()
			}
		}
		for step := range 60 {
			elapse(time.Second / 2)
			switch at := random.IntN(len(running) + 1); {
			case random.IntN(2) == 0 || at == len(running):
				running = append(running, r.pod(fmt.Sprint("p", step), "n", "root.lab.vision", fmt.Sprint("u", random.IntN(3)), 1+random.Int64N(4)))
				starts++
			case random.IntN(3) == 0 && r.keeper != nil:
				// A resize has no time of its own, and counts from the next heartbeat.
				elapse(time.Second / 2)
				running[at] = r.pod(running[at].UID, "n", "root.lab.vision", running[at].Wanted.User, 1+random.Int64N(4))
				r.pass(0)
				r.mustPost()
				elapse(time.Second / 2)
			default:
				r.end(running[at], false)
				running = slices.Delete(running, at, at+1)
			}
			elapse(time.Second / 2)
			r.pass(0)
			elapse(time.Duration(random.IntN(3)*random.IntN(60)) * time.Second)
			r.pass(0)
			switch roll := random.IntN(10); {
			case r.keeper == nil && roll < 5:
				r.start()
				if deposed != nil {
					_, err := deposed.Post(t.Context(), time.UTC, false)
					require.NoError(t, err)
					deposed = nil
				}
			case r.keeper == nil:
			case roll == 0:
				r.stop()
			case roll == 1:
				r.crash()
			case roll == 2:
				deposed = r.clerk
				deposed.Take(r.keeper.Take(true))
				r.crash()
			case roll < 6:
				r.failToPost()
			default:
				r.mustPost()
			}
		}
		if r.keeper == nil {
			r.start()
		}
		elapse(time.Second)
		r.pass(0)
		r.mustPost()
		sums, gaps := r.sums(ledger.Used, gpu, byUser)
		delete(sums, "unrequested")
		require.InDeltaMapValues(t, want, sums, 0.05, "seed %d: %v", seed, sums)
		assert.Empty(t, gaps, seed)
		total := func(measure ledger.Measure) float64 {
			all, _ := r.sums(measure, "", func(ledger.Key) string { return "" })
			return all[""]
		}
		assert.InDelta(t, r.now.Sub(began).Seconds(), total(ledger.NodeTime), 0.01, seed)
		assert.InDelta(t, starts, total(ledger.Starts), 0, seed)
	}
}

func TestALongOutageIsCaughtUpInItsOwnHours(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("n", 4, nil)
	p := r.pod("p", "n", "root.open", "ada", 1)
	r.start()
	r.pass(5 * time.Minute)
	r.stop()
	midnight := r.now
	r.pass(26 * time.Hour)
	r.end(p, false)
	r.pass(5 * time.Hour)
	r.endingsSince = r.now
	r.start()
	r.pass(time.Second)
	r.mustPost()
	var days []float64
	coverage, err := r.store.Read(t.Context(), ledger.Query{Period: ledger.Period{Start: midnight, End: r.now}}, func(_ ledger.Period, table *ledger.Table) {
		days = append(days, table.Row(ledger.Key{Kind: ledger.Pods, Queue: "root.open", User: "ada", Namespace: "default"}).Get(ledger.Column{Measure: ledger.Used, Name: gpu})/3600)
	})
	require.NoError(t, err)
	assert.Equal(t, []float64{24, 2}, days)
	assert.Empty(t, coverage.Gaps, "it stopped in good order, and Kubernetes knows the rest")
}

func TestWhatVanishesUnseenIsAGapAndNobodysUse(t *testing.T) {
	for name, away := range map[string]func(*rig) (back func()){
		"all of Tidemark": func(r *rig) func() { r.stop(); return r.start },
		"the watcher": func(r *rig) func() {
			r.put(state.KindWatcherHeartbeat, state.Only, &state.WatcherHeartbeat{})
			return func() { r.pass(0) }
		},
	} {
		r := newRig(t, groups, "")
		r.node("n", 4, nil)
		r.node("gone", 4, nil)
		r.pod("deleted", "n", "root.open", "ada", 1)
		r.pod("stays", "n", "root.open", "bob", 1)
		r.pod("leaving", "n", "root.open", "cy", 1, func(p *cluster.Pod) { p.Terminating, p.Deadline = true, r.now.Add(30*time.Second) })
		r.start()
		r.pass(10 * time.Second)
		back, left := away(r), r.now
		r.now = r.now.Add(90 * time.Second)
		r.put(state.KindPod, "deleted", nil)
		r.put(state.KindPod, "leaving", nil)
		r.put(state.KindNode, "gone", nil)
		back()
		r.pass(time.Second)
		r.mustPost()
		sums, gaps := r.sums(ledger.Used, gpu, byUser)
		assert.Equal(t, map[string]float64{"ada": 10, "bob": 101, "cy": 30, "unrequested": 4*101 + 4*10 - 141}, sums, name)
		assert.Equal(t, []ledger.Gap{{Period: ledger.Period{Start: left, End: left.Add(90 * time.Second)}, Cause: ledger.Vanished, Pods: 1, Nodes: 1}}, gaps, name)
	}
}

func TestACrashWithTheStreamLostIsAGap(t *testing.T) {
	r := newRig(t, groups, "")
	r.start()
	r.pass(time.Second)
	stored := r.mustPost().Through
	r.crash()
	r.pass(time.Minute)
	r.endingsSince = r.now
	r.start()
	r.pass(time.Second)
	r.mustPost()
	assert.Equal(t, []ledger.Gap{{Period: ledger.Period{Start: stored, End: r.endingsSince}, Cause: ledger.Vanished}}, r.clerk.TakeGaps())
}

func TestWritesThatRedisLosesAreMadeAgain(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("n", 1, nil)
	r.pod("p", "n", "root.open", "ada", 1)
	r.start()
	r.pass(10 * time.Second)
	first := r.mustPost()
	saved := map[string][]string{}
	for _, key := range r.redis.Keys() {
		fields, _ := r.redis.HKeys(key)
		for _, field := range fields {
			saved[key] = append(saved[key], field, r.redis.HGet(key, field))
		}
	}
	r.pass(10 * time.Second)
	r.mustPost()
	r.redis.FlushAll()
	for key, pairs := range saved {
		r.redis.HSet(key, pairs...)
	}
	r.pass(10 * time.Second)
	stored := r.mustPost()
	r.expect(map[string]float64{"ada": 30}, ledger.Used, gpu)
	assert.Zero(t, stored.Replaces)

	r.redis.FlushAll()
	r.pass(10 * time.Second)
	head := r.mustPost()
	assert.Equal(t, []time.Time{first.Since, stored.Through}, []time.Time{head.Replaces, head.Since}, "a wipe is told, and leaves room for a backup")
	runs, err := r.store.Runs(t.Context())
	require.NoError(t, err)
	assert.Len(t, runs, 2)
}

func TestABacklogGrowsByQuartersAndNotByCuts(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("n", 1, nil)
	r.start()
	for range 40 {
		r.pass(time.Minute)
		r.failToPost()
	}
	assert.Len(t, r.clerk.backlog.entries, 4)
	r.mustPost()
	r.expect(map[string]float64{"unrequested": 2400}, ledger.Used, gpu)
}

func TestABacklogThatIsGivenUpIsAGap(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("n", 1, nil)
	r.start()
	r.pass(time.Second)
	stored := r.mustPost().Through
	p := r.pod("p", "n", "root.open", "ada", 1)
	r.pass(time.Minute)
	r.end(p, false)
	r.pass(time.Second)
	r.failToPost()
	counted := r.now
	r.now = r.now.Add(2 * time.Hour)
	r.pass(0)
	r.pass(time.Second)
	r.mustPost()
	assert.Equal(t, []ledger.Gap{{Period: ledger.Period{Start: stored, End: counted}, Cause: ledger.Vanished}}, r.clerk.TakeGaps())

	r.now = r.now.Add(2 * time.Hour)
	r.pass(0)
	r.pass(time.Second)
	r.mustPost()
	assert.Empty(t, r.clerk.TakeGaps(), "all was stored before this silence")
}

func TestACatchUpThatIsCutOffCountsAPreemptionOnce(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("n", 1, nil)
	p := r.pod("p", "n", "root.open", "ada", 1)
	r.start()
	r.pass(10 * time.Second)
	head := r.mustPost()
	r.crash()
	r.pass(10 * time.Second)
	r.end(p, true)
	r.pass(10 * time.Second)
	r.start()
	r.pass(time.Second)
	r.failToPost()
	_, err := r.clerk.catchUp(t.Context(), head, time.UTC)
	require.NoError(t, err)
	r.start()
	r.pass(time.Second)
	r.mustPost()
	r.expect(map[string]float64{"ada": 1}, ledger.Preemptions, "")
	r.expect(map[string]float64{"ada": 19.5}, ledger.Lost, gpu)
}
