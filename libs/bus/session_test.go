package bus

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/bustest"
	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const patience = 30 * time.Second

var pods = []state.Kind{state.KindPod}

func tryOpen(t testing.TB, broker *bustest.Server, publisher state.Publisher, replicas int) (*Session, error) {
	conn, err := Dial(Server{URL: broker.ClientURL()}, "test")
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	session, err := conn.Open(t.Context(), Options{
		Publisher: publisher, Replicas: replicas, Log: slog.New(slog.DiscardHandler), Metrics: NewMetrics(prometheus.NewRegistry()),
	})
	if err == nil {
		t.Cleanup(session.Close)
	}
	return session, err
}

func open(t testing.TB, broker *bustest.Server, publisher state.Publisher) *Session {
	session, err := tryOpen(t, broker, publisher, 1)
	require.NoError(t, err)
	return session
}

func store(t testing.TB, session *Session, records ...state.Record) {
	session.Publish(records...)
	require.NoError(t, session.Flush(t.Context()))
}

func numberedPods(count int) (records []state.Record, keys []string) {
	for i := range count {
		keys = append(keys, "uid-"+strconv.Itoa(i))
		records = append(records, podRecord(keys[i]))
	}
	return records, keys
}

func storedKeys(t testing.TB, session *Session) (keys []string) {
	require.NoError(t, session.Replay(t.Context(), Selection{Kinds: pods}, func(record state.Record) { keys = append(keys, record.Key) }))
	return keys
}

func ending(t *testing.T, session *Session) error {
	select {
	case <-session.Context().Done():
	case <-time.After(patience):
		require.FailNow(t, "the session did not end")
	}
	return context.Cause(session.Context())
}

func streamOf(t *testing.T, js jetstream.JetStream, name string) jetstream.Stream {
	stream, err := js.Stream(t.Context(), name)
	require.NoError(t, err)
	return stream
}

func TestRecordsArriveInOrderAndCompacted(t *testing.T) {
	t.Parallel()
	broker := bustest.Start(t)
	watcher := open(t, broker, state.Watcher)
	records, keys := numberedPods(3*maxBatchRecords + 1)
	hostile := []string{"", "a.b", "*", ">", "a b\r\nPUB x 0", "é\xff"}
	for _, key := range hostile {
		records = append(records, podRecord(key))
	}
	store(t, watcher, append(records, state.Record{Kind: state.KindPod, Key: keys[0]})...)
	assert.Equal(t, append(append(keys[1:], hostile...), keys[0]), storedKeys(t, open(t, broker, state.Core)))

	tombstone, err := streamOf(t, broker.Client(), StateStream).GetLastMsgForSubject(t.Context(), recordSubject(state.KindPod, keys[0]))
	require.NoError(t, err)
	assert.Equal(t, "5m0s", tombstone.Header.Get(jetstream.MsgTTLHeader))
}

// A stream that has not reached the session's fence is what a replica that lags looks like.
func TestTheHeadIsNeverBeforeTheFence(t *testing.T) {
	t.Parallel()
	broker := bustest.Start(t)
	watcher := open(t, broker, state.Watcher)
	store(t, watcher, podRecord("applied"))
	ahead := &Session{options: watcher.options, conn: watcher.conn, stream: watcher.stream, epoch: watcher.Epoch() + 2}
	ahead.ctx, ahead.fail = watcher.conn.Bind(t.Context())
	defer ahead.Close()
	deliveries, err := ahead.Follow(t.Context(), Selection{Kinds: pods})
	require.NoError(t, err)
	until := func(key string) (delivery Delivery) {
		for delivery.Record.Key != key {
			require.False(t, delivery.AtHead)
			delivery = <-deliveries
		}
		return delivery
	}
	assert.False(t, until("applied").AtHead)
	store(t, watcher, podRecord("lagging"))
	assert.True(t, until("lagging").AtHead)
}

func TestAStreamWithTooFewReplicasIsPointedOut(t *testing.T) {
	t.Parallel()
	first := open(t, bustest.Start(t), state.Watcher)
	var log strings.Builder
	session, err := first.conn.Open(t.Context(), Options{
		Publisher: state.Core, Replicas: 3, Log: slog.New(slog.NewTextHandler(&log, nil)), Metrics: first.options.Metrics,
	})
	require.NoError(t, err)
	session.Close()
	assert.Contains(t, log.String(), "fewer replicas")
}

func TestDeposedPublisherIsFenced(t *testing.T) {
	t.Parallel()
	for _, count := range []int{0, 1, 20} {
		broker := bustest.Start(t)
		deposed := open(t, broker, state.Watcher)
		successor := open(t, broker, state.Watcher)
		records, _ := numberedPods(count)
		deposed.Publish(records...)
		assert.ErrorIs(t, ending(t, deposed), ErrFenced)
		assert.Empty(t, storedKeys(t, successor))
	}
}

