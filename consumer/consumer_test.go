package consumer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/tidemark-dev/tidemark/internal/testbed/bustest"
	"github.com/tidemark-dev/tidemark/internal/testbed/link"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
)

const patience = 30 * time.Second

// announce publishes as a service does, and returns once the events are stored.
func announce(t *testing.T, broker *bustest.Server, events ...state.Announcement) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	conn, err := bus.Dial(bus.Server{URL: broker.ClientURL()}, "test")
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.EnsureCapacity(ctx, 1))
	session, err := conn.Open(ctx, bus.Options{
		Publisher: state.Core, Replicas: 1, Log: slog.New(slog.DiscardHandler), Metrics: bus.NewMetrics(prometheus.NewRegistry()),
	})
	require.NoError(t, err)
	defer session.Close()
	session.Announce(events...)
	require.NoError(t, session.Flush(ctx))
}

func placed(id, namespace string) state.Announcement {
	ask := schemas.Ask{Pod: schemas.Pod{Namespace: namespace, Name: id, UID: "uid-" + id}, Requests: schemas.Resources{"cpu": 500}}
	return state.Announcement{ID: id, Data: schemas.AskPlaced{Ask: ask, Node: "node"}}
}

func replay(t *testing.T, broker *bustest.Server, options Options) (ids []string) {
	t.Helper()
	require.NoError(t, Replay(t.Context(), broker.ClientURL(), options, func(_ context.Context, event Event) error {
		ids = append(ids, event.ID)
		return nil
	}))
	return ids
}

// follow subscribes until the test ends. Its handler waits until each id is taken.
func follow(t *testing.T, broker *bustest.Server, options Options) (ids chan string, problems chan error) {
	ids, problems = make(chan string), make(chan error, 100)
	options.OnError = func(err error) { problems <- err }
	url, done := broker.ClientURL(), make(chan error)
	go func() {
		done <- Subscribe(t.Context(), url, options, func(ctx context.Context, event Event) error {
			select {
			case ids <- event.ID:
			case <-ctx.Done():
			}
			return nil
		})
	}()
	t.Cleanup(func() { assert.NoError(t, <-done) })
	return ids, problems
}

func take[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
	}
	return value
}

func TestEveryEventArrivesTypedAndInItsTrace(t *testing.T) {
	broker := bustest.Start(t)
	events := []state.Announcement{placed("a", "x")}
	for _, data := range schemas.All() {
		events = append(events, state.Announcement{ID: string(data.EventName()), Data: data})
	}
	announce(t, broker, events...)
	var traces []string
	require.NoError(t, Replay(t.Context(), broker.ClientURL(), Options{}, func(ctx context.Context, event Event) error {
		want := events[len(traces)].Data
		assert.IsType(t, want, event.Data)
		assert.Equal(t, want.EventName(), event.Name)
		if event.ID == "a" {
			assert.Equal(t, want, event.Data)
		}
		traces = append(traces, trace.SpanContextFromContext(ctx).TraceID().String())
		return nil
	}))
	require.Len(t, traces, len(events))
	assert.Equal(t, telemetry.TraceID("uid-a"), traces[0])
}

func TestAGapReachesEveryReader(t *testing.T) {
	broker := bustest.Start(t)
	gap := schemas.EventsLost{Service: "scheduler-core", Cause: schemas.LostOverflow, Count: 3, To: time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)}
	announce(t, broker, state.Announcement{ID: "gap", Data: gap}, placed("a", "x"))
	assert.Equal(t, []string{"gap", "a"}, replay(t, broker, Options{}))
	assert.Equal(t, []string{"gap"}, replay(t, broker, Options{Names: []schemas.Name{schemas.NameEventsLost}}))
	for _, options := range []Options{
		{Names: []schemas.Name{schemas.NameAskPlaced}},
		{Namespaces: []string{"x"}, Durable: "d"},
		{Filter: func(event Event) bool { return event.ID == "a" }},
	} {
		var problems []error
		options.OnError = func(err error) { problems = append(problems, err) }
		assert.Equal(t, []string{"a"}, replay(t, broker, options))
		require.Equal(t, []error{&GapError{Gap: gap}}, problems)
		assert.EqualError(t, problems[0], `3 of the events of "scheduler-core" until 2026-03-02T12:00:00Z may be missing: Overflow`)
	}
}

