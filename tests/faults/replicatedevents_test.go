package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/internal/testbed/bustest"
	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

// startThreeWithCopy starts a NATS cluster in which a second account imports the public events, as in the chart.
func startThreeWithCopy(t *testing.T) (brokers []*bustest.Server, urlFor func(user string) string) {
	var ports []int
	var routes, addresses []string
	for range 3 {
		port, err := loopback.FreePort()
		require.NoError(t, err)
		ports, routes = append(ports, port), append(routes, "nats://127.0.0.1:"+strconv.Itoa(port))
	}
	for i, port := range ports {
		brokers = append(brokers, bustest.Start(t, func(o *server.Options) {
			require.NoError(t, o.ProcessConfigString(`accounts {
				TIDEMARK {jetstream: enabled, users: [{user: core, password: open}], exports: [{stream: "tidemark.capacity.>"}]}
				CONSUMERS {jetstream: enabled, users: [{user: keeper, password: open}], imports: [{stream: {account: TIDEMARK, subject: "tidemark.capacity.>"}}]}
			}`))
			o.ServerName, o.Routes = "n"+strconv.Itoa(i), server.RoutesFromStr(strings.Join(routes, ","))
			o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}
		}))
		addresses = append(addresses, brokers[i].Addr().String())
	}
	return brokers, func(user string) string {
		return "nats://" + user + ":open@" + strings.Join(addresses, ",nats://"+user+":open@")
	}
}

func TestOutageOfEachNATSServerInTurnLeavesNoUnannouncedGap(t *testing.T) {
	onlyWith(t, *outages, "make test-outages")
	brokers, urlFor := startThreeWithCopy(t)
	options := bus.Options{Publisher: state.Core, Replicas: 3, Log: unlogged, Metrics: bus.NewMetrics(prometheus.NewRegistry()), Memory: &bus.Memory{}}
	var session *bus.Session
	endTerm := func() {}
	t.Cleanup(func() { endTerm() })
	lead := func() error {
		if session != nil && session.Context().Err() == nil {
			return nil
		}
		endTerm()
		conn, err := bus.Dial(bus.Server{URL: urlFor("core"), CopyURL: urlFor("keeper")}, "test")
		if err != nil {
			return err
		}
		endTerm = conn.Close
		if session, err = conn.Open(t.Context(), options); err == nil {
			opened := session
			endTerm = func() { opened.Close(); conn.Close() }
		}
		return err
	}
	// A record that is stored promises that the event before it is not lost in silence.
	promised := map[string]time.Time{}
	announceFor := func(span time.Duration) {
		for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
			require.NoError(t, lab.Until(t.Context(), lead))
			id := fmt.Sprint(time.Now().UnixNano())
			at := time.Now()
			session.Announce(state.Announcement{ID: id, Time: at, Data: schemas.AskPlaced{}})
			session.Publish(state.Record{Kind: state.KindAttempt, Key: "after", Value: &state.Attempt{}})
			if session.AwaitStored(t.Context()) == nil {
				promised[id] = at
			}
		}
	}
	announceFor(7 * time.Second)
	for _, broker := range brokers {
		broker.Stop()
		announceFor(12 * time.Second)
		broker.Resume()
		announceFor(8 * time.Second)
	}

	for _, user := range []string{"core", "keeper"} {
		var gaps []schemas.EventsLost
		var missing int
		assert.NoError(t, lab.Until(t.Context(), func() error {
			gaps, missing = nil, 0
			stored := map[string]bool{}
			err := consumer.Replay(t.Context(), urlFor(user), consumer.Options{}, func(_ context.Context, event consumer.Event) error {
				stored[event.ID] = true
				if gap, isGap := event.Data.(schemas.EventsLost); isGap {
					gaps = append(gaps, gap)
				}
				return nil
			})
			for id, at := range promised {
				if stored[id] {
					continue
				}
				missing++
				if !slices.ContainsFunc(gaps, func(gap schemas.EventsLost) bool {
					return gap.Cause == schemas.LostCopyInterrupted && !at.Before(gap.From) && !at.After(gap.To)
				}) {
					err = fmt.Errorf("the event of %s is missing, and in none of %v", at, gaps)
				}
			}
			return errors.Join(err, lead())
		}))
		t.Logf("the stream of %s lacks %d of %d events, and has these gaps: %v", user, missing, len(promised), gaps)
		assert.True(t, user == "keeper" || missing == 0, "only the copy may miss events")
		for _, gap := range gaps {
			assert.Contains(t, []schemas.LossCause{schemas.LostInterrupted, schemas.LostCopyInterrupted}, gap.Cause)
		}
	}
}