func TestOldFenceDoesNotMatchARecreatedStream(t *testing.T) {
	t.Parallel()
	broker := bustest.Start(t)
	old, reader := open(t, broker, state.Watcher), open(t, broker, state.Core)
	_, err := reader.Follow(t.Context(), Selection{Kinds: pods})
	require.NoError(t, err)
	require.NoError(t, broker.Client().DeleteStream(t.Context(), StateStream))
	successor := open(t, broker, state.Watcher)
	old.Publish(podRecord("late"))
	assert.Error(t, ending(t, old))
	assert.Error(t, ending(t, reader))
	assert.Greater(t, successor.Epoch(), reader.Epoch())
	assert.Empty(t, storedKeys(t, successor))
}

func TestRefusedWriteLeavesNoHole(t *testing.T) {
	t.Parallel()
	broker := bustest.Start(t)
	config := stateConfig(1)
	config.MaxMsgSize = 4096
	_, err := broker.Client().CreateStream(t.Context(), config)
	require.NoError(t, err)
	watcher := open(t, broker, state.Watcher)
	records, keys := numberedPods(3 * maxBatchRecords)
	records[maxBatchRecords+7].Value = &cluster.Pod{Name: strings.Repeat("x", 5000)}
	watcher.Publish(records...)
	assert.ErrorContains(t, ending(t, watcher), "publishing to NATS stream STATE")
	assert.Equal(t, keys[:maxBatchRecords], storedKeys(t, open(t, broker, state.Core)))
}

func TestUnpublishableRecordsLeaveNoOutdatedValue(t *testing.T) {
	t.Parallel()
	watcher := open(t, bustest.Start(t), state.Watcher)
	watcher.Announce(state.Announcement{}, placed(strings.Repeat("x", 70_000)))
	store(t, watcher, podRecord("huge"), podRecord("a"), podRecord(strings.Repeat(".", 2000)),
		state.Record{Kind: state.KindPod, Key: "huge", Value: &cluster.Pod{Name: strings.Repeat("x", 1<<20)}},
		state.Record{Kind: state.KindGrant, Key: "not-mine"}, podRecord("b"))
	alive := map[string]bool{}
	require.NoError(t, watcher.Replay(t.Context(), Selection{Kinds: pods}, func(record state.Record) { alive[record.Key] = record.Value != nil }))
	assert.Equal(t, map[string]bool{"a": true, "huge": false, "b": true}, alive)
	assert.Equal(t, 5.0, testutil.ToFloat64(watcher.options.Metrics.skipped))
}

func TestEveryAcceptedServerStoresTheLargestValue(t *testing.T) {
	t.Parallel()
	watcher := open(t, bustest.Start(t), state.Watcher)
	largest := Encoded(`{"name":"` + strings.Repeat("x", MaxValueBytes-len(`{"name":""}`)) + `"}`)
	store(t, watcher, state.Record{Kind: state.KindPod, Key: strings.Repeat(".", 320), Value: largest})
	assert.Zero(t, testutil.ToFloat64(watcher.options.Metrics.skipped))

	small := bustest.Start(t, func(o *server.Options) { o.MaxPayload = 64 << 10 })
	_, err := Dial(Server{URL: small.ClientURL()}, "test")
	assert.ErrorContains(t, err, "max_payload of 65536 bytes")
}

func TestOverflowEndsTheSession(t *testing.T) {
	t.Parallel()
	watcher := open(t, bustest.Start(t), state.Watcher)
	watcher.outbox.settle(-maxQueued, false)
	impatient, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, watcher.Drain(impatient), context.DeadlineExceeded)
	watcher.Publish(podRecord("a"))
	assert.ErrorIs(t, watcher.Drain(t.Context()), errOutboxFull)
}

func TestUndecodableLastEventStillEndsAReplay(t *testing.T) {
	t.Parallel()
	broker := bustest.Start(t)
	watcher := open(t, broker, state.Watcher)
	store(t, watcher, podRecord("good"))
	_, err := broker.Client().Publish(t.Context(), recordSubject(state.KindPod, "bad"), []byte("{"))
	require.NoError(t, err)
	assert.Equal(t, []string{"good"}, storedKeys(t, watcher))
	assert.Equal(t, 1.0, testutil.ToFloat64(watcher.options.Metrics.undecodable))
}

