package bus

import (
	"context"
	"encoding/json"
	"log/slog"
	"math"
	"slices"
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

func TestEventsSurviveAnOutageAChangeOfLeaderAndACrash(t *testing.T) {
	h := newHistory(t)
	events, want := numbered(0, 100)
	first := h.lead()
	announce(t, first, events[:10]...)
	h.configure(deaf)
	announce(t, first, events[10:60]...)
	const manyTries = 50 + 20
	h.until(func() bool { return testutil.ToFloat64(first.options.Metrics.announceFailures) > manyTries })
	assert.Equal(t, 50.0, testutil.ToFloat64(first.options.Metrics.parked))
	first.Close()

	crashing := h.lead()
	for _, event := range events[60:70] {
		announce(t, crashing, event)
	}
	crashing.conn.Close()
	record, err := streamOf(t, h.js, StateStream).GetLastMsgForSubject(t.Context(), recordSubject(state.KindAttempt, "after"))
	require.NoError(t, err)
	lastRecord := record.Time

	deposed := h.lead()
	announce(t, deposed, events[70:80]...)
	last := h.lead()
	announce(t, last, events[80:90]...)
	h.configure()
	announce(t, last, events[90:]...)

	ids, gaps := h.settled(last)
	assert.Equal(t, want, ids)
	// Nobody can know whether the one that crashed, or the one that was deposed, had more to say.
	// Until the latter notices, it delivers too, and may announce its part of that gap.
	require.Contains(t, []int{1, 2}, len(gaps))
	for _, gap := range gaps {
		assert.Equal(t, schemas.EventsLost{Service: "scheduler-core", Cause: schemas.LostInterrupted, From: lastRecord, To: gap.To}, gap)
	}
	assert.Zero(t, testutil.ToFloat64(last.options.Metrics.announceDropped))
	for number := range backlogOf(last).Next {
		_, err := readPrivate[parcel](t.Context(), last, parcelSubject(state.Core, number), parcelType)
		assert.Error(t, err, "parcel %d is still there", number)
	}
}

func TestEventsThatGetNoAnswerHoldUpOneBatchOnly(t *testing.T) {
	h := newHistory(t)
	events, want := numbered(0, 30)
	session := h.lead()
	announce(t, session, events[0])
	// With a plain subscriber there is no "no responders", only silence.
	_, err := h.js.Conn().SubscribeSync(schemas.SubjectPrefix + ">")
	require.NoError(t, err)
	h.configure(deaf)
	for _, event := range events[1:] {
		announce(t, session, event)
	}
	h.configure()
	ids, _ := h.settled(session)
	assert.Equal(t, want, ids)
	assert.EqualValues(t, len(events)-1, backlogOf(session).Next)
	assert.Less(t, testutil.ToFloat64(session.options.Metrics.announceFailures), float64(len(events)-1), "each was tried before it was parked")
}

func TestAHealthyStreamCostsStateNothing(t *testing.T) {
	h := newHistory(t)
	h.configure()
	events, want := numbered(0, 50)
	session := h.lead()
	h.awaitLook(session)
	announce(t, session, events[0])
	before := streamOf(t, h.js, StateStream).CachedInfo().State.LastSeq
	for _, event := range events[1:] {
		session.Announce(event)
		store(t, session)
	}
	h.awaitLook(session)
	assert.Equal(t, before, streamOf(t, h.js, StateStream).CachedInfo().State.LastSeq)
	ids, _ := h.read()
	assert.Equal(t, want, ids)
}

func TestWhatThereIsNoRoomForIsAnnouncedByASuccessor(t *testing.T) {
	events, want := numbered(10, 40)
	one, err := (&encoder{publisher: state.Core, epoch: "1772452800000001"}).announcement(events[0])
	require.NoError(t, err)
	for name, limit := range map[string]func(*parking){
		"count": func(p *parking) { p.maxEvents = 10 },
		"bytes": func(p *parking) { p.maxBytes = 10*letterOf(one).size() + 100 },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t)
			limit(&h.options.parking)
			h.configure(deaf)
			first := h.lead()
			announce(t, first, events[:15]...)
			assert.Equal(t, 5.0, testutil.ToFloat64(first.options.Metrics.announceDropped))
			first.Close()
			successor := h.lead()
			announce(t, successor, events[15:]...)
			h.configure()
			ids, gaps := h.settled(successor)
			assert.Equal(t, want[:10], ids)
			assert.Equal(t, []schemas.EventsLost{gap(schemas.LostOverflow, 20, 20, 39)}, gaps)
		})
	}
}

