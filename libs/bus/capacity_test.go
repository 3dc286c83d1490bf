package bus

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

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