func TestReaderFindsTheHeadWhenThePendingRecordVanishes(t *testing.T) {
	t.Parallel()
	broker := bustest.Start(t)
	watcher := open(t, broker, state.Watcher)
	store(t, watcher, podRecord("expiring"))
	r, err := watcher.newReader(t.Context(), Selection{Kinds: pods})
	require.NoError(t, err)
	require.Empty(t, r.deliveries)
	require.NoError(t, streamOf(t, broker.Client(), StateStream).DeleteMsg(t.Context(), watcher.Epoch()+1))
	// As if the fence had come while the record was still pending.
	_, err = r.consumer.Next()
	require.NoError(t, err)
	r.delivered, r.pastFence = 1, true
	watcher.workers.Go(func() { _ = r.run(watcher.ctx) })
	delivery := <-r.deliveries
	assert.True(t, delivery.AtHead)
	assert.Zero(t, delivery.Record)
}

func TestReaderFailsRatherThanMissARecord(t *testing.T) {
	t.Parallel()
	watcher := open(t, bustest.Start(t), state.Watcher)
	store(t, watcher, podRecord("a"))
	for want, harm := range map[string]func(*reader){
		"could miss a deletion": func(r *reader) { r.headSeen = time.Now().Add(-maxLag - time.Second) },
		"a delivery was lost":   func(r *reader) { _, _ = r.consumer.Next(); store(t, watcher, podRecord("b")) },
	} {
		r, err := watcher.newReader(t.Context(), Selection{Kinds: pods})
		require.NoError(t, err)
		harm(r)
		assert.ErrorContains(t, r.run(t.Context()), want)
		assert.Empty(t, r.deliveries)
	}
}

func TestAnnouncementsAreStoredOnceAndBeforeLaterRecords(t *testing.T) {
	t.Parallel()
	broker := bustest.Start(t)
	watcher := open(t, broker, state.Watcher)
	deliveries, err := watcher.Follow(t.Context(), Selection{Kinds: pods})
	require.NoError(t, err)
	<-deliveries
	require.NoError(t, watcher.conn.EnsureCapacity(t.Context(), 1))
	watcher.Announce(placed("one"), placed("two\r\nNats-Rollup: all"), placed("one"))
	watcher.Publish(podRecord("after"))
	require.Equal(t, "after", (<-deliveries).Record.Key)
	assert.EqualValues(t, 2, streamOf(t, broker.Client(), schemas.Stream).CachedInfo().State.Msgs)
}

func TestDeletedCapacityIsRecreated(t *testing.T) {
	t.Parallel()
	broker := bustest.Start(t)
	watcher, js := open(t, broker, state.Watcher), broker.Client()
	watcher.Announce(placed("lost"))
	store(t, watcher)
	// With a plain subscriber there is no "no responders", only silence.
	_, err := js.Conn().Subscribe(schemas.SubjectPrefix+">", func(*nats.Msg) {})
	require.NoError(t, err)
	require.NoError(t, js.DeleteStream(t.Context(), schemas.Stream))
	watcher.Announce(placed("kept"))
	store(t, watcher, podRecord("a"))
	require.Eventually(t, func() bool {
		stream, err := js.Stream(t.Context(), schemas.Stream)
		if err == nil {
			_, err = stream.GetLastMsgForSubject(t.Context(), schemas.SubjectPrefix+"ask.>")
		}
		return err == nil
	}, patience, 10*time.Millisecond)
}

func TestFullCapacityDoesNotHoldUpRecords(t *testing.T) {
	t.Parallel()
	broker := bustest.Start(t)
	js, config := broker.Client(), capacityConfig(1)
	config.MaxMsgs, config.Discard = 1, jetstream.DiscardNew
	capacity, err := js.CreateStream(t.Context(), config)
	require.NoError(t, err)
	watcher := open(t, broker, state.Watcher)
	watcher.Announce(placed("fits"), placed("waits"))
	watcher.Publish(podRecord("a"))
	require.Eventually(t, func() bool { return len(storedKeys(t, watcher)) == 1 }, patience, 10*time.Millisecond)
	assert.Positive(t, testutil.ToFloat64(watcher.options.Metrics.announceFailures))

	require.NoError(t, capacity.Purge(t.Context()))
	require.Eventually(t, func() bool { return testutil.ToFloat64(watcher.options.Metrics.announced) == 2 }, patience, 10*time.Millisecond)
}

func TestUnusableStreamIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*jetstream.StreamConfig){
		`format "2"`:        func(c *jetstream.StreamConfig) { c.Metadata[formatKey] = "2" },
		"is not Tidemark's": func(c *jetstream.StreamConfig) { c.Metadata = nil },
		"NATS 2.12":         func(c *jetstream.StreamConfig) { c.AllowAtomicPublish = false },
		"its limits":        func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour },
	} {
		broker, config := bustest.Start(t), stateConfig(1)
		change(&config)
		js := broker.Client()
		created, err := js.CreateStream(t.Context(), config)
		require.NoError(t, err)
		_, err = tryOpen(t, broker, state.Core, 1)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, created.CachedInfo().Config, streamOf(t, js, StateStream).CachedInfo().Config)
	}
}

