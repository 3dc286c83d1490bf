package bus

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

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
