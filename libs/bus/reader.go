package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// prefetch bounds what is on the wire, and again what is decoded but not taken.
	prefetch = 1024
	// maxLag leaves a wide margin before a tombstone could expire unread.
	maxLag = tombstoneTTL / 2
	// headCheckInterval is how often a reader that seems behind, but gets nothing, asks the server.
	headCheckInterval = 500 * time.Millisecond
)

var errLagging = errors.New("the reader is so far behind STATE that it could miss a deletion")

// Delivery is one step through the stream.
type Delivery struct {
	// Record has no Kind if there is nothing to apply, and the step only says where the reader is.
	Record state.Record
	// AtHead is true if the stream had nothing later for this reader.
	AtHead bool
	// Arrived is by the local clock. Stored is by that of NATS, so it compares only with another Stored.
	Arrived, Stored time.Time
}

// Selection says what to read.
type Selection struct {
	Kinds []state.Kind
	// Encoded leaves each value Encoded. An undecodable record then has empty data, so that its
	// publisher still replaces or deletes it.
	Encoded bool
	// After passes over the records up to this sequence.
	After uint64
}

// Follow delivers the standing records of the kinds and then every change, in the stream's order,
// until the session ends. The channel is never closed.
func (s *Session) Follow(ctx context.Context, selection Selection) (<-chan Delivery, error) {
	r, err := s.newReader(ctx, selection)
	if err != nil {
		return nil, err
	}
	s.workers.Go(func() { s.fail(r.run(s.ctx)) })
	return r.deliveries, nil
}

// Replay visits the standing records of the kinds, tombstones included. Called for a publisher's
// own kinds before it publishes, it gives exactly what earlier sessions left.
func (s *Session) Replay(ctx context.Context, selection Selection, visit func(state.Record)) error {
	r, err := s.newReader(ctx, selection)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	failed := make(chan error, 1)
	s.workers.Go(func() { failed <- r.run(ctx) })
	for {
		select {
		case delivery := <-r.deliveries:
			if delivery.Record.Kind != "" {
				visit(delivery.Record)
			}
			if delivery.AtHead {
				return nil
			}
		case err := <-failed:
			return err
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
	}
}

// reader is an ordered consumer that fails at a gap. The client library's starts over instead,
// and would then skip records in silence if the stream had been recreated.
type reader struct {
	session      *Session
	fenceSubject string
	raw          bool
	deliveries   chan Delivery
	// consumer is nil if no kind is read.
	consumer jetstream.Consumer

	mu        sync.Mutex
	codec     decoder
	delivered uint64
	// pastFence is true once the session's fence, or something later, has come. Before that, the
	// consumer may be on a replica that lags, whose head is not the stream's.
	pastFence bool
	atHead    bool
	// headSeen is when the reader was last known to be at the head.
	headSeen time.Time
}

func (s *Session) newReader(ctx context.Context, selection Selection) (*reader, error) {
	r := &reader{session: s, fenceSubject: leaderSubject(s.options.Publisher), raw: selection.Encoded, deliveries: make(chan Delivery, prefetch), headSeen: time.Now()}
	r.pastFence = s.epoch == 0 // a Follower has none
	var filters []string
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(selection.Kinds))) {
		if kind.Publisher() == "" {
			return nil, fmt.Errorf("unknown kind %q", kind)
		}
		filters = append(filters, kindPrefix(kind)+"*")
	}
	if len(filters) == 0 {
		r.deliveries <- Delivery{AtHead: true, Arrived: time.Now()}
		return r, nil
	}
	config := jetstream.ConsumerConfig{
		Description: string(s.options.Publisher), FilterSubjects: append(filters, r.fenceSubject), AckPolicy: jetstream.AckNonePolicy,
		MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
	}
	if selection.After > 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, selection.After+1
	}
	var err error
	r.consumer, err = s.stream.CreateConsumer(ctx, config)
	if err != nil {
		return nil, r.failure(err)
	}
	return r, nil
}

