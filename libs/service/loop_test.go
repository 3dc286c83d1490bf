package service

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func keysOf(worker *spy) []string { return slices.Sorted(maps.Keys(worker.snapshot())) }

func TestEmptyStreamIsNotAnEmptyCluster(t *testing.T) {
	t.Parallel()
	r := newCoreRig(t).start()
	worker := r.nextWorker()
	r.awaitStatus(statusStale)
	r.publish(heartbeat(false), pod("listed-first"))
	eventually(t, "the pod arrives", worker.has("pod/listed-first"))
	assert.Zero(t, worker.steps.Load())
	assert.False(t, worker.term.MayWrite())

	r.publish(heartbeat(true))
	r.awaitStatus(statusWorking)
	assert.Positive(t, worker.steps.Load())
	assert.True(t, worker.term.MayWrite())
	assert.Equal(t, []string{"pod/listed-first"}, keysOf(worker), "heartbeats are fed only on request")
}

func TestHeartbeatFromBeforeTheFenceIsNotBelieved(t *testing.T) {
	t.Parallel()
	r := newRig(t, Definition{Name: state.Core, Reads: []state.Kind{state.KindWatcherHeartbeat}})
	r.publish(heartbeat(true))
	worker := r.start().nextWorker()
	r.awaitStatus(statusStale)
	assert.Equal(t, []string{"marker/current"}, keysOf(worker))
	assert.Zero(t, worker.steps.Load())
}

func TestFirstStepSeesTheWholeReplay(t *testing.T) {
	t.Parallel()
	r := newRig(t, Definition{Name: state.Watcher, ReadsKubernetes: true, Reads: []state.Kind{state.KindAttempt}})
	var records []state.Record
	for i := range 3 * maxApplied {
		records = append(records, attempt(strconv.Itoa(i)))
	}
	r.publish(records...)
	seen := make(chan int, 1)
	r.runner.start = withFirstStep(r.runner.start, func(worker *spy) { seen <- len(worker.view) })
	r.start()
	assert.Equal(t, len(records), <-seen)
}

func TestWritesStopWhileInDoubt(t *testing.T) {
	t.Parallel()
	for name, doubt := range map[string]struct {
		cause func(*rig, *spy)
		want  status
	}{
		"watcher is listing": {func(r *rig, _ *spy) { r.publish(heartbeat(false)) }, statusStale},
		"Lease is late":      {func(r *rig, _ *spy) { r.lease.valid.Store(false) }, statusLeaseLate},
		"watcher is silent": {func(r *rig, worker *spy) {
			worker.onLoop(func() { r.runner.freshFor = 50 * time.Millisecond })
			r.publish(heartbeat(true))
		}, statusStale},
	} {
		t.Run(name, func(t *testing.T) {
			r := newCoreRig(t).start()
			worker := r.nextWorker()
			r.publish(heartbeat(true))
			r.awaitStatus(statusWorking)
			doubt.cause(r, worker)
			r.awaitStatus(doubt.want)
			before := worker.steps.Load()
			r.publish(pod("a"))
			eventually(t, "records are still applied", worker.has("pod/a"))
			assert.False(t, worker.term.MayWrite())
			assert.Equal(t, before, worker.steps.Load())

			worker.onLoop(func() { r.runner.freshFor = time.Hour })
			r.lease.valid.Store(true)
			r.publish(heartbeat(true))
			eventually(t, "steps resume", func() bool { return worker.steps.Load() > before })
			assert.False(t, worker.closed.Load())
		})
	}
}

func TestStepRunsWhenAskedAndNotOtherwise(t *testing.T) {
	t.Parallel()
	r := newRig(t, Definition{Name: state.Watcher, ReadsKubernetes: true}).start()
	worker := r.nextWorker()
	r.awaitStatus(statusWorking)
	time.Sleep(2 * maxStepDelay)
	assert.EqualValues(t, 1, worker.steps.Load())

	due, woken := time.Now().Add(30*time.Millisecond), make(chan struct{})
	repeats := 0
	worker.onLoop(func() {
		worker.onStep = func(now time.Time) time.Time {
			repeats++
			if repeats < 1000 {
				return now
			}
			if now.Before(due) {
				return due
			}
			worker.onStep = nil
			close(woken)
			return time.Time{}
		}
	})
	select {
	case <-woken:
	case <-time.After(patience):
		t.Fatal("the Step that was asked for never came")
	}
}

