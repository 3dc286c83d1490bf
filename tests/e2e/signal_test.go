package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestABurstThatFitsHasNoStatusWrites(t *testing.T) {
	c := labtest.New(t)
	for i := range 5 {
		c.Create(lab.Node(fmt.Sprint("n", i)).CPU(24))
	}
	c.Create(lab.Pod("before").Copies(60)...)
	c.StartProduct()
	c.Create(lab.Pod("after").Copies(60)...)
	c.AwaitTally(lab.Tally{lab.Bound: 120})
	settle(c)
	assert.Empty(t, statusWrites(c))
	assert.Len(t, c.Writes("pods/binding", ""), 120)
}

func TestTheMarkIsWrittenOnce(t *testing.T) {
	c := labtest.New(t)
	c.StartProduct()
	c.Create(lab.Pod("large").CPU(6))
	c.AwaitState("large", lab.Marked)
	for i := range 4 {
		c.Create(lab.Node(fmt.Sprint("small", i)).CPU(1+i), lab.Pod(fmt.Sprint("filler", i)).On(fmt.Sprint("small", i)))
		settle(c)
	}
	c.Create(lab.Node("big").CPU(8))
	c.AwaitHistory("large", lab.Marked, lab.Bound)
	assert.Len(t, statusWrites(c), 1)
}

func TestHeadroomIsUsedUpWhileANodeBoots(t *testing.T) {
	for _, test := range []struct {
		name           string
		queue          lab.QueueBuilder
		waiting, rival *lab.PodBuilder
		// limit is what the retraction must name.
		limit string
	}{
		{"queue", lab.Queue("a").MaxCPU(8), lab.Pod("waiting").Queue("root.a"), lab.Pod("rival").Queue("root.a"), "root.a"},
		{
			"parent", lab.Queue("lab", lab.Queue("x"), lab.Queue("y")).MaxCPU(8),
			lab.Pod("waiting").Queue("root.lab.x"), lab.Pod("rival").Queue("root.lab.y"), "root.lab",
		},
		{
			"user", lab.Queue("a").MaxCPU(100).MaxCPUPerUser(8),
			lab.Pod("waiting").Queue("root.a").User("ada"), lab.Pod("rival").Queue("root.a").User("ada"), "ada",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := labtest.New(t)
			c.Create(lab.Config(test.queue), lab.Node("small").CPU(4))
			events := c.Subscribe(c.StartProduct().NATS.URL)
			cloud := c.StartCloud(lab.QuickScans(), lab.Node("pool").CPU(8).Pool(5, 0))
			cloud.HoldBoots(true)

			c.Create(test.waiting.CPU(6))
			c.Await("a node is booting", func() bool { return len(cloud.Nodes(lab.Ordered)) > 0 })
			c.Create(test.rival.CPU(4))
			c.AwaitHistory("waiting", lab.Marked, lab.QuotaExceeded)
			c.AwaitHistory("rival", lab.Bound)
			c.Finish(test.rival)
			c.AwaitHistory("waiting", lab.Marked, lab.QuotaExceeded, lab.Marked)
			cloud.HoldBoots(false)
			c.AwaitHistory("waiting", lab.Marked, lab.QuotaExceeded, lab.Marked, lab.Bound)
			assert.Len(t, cloud.Nodes(lab.Ordered), 1)

			story := awaitScaleUps(c, events, "waiting", 4)
			require.Equal(t, []string{"requested", "retracted", "requested", "fulfilled"}, verbs(story))
			var retracted schemas.ScaleUpRetracted
			require.NoError(t, json.Unmarshal(story[1].Data, &retracted))
			assert.Equal(t, schemas.ReasonQuotaExceeded, retracted.Reason)
			assert.Equal(t, "rival", retracted.TakenBy.Name)
			assert.Contains(t, retracted.Message, test.limit)

			awaitEvent(c, events, schemas.NameAskPlaced, "waiting")
			awaitEvent(c, events, schemas.NameHeadroomChanged, "")
			for _, event := range events.Events() {
				assert.Equal(t, event.Pod == "waiting", validTrace(t, event) == validTrace(t, story[0]), "one trace for one pod: %s", event.Body)
			}
		})
	}
}