// run reads until the context ends or a record may have been missed, and says which.
func (r *reader) run(ctx context.Context) error {
	if r.consumer == nil {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	defer r.deleteConsumer()
	// Pulling again from the same consumer is safe, since a gap in its deliveries would still show.
	return retryUnrouted(ctx, func() error { return r.consume(ctx) })
}

func (r *reader) consume(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	consuming, err := r.consumer.Consume(func(msg jetstream.Msg) {
		if err := r.receive(ctx, msg); err != nil {
			fail(r.failure(err))
		}
	},
		jetstream.PullMaxMessages(prefetch), jetstream.PullExpiry(30*time.Second), jetstream.PullHeartbeat(requestTimeout/2),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { fail(r.failure(err)) }),
	)
	if err != nil {
		return r.failure(err)
	}
	defer consuming.Stop()
	var before uint64
	err = wait.PollUntilContextCancel(ctx, headCheckInterval, false, func(ctx context.Context) (_ bool, err error) {
		before, err = r.checkHead(ctx, before)
		return false, err
	})
	fail(r.failure(err)) // An earlier cause stands.
	return context.Cause(ctx)
}

func (r *reader) receive(ctx context.Context, msg jetstream.Msg) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if meta.Sequence.Consumer != r.delivered+1 {
		return errors.New("a delivery was lost")
	}
	now := time.Now()
	if now.Sub(r.headSeen) > maxLag {
		return errLagging
	}
	r.delivered++
	r.pastFence = r.pastFence || meta.Sequence.Stream >= r.session.epoch
	return r.deliver(ctx, Delivery{Record: r.decode(msg, meta.Sequence.Stream), Arrived: now, Stored: meta.Timestamp}, meta.NumPending)
}

func (r *reader) decode(msg jetstream.Msg, sequence uint64) state.Record {
	if msg.Subject() == r.fenceSubject {
		return state.Record{}
	}
	metrics := r.session.options.Metrics
	kind, key, err := parseSubject(msg.Subject())
	record := state.Record{Kind: kind, Key: key, Sequence: sequence}
	if err == nil {
		record.Value, err = r.codec.record(kind, msg.Data(), r.raw)
	}
	if err == nil {
		metrics.read.Inc()
		record.ShareKey()
		return record
	}
	metrics.undecodable.Inc()
	r.session.skipLog.Do(func() {
		r.session.options.Log.Warn("skipping an undecodable event", "subject", msg.Subject(), "sequence", sequence, "error", err)
	})
	if r.raw && kind != "" {
		record.Value = Encoded{}
		return record
	}
	return state.Record{}
}

func (r *reader) deliver(ctx context.Context, delivery Delivery, pending uint64) error {
	r.atHead = pending == 0 && r.pastFence
	if delivery.AtHead = r.atHead; r.atHead {
		r.headSeen = delivery.Arrived
	}
	r.session.options.Metrics.lag.Set(float64(pending))
	select {
	case r.deliveries <- delivery:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// checkHead handles a quiet stream, given the count of deliveries at the last check. The record
// that a delivery said was pending may expire unsent, and then nothing else would say "at the head".
func (r *reader) checkHead(ctx context.Context, before uint64) (uint64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case time.Since(r.headSeen) > maxLag:
		return 0, errLagging
	case r.atHead:
		r.headSeen = time.Now()
	case r.delivered == before:
		info, err := r.consumer.Info(ctx)
		if err != nil {
			return 0, err
		}
		if info.NumPending == 0 && info.Delivered.Consumer == r.delivered {
			return r.delivered, r.deliver(ctx, Delivery{Arrived: time.Now()}, 0)
		}
	}
	return r.delivered, nil
}

// deleteConsumer is a courtesy: the server drops an unused consumer after a minute.
func (r *reader) deleteConsumer() {
	ctx, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	_ = r.session.stream.DeleteConsumer(ctx, r.consumer.CachedInfo().Name)
}

func (r *reader) failure(err error) error {
	return fmt.Errorf("reading NATS stream %s: %w", StateStream, r.session.conn.explain(err))
}