func TestEveryDoubtStartsANewTermOnAnEmptyView(t *testing.T) {
	t.Parallel()
	for name, doubt := range map[string]struct {
		cause     func(*rig, *spy)
		surviving []string
	}{
		"stream deleted": {cause: func(r *rig, _ *spy) {
			require.NoError(r.t, r.broker.Client().DeleteStream(r.t.Context(), bus.StateStream))
		}},
		"stream purged": {cause: func(r *rig, _ *spy) {
			stream, err := r.broker.Client().Stream(r.t.Context(), bus.StateStream)
			require.NoError(r.t, err)
			require.NoError(r.t, stream.Purge(r.t.Context()))
		}},
		"server restarted": {cause: func(r *rig, _ *spy) { r.broker.Stop(); r.broker.Resume() }},
		"fenced": {func(r *rig, _ *spy) {
			r.lease.valid.Store(false) // or the next term could fence off the rival before it has published
			r.publish(attempt("rival"))
			r.lease.valid.Store(true)
		}, []string{"attempt/rival", "pod/old"}},
		"worker panicked": {func(_ *rig, w *spy) { w.term.Post(func() { panic("bug") }) }, []string{"pod/old"}},
		"worker failed":   {func(_ *rig, w *spy) { w.term.Fail(errors.New("doubt")) }, []string{"pod/old"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newCoreRig(t).start()
			first := r.nextWorker()
			r.publish(pod("old"), heartbeat(true))
			r.awaitStatus(statusWorking)
			doubt.cause(r, first)
			second := r.nextWorker()
			assert.True(t, first.closed.Load())
			assert.False(t, first.term.MayWrite())
			assert.Greater(t, second.term.Epoch, first.term.Epoch)
			r.awaitStatus(statusStale)
			assert.Equal(t, doubt.surviving, keysOf(second))
			r.publish(heartbeat(true))
			r.awaitStatus(statusWorking)
		})
	}
}

func TestOwnRecordsAreAdoptedMirroredAndNotEchoed(t *testing.T) {
	t.Parallel()
	r := newCoreRig(t)
	stored := func(uid string) bool {
		fields, err := r.runner.asks.Get(t.Context(), uid)
		return err == nil && fields["attempt"] != nil
	}
	r.publish(attempt("inherited"))
	worker := r.start().nextWorker()
	worker.term.Publish(attempt("new"))
	require.NoError(t, worker.term.session.Flush(t.Context()))
	r.publish(pod("later"))
	eventually(t, "the later record arrives", worker.has("pod/later"))
	assert.Equal(t, []string{"attempt/inherited", "pod/later"}, keysOf(worker))
	eventually(t, "both are in the store", func() bool { return stored("inherited") && stored("new") })
	worker.term.Publish(state.Record{Kind: state.KindAttempt, Key: "new", Value: (*state.Attempt)(nil)})
	eventually(t, "the deleted one leaves the store", func() bool { return !stored("new") })
}

func TestWatcherInheritsDigests(t *testing.T) {
	t.Parallel()
	r := newRig(t, Definition{Name: state.Watcher, ReadsKubernetes: true, Inherit: []state.Kind{state.KindPod}, Note: func(_ state.Kind, data bus.Encoded) any { return len(data) }})
	r.publish(pod("kept"), pod("gone"), state.Record{Kind: state.KindPod, Key: "gone"})
	_, err := r.broker.Client().Publish(t.Context(), "tidemark.state.watcher.pod.damaged", []byte("?"))
	require.NoError(t, err)
	data, err := bus.Encode(pod("kept").Value)
	require.NoError(t, err)
	assert.Equal(t, []Inherited{
		{Kind: state.KindPod, Key: "kept", Digest: data.Digest(), Note: len(data)}, {Kind: state.KindPod, Key: "damaged"},
	}, r.start().nextWorker().term.TakeInherited())
}

func TestShutdownFlushesBeforeReleasingTheLease(t *testing.T) {
	t.Parallel()
	r := newCoreRig(t)
	stored := errors.New("the Lease was not released")
	r.onRelease = func() {
		stream, err := r.broker.Client().Stream(t.Context(), bus.StateStream)
		stored = err
		if err == nil {
			_, stored = stream.GetLastMsgForSubject(t.Context(), "tidemark.state.scheduler-core.attempt.299")
		}
	}
	worker := r.start().nextWorker()
	worker.onLoop(func() {
		worker.onClose = func() {
			for i := range 300 {
				worker.term.Publish(attempt(strconv.Itoa(i)))
			}
		}
	})
	r.stop()
	assert.NoError(t, stored)
}

func TestOutageIsLoggedOnceWithoutCredentials(t *testing.T) {
	t.Parallel()
	r := newRig(t, Definition{Name: state.Watcher, ReadsKubernetes: true})
	r.broker.Stop()
	r.start()
	eventually(t, "the outage is logged", func() bool { return r.logs.count("cannot connect to NATS (127.0.0.1:") > 0 })
	time.Sleep(300 * time.Millisecond) // Room for further attempts.
	r.broker.Resume()
	r.awaitStatus(statusWorking)
	assert.Equal(t, 1, r.logs.count("cannot connect to NATS"))
	assert.Equal(t, 1, r.logs.count("connected to NATS"))
	assert.Zero(t, r.logs.count("s3cret"))
}
