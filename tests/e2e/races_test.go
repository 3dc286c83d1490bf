package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestAStatusPatchThatLandsAfterTheBindIsRefused(t *testing.T) {
	c := labtest.New(t)
	product := c.StartProduct()
	patch := product.Proxy.Hold(lab.StatusWrites("late"))
	c.Create(lab.Pod("late"))
	awaitHits(c, patch, 1)
	c.Create(lab.Node("n"))
	c.AwaitState("late", lab.Bound)

	patch.Lift()
	c.Await("the patch has landed", func() bool { return len(statusWrites(c)) > 0 })
	settle(c)
	for _, write := range statusWrites(c) {
		assert.Equal(t, http.StatusConflict, write.Code)
	}
	c.AwaitHistory("late", lab.Bound)
}

// startRivals starts Tidemark with quota for one of two pods, each waiting for a node with its own
// name as a label. "older" is the one that a core would try first.
func startRivals(c *labtest.Case) *labtest.Product {
	c.Create(limited(4))
	product := c.StartProduct()
	c.Create(inA("older", 4).Select("for", "older"))
	c.AwaitState("older", lab.Marked)
	c.Create(inA("younger", 4).Select("for", "younger"))
	c.AwaitState("younger", lab.QuotaExceeded)
	return product
}

func nodeFor(pod string) *lab.NodeBuilder { return lab.Node(pod).Label("for", pod) }

func requireOlderWaits(c *labtest.Case) {
	c.Stays("the quota is not spent twice", moment, func() bool { return c.State("older") != lab.Bound })
}

func TestABindWhoseReplyIsLostStaysCharged(t *testing.T) {
	c := labtest.New(t)
	product := startRivals(c)
	// The core can learn of the bind neither from its reply nor from the watcher.
	watch := product.Proxy.Stall(lab.Watches("pods"))
	replies := product.Proxy.DropReply(lab.Binds("younger"))
	c.Create(nodeFor("younger"))
	c.AwaitState("younger", lab.Bound)
	c.Create(nodeFor("older"))
	awaitHits(c, replies, 2)
	requireOlderWaits(c)

	// The retry now hears "conflict", which must not be taken for a failure either.
	replies.Lift()
	c.Await("a retry was answered", func() bool { return len(c.Writes("pods/binding", "younger")) > replies.Hits() })
	requireOlderWaits(c)

	watch.Lift()
	settle(c)
	c.AwaitHistory("older", lab.Marked, lab.QuotaExceeded)
}

func TestANewCoreKnowsOfBindsThatTheWatcherHasNotShown(t *testing.T) {
	c := labtest.New(t)
	product := startRivals(c)
	watch := product.Proxy.Stall(lab.Watches("pods"))
	c.Create(nodeFor("younger"))
	c.AwaitState("younger", lab.Bound)
	c.Stop(product.Core)

	// On the stream, both pods are waiting and both have a node.
	c.Create(nodeFor("older"))
	list := product.Proxy.Hold(lab.Lists("pods"))
	c.Start(product.Core)
	c.AwaitReady(product.Core)
	requireOlderWaits(c)
	assert.Zero(t, list.Hits())

	list.Lift()
	watch.Lift()
	settle(c)
	c.AwaitHistory("older", lab.Marked, lab.QuotaExceeded)
}

func TestANewCoreAllowsForTheBindOfOneThatCrashed(t *testing.T) {
	for name, wiped := range map[string]bool{"from its journal": false, "by waiting, if that is lost": true} {
		t.Run(name, func(t *testing.T) {
			c := labtest.New(t)
			product := startRivals(c)
			bind := product.Proxy.Hold(lab.Binds("younger"))
			c.Create(nodeFor("younger"))
			awaitHits(c, bind, 1)
			product.Core.Kill()
			if wiped {
				require.NoError(t, product.NATS.Wipe(t.Context()))
			}

			// The dead core's bind lands only after its successor has taken over.
			c.Create(nodeFor("older"))
			c.Start(product.Core)
			c.AwaitLog(product.Core, "took the Lease", "unreleased=true")
			if !wiped {
				c.Create(lab.Pod("unrelated").Queue("root.free").Select("for", "older"))
				c.AwaitState("unrelated", lab.Bound)
			}
			requireOlderWaits(c)
			bind.Lift()
			c.AwaitState("younger", lab.Bound)
			settle(c)
			c.AwaitHistory("older", lab.Marked, lab.QuotaExceeded)
		})
	}
}

func TestAFailedStatusWriteIsRetried(t *testing.T) {
	c := labtest.New(t)
	c.Create(limited(8), lab.Node("small").CPU(4))
	product := c.StartProduct()
	for _, step := range []struct {
		arrives *lab.PodBuilder
		want    []lab.State
	}{
		{inA("waiting", 6), []lab.State{lab.Marked}},
		{inA("rival", 4), []lab.State{lab.Marked, lab.QuotaExceeded}},
	} {
		failure := product.Proxy.Fail(lab.StatusWrites("waiting"), http.StatusInternalServerError)
		c.Create(step.arrives)
		awaitHits(c, failure, 2)
		failure.Lift()
		c.AwaitHistory("waiting", step.want...)
	}
}

func TestEditingARunningPodsQueueMovesNoUsage(t *testing.T) {
	c := labtest.New(t)
	c.Create(limited(4), lab.Node("n").CPU(16))
	product := c.StartProduct()
	running := inA("running", 4)
	c.Create(running)
	c.AwaitState("running", lab.Bound)
	patchPod(t, c, "running", `{"metadata":{"labels":{"`+lab.QueueLabel+`":"root.free"}}}`)
	c.Create(inA("next", 4))
	c.AwaitHistory("next", lab.QuotaExceeded)

	// Services that never saw the old label have only the stamp to go by.
	require.NoError(t, product.NATS.Wipe(t.Context()))
	settle(c)
	c.AwaitHistory("next", lab.QuotaExceeded)
	c.Delete(running)
	c.AwaitHistory("next", lab.QuotaExceeded, lab.Bound)
}

func TestNothingIsWrittenWhileTheWatcherIsDown(t *testing.T) {
	c := labtest.New(t)
	c.Create(lab.Node("small").CPU(4))
	product := c.StartProduct()
	// Refused writes leave the core and the signaler with work that they keep retrying.
	faults := []*lab.Fault{
		product.Proxy.Fail(lab.Binds("fits"), http.StatusForbidden),
		product.Proxy.Fail(lab.StatusWrites("large"), http.StatusForbidden),
	}
	c.Create(lab.Pod("fits"), lab.Pod("large").CPU(6))
	for _, fault := range faults {
		awaitHits(c, fault, 1)
	}

	product.Watcher.Pause()
	for _, writer := range []*lab.Service{product.Core, product.Signaler} {
		c.Await(writer.Name+" is not ready", func() bool { return writer.Ready(t.Context()) != nil })
		c.AwaitLog(writer, "writes are paused")
	}
	for _, fault := range faults {
		fault.Lift()
	}
	c.Stays("nothing is written", 4*moment, func() bool { return c.State("fits") != lab.Bound && c.State("large") == lab.Untouched })

	product.Watcher.Resume()
	c.AwaitTally(lab.Tally{lab.Bound: 1, lab.Marked: 1})
}
