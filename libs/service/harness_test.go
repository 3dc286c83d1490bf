package service

import (
	"bytes"
	"context"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/bustest"
	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const patience = 30 * time.Second

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 2*time.Millisecond, what)
}

// spy is a worker that remembers what it was fed. Its hooks are set through onLoop.
type spy struct {
	term    *Term
	view    map[string]state.Record
	steps   atomic.Int64
	closed  atomic.Bool
	ready   *atomic.Bool
	onStep  func(now time.Time) time.Time
	onClose func()
}

func (s *spy) Apply(record state.Record) { s.view[string(record.Kind)+"/"+record.Key] = record }

func (s *spy) Step(now time.Time) (next time.Time) {
	s.steps.Add(1)
	if s.onStep != nil {
		return s.onStep(now)
	}
	return time.Time{}
}

func (s *spy) Ready() bool { return s.ready.Load() }

func (s *spy) Close() {
	if s.onClose != nil {
		s.onClose()
	}
	s.closed.Store(true)
}

// onLoop runs f on the worker's goroutine, and returns after the Step that follows has had its chance.
func (s *spy) onLoop(f func()) {
	done := make(chan struct{})
	s.term.Post(func() {
		f()
		s.term.Post(func() { close(done) })
	})
	select {
	case <-done:
	case <-s.term.ctx.Done():
	}
}

func (s *spy) snapshot() (view map[string]state.Record) {
	s.onLoop(func() { view = maps.Clone(s.view) })
	return view
}

func (s *spy) has(key string) func() bool {
	return func() bool { return s.snapshot()[key].Kind != "" }
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}

type fakeLease struct {
	valid, warned, abandoned atomic.Bool
	abandon                  atomic.Pointer[context.CancelFunc]
}

func (l *fakeLease) Valid() bool        { return l.valid.Load() }
func (l *fakeLease) Settles() time.Time { return time.Time{} }
func (l *fakeLease) MayBePatient() bool { return l.warned.Load() }

func (l *fakeLease) Abandon() {
	l.abandoned.Store(true)
	(*l.abandon.Load())()
}

// rig runs one service on a real NATS server, with a Lease that the test controls.
type rig struct {
	t       *testing.T
	broker  *bustest.Server
	runner  *runner
	logs    logBuffer
	workers chan *spy
	lease   fakeLease
	ready   atomic.Bool
	// free is closed unless another replica leads.
	free      chan struct{}
	onRelease func()
	stop      func()
}

func newRig(t *testing.T, definition Definition) *rig {
	r := &rig{t: t, broker: bustest.Start(t), workers: make(chan *spy, 100), onRelease: func() {}, free: make(chan struct{})}
	close(r.free)
	r.lease.valid.Store(true)
	r.ready.Store(true)
	definition.New = func(prometheus.Registerer) StartFunc {
		return func(_ context.Context, term *Term) (Worker, error) {
			worker := &spy{term: term, view: map[string]state.Record{}, ready: &r.ready}
			r.workers <- worker
			return worker, nil
		}
	}
	r.runner = newRunner(definition, Options{
		NATS: bus.Server{URL: strings.Replace(r.broker.ClientURL(), "//", "//ada:s3cret@", 1)}, NATSReplicas: 1,
		Log: slog.New(slog.NewTextHandler(&r.logs, nil)),
	}, prometheus.NewRegistry())
	r.runner.freshFor, r.runner.asks = time.Hour, new(askstore.Memory)
	r.runner.campaign = func(ctx context.Context, lead func(context.Context, leadership)) {
		select {
		case <-ctx.Done():
			return
		case <-r.free:
		}
		ctx, abandon := context.WithCancel(ctx)
		defer abandon()
		r.lease.abandon.Store(&abandon)
		lead(ctx, &r.lease)
		r.onRelease()
	}
	return r
}

func newCoreRig(t *testing.T) *rig {
	return newRig(t, Definition{Name: state.Core, AskField: state.KindAttempt, Reads: []state.Kind{state.KindPod, state.KindAttempt}})
}

func (r *rig) start() *rig {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.runner.run(ctx) })
	r.stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(r.stop)
	return r
}

func (r *rig) nextWorker() *spy {
	select {
	case worker := <-r.workers:
		return worker
	case <-time.After(patience):
		require.FailNow(r.t, "no term began")
		return nil
	}
}

func (r *rig) awaitStatus(want status) {
	r.t.Helper()
	eventually(r.t, string(want), func() bool {
		_, now := r.runner.health.ready(false)
		return now == string(want)
	})
}

// publish stores records as a new session of their publisher.
func (r *rig) publish(records ...state.Record) {
	conn, err := bus.Dial(bus.Server{URL: r.broker.ClientURL()}, "test")
	require.NoError(r.t, err)
	defer conn.Close()
	session, err := conn.Open(r.t.Context(), bus.Options{
		Publisher: records[0].Kind.Publisher(), Replicas: 1,
		Log: slog.New(slog.DiscardHandler), Metrics: bus.NewMetrics(prometheus.NewRegistry()),
	})
	require.NoError(r.t, err)
	defer session.Close()
	session.Publish(records...)
	require.NoError(r.t, session.Flush(r.t.Context()))
}

func pod(uid string) state.Record {
	return state.Record{Kind: state.KindPod, Key: uid, Value: &cluster.Pod{UID: uid}}
}

func attempt(uid string) state.Record {
	return state.Record{Kind: state.KindAttempt, Key: uid, Value: &state.Attempt{ID: 1}}
}

func heartbeat(synced bool) state.Record {
	return state.Record{Kind: state.KindWatcherHeartbeat, Key: state.Only, Value: &state.WatcherHeartbeat{Synced: synced}}
}

func withFirstStep(start StartFunc, first func(*spy)) StartFunc {
	return func(ctx context.Context, term *Term) (Worker, error) {
		started, err := start(ctx, term)
		worker := started.(*spy)
		worker.onStep = func(time.Time) time.Time {
			worker.onStep = nil
			first(worker)
			return time.Time{}
		}
		return worker, err
	}
}