func bulky(event state.Announcement, bytes int) state.Announcement {
	data := event.Data.(schemas.AskPlaced)
	data.Node = strings.Repeat("x", bytes)
	event.Data = data
	return event
}

func TestLargeEventsAreParkedApart(t *testing.T) {
	h := newHistory(t)
	h.configure(deaf)
	events, want := numbered(0, 4)
	session := h.lead()
	announce(t, session, bulky(events[0], MaxValueBytes/2), bulky(events[1], MaxValueBytes-1000), events[2], bulky(events[3], MaxValueBytes))
	h.configure()
	ids, gaps := h.settled(session)
	assert.Equal(t, want[:3], ids)
	assert.Equal(t, []schemas.EventsLost{gap(schemas.LostUnpublishable, 1, 3, 3)}, gaps)
}

func TestAStateThatRefusesParcelsStillTakesRecords(t *testing.T) {
	h := newHistory(t)
	config := stateConfig(1)
	config.MaxMsgSize = 4096
	_, err := h.js.CreateStream(t.Context(), config)
	require.NoError(t, err)
	h.configure(deaf)
	events, _ := numbered(0, 1)
	session := h.lead()
	announce(t, session, bulky(events[0], 5000))
	h.configure()
	_, gaps := h.settled(session)
	assert.Equal(t, []schemas.EventsLost{gap(schemas.LostOverflow, 1, 0, 0)}, gaps)
}

func TestEachEventThatCannotBePublishedIsAnnounced(t *testing.T) {
	h := newHistory(t)
	events, want := numbered(0, 2)
	session := h.lead()
	for _, unfit := range []state.Announcement{
		bulky(events[0], minPayload),
		{ID: "not-a-number", Time: noon, Data: schemas.AskPlaced{WaitedSeconds: math.NaN()}},
	} {
		announce(t, session, unfit, events[1])
		h.settled(session)
	}
	ids, gaps := h.read()
	assert.Equal(t, want[1:], ids)
	assert.Equal(t, slices.Repeat([]schemas.EventsLost{gap(schemas.LostUnpublishable, 1, 0, 0)}, 2), gaps)
	assert.Equal(t, 2.0, testutil.ToFloat64(session.options.Metrics.gaps))
}

func denying(subjects ...string) func(*server.Options) {
	return func(o *server.Options) {
		o.NoAuthUser = "core"
		o.Users = []*server.User{{Username: "core", Permissions: &server.Permissions{Publish: &server.SubjectPermission{Deny: subjects}}}}
	}
}

func TestARefusedEventDoesNotBlockTheRest(t *testing.T) {
	const prefix = schemas.SubjectPrefix
	for name, c := range map[string]struct {
		denied string
		stream func(*jetstream.StreamConfig)
	}{
		"size":       {"other", func(c *jetstream.StreamConfig) { c.MaxMsgSize = 2000 }},
		"subject":    {"other", func(c *jetstream.StreamConfig) { c.Subjects = []string{prefix + "ask.>", prefix + "events.*"} }},
		"permission": {prefix + "buffer.>", func(*jetstream.StreamConfig) {}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t, denying(c.denied))
			h.configure(deaf)
			events, want := numbered(0, 3)
			events[1].Data = schemas.BufferResized{Why: strings.Repeat("x", 3000)}
			session := h.lead()
			announce(t, session, events...)
			h.configure(c.stream)
			ids, gaps := h.settled(session)
			assert.Equal(t, []string{want[0], want[2]}, ids)
			assert.Equal(t, []schemas.EventsLost{gap(schemas.LostRefused, 1, 1, 1)}, gaps)
		})
	}
}

