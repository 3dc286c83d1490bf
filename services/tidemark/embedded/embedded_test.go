package embedded

import (
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const patience = 10 * time.Second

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
	own, err := StartNATS("lab", "127.0.0.1:0", "", log)
	require.NoError(t, err)
	for _, way := range []bus.Server{own.ForServices(), {URL: own.ClientURL()}} {
		conn, err := bus.Dial(way, "test")
		require.NoError(t, err)
		conn.Close()
	}
	_, err = StartNATS("lab", own.Addr().String(), "", log)
	assert.ErrorContains(t, err, "address already in use")

	require.DirExists(t, own.storeDir)
	own.Stop()
	assert.NoDirExists(t, own.storeDir)
}

// open starts a server with one public event, and returns a way to announce more.
func open(t *testing.T, password string) (own *NATS, announce func(id string)) {
	log := slog.New(slog.DiscardHandler)
	own, err := StartNATS("lab", "127.0.0.1:0", password, log)
	require.NoError(t, err)
	t.Cleanup(own.Stop)
	services, err := bus.Dial(own.ForServices(), "test")
	require.NoError(t, err)
	t.Cleanup(services.Close)
	session, err := services.Open(t.Context(), bus.Options{Publisher: state.Core, Replicas: 1, Log: log, Metrics: bus.NewMetrics(prometheus.NewRegistry())})
	require.NoError(t, err)
	t.Cleanup(session.Close)
	announce = func(id string) {
		session.Announce(state.Announcement{ID: id, Data: schemas.AskPlaced{Node: "n"}})
		require.NoError(t, session.Flush(t.Context()))
	}
	announce("one")
	return own, announce
}

func connect(t *testing.T, own *NATS, options ...nats.Option) (*nats.Conn, jetstream.JetStream) {
	conn, err := nats.Connect(own.ClientURL(), append(options, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return conn, js
}

func TestAConsumerReadsCapacityAndNothingElse(t *testing.T) {
	for name, password := range map[string]string{"without credentials": "", "with the password": " 1 \"s3\" 'cret' $@/#%\\é\n"} {
		t.Run(name, func(t *testing.T) {
			own, _ := open(t, password)
			var credentials []nats.Option
			wrong := []nats.Option{nats.UserInfo(ConsumerUser, "unset"), nats.UserInfo(keeperUser, "unset"), nats.UserInfo(servicesUser, password)}
			if password != "" {
				credentials, wrong = []nats.Option{nats.UserInfo(ConsumerUser, password)}, append(wrong, nats.UserInfo("", ""))
			}
			for _, option := range wrong {
				_, err := nats.Connect(own.ClientURL(), option)
				assert.ErrorIs(t, err, nats.ErrAuthorization)
			}
			conn, js := connect(t, own, credentials...)
			consumer, err := js.CreateConsumer(t.Context(), schemas.Stream, jetstream.ConsumerConfig{Durable: "billing"})
			require.NoError(t, err)
			event, err := consumer.Next()
			require.NoError(t, err)
			assert.Contains(t, string(event.Data()), `"id":"one"`)
			assert.NoError(t, event.DoubleAck(t.Context()))

			_, err = js.CreateConsumer(t.Context(), bus.StateStream, jetstream.ConsumerConfig{})
			assert.ErrorIs(t, err, jetstream.ErrStreamNotFound)
			for _, subject := range []string{
				"tidemark.state.watcher.leader", schemas.SubjectPrefix + "ask.placed", "$JS.API.STREAM.INFO.STATE", "$JS.API.STREAM.CREATE.MINE",
				"$JS.API.STREAM.PURGE.CAPACITY", "$JS.API.STREAM.UPDATE.CAPACITY", "$JS.API.STREAM.DELETE.CAPACITY", "$JS.API.STREAM.MSG.DELETE.CAPACITY",
			} {
				require.NoError(t, conn.Publish(subject, nil))
				require.NoError(t, conn.Flush())
				assert.ErrorIs(t, conn.LastError(), nats.ErrPermissionViolation)
				assert.ErrorContains(t, conn.LastError(), `"`+subject+`"`)
			}
		})
	}
}

func TestJetStreamsAnswersCannotBeAimedAtTheStream(t *testing.T) {
	own, announce := open(t, "")
	conn, js := connect(t, own)
	const target = schemas.SubjectPrefix + "ask.placed.x"
	_, err := js.CreateConsumer(t.Context(), schemas.Stream, jetstream.ConsumerConfig{Durable: "echo"})
	require.NoError(t, err)
	answers, err := conn.SubscribeSync(target)
	require.NoError(t, err)
	for _, request := range []string{"$JS.API.INFO", "$JS.API.CONSUMER.MSG.NEXT.CAPACITY.echo"} {
		require.NoError(t, conn.PublishRequest(request, target, nil))
		_, err = answers.NextMsg(patience)
		require.NoError(t, err)
	}
	_, err = js.CreatePushConsumer(t.Context(), schemas.Stream, jetstream.ConsumerConfig{DeliverSubject: target})
	assert.Error(t, err)

	announce("two")
	reader, err := js.CreateConsumer(t.Context(), schemas.Stream, jetstream.ConsumerConfig{})
	require.NoError(t, err)
	for _, id := range []string{"one", "two"} {
		event, err := reader.Next()
		require.NoError(t, err)
		assert.Contains(t, string(event.Data()), `"id":"`+id+`"`)
	}
}

func TestEveryKindOfSubscriptionGetsEachEventOnce(t *testing.T) {
	own, announce := open(t, "")
	conn, _ := connect(t, own)
	js, err := conn.JetStream()
	require.NoError(t, err)
	const all = schemas.SubjectPrefix + ">"
	plain, err := conn.SubscribeSync(all)
	require.NoError(t, err)
	pushed, err := js.SubscribeSync(all, nats.DeliverNew(), nats.DeliverSubject("mine"))
	require.NoError(t, err)
	ordered, err := js.SubscribeSync(all, nats.DeliverNew(), nats.OrderedConsumer())
	require.NoError(t, err)
	for _, id := range []string{"two", "three"} {
		announce(id)
		for _, subscription := range []*nats.Subscription{plain, pushed, ordered} {
			event, err := subscription.NextMsg(patience)
			require.NoError(t, err)
			assert.Contains(t, string(event.Data), `"id":"`+id+`"`)
			assert.Contains(t, event.Subject, schemas.SubjectPrefix+"ask.placed")
		}
	}
}
