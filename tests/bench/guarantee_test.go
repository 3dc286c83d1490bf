package main

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// claim is a way for the pods that wait under a guarantee to differ. The idle one has no pods.
type claim struct {
	name string
	pod  func(i int) *lab.PodBuilder
}

var claims = []claim{
	{"idle", nil},
	{"indexed", indexed},
	{"sizes", func(i int) *lab.PodBuilder {
		pod := sized(i, 1000+i)
		pod.Name = "claim-" + pod.Name
		return pod
	}},
}

// claimed is a full cluster in which no pod can be spared.
type claimed struct {
	*shell
	claim
	size int
}

func newClaimed(t testing.TB, kind claim, nodes, waiting int) claimed {
	queues := guaranteeQueues(nodes*podsPerFullNode, 4*waiting)
	if kind.pod == nil {
		waiting = 0
	}
	defer runtime.GC()
	return claimed{newShell(t, queues, nodes, podsPerFullNode, "root.steady"), kind, waiting}
}

func (c claimed) arrive() (uids []string) {
	for i := range c.size {
		uids = append(uids, c.create(c.pod(i).Queue("root.claimant")))
	}
	return uids
}

// untried counts the pods that the core has not yet said to wait.
func (c claimed) untried(uids []string) (count int) {
	for _, uid := range uids {
		if c.waits[uid].IsZero() {
			count++
		}
	}
	return count
}

// sighting is what the bystanders saw: microseconds to a bind, and to a published attempt.
type sighting struct {
	binds, attempts []float64
	// unanswered counts the pods, waiting ones included, that the core never got to. A bystander's time is then a lower bound.
	unanswered int
}

// watch has the waiting pods arrive, sends bystanders for two retry periods, and removes them all again.
func (c claimed) watch(seen *sighting) {
	const pace = 100 * time.Millisecond
	waiting, start := c.arrive(), c.clock
	arrival := func(i int) time.Time { return start.Add(time.Duration(i+1) * pace) }
	var uids []string
	for i := range int(2 * retryPeriod / pace) {
		c.runUntil(arrival(i), nil)
		uids = append(uids, c.create(bystander(i, i%2 == 0)))
	}
	c.runFor(retryPeriod)

	fitted := 0
	for i, uid := range uids {
		answers, times := c.waits, &seen.attempts
		if i%2 == 0 {
			answers, times = c.bound, &seen.binds
		}
		at, answered := answers[uid]
		if !answered {
			at = c.clock
			seen.unanswered++
		} else if i%2 == 0 {
			fitted++
		}
		*times = append(*times, at.Sub(arrival(i)).Seconds()*1e6)
	}
	seen.unanswered += c.untried(waiting)
	require.Equal(c.t, fitted, len(c.bound), "only the bystanders that fit are bound")
	require.Zero(c.t, len(c.victims), "victims")
	c.remove(slices.Concat(waiting, uids)...)
	c.runFor(time.Minute)
}

func forEachClaim(b *testing.B, run func(b *testing.B, c claimed)) {
	for _, kind := range claims {
		b.Run(kind.name, func(b *testing.B) {
			run(b, newClaimed(b, kind, scaled(5000), scaled(2000)))
			// The time of a round says nothing, since most of it is skipped.
			b.ReportMetric(0, "ns/op")
		})
	}
}

func BenchmarkBystander(b *testing.B) {
	forEachClaim(b, func(b *testing.B, c claimed) {
		var seen sighting
		for b.Loop() {
			c.watch(&seen)
		}
		for name, times := range map[string][]float64{"bind": seen.binds, "attempt": seen.attempts} {
			b.ReportMetric(quantile(times, .5), "µs/"+name)
			b.ReportMetric(quantile(times, 1), "µs/slowest-"+name)
		}
		b.ReportMetric(float64(seen.unanswered)/float64(b.N), "unanswered")
	})
}

func BenchmarkQuietMinute(b *testing.B) {
	forEachClaim(b, func(b *testing.B, c claimed) {
		waiting := c.arrive()
		// The pauses between retries have stopped growing by then.
		c.runFor(2 * retryPeriod)
		c.steps, c.busy, c.records = 0, 0, 0
		var minutes float64
		for b.Loop() {
			began := c.clock
			c.runFor(time.Minute)
			minutes += c.clock.Sub(began).Minutes()
		}
		require.Zero(b, len(c.bound)+len(c.victims), "binds and victims")
		b.ReportMetric(c.busy.Seconds()*1000/minutes, "busy-ms/min")
		b.ReportMetric(float64(c.steps)/minutes, "steps/min")
		b.ReportMetric(float64(c.records)/minutes, "records/min")
		b.ReportMetric(float64(c.untried(waiting)), "unanswered")
	})
}

func TestEveryPodIsAnsweredBehindAGuarantee(t *testing.T) {
	for _, kind := range claims {
		var seen sighting
		newClaimed(t, kind, 5, 10).watch(&seen)
		require.Zero(t, seen.unanswered, kind.name)
	}
}

// The pods must wait for want of a victim, and not for want of a right to one.
func TestTheWaitingPodsPreemptOnceTheOtherQueueCanSpare(t *testing.T) {
	for _, kind := range claims[1:] {
		c := claimed{newShell(t, guaranteeQueues(1, 40), 5, podsPerFullNode, "root.steady"), kind, 10}
		c.arrive()
		c.runFor(retryPeriod)
		require.Len(t, c.bound, c.size, kind.name)
	}
}
