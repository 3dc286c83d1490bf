package service

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// standBy starts the rig behind another leader, and returns the count of the records that it has read.
func (r *rig) standBy() (read func() int) {
	registry := prometheus.NewRegistry()
	r.free, r.runner.busMetrics, r.runner.seesLeader = make(chan struct{}), bus.NewMetrics(registry), func() bool { return true }
	r.start()
	return func() int {
		families, err := registry.Gather()
		require.NoError(r.t, err)
		for _, family := range families {
			if family.GetName() == "tidemark_bus_records_read_total" {
				return int(family.GetMetric()[0].GetCounter().GetValue())
			}
		}
		return -1
	}
}

func TestStandbyTakesOverWithoutReadingAnythingTwice(t *testing.T) {
	t.Parallel()
	r := newCoreRig(t)
	r.publish(pod("old"), pod("ends"))
	r.publish(attempt("old"), attempt("ends"))
	read := r.standBy()
	eventually(t, "it has caught up", r.runner.couldTakeOver)
	r.publish(pod("new"), state.Record{Kind: state.KindPod, Key: "ends"})
	r.publish(attempt("new"), state.Record{Kind: state.KindAttempt, Key: "ends"})
	eventually(t, "it follows, through changes of leader", func() bool { return read() == 8 })
	assert.Empty(t, r.workers)

	close(r.free)
	worker := r.nextWorker()
	r.publish(pod("later"))
	eventually(t, "the term reads on", worker.has("pod/later"))
	assert.Equal(t, []string{"attempt/new", "attempt/old", "pod/later", "pod/new", "pod/old"}, keysOf(worker))
	assert.Equal(t, 9, read())
}

func TestStandbyForgetsWhatAWipeTook(t *testing.T) {
	t.Parallel()
	for name, wipe := range map[string]func(context.Context, jetstream.JetStream) error{
		"deleted": func(ctx context.Context, js jetstream.JetStream) error { return js.DeleteStream(ctx, bus.StateStream) },
		"purged": func(ctx context.Context, js jetstream.JetStream) error {
			stream, err := js.Stream(ctx, bus.StateStream)
			if err != nil {
				return err
			}
			return stream.Purge(ctx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newCoreRig(t)
			r.publish(pod("wiped"))
			r.standBy()
			eventually(t, "it has caught up", r.runner.couldTakeOver)
			require.NoError(t, wipe(t.Context(), r.broker.Client()))
			r.publish(pod("fresh"))
			close(r.free)
			worker := r.nextWorker()
			eventually(t, "the new record arrives", worker.has("pod/fresh"))
			assert.Equal(t, []string{"pod/fresh"}, keysOf(worker))
		})
	}
}

func TestViewThatWasLongBehindIsNotCurrent(t *testing.T) {
	read := newViews(Definition{Name: state.Core, Reads: []state.Kind{state.KindPod}})
	assert.True(t, read.current())
	read.others.leftHead = time.Now().Add(-bus.MaxPause - time.Second)
	read.others.deliver(bus.Delivery{Record: pod("a")})
	assert.False(t, read.current())
	read.others.deliver(bus.Delivery{AtHead: true})
	assert.True(t, read.current())
}

type preparedSpy struct{ ready, closed atomic.Bool }

func (p *preparedSpy) Ready() bool { return p.ready.Load() }
func (p *preparedSpy) Close()      { p.closed.Store(true) }

func TestOnlyTheFirstTermGetsWhatWasPrepared(t *testing.T) {
	t.Parallel()
	prepared := new(preparedSpy)
	r := newRig(t, Definition{
		Name: state.Watcher, ReadsKubernetes: true, Inherit: []state.Kind{state.KindPod},
		Prepare: func(context.Context, *kube.Client, string, *slog.Logger) Prepared { return prepared },
	})
	r.publish(pod("a"))
	read := r.standBy()
	eventually(t, "it has read the stream", func() bool { return read() == 1 })
	assert.False(t, r.runner.couldTakeOver())
	prepared.ready.Store(true)
	eventually(t, "it is ready", r.runner.couldTakeOver)

	close(r.free)
	first := r.nextWorker()
	assert.Same(t, prepared, first.term.Prepared)
	assert.Len(t, first.term.TakeInherited(), 1)
	first.term.Fail(errors.New("doubt"))
	assert.Nil(t, r.nextWorker().term.Prepared)
	assert.True(t, prepared.closed.Load())
}

// followerSpy notes what it is fed, and panics once at a pod of that name.
type followerSpy struct {
	keys     []string
	followed int
	panicked *atomic.Bool
}

func (f *followerSpy) Follow(time.Time) { f.followed = len(f.keys) }

func (f *followerSpy) Apply(record state.Record) error {
	if record.Key == "panics" && !f.panicked.Swap(true) {
		panic("bug")
	}
	f.keys = append(f.keys, record.Key)
	return nil
}

func TestWorkerIsFedOnlyWhatItsFollowerWasNot(t *testing.T) {
	t.Parallel()
	var panicked atomic.Bool
	r := newRig(t, Definition{
		Name: state.Core, Reads: []state.Kind{state.KindPod, state.KindAttempt},
		NewFollower: func() Follower { return &followerSpy{panicked: &panicked} },
	})
	r.publish(attempt("own"))
	r.publish(pod("first"), pod("panics"), heartbeat(true))
	r.standBy()
	eventually(t, "it has caught up", r.runner.couldTakeOver)
	close(r.free)
	worker := r.nextWorker()
	r.publish(pod("later"))
	eventually(t, "the term reads on", worker.has("pod/later"))
	assert.Equal(t, []string{"attempt/own", "pod/later"}, keysOf(worker))
	assert.Equal(t, &followerSpy{keys: []string{"first", "panics", state.Only}, followed: 3, panicked: &panicked}, worker.term.Follower)
}