func TestADurableReaderKeepsItsPlaceWhenItsFiltersGrow(t *testing.T) {
	broker := bustest.Start(t)
	announce(t, broker, state.Announcement{ID: "gap", Data: schemas.EventsLost{}}, placed("a", "x"), placed("b", "x"))
	subject := schemas.SubjectPrefix + string(schemas.NameAskPlaced)
	position, err := broker.Client().CreateConsumer(t.Context(), schemas.Stream, jetstream.ConsumerConfig{
		Durable: "d", MaxAckPending: 1, AckWait: ackWait, FilterSubjects: []string{subject, subject + ".>"},
	})
	require.NoError(t, err)
	first, err := position.Next()
	require.NoError(t, err)
	require.NoError(t, first.DoubleAck(t.Context()))
	assert.Equal(t, []string{"b"}, replay(t, broker, Options{Durable: "d", Names: []schemas.Name{schemas.NameAskPlaced}}))
}

func TestAnEventIsAlsoTheSDKsEvent(t *testing.T) {
	broker := bustest.Start(t)
	announce(t, broker, placed("a", "x"))
	var event Event
	require.NoError(t, Replay(t.Context(), broker.ClientURL(), Options{}, func(_ context.Context, received Event) error {
		event = received
		return nil
	}))
	var want schemas.Event[schemas.AskPlaced]
	require.NoError(t, json.Unmarshal(event.Raw, &want))
	assert.Equal(t, schemas.Event[schemas.Data]{
		SpecVersion: "1.0", ID: "a", Source: "/tidemark/scheduler-core", Type: "dev.tidemark.ask.placed.v1", Subject: "x/a",
		Time: want.Time, DataContentType: "application/json", TraceParent: want.TraceParent, Data: want.Data,
	}, event.Event)

	sdk := event.CloudEvent()
	require.NoError(t, sdk.Validate())
	again, err := json.Marshal(sdk)
	require.NoError(t, err)
	assert.JSONEq(t, string(event.Raw), string(again))
	sdk.SetID("changed")
	assert.Equal(t, "a", event.CloudEvent().ID())
	assert.Empty(t, Event{}.CloudEvent().ID())
}

func TestFilters(t *testing.T) {
	broker := bustest.Start(t)
	announce(t, broker, placed("a", "x"), placed("b", "y"), state.Announcement{ID: "pool", Data: schemas.PoolChanged{}})
	since := time.Now()
	announce(t, broker, placed("c", "x"))
	names := []schemas.Name{schemas.NamePoolChanged, schemas.NameAskPlaced, schemas.NameAskPlaced}

	assert.Equal(t, []string{"a", "b", "pool", "c"}, replay(t, broker, Options{Names: names}))
	assert.Equal(t, []string{"pool"}, replay(t, broker, Options{Names: names[:1]}))
	assert.Equal(t, []string{"a", "c"}, replay(t, broker, Options{Namespaces: []string{"x"}}))
	assert.Equal(t, []string{"b"}, replay(t, broker, Options{Names: names, Namespaces: []string{"y", "z"}}))
	assert.Equal(t, []string{"b"}, replay(t, broker, Options{Filter: func(e Event) bool { return e.Subject == "y/b" }}))
	assert.Equal(t, []string{"c"}, replay(t, broker, Options{Since: since}))
	assert.Empty(t, replay(t, broker, Options{Since: time.Now()}))
	assert.Empty(t, replay(t, broker, Options{Namespaces: []string{"z"}}))
	stream, err := broker.Client().Stream(t.Context(), schemas.Stream)
	require.NoError(t, err)
	assert.Eventually(t, func() bool {
		info, err := stream.Info(t.Context())
		return err == nil && info.State.Consumers == 0
	}, 20*time.Second, 10*time.Millisecond, "positions were left behind")
}

