package server

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

func TestASilentServiceMakesTheViewStale(t *testing.T) {
	m, seen, now := newMirror(), newRecords(), time.Unix(1e9, 0).UTC()
	pass := func(span time.Duration, kinds ...state.Kind) api.View {
		for range span / time.Second {
			now = now.Add(time.Second)
			for _, kind := range kinds {
				record := state.Record{Kind: kind, Sequence: 1, Value: &state.Heartbeat{}}
				if kind == state.KindWatcherHeartbeat {
					record.Value = &state.WatcherHeartbeat{Synced: true}
				}
				m.take(seen, bus.Delivery{Record: record, Arrived: now}, 0)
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