func TestAFullSubjectDoesNotBlockTheRest(t *testing.T) {
	h := newHistory(t)
	h.configure(func(c *jetstream.StreamConfig) {
		c.MaxMsgsPerSubject, c.Discard, c.DiscardNewPerSubject = 1, jetstream.DiscardNew, true
	})
	events, want := numbered(0, 3)
	events[2].Data = schemas.BufferResized{}
	session := h.lead()
	announce(t, session, events...)
	ids, gaps := h.settled(session)
	assert.Equal(t, []string{want[0], want[2]}, ids)
	assert.Equal(t, []schemas.EventsLost{gap(schemas.LostRefused, 1, 1, 1)}, gaps)
}

func TestAGapThatMayNotBeAnnouncedIsKeptAndBlocksNothing(t *testing.T) {
	h := newHistory(t, denying(schemas.SubjectPrefix+"events.>"))
	events, want := numbered(0, 2)
	session := h.lead()
	announce(t, session, state.Announcement{Time: noon}, events[0])
	h.until(func() bool { return testutil.ToFloat64(session.options.Metrics.announceFailures) > 0 })
	announce(t, session, events[1])
	ids, _ := h.read()
	assert.Equal(t, want, ids)
	assert.Len(t, backlogOf(session).Gaps, 1)
}

func TestARecreatedStreamIsAnnounced(t *testing.T) {
	for name, byLeader := range map[string]bool{"by the leader": true, "between leaders": false} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t)
			h.configure()
			events, want := numbered(0, 2)
			session := h.lead()
			announce(t, session, events[0])
			was := streamOf(t, h.js, schemas.Stream).CachedInfo().Created
			if !byLeader {
				session.Close()
			}
			require.NoError(t, h.js.DeleteStream(t.Context(), schemas.Stream))
			if !byLeader {
				h.configure()
				session = h.lead()
			}
			announce(t, session, events[1])
			h.awaitLook(session)
			ids, gaps := h.settled(session)
			assert.Equal(t, want[1:], ids)
			is := streamOf(t, h.js, schemas.Stream).CachedInfo().Created
			assert.Equal(t, []schemas.EventsLost{{Service: "scheduler-core", Cause: schemas.LostStreamRecreated, From: was, To: is}}, gaps)
		})
	}
}

func TestEventsThatAreLostWithStateAreAnnounced(t *testing.T) {
	for name, memory := range map[string]*Memory{"by the same replica": {}, "by another": nil} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t)
			h.options.Memory = memory
			events, want := numbered(0, 4)
			session := h.lead()
			announce(t, session, events[0])
			h.configure(deaf)
			announce(t, session, events[1:]...)
			lastStored := streamOf(t, h.js, schemas.Stream).CachedInfo().State.LastTime
			h.broker.Stop()
			h.broker.Resume()
			h.js = h.broker.Client()
			h.configure()

			// The second leader has nothing to add.
			for range 2 {
				session.Close()
				session = h.lead()
				h.awaitLook(session)
				h.settled(session)
			}
			ids, gaps := h.read()
			assert.Equal(t, want[:1], ids)
			require.Len(t, gaps, 1)
			expected := gap(schemas.LostWithState, 3, 1, 0)
			if memory == nil {
				expected.Count, expected.From = 0, lastStored
			}
			expected.To = gaps[0].To
			assert.Equal(t, expected, gaps[0])
			assert.True(t, gaps[0].To.After(lastStored))
		})
	}
}

func TestAStandbyLearnsWhatIsOwed(t *testing.T) {
	h := newHistory(t)
	events, _ := numbered(0, 4)
	session := h.lead()
	announce(t, session, events[0])
	h.configure(deaf)
	announce(t, session, events[1:]...)

	h.options.Memory = new(Memory)
	follower, err := session.conn.OpenFollower(t.Context(), h.options)
	require.NoError(t, err)
	defer follower.Close()
	h.until(func() bool {
		owed, _ := h.options.Memory.recall()
		return owed.Events == 3
	})
}