func TestMissingPermissionIsNamed(t *testing.T) {
	t.Parallel()
	broker := bustest.Start(t, func(o *server.Options) {
		o.NoAuthUser = "core"
		o.Users = []*server.User{{Username: "core", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Deny: []string{statePrefix + ">"}},
		}}}
	})
	conn, err := Dial(Server{URL: broker.ClientURL()}, "test")
	require.NoError(t, err)
	defer conn.Close()
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		_, err := conn.Open(ctx, Options{Publisher: state.Core, Replicas: 1})
		return strings.Contains(fmt.Sprint(err), `Publish to "tidemark.state.scheduler-core.leader"`)
	}, patience, time.Millisecond)
}

// A stream that does not take the subject yet is, to a client, one that its server has not heard of.
func TestFenceWaitsUntilTheStreamIsReachable(t *testing.T) {
	t.Parallel()
	broker := bustest.Start(t)
	js, deaf := broker.Client(), stateConfig(1)
	deaf.Subjects = []string{"elsewhere"}
	_, err := js.CreateStream(t.Context(), deaf)
	require.NoError(t, err)
	conn, err := Dial(Server{URL: broker.ClientURL()}, "test")
	require.NoError(t, err)
	defer conn.Close()

	opened := make(chan error, 1)
	go func() {
		session, err := conn.Open(t.Context(), Options{
			Publisher: state.Core, Replicas: 1, Log: slog.New(slog.DiscardHandler), Metrics: NewMetrics(prometheus.NewRegistry()),
		})
		if err == nil {
			session.Close()
		}
		opened <- err
	}()
	const lookupAndRefusedFence = 2
	require.Eventually(t, func() bool { return conn.nats.Stats().InMsgs >= lookupAndRefusedFence }, patience, time.Millisecond)
	deaf.Subjects = stateConfig(1).Subjects
	_, err = js.UpdateStream(t.Context(), deaf)
	require.NoError(t, err)
	assert.NoError(t, <-opened)
}

func TestReplicatedStreamTakesFencedWrites(t *testing.T) {
	t.Parallel()
	var ports []int
	var routes []string
	for range 3 {
		port, err := loopback.FreePort()
		require.NoError(t, err)
		ports, routes = append(ports, port), append(routes, "nats://127.0.0.1:"+strconv.Itoa(port))
	}
	var brokers []*bustest.Server
	for i, port := range ports {
		brokers = append(brokers, bustest.Start(t, func(o *server.Options) {
			o.ServerName, o.Routes = "n"+strconv.Itoa(i), server.RoutesFromStr(strings.Join(routes, ","))
			o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}
		}))
	}
	require.Eventually(t, func() bool {
		peers := 0
		for _, broker := range brokers {
			peers += len(broker.JetStreamClusterPeers())
		}
		return peers == 3
	}, patience, 20*time.Millisecond)

	watcher, err := tryOpen(t, brokers[0], state.Watcher, 3)
	require.NoError(t, err)
	records, keys := numberedPods(2000)
	for _, record := range records[:100] {
		store(t, watcher, record)
	}
	store(t, watcher, records[100:]...)
	successor, err := tryOpen(t, brokers[1], state.Watcher, 3)
	require.NoError(t, err)
	watcher.Publish(podRecord("late"), podRecord("later"))
	assert.ErrorIs(t, ending(t, watcher), ErrFenced)
	assert.Equal(t, keys, storedKeys(t, successor))
}

func BenchmarkStream(b *testing.B) {
	const count = 250_000
	watcher := open(b, bustest.Start(b), state.Watcher)
	records, _ := numberedPods(count)
	b.Run("publish 250k", func(b *testing.B) {
		for b.Loop() {
			store(b, watcher, records...)
		}
	})
	b.Run("replay 250k", func(b *testing.B) {
		for b.Loop() {
			require.Len(b, storedKeys(b, watcher), count)
		}
	})
	b.Run("hop", func(b *testing.B) {
		deliveries, err := watcher.Follow(b.Context(), Selection{Kinds: []state.Kind{state.KindWatcherHeartbeat}})
		require.NoError(b, err)
		<-deliveries
		for b.Loop() {
			watcher.Publish(state.Record{Kind: state.KindWatcherHeartbeat, Key: state.Only, Value: &state.WatcherHeartbeat{}})
			<-deliveries
		}
	})
}
