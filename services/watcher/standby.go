package watcher

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// standby keeps watches of its own, so that its first term need not list a large cluster.
type standby struct {
	heartbeat *heartbeat
	shadows   map[state.Kind]*shadow
	endings   *endings
}

// nowhere is a standby's stream.
type nowhere struct{}

func (nowhere) Publish(...state.Record)         {}
func (nowhere) Drain(ctx context.Context) error { return ctx.Err() }

func newStandby(ctx context.Context, client *kube.Client, namespace string, log *slog.Logger) service.Prepared {
	env := environment{log: log.With("standby", true), metrics: newMetrics(prometheus.NewRegistry())}
	s := &standby{heartbeat: newHeartbeat(nowhere{}, time.Now), shadows: map[state.Kind]*shadow{}, endings: newEndings(nowhere{}, namespace, client.Now, nil)}
	for _, kind := range requiredKinds(client, namespace) {
		// A term reviews every namespace against the configuration, so it lists those itself.
		if kind.record != state.KindNamespace {
			s.shadows[kind.record] = newShadow(env, kind, s.heartbeat)
		}
	}
	pods := s.shadows[state.KindPod]
	pods.feed.sink = s.endings.before(ctx, pods)
	for _, shadow := range s.shadows {
		shadow.stop = spawn(ctx, shadow.feed.run)
	}
	// Only these two grow with the cluster. The standby is ready without them, and its term then lists them if it can.
	for _, kind := range deviceKinds(client) {
		if kind.record == state.KindResourceClaim || kind.record == state.KindResourceSlice {
			shadow := newShadow(env, kind, newHeartbeat(nowhere{}, time.Now))
			shadow.stop, s.shadows[kind.record] = spawn(ctx, shadow.runOnceReadable), shadow
		}
	}
	return s
}

func (s *standby) Ready() bool { return s.heartbeat.synced() }

func (s *standby) Close() {
	for _, shadow := range s.shadows {
		shadow.stop()
	}
}

// shadowOf returns nil if there was no standby, or it did not watch the kind.
func (s *standby) shadowOf(kind state.Kind) *shadow {
	if s == nil {
		return nil
	}
	return s.shadows[kind]
}