func TestDamageOnStateIsAnnouncedAndBlocksNothing(t *testing.T) {
	for subject, body := range map[string]string{
		parcelSubject(state.Core, 0): "{",
		backlogSubject(state.Core):   `{"type": "dev.tidemark.state.backlog.v1", "data": {"next": 99999999999}}`,
	} {
		t.Run(subject, func(t *testing.T) {
			h := newHistory(t)
			h.configure(deaf)
			events, want := numbered(0, 2)
			first := h.lead()
			announce(t, first, events[0])
			first.Close()
			_, err := h.js.Publish(t.Context(), subject, []byte(body))
			require.NoError(t, err)
			successor := h.lead()
			announce(t, successor, events[1])
			h.configure()
			ids, gaps := h.settled(successor)
			assert.Equal(t, want[1:], ids)
			require.Len(t, gaps, 1)
			assert.Equal(t, schemas.LostWithState, gaps[0].Cause)
			assert.Zero(t, backlogOf(successor).Bytes)
		})
	}
}

// withCopy gives the server the chart's second account, and makes it the one that is read.
func withCopy(t *testing.T) (h *history, admit func(bool)) {
	var options server.Options
	accounts := func(o *server.Options, password string) {
		require.NoError(t, o.ProcessConfigString(`no_auth_user: core, accounts {
			TIDEMARK {jetstream: enabled, users: [{user: core}], exports: [{stream: "tidemark.capacity.>"}]}
			CONSUMERS {
				jetstream: enabled, users: [{user: reader, password: open}, {user: keeper, password: `+password+`}]
				imports: [{stream: {account: TIDEMARK, subject: "tidemark.capacity.>"}}]
			}}`))
	}
	h = newHistory(t, func(o *server.Options) { options = *o; accounts(o, "open") })
	h.server.CopyURL = "nats://keeper:open@" + h.broker.Addr().String()
	conn, err := nats.Connect(h.broker.ClientURL(), nats.UserInfo("reader", "open"))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	h.js, err = jetstream.New(conn)
	require.NoError(t, err)
	return h, func(admitted bool) {
		changed := options
		accounts(&changed, map[bool]string{true: "open", false: "shut"}[admitted])
		require.NoError(t, h.broker.ReloadOptions(&changed))
	}
}

func TestEventsWaitForTheConsumersCopy(t *testing.T) {
	h, admit := withCopy(t)
	events, want := numbered(0, 3)
	session := h.lead()
	announce(t, session, events[0])
	h.until(func() bool { return backlogOf(session).Unconfirmed.IsZero() })
	admit(false)
	h.until(func() bool { return backlogOf(session).Seen.CopyTerm == "" })
	announce(t, session, events[1:]...)
	assert.Equal(t, 2, backlogOf(session).Events)
	admit(true)
	ids, gaps := h.settled(session)
	assert.Equal(t, want, ids)
	assert.Empty(t, gaps)
}

func TestEventsThatTheCopyMayHaveMissedAreAnnounced(t *testing.T) {
	h, admit := withCopy(t)
	h.options.parking.lookEvery = time.Hour
	first := h.lead()
	announce(t, first, placed("unconfirmed"))
	first.Close()
	sent := backlogOf(first).Unconfirmed
	admit(false)
	successor := h.lead()
	h.until(func() bool { return backlogOf(successor).Seen.CopyTerm == "" })
	admit(true)
	h.until(func() bool { _, gaps := h.read(); return len(gaps) > 0 })
	_, gaps := h.read()
	assert.Equal(t, []schemas.EventsLost{{Service: "scheduler-core", Cause: schemas.LostCopyInterrupted, From: sent, To: gaps[0].To}}, gaps)
}

func TestAGapThatGrowsWhileItIsAnnouncedKeepsTheRest(t *testing.T) {
	var b backlog
	b.lose(gap(schemas.LostOverflow, 2, 0, 1))
	told := b.Gaps[0]
	b.lose(gap(schemas.LostOverflow, 3, 2, 4))
	b.announced(told)
	assert.Equal(t, []schemas.EventsLost{gap(schemas.LostOverflow, 3, 0, 4)}, b.Gaps)
}

func TestPatternsMatchAsInNATS(t *testing.T) {
	for _, pattern := range []string{">", "a", "a.>", "a.*", "*.b", "a.b.>", "a.*.c", "a.b", "a.c", "*"} {
		for _, subject := range []string{"a", "b", "a.b", "a.b.c", "a.c.c"} {
			assert.Equal(t, server.SubjectsCollide(pattern, subject), matches(pattern, subject), "%s and %s", pattern, subject)
		}
	}
}
