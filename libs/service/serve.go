package service

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// flushTimeout bounds how long a term's last events can delay the release of the Lease.
const flushTimeout = 5 * time.Second

// serve runs one term, and returns why it ended.
func (r *runner) serve(ctx context.Context, conn *bus.Conn, lease leadership, read *views, prepared Prepared) error {
	session, err := conn.Open(ctx, r.busOptions())
	if err != nil {
		return err
	}
	defer session.Close()
	r.terms.Inc()
	r.health.set(statusReplaying)
	defer r.health.setClocks(time.Time{}, time.Time{})

	term := &Term{
		Log: r.log, Kube: r.kube, Namespace: r.options.Namespace, Ledger: r.options.Ledger,
		Settles: lease.Settles(), Prepared: prepared, Epoch: session.Epoch(),
		store: r.asks, session: session, lease: lease, askField: r.definition.AskField, wake: make(chan struct{}, 1),
		readsKubernetes: r.definition.ReadsKubernetes, writes: r.writes,
	}
	term.ctx, term.end = context.WithCancelCause(ctx)
	defer term.end(nil)
	context.AfterFunc(session.Context(), func() { term.end(context.Cause(session.Context())) })
	if term.askField != "" {
		term.asks = r.asks.Writer(session.Context(), string(term.askField))
	}

	// Only now that the fence stands would a later wipe end the term.
	if read.origin != nil && (!read.current() || conn.CheckOrigin(term.ctx, *read.origin) != nil) {
		read = newViews(r.definition)
	}
	term.Follower, term.members, term.Tracer = read.others.follower, read.others.members, r.tracer.Knowing(read.others.members)
	defer r.watchOver(term)()

	var worker Worker
	term.end(r.guard(func() error {
		// The worker starts only now, or it could overwrite a record before that was read.
		own, err := r.inherit(term, read)
		if err != nil {
			return err
		}
		started, err := r.start(term.ctx, term)
		if err != nil {
			return fmt.Errorf("starting the worker: %w", err)
		}
		worker = started
		if restorer, restores := worker.(Restorer); restores && term.LastAtWork == 0 {
			r.restore(term, restorer, own)
		}
		for _, record := range own {
			worker.Apply(record)
		}
		return newLoop(r, term, worker).run(read.others)
	}))

	r.health.set(statusStopping)
	if worker != nil {
		_ = r.guard(func() error { worker.Close(); return nil })
	}
	r.flush(session)
	return context.Cause(term.ctx)
}

// inherit reads what earlier terms left, and returns the records that the worker is to be fed.
func (r *runner) inherit(term *Term, read *views) (own []state.Record, err error) {
	for _, v := range []*view{read.own, read.inherited} {
		if err := term.session.Replay(term.ctx, v.rest, v.take); err != nil {
			return nil, err
		}
	}
	for _, record := range read.inherited.drain() {
		term.inherited = append(term.inherited, *record.Value.(*Inherited))
	}
	return slices.DeleteFunc(read.own.drain(), func(record state.Record) bool {
		if slices.Contains(state.Heartbeats, record.Kind) {
			term.LastAtWork = record.Sequence
		}
		term.mirror(record)
		return !slices.Contains(r.definition.Reads, record.Kind)
	}), nil
}

func (r *runner) busOptions() bus.Options {
	return bus.Options{Publisher: r.definition.Name, Replicas: r.options.NATSReplicas, Log: r.log, Metrics: r.busMetrics, Memory: &r.busMemory}
}

func (r *runner) flush(session *bus.Session) {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := session.Flush(ctx); errors.Is(err, context.DeadlineExceeded) && session.Context().Err() == nil {
		r.log.Warn("the term ended before NATS had taken all of its events")
	}
}

// guard turns a worker's panic into an error, so that it ends one term and not every service.
func (r *runner) guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the worker panicked: %v", cause)
			if r.lastPanic != err.Error() {
				r.lastPanic = err.Error()
				r.log.Error("the worker panicked", "panic", cause, "stack", string(debug.Stack()))
			}
		}
	}()
	return work()
}
