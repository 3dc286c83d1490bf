package faults

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/bustest"
	"github.com/tidemark-dev/tidemark/internal/testbed/link"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

// startOn starts one replica of each service on a NATS, and waits until they are at work.
func startOn(t *testing.T, c *labtest.Case, url string) (map[string]*lab.Service, lab.Wiring) {
	kubeconfig, err := c.Kubeconfig(lab.Scheduler)
	require.NoError(t, err)
	redis, err := lab.NewRedis(t.Context(), t.TempDir())
	labtest.Need(t, err)
	t.Cleanup(redis.Kill)
	require.NoError(t, redis.Serve(t.Context()))
	wiring, services := lab.Wiring{Kubeconfig: kubeconfig, NATS: url, Redis: redis.URL}, map[string]*lab.Service{}
	for _, name := range serviceNames {
		services[name], err = lab.NewService(t.Context(), t.TempDir(), name, wiring)
		require.NoError(t, err)
		runToTheEnd(t, services[name].Process)
	}
	for _, service := range services {
		c.AwaitReady(service)
	}
	return services, wiring
}

func runToTheEnd(t *testing.T, process *lab.Process) {
	require.NoError(t, process.Start())
	t.Cleanup(func() {
		process.Kill()
		assert.NotRegexp(t, "DATA RACE|panic", process.Log(), process.Name)
		if t.Failed() {
			t.Logf("the log of %s:\n%s", process.Name, process.Tail(15))
		}
	})
}

func TestOutageOfEveryConnectionToNATS(t *testing.T) {
	onlyWith(t, *outages, "make test-outages")
	c := labtest.New(t)
	network := link.To(t, bustest.Start(t).Addr().String())
	c.Create(lab.Node("node").CPU(8), lab.Pod("before").CPU(1))
	_, wiring := startOn(t, c, "nats://"+network.Address)
	console, err := lab.NewConsole(t.Context(), t.TempDir(), wiring)
	require.NoError(t, err)
	runToTheEnd(t, console.Process)
	program, err := lab.Binary(t.Context(), "tidemark")
	require.NoError(t, err)
	events := lab.NewProcess(t.TempDir(), "events", program, "events", "--nats-url", wiring.NATS)
	runToTheEnd(t, events)
	printed := func(pod string) func() error {
		return func() error { return errUnless(strings.Contains(events.Log(), "/"+pod+" ")) }
	}
	currentAfter := func(moment time.Time) func() error {
		return func() error {
			var status api.Status
			page, _ := console.Page(t.Context(), "/api/v1/status")
			return errUnless(json.Unmarshal([]byte(page), &status) == nil && !status.View.Stale && status.View.AsOf.After(moment))
		}
	}
	require.NoError(t, lab.Until(t.Context(), printed("before")))
	require.NoError(t, lab.Until(t.Context(), currentAfter(time.Now())))

	began := silenceLinks(network)
	c.Create(lab.Pod("after").CPU(1))
	recoversFromSilence(t, began, "a new pod is bound", func() error { return errUnless(c.Tally()[lab.Bound] == 2) })
	recoversFromSilence(t, began, "`tidemark events` prints that", printed("after"))
	recoversFromSilence(t, began, "the console is current", currentAfter(began.Add(time.Second)))
}

func TestOutageOfCapacityWithAStopAndACrashInIt(t *testing.T) {
	onlyWith(t, *outages, "make test-outages")
	c := labtest.New(t)
	broker := bustest.Start(t)
	c.Create(lab.Node("node").CPU(64))
	services, _ := startOn(t, c, broker.ClientURL())
	core, events := services["scheduler-core"], c.Subscribe(broker.ClientURL())
	streams := broker.Client()
	stream, err := streams.Stream(t.Context(), schemas.Stream)
	require.NoError(t, err)
	working := stream.CachedInfo().Config
	// With a plain subscriber, a stream that takes nothing is silent, as one without a quorum is.
	_, err = streams.Conn().Subscribe(schemas.SubjectPrefix+">", func(*nats.Msg) {})
	require.NoError(t, err)
	configure := func(config jetstream.StreamConfig) {
		_, err := streams.UpdateStream(t.Context(), config)
		require.NoError(t, err)
	}
	deaf := working
	deaf.Subjects = []string{"elsewhere"}
	configure(deaf)

	var want []string
	bindAndEnd := func(name string) {
		pod := lab.Pod(name).CPU(1)
		before := c.Metric(core, "tidemark_bus_announcements_parked")
		c.Create(pod)
		c.AwaitState(name, lab.Bound)
		c.Delete(pod)
		c.Await("both events are parked", func() bool { return c.Metric(core, "tidemark_bus_announcements_parked") >= before+2 })
		want = append(want, schemas.NameAskPlaced.Type()+" "+name, schemas.NameAskEnded.Type()+" "+name)
	}
	bindAndEnd("first")
	c.Stop(core)
	c.Start(core)
	c.AwaitReady(core)
	bindAndEnd("second")
	core.Kill()
	c.Start(core)
	c.AwaitReady(core)
	bindAndEnd("third")
	c.Stays("nothing is given up", 45*time.Second, func() bool { return c.Metric(core, "tidemark_bus_announcements_dropped_total") == 0 })

	configure(working)
	want = append(want, schemas.NameEventsLost.Type()+" ") // for the crash
	c.Await("nothing is parked", func() bool { return c.Metric(core, "tidemark_bus_announcements_parked") == 0 })
	var got []string
	c.Await("the events have arrived", func() bool {
		got = nil
		for _, event := range events.Events() {
			if event.Pod != "" || event.Type == schemas.NameEventsLost.Type() {
				got = append(got, event.Type+" "+event.Pod)
			}
		}
		return len(got) >= len(want)
	})
	assert.Equal(t, want, got)
}
