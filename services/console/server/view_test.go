package server

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

func TestASilentServiceMakesTheViewStale(t *testing.T) {
	m, seen, now := newMirror(), newReading(0), time.Unix(1e9, 0).UTC()
	pass := func(span time.Duration, kinds ...state.Kind) api.View {
		for range span / time.Second {
			now = now.Add(time.Second)
			for _, kind := range kinds {
				record := state.Record{Kind: kind, Sequence: 1, Value: &state.Heartbeat{}}
				if kind == state.KindWatcherHeartbeat {
					record.Value = &state.WatcherHeartbeat{Synced: true}
				}
				m.take(seen, bus.Delivery{Record: record, Arrived: now, Stored: now})
			}
		}
		return m.read(now, func(*records) {})
	}
	everyone := append([]state.Kind{state.KindWatcherHeartbeat}, state.Heartbeats...)
	assert.False(t, pass(time.Minute, everyone...).Stale)

	stopped := now
	assert.False(t, pass(maxSilence, state.KindWatcherHeartbeat, state.KindCoreHeartbeat).Stale, "a failover is no outage")
	assert.Equal(t, api.View{Stale: true, Reason: "no headroom-accountant or autoscale-signaler is at work", AsOf: stopped},
		pass(time.Second, state.KindWatcherHeartbeat, state.KindCoreHeartbeat))
	assert.False(t, pass(time.Second, everyone...).Stale)

	assert.Equal(t, "the watcher has fallen silent", pass(time.Minute).Reason, "the cause is named, and not those who wait for it")
	assert.False(t, pass(maxSilence, state.KindWatcherHeartbeat).Stale, "they get time to resume")
	assert.True(t, pass(2*time.Second, state.KindWatcherHeartbeat).Stale)
}

// feed plays a stream into a mirror.
type feed struct {
	*mirror
	reading *reading
	now     time.Time
}

func (f *feed) send(records ...state.Record) {
	for _, record := range records {
		record.Sequence = 1
		f.take(f.reading, bus.Delivery{Record: record, AtHead: true, Arrived: f.now, Stored: f.now})
	}
}

// beat returns what an answer would say after the watcher's next heartbeat.
func (f *feed) beat() (view api.View, signals, queued int) {
	f.send(state.Record{Kind: state.KindWatcherHeartbeat, Value: &state.WatcherHeartbeat{Synced: true}})
	view = f.read(f.now, func(r *records) {
		if signals = len(r.signals); r.queues["root"] != nil {
			queued = r.queues["root"].Waiting
		}
	})
	return view, signals, queued
}

func pending(uid string) state.Record {
	return state.Record{Kind: state.KindPod, Key: uid, Value: &cluster.Pod{UID: uid, Name: uid, Managed: true}}
}

func heartbeats() (records []state.Record) {
	for _, kind := range state.Heartbeats {
		records = append(records, state.Record{Kind: kind, Value: &state.Heartbeat{}})
	}
	return records
}

func TestNoOrderOfARebuildShowsFewerPodsThanWait(t *testing.T) {
	const waiting = 4
	for seed := range uint64(200) {
		random, f := rand.New(rand.NewPCG(seed, 0)), feed{mirror: newMirror(), now: noon}
		// The first stream is all that the mirror has known, and the second follows a loss of STATE.
		for _, first := range []bool{true, false} {
			f.reading, f.staleReason = newReading(0), "it is starting"
			rebuilt := append(heartbeats(), state.Record{Kind: state.KindQueue, Key: "root", Value: &state.QueueStatus{Standing: state.Standing{Share: state.Share{Waiting: waiting}}}})
			for i := range waiting {
				uid := fmt.Sprint(i)
				f.send(pending(uid))
				rebuilt = append(rebuilt, signal(uid, "ada"), state.Record{Kind: state.KindAttempt, Key: uid, Value: &state.Attempt{Account: cluster.Account{Queue: "root.a"}}})
			}
			random.Shuffle(len(rebuilt), func(i, j int) { rebuilt[i], rebuilt[j] = rebuilt[j], rebuilt[i] })
			for _, record := range rebuilt {
				view, signals, queued := f.beat()
				require.Equal(t, []bool{true, first}, []bool{view.Stale, view.Partial()}, "seed %d", seed)
				require.True(t, first || signals == waiting && queued == waiting, "seed %d: the last true view is kept", seed)
				f.send(record)
			}
			view, signals, queued := f.beat()
			require.Equal(t, []any{false, waiting, waiting}, []any{view.Stale, signals, queued}, "seed %d", seed)
		}
	}
}

func TestANewReadingIsNeitherFooledByOldHeartbeatsNorHeldByOnePod(t *testing.T) {
	f := feed{mirror: newMirror(), reading: newReading(0), now: noon}
	f.send(append(heartbeats(), pending("never-told"))...)
	f.now = f.now.Add(time.Hour)
	view, _, _ := f.beat()
	assert.Equal(t, "no scheduler-core or headroom-accountant or autoscale-signaler is at work", view.Reason)
	assert.True(t, f.watched, "the console must be reachable to say so")

	for _, stale := range []bool{true, false} {
		f.send(heartbeats()...)
		view, _, _ = f.beat()
		assert.Equal(t, stale, view.Stale)
		f.now = f.now.Add(maxCatchUp)
	}
}
