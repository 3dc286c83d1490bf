package forward

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/schemas"
)

var placed, culled = schemas.AskPlaced{Node: "n"}, schemas.NotebookCulled{}

func TestARestartGoesOnWhereItStopped(t *testing.T) {
	r := newRig(t)
	r.publish(placed, "a", "b")
	r.publish(culled, "other")
	r.publish(schemas.EventsLost{Service: "watcher", Count: 3}, "lost")
	r.publish(placed, "c")
	r.refuse("b", http.StatusServiceUnavailable)
	first := r.start("ask")
	r.awaitCalls("b", 2)
	first.awaitServed("/metrics", `tidemark_forward_pending_events\S+ 3\n`)
	first.awaitServed("/metrics", `tidemark_forward_stuck_seconds\S+ [0-9.]*[1-9]`)
	first.awaitServed("/readyz", "^200")
	first.stop()

	r.refuse("b", 0)
	second := r.start("ask")
	r.awaitTaken("a", "b", "c")
	assert.Contains(t, second.said(), "3 of the events")
	r.start("notebook")
	r.awaitTaken("a", "b", "c", "other")
}

func TestARefusedEventHoldsUpTheRestUntilItIsSkipped(t *testing.T) {
	r := newRig(t)
	r.url = strings.Replace(r.url, "//", "//hunter1:hunter2@", 1) + "/hunter3?key=hunter4"
	r.publish(placed, "a", "b")
	r.refuse("a", http.StatusUnprocessableEntity)
	first := r.start()
	r.awaitCalls("a", 3)
	first.awaitServed("/metrics", `tidemark_forward_failures_total\{cause="refused"\S+ [1-9]`)
	first.stop()
	assert.Regexp(t, `ERROR.*--skip a.*422`, first.said())
	assert.Equal(t, 1, strings.Count(first.said(), "ERROR"))
	assert.NotContains(t, first.said(), "hunter")

	r.url = strings.Replace(r.url, "hunter2", "rotated", 1)
	second := r.start("--skip", "a")
	r.awaitTaken("b")
	assert.Contains(t, second.said(), "passed over")
	position, err := r.broker.Client().Consumer(t.Context(), schemas.Stream, strings.Fields(strings.Split(first.said(), "position=")[1])[0])
	require.NoError(t, err)
	assert.Greater(t, position.CachedInfo().Delivered.Stream, uint64(1), "another password made another position")
}

func TestTwoReplicasKeepTheOrder(t *testing.T) {
	r := newRig(t)
	replicas := []*process{r.start(), r.start()}
	for _, replica := range replicas {
		replica.awaitServed("/readyz", "^200")
	}
	ids := numbered("e", 100)
	r.refuse("e50", http.StatusBadGateway)
	r.publish(placed, ids...)
	r.awaitCalls("e50", 2)
	r.refuse("e50", 0)
	r.awaitTaken(ids...)
	for _, replica := range replicas {
		replica.awaitServed("/metrics", `tidemark_forward_events_total\S+"taken"\} [1-9]`)
	}
}

func TestAReplicaThatWasPassedDoesNotPostItsEventLate(t *testing.T) {
	r := newRig(t)
	r.refuse("a", http.StatusServiceUnavailable)
	r.publish(placed, "a", "b")
	r.start("--name", "shared")
	r.awaitCalls("a", 1)

	// The test is the replica that NATS hands the event to, as it does when the first stands still.
	js := r.broker.Client()
	_, err := js.Conn().RequestWithContext(t.Context(), "$JS.ACK.CAPACITY.forward-shared.1.1.1.0.0", []byte("-NAK"))
	require.NoError(t, err)
	position, err := js.Consumer(t.Context(), schemas.Stream, "forward-shared")
	require.NoError(t, err)
	message, err := position.Next(jetstream.FetchContext(t.Context()))
	require.NoError(t, err)
	require.NoError(t, message.DoubleAck(t.Context()))
	r.awaitTaken("b")
}

func TestItOutlastsANATSThatIsAwayOrWiped(t *testing.T) {
	r := newRig(t)
	p := r.start()
	r.refuse("b", http.StatusServiceUnavailable)
	r.publish(placed, "a", "b")
	r.awaitCalls("b", 1)
	p.awaitServed("/readyz", "^200")
	r.broker.Stop()
	p.awaitServed("/readyz", "^503")
	p.awaitServed("/healthz", "^200")
	p.awaitSaid("cannot connect to NATS")
	r.broker.Resume()
	p.awaitSaid("NATS has no stream")
	r.createStream(0)
	r.publish(placed, "c", "d", "e")
	r.awaitTaken("a", "c", "d", "e")
	p.awaitServed("/metrics", `tidemark_forward_gaps_total\{cause="recreated"\S+ 1\n`)
}

func TestEventsThatExpiredAreReported(t *testing.T) {
	for name, running := range map[string]bool{"behind a refused one": true, "while it was stopped": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.createStream(2)
			r.refuse("a", http.StatusServiceUnavailable)
			r.publish(placed, "a")
			p := r.start("ask")
			if r.awaitCalls("a", 1); !running {
				p.stop()
			}
			r.publish(placed, numbered("e", 100)...)
			want := []string{"a", "e98", "e99"}
			if !running {
				p, want = r.start("ask"), want[1:]
			}
			p.awaitSaid("lost to the stream's limits")
			p.awaitServed("/metrics", `tidemark_forward_gaps_total\{cause="expired"\S+ [1-9]`)
			r.refuse("a", 0)
			r.awaitTaken(want...)
		})
	}
}

func TestTheExpiryOfEventsThatWereFilteredOutIsNoLoss(t *testing.T) {
	r := newRig(t)
	p := r.start("--name", "rare", "ask")
	r.publish(placed, "a")
	r.awaitTaken("a")
	r.publish(culled, numbered("other", 20)...)
	js := r.broker.Client()
	r.await(func(c *assert.CollectT) {
		now, err := readPosition(t.Context(), js, "forward-rare")
		require.NoError(c, err)
		assert.EqualValues(c, 21, now.clear)
	})
	p.stop()
	r.createStream(2)
	p = r.start("--name", "rare", "ask")
	r.publish(placed, "b")
	r.awaitTaken("a", "b")
	assert.NotContains(t, p.said(), "lost")

	// Nor is what a new forwarder never had.
	for _, p := range []*process{r.start("scaleup"), r.start("--since", "0s")} {
		p.awaitServed("/readyz", "^200")
		assert.NotContains(t, p.said(), "lost")
	}
	r.awaitTaken("a", "b")
}
