package embedded

import (
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

func TestEmbeddedNATSWithoutAPasswordListensOnLoopbackOnly(t *testing.T) {
	for _, address := range []string{":4222", "0.0.0.0:4222", "[::]:4222", "nats.example:4222", "127.0.0.1", "127.0.0.1:99999", "a:s3cret@127.0.0.1:1"} {
		err := listenOn(&server.Options{}, address, "")
		require.Error(t, err, address)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	for _, address := range []string{"127.0.0.1:4222", "localhost:4222", "[::1]:4222"} {
		assert.NoError(t, listenOn(&server.Options{}, address, ""))
	}
	assert.NoError(t, listenOn(&server.Options{}, "0.0.0.0:4222", "s3cret"))
}

func TestEmbeddedNATSCleansUpAndReportsABusyPort(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	own, err := StartNATS("127.0.0.1:0", "", log)
	require.NoError(t, err)
	for _, way := range []bus.Server{own.ForServices(), {URL: own.ClientURL()}} {
		conn, err := bus.Dial(way, "test")
		require.NoError(t, err)
		conn.Close()
	}
	_, err = StartNATS(own.Addr().String(), "", log)
	assert.ErrorContains(t, err, "address already in use")

	require.DirExists(t, own.storeDir)
	own.Stop()
	assert.NoDirExists(t, own.storeDir)
}

func TestConsumerWithThePasswordReadsCapacityAndNothingElse(t *testing.T) {
	const password = `s3 "cret" $@`
	log := slog.New(slog.DiscardHandler)
	own, err := StartNATS("127.0.0.1:0", password, log)
	require.NoError(t, err)
	defer own.Stop()
	services, err := bus.Dial(own.ForServices(), "test")
	require.NoError(t, err)
	defer services.Close()
	session, err := services.Open(t.Context(), bus.Options{Publisher: state.Core, Replicas: 1, Log: log, Metrics: bus.NewMetrics(prometheus.NewRegistry())})
	require.NoError(t, err)
	defer session.Close()
	session.Announce(state.Announcement{ID: "one", Data: schemas.AskPlaced{Node: "n"}})
	require.NoError(t, session.Flush(t.Context()))

	for _, wrong := range []nats.Option{nats.UserInfo("", ""), nats.UserInfo(ConsumerUser, "unset"), nats.UserInfo(keeperUser, "unset"), nats.UserInfo(servicesUser, password)} {
		_, err := nats.Connect(own.ClientURL(), wrong)
		assert.ErrorIs(t, err, nats.ErrAuthorization)
	}
	refusals := make(chan error, 10)
	conn, err := nats.Connect(own.ClientURL(), nats.UserInfo(ConsumerUser, password),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err }))
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	consumer, err := js.CreateConsumer(t.Context(), schemas.Stream, jetstream.ConsumerConfig{Durable: "billing"})
	require.NoError(t, err)
	event, err := consumer.Next()
	require.NoError(t, err)
	assert.Contains(t, string(event.Data()), `"id":"one"`)
	assert.NoError(t, event.DoubleAck(t.Context()))

	_, err = js.CreateConsumer(t.Context(), bus.StateStream, jetstream.ConsumerConfig{})
	assert.ErrorIs(t, err, jetstream.ErrStreamNotFound)
	for _, subject := range []string{"tidemark.state.watcher.leader", schemas.SubjectPrefix + "ask.placed", "$JS.API.STREAM.PURGE.CAPACITY"} {
		require.NoError(t, conn.Publish(subject, nil))
		select {
		case err := <-refusals:
			assert.ErrorIs(t, err, nats.ErrPermissionViolation)
		case <-time.After(10 * time.Second):
			assert.Fail(t, "not refused", subject)
		}
	}
}

func TestEmbeddedRedisNeedsItsPassword(t *testing.T) {
	own, url, err := StartRedis()
	require.NoError(t, err)
	defer own.Close()
	ping := func(url string) error {
		options, err := redis.ParseURL(url)
		require.NoError(t, err)
		client := redis.NewClient(options)
		defer client.Close()
		return client.Ping(t.Context()).Err()
	}
	assert.NoError(t, ping(url))
	assert.ErrorContains(t, ping("redis://"+own.Addr()), "NOAUTH")
}
