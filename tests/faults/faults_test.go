package faults

import (
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var (
	seed  = flag.Uint64("seed", 1, "chooses the faults and the load")
	count = flag.Int("faults", 0, "inject this many, measure failovers, and hold both to their time limits")
	logs  = flag.String("logs", "", "a directory in which to keep the processes' logs")
)

const (
	// shortRun is the number of faults without -faults.
	shortRun                                    = 6
	mostAtOnce                                  = 3
	settleLimit, crashLimit, cleanHandoverLimit = 30 * time.Second, 20 * time.Second, 2 * time.Second
)

// Without a cache of pods, a restarted API server resumes the observer's watch from etcd.
// Events expire, or a long run would leave more than can be cleared away in time.
func TestMain(m *testing.M) {
	labtest.Main(m, lab.Options{APIServerFlags: []string{"--watch-cache-sizes=pods#0", "--event-ttl=1m"}})
}

// trial is a deployment under load and under observation.
type trial struct {
	*deployment
	load     *load
	observer *observer
}

func startTrial(t *testing.T, replicated bool, interval time.Duration) *trial {
	c := labtest.New(t)
	r := &trial{observer: observe(t, c), load: furnish(t, c, *seed)}
	r.deployment = deploy(t, c, replicated)
	r.load.start(t, interval)
	return r
}

// work waits until every service has a leader and more pods have been bound.
func (r *trial) work(t *testing.T, binds int) {
	require.NoError(t, r.awaitLeaders(t.Context()))
	_, _, before := r.observer.snapshot()
	r.Await("pods are being bound", func() bool {
		_, _, now := r.observer.snapshot()
		return now.Binds >= before.Binds+binds
	})
}

// settle holds the load until the cluster and Redis are as the rule says.
func (r *trial) settle(t *testing.T) {
	r.load.held.Lock()
	defer r.load.held.Unlock()
	err := poll(t.Context(), func() error {
		pods, _, _ := r.observer.snapshot()
		// Idle notebooks take longer to go than all else, and count only at the end.
		pods = filter(pods, isNotIdle)
		return errors.Join(checkRule(pods), checkRedis(t.Context(), r.redisURL(), pods))
	})
	_, violations, _ := r.observer.snapshot()
	require.Empty(t, violations)
	require.NoError(t, err)
}

func (r *trial) finish(t *testing.T) {
	r.load.held.Lock()
	r.Await("idle notebooks are stopped", func() bool {
		pods, _, _ := r.observer.snapshot()
		return len(filter(pods, isNotIdle)) == len(pods)
	})
	r.load.held.Unlock()
	r.settle(t)
	_, _, counts := r.observer.snapshot()
	t.Logf("the observer saw %+v", counts)
	if counts.Binds > 1000 {
		assert.NotContains(t, []int{counts.Marks, counts.Resets, counts.Preemptions, counts.Culls}, 0, "the load left a promise untried")
	}
}

// deal deals from a shuffled catalogue, so that every fault has its turn, in bursts that have no target twice.
func deal(catalogue []fault, total int, random *rand.Rand) (bursts [][]fault) {
	var deck []fault
	for len(deck) < total {
		for _, i := range random.Perm(len(catalogue)) {
			deck = append(deck, catalogue[i])
		}
	}
	size := 0
	for _, next := range deck[:total] {
		last := len(bursts) - 1
		if last < 0 || len(bursts[last]) == size || slices.ContainsFunc(bursts[last], func(f fault) bool { return f.target == next.target }) {
			bursts, size, last = append(bursts, nil), 1+random.IntN(mostAtOnce), last+1
		}
		bursts[last] = append(bursts[last], next)
	}
	return bursts
}

func (r *trial) suffer(t *testing.T, total int) {
	random, injected := rand.New(rand.NewPCG(*seed, uint64(len(r.nats)))), map[string]int{}
	var slowest time.Duration
	r.work(t, 20)
	for _, burst := range deal(r.catalogue(), total, random) {
		var injecting errgroup.Group
		for _, f := range burst {
			t.Log(time.Now().Format("15:04:05.000"), f.name)
			injected[f.name]++
			own := rand.New(rand.NewPCG(random.Uint64(), 0))
			injecting.Go(func() error {
				upTo(t.Context(), own, time.Second)
				return f.inject(t.Context(), own)
			})
		}
		require.NoError(t, injecting.Wait())
		mended := time.Now()
		r.work(t, 2)
		r.settle(t)
		took := time.Since(mended)
		if slowest = max(slowest, took); *count > 0 {
			assert.Less(t, took, settleLimit, "the time to settle")
		}
	}
	r.finish(t)
	for _, name := range slices.Sorted(maps.Keys(injected)) {
		t.Logf("%3d × %s", injected[name], name)
	}
	t.Logf("the slowest recovery took %.1f s", slowest.Seconds())
}

func TestFaultsWithOneNATSAndOneRedis(t *testing.T) {
	startTrial(t, false, tick/2).suffer(t, max(*count-*count/2, shortRun))
}

func TestFaultsWithThreeNATSServersAndASentinel(t *testing.T) {
	onlyWith(t, *count > 0, "make test-faults")
	startTrial(t, true, tick/2).suffer(t, *count/2)
}

func TestFailover(t *testing.T) {
	onlyWith(t, *count > 0, "make test-faults")
	r := startTrial(t, false, tick/2)
	for _, name := range serviceNames {
		for _, crash := range []bool{false, true} {
			r.work(t, 10)
			leader, standby, err := r.roles(t.Context(), name)
			require.NoError(t, err)
			began, limit := time.Now(), cleanHandoverLimit
			if crash {
				leader.Kill()
				limit = crashLimit
			}
			require.NoError(t, errors.Join(leader.Stop(), standby.AwaitReady(t.Context())))
			took := time.Since(began)
			t.Logf("%s, crash %t: %.2f s", name, crash, took.Seconds())
			assert.Less(t, took, limit)
			require.NoError(t, leader.Start())
		}
	}
	r.finish(t)
}

func onlyWith(t *testing.T, asked bool, command string) {
	if !asked {
		t.Skip("it is long: run " + command)
	}
}