func TestADurableReaderResumesAtTheEventItDidNotFinish(t *testing.T) {
	broker := bustest.Start(t)
	announce(t, broker, placed("a", "x"), placed("b", "x"), placed("c", "x"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	require.NoError(t, Subscribe(ctx, broker.ClientURL(), Options{Durable: "d", Attempts: 1}, func(ctx context.Context, event Event) error {
		if event.ID == "b" {
			cancel()
		}
		return ctx.Err()
	}))
	assert.Equal(t, []string{"b", "c"}, replay(t, broker, Options{Durable: "d", Since: time.Now()}))
	assert.Empty(t, replay(t, broker, Options{Durable: "d"}))
	announce(t, broker, placed("d", "y"), placed("e", "x"))
	assert.Equal(t, []string{"e"}, replay(t, broker, Options{Durable: "d", Namespaces: []string{"x"}}), "its filters can change")
}

func TestAFailingHandlerIsRetriedAndThenPassedBy(t *testing.T) {
	broker := bustest.Start(t)
	announce(t, broker, placed("never", "x"), placed("second", "x"), placed("first", "x"))
	failure := errors.New("failure")
	var calls []string
	var problems []error
	options := Options{Attempts: 2, OnError: func(err error) { problems = append(problems, err) }}
	require.NoError(t, Replay(t.Context(), broker.ClientURL(), options, func(_ context.Context, event Event) error {
		again := slices.Contains(calls, event.ID)
		calls = append(calls, event.ID)
		if event.ID == "never" || event.ID == "second" && !again {
			return failure
		}
		return nil
	}))
	assert.Equal(t, []string{"never", "never", "second", "second", "first"}, calls)
	require.Len(t, problems, 1)
	var skipped *SkipError
	require.ErrorAs(t, problems[0], &skipped)
	assert.Equal(t, "never", skipped.Event.ID)
	assert.ErrorIs(t, skipped, failure)
}

func TestOnlyADurableReaderOutlastsAnHourOfFailures(t *testing.T) {
	for durable, wantHandled := range map[string]bool{"d": true, "": false} {
		synctest.Test(t, func(t *testing.T) {
			var problems []error
			mended, last, handled := time.Now().Add(time.Hour), time.Now(), false
			r, err := newReader("", Options{Durable: durable, OnError: func(err error) { problems = append(problems, err) }}, func(context.Context, Event) error {
				assert.LessOrEqual(t, time.Since(last), maxRetryDelay)
				last = time.Now()
				if last.Before(mended) {
					return io.ErrClosedPipe
				}
				handled = true
				return nil
			})
			require.NoError(t, err)
			assert.True(t, r.deliver(t.Context(), []byte(`{"specversion":"1.0","source":"test","id":"a","type":"any"}`), 1))
			assert.Equal(t, wantHandled, handled)
			require.Len(t, problems, 1)
			assert.ErrorIs(t, problems[0], io.ErrClosedPipe)
			assert.Equal(t, !wantHandled, errors.As(problems[0], new(*SkipError)))
		})
	}
}

func TestALaterReleaseAndGarbageStopNothing(t *testing.T) {
	broker := bustest.Start(t)
	announce(t, broker)
	for _, body := range []string{
		`garbage`, `null`, `{}`, `{"specversion":"1.0","id":"no source","type":"any"}`, `{"data_base64":1,"specversion":"1.0"}`,
		`{"specversion":"1.0","source":"test","id":"bad","type":"dev.tidemark.ask.placed.v1","data":{"node":1}}`,
		`{"specversion":"1.0","source":"test","id":"1","type":"dev.tidemark.gang.formed.v1","data":[1]}`,
		`{"specversion":"1.0","source":"test","id":"2","type":"dev.tidemark.ask.placed.v2","data":{"node":1}}`,
		`{"specversion":"1.0","source":"test","id":"3","type":"dev.tidemark.ask.preempted.v1","new":1,"data":{"cause":"New","new":{}}}`,
	} {
		_, err := broker.Client().Publish(t.Context(), schemas.SubjectPrefix+"some.name.x.new", []byte(body))
		require.NoError(t, err)
	}
	var events []Event
	skipped := 0
	options := Options{Namespaces: []string{"x"}, OnError: func(error) { skipped++ }}
	require.NoError(t, Replay(t.Context(), broker.ClientURL(), options, func(_ context.Context, event Event) error {
		events = append(events, event)
		return nil
	}))
	assert.Equal(t, 6, skipped)
	require.Len(t, events, 3)
	assert.Equal(t, []any{schemas.Name("gang.formed"), nil}, []any{events[0].Name, events[0].Data})
	assert.Equal(t, []any{schemas.Name(""), nil}, []any{events[1].Name, events[1].Data})
	assert.Equal(t, schemas.AskPreempted{Cause: "New"}, events[2].Data)
	assert.Contains(t, string(events[2].Raw), `"new":1`)
}

func TestDamagedEventsAreRefusedOrWellTyped(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, data := range schemas.All() {
		whole, err := json.Marshal(schemas.Event[schemas.Data]{SpecVersion: "1.0", Source: "test", DataContentType: "application/json", ID: "id", Type: data.EventName().Type(), Data: data})
		require.NoError(t, err)
		_, err = Parse(whole)
		require.NoError(t, err)
		for range 200 {
			body := slices.Clone(whole)
			body[random.IntN(len(body))] = whole[random.IntN(len(body))]
			if event, err := Parse(body); err == nil && event.Type == data.EventName().Type() {
				require.IsType(t, data, event.Data, "%s", body)
			}
		}
	}
}

func TestASubscriptionOutlivesItsStreamAndItsServer(t *testing.T) {
	for _, durable := range []string{"", "durable"} {
		t.Run(durable, func(t *testing.T) {
			t.Parallel()
			broker := bustest.Start(t)
			ids, problems := follow(t, broker, Options{Durable: durable, Since: time.Now(), Names: []schemas.Name{schemas.NameAskPlaced}})
			require.ErrorContains(t, take(t, problems), "no stream CAPACITY")
			announce(t, broker, placed("a", "x"), placed("b", "x"))
			require.Equal(t, []string{"a", "b"}, []string{take(t, ids), take(t, ids)})
			require.Eventually(t, func() bool {
				position, err := broker.Client().Consumer(t.Context(), schemas.Stream, "durable")
				return durable == "" || err == nil && position.CachedInfo().NumAckPending == 0
			}, patience, 10*time.Millisecond)

			broker.Stop()
			require.Error(t, take(t, problems))
			broker.Resume()
			announce(t, broker, placed("c", "x"))
			require.Equal(t, "c", take(t, ids))

			// The new stream is longer than the old one, so a stale sequence would skip its start.
			require.NoError(t, broker.Client().DeleteStream(t.Context(), schemas.Stream))
			announce(t, broker, placed("d", "x"), placed("e", "x"), placed("f", "x"), placed("g", "x"))
			require.Equal(t, []string{"d", "e", "f", "g"}, []string{take(t, ids), take(t, ids), take(t, ids), take(t, ids)})
		})
	}
}

func TestASubscriptionOutlivesASilentConnection(t *testing.T) {
	t.Parallel()
	broker := bustest.Start(t)
	network := link.To(t, broker.Addr().String())
	announce(t, broker, placed("a", "x"))
	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	var ids []string
	var problems []error
	options := Options{NATS: []nats.Option{nats.PingInterval(100 * time.Millisecond)}, OnError: func(err error) { problems = append(problems, err) }}
	require.NoError(t, Subscribe(ctx, network.Address, options, func(_ context.Context, event Event) error {
		if ids = append(ids, event.ID); event.ID == "b" {
			stop()
			return nil
		}
		network.Silence()
		announce(t, broker, placed("b", "x"))
		return nil
	}))
	assert.Equal(t, []string{"a", "b"}, ids)
	require.NotEmpty(t, problems)
	assert.ErrorContains(t, problems[0], "lost the connection")
}

// Publishing ends while both handlers are blocked, and the server has queued next to nothing for them.
func TestAStalledConsumerDoesNotHoldUpPublishing(t *testing.T) {
	broker := bustest.Start(t)
	announce(t, broker, placed("first", "x"))
	plain, _ := follow(t, broker, Options{})
	durable, _ := follow(t, broker, Options{Durable: "d"})
	require.Equal(t, []string{"first", "first"}, []string{take(t, plain), take(t, durable)})
	var events []state.Announcement
	for i := range 20 * batchSize {
		events = append(events, placed(strconv.Itoa(i), "x"))
	}
	announce(t, broker, events...)

	stream, err := broker.Client().Stream(t.Context(), schemas.Stream)
	require.NoError(t, err)
	require.EqualValues(t, 1+len(events), stream.CachedInfo().State.Msgs)
	require.Equal(t, 2, stream.CachedInfo().State.Consumers)
	for info := range stream.ListConsumers(t.Context()).Info() {
		assert.LessOrEqual(t, info.Delivered.Consumer, uint64(1+batchSize))
	}
	assert.Zero(t, broker.NumStalledClients())
	for _, event := range events {
		require.Equal(t, event.ID, take(t, plain))
	}
	assert.Equal(t, "0", take(t, durable))
}

func TestMistakesAreRefusedAtOnce(t *testing.T) {
	broker := bustest.Start(t)
	ignore := func(context.Context, Event) error { return nil }
	for want, options := range map[string]Options{
		"name of an event":    {Names: []schemas.Name{"ask.>"}},
		"name of a namespace": {Namespaces: []string{"*"}},
		"durable name":        {Durable: "a.b"},
		"-1 attempts":         {Attempts: -1},
	} {
		assert.ErrorContains(t, Subscribe(t.Context(), broker.ClientURL(), options, ignore), want)
	}
	assert.ErrorContains(t, Replay(t.Context(), broker.ClientURL(), Options{}, ignore), "no stream CAPACITY")
	err := Subscribe(t.Context(), fmt.Sprintf("nats://ada:hunter2%%@%s", broker.Addr()), Options{}, ignore)
	require.ErrorContains(t, err, "percent-encoded")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestImportingItStaysLight(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(packages), "nats.go")
	for _, heavy := range []string{"k8s.io", "nats-server", "tidemark/libs", "tidemark/services"} {
		assert.NotContains(t, string(packages), heavy)
	}
}