func TestMarksShareTheHeadroomUnderUp(t *testing.T) {
	c := labtest.New(t)
	c.Create(limited(10))
	up := c.StartUp()
	cloud := c.StartCloud(lab.QuickScans(), lab.Node("pool").CPU(4).Pool(20, 0))
	c.Create(inA("job", 2).Copies(20)...)
	c.AwaitTally(lab.Tally{lab.Bound: 5, lab.QuotaExceeded: 15})
	c.Await("the autoscaler wants no more", cloud.Settled)
	assert.Len(t, cloud.Nodes(lab.Ordered), 3)
	c.Stop(up)
}

func TestTheOffSwitchWorksLiveForTheClusterAndForAQueue(t *testing.T) {
	c := labtest.New(t)
	c.Create(limited(8).Settings("signal: {enabled: false}"))
	c.StartProduct()
	c.Create(inA("a", 1), lab.Pod("free").Queue("root.free"))
	c.AwaitTally(lab.Tally{lab.AutoscalingDisabled: 2})

	c.Create(limited(8).Settings("signal: {disabledQueues: [root.a]}"))
	c.AwaitState("free", lab.Marked)
	settle(c)
	c.AwaitHistory("a", lab.AutoscalingDisabled)

	c.Create(limited(8).Settings("signal: {enabled: true}"))
	c.AwaitState("a", lab.Marked)
	c.Create(limited(8).Settings("signal: {enabled: false}"))
	c.AwaitHistory("a", lab.AutoscalingDisabled, lab.Marked, lab.AutoscalingDisabled)
	c.AwaitHistory("free", lab.AutoscalingDisabled, lab.Marked, lab.AutoscalingDisabled)
}

func TestGatedPodsAndOtherSchedulersPodsAreLeftAlone(t *testing.T) {
	c := labtest.New(t)
	c.Create(limited(4), lab.Node("n").CPU(4))
	c.StartProduct()
	c.Create(
		inA("gated", 1).Gate("example.com/hold"),
		inA("foreign-waiting", 1).Scheduler("default-scheduler"),
		inA("foreign-running", 3).Scheduler("default-scheduler").On("n"),
		// The running pod uses the node and not the quota, so this one is marked.
		inA("ours", 2),
	)
	c.AwaitHistory("ours", lab.Marked)
	settle(c)
	for _, name := range []string{"gated", "foreign-waiting", "foreign-running"} {
		assert.Empty(t, c.Writes("", name))
	}

	patchPod(t, c, "gated", `{"spec":{"schedulingGates":null}}`)
	c.AwaitHistory("gated", lab.Gated, lab.Bound)
}

func awaitEvent(c *labtest.Case, events *lab.Subscriber, name schemas.Name, pod string) {
	c.Await(fmt.Sprintf("%s is published for %q", name, pod), func() bool {
		return slices.ContainsFunc(events.Events(), func(e lab.Event) bool { return e.Type == name.Type() && e.Pod == pod })
	})
}

func awaitScaleUps(c *labtest.Case, events *lab.Subscriber, pod string, count int) (story []lab.Event) {
	c.Await(fmt.Sprintf("%s has %d scale-up events", pod, count), func() bool {
		story = slices.DeleteFunc(events.Events(), func(e lab.Event) bool { return e.Pod != pod || !strings.Contains(e.Type, ".scaleup.") })
		return len(story) >= count
	})
	return story
}

func verbs(scaleUps []lab.Event) (words []string) {
	for _, event := range scaleUps {
		words = append(words, strings.TrimSuffix(strings.TrimPrefix(event.Type, "dev.tidemark.scaleup."), ".v1"))
	}
	return words
}

// validTrace requires a valid CloudEvent on the right subject, and returns its trace id.
func validTrace(t *testing.T, event lab.Event) string {
	t.Helper()
	var parsed cloudevent.Event
	require.NoError(t, json.Unmarshal(event.Body, &parsed))
	require.NoError(t, parsed.Validate())
	name := strings.TrimSuffix(strings.TrimPrefix(parsed.Type(), "dev.tidemark."), ".v1")
	require.True(t, strings.HasPrefix(event.NATSSubject, schemas.SubjectPrefix+name), "%s is on %s", name, event.NATSSubject)
	require.Regexp(t, `^00-[0-9a-f]{32}-[0-9a-f]{16}-0[01]$`, parsed.Extensions()["traceparent"])
	return strings.Split(event.TraceParent, "-")[1]
}
