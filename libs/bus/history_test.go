package bus

import (
	"context"
	"encoding/json"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/bustest"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// history is a NATS server, and the replicas of a scheduler-core that announce on it.
type history struct {
	t      *testing.T
	broker *bustest.Server
	js     jetstream.JetStream
	server Server
	// options are those of the next replica.
	options Options
}

func newHistory(t *testing.T, changes ...func(*server.Options)) *history {
	t.Parallel()
	broker := bustest.Start(t, changes...)
	return &history{t: t, broker: broker, js: broker.Client(), server: Server{URL: broker.ClientURL()}, options: Options{
		Publisher: state.Core, Replicas: 1, Log: slog.New(slog.DiscardHandler),
		parking: parking{maxEvents: maxParkedEvents, maxBytes: maxParkedBytes, lookEvery: 20 * time.Millisecond, maxPause: 2 * time.Millisecond},
	}}
}

func (h *history) lead() *Session {
	conn, err := Dial(h.server, "test")
	require.NoError(h.t, err)
	h.t.Cleanup(conn.Close)
	h.options.Metrics = NewMetrics(prometheus.NewRegistry())
	session, err := conn.Open(h.t.Context(), h.options)
	require.NoError(h.t, err)
	h.t.Cleanup(session.Close)
	return session
}

// configure gives CAPACITY its default settings, but for the changes.
func (h *history) configure(changes ...func(*jetstream.StreamConfig)) {
	config := capacityConfig(1)
	for _, change := range changes {
		change(&config)
	}
	_, err := h.js.CreateOrUpdateStream(h.t.Context(), config)
	require.NoError(h.t, err)
}

func deaf(config *jetstream.StreamConfig) { config.Subjects = []string{"elsewhere"} }

// read returns the ids of the events on CAPACITY, and apart from them the gaps.
func (h *history) read() (ids []string, gaps []schemas.EventsLost) {
	stream, err := h.js.Stream(h.t.Context(), schemas.Stream)
	if err != nil {
		return nil, nil
	}
	for sequence := range stream.CachedInfo().State.LastSeq {
		msg, err := stream.GetMsg(h.t.Context(), sequence+1)
		require.NoError(h.t, err)
		var event schemas.Event[json.RawMessage]
		require.NoError(h.t, json.Unmarshal(msg.Data, &event))
		assert.Equal(h.t, event.ID, msg.Header.Get(jetstream.MsgIDHeader))
		if event.Type == schemas.NameEventsLost.Type() {
			gaps = append(gaps, schemas.EventsLost{})
			require.NoError(h.t, json.Unmarshal(event.Data, &gaps[len(gaps)-1]))
		} else {
			ids = append(ids, event.ID)
		}
	}
	return ids, gaps
}

func (h *history) until(condition func() bool) {
	h.t.Helper()
	require.Eventually(h.t, condition, patience, 5*time.Millisecond)
}

// awaitLook returns once the session has stored the outcome of a look at CAPACITY that began after the call.
func (h *history) awaitLook(session *Session) {
	h.t.Helper()
	looks, err := h.js.Conn().SubscribeSync("$JS.API.STREAM.INFO." + schemas.Stream)
	require.NoError(h.t, err)
	defer looks.Unsubscribe() //nolint:errcheck // it is done with
	for range 3 {
		_, err := looks.NextMsg(patience)
		require.NoError(h.t, err)
	}
	require.NoError(h.t, session.Flush(h.t.Context()))
}

// settled waits until the session owes nothing, and then reads.
func (h *history) settled(session *Session) (ids []string, gaps []schemas.EventsLost) {
	h.t.Helper()
	require.NoError(h.t, session.Flush(h.t.Context()))
	h.until(func() bool {
		owed := backlogOf(session)
		return owed.empty() && len(owed.Gaps) == 0
	})
	return h.read()
}

func backlogOf(session *Session) backlog {
	owed, _ := readPrivate[backlog](context.Background(), session, backlogSubject(session.options.Publisher), backlogType)
	return owed
}

// numbered makes events that are a second apart.
func numbered(from, to int) (events []state.Announcement, ids []string) {
	for i := from; i < to; i++ {
		event := placed("event-" + strconv.Itoa(i))
		event.Time = second(i)
		events, ids = append(events, event), append(ids, event.ID)
	}
	return events, ids
}

func second(i int) time.Time { return noon.Add(time.Duration(i) * time.Second) }

// announce returns once a record that follows the events is stored.
func announce(t *testing.T, session *Session, events ...state.Announcement) {
	session.Announce(events...)
	store(t, session, state.Record{Kind: state.KindAttempt, Key: "after", Value: &state.Attempt{}})
}

func gap(cause schemas.LossCause, count, from, to int) schemas.EventsLost {
	return schemas.EventsLost{Service: "scheduler-core", Cause: cause, Count: count, From: second(from), To: second(to)}
}
