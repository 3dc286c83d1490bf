package consumer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/propagation"

	"github.com/tidemark-dev/tidemark/internal/natswatch"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	// batchSize is all that the server ever has in flight to a reader, however slow that is.
	batchSize = 128
	fetchWait = 2 * time.Second
	// ackWait is how long the event of a durable reader that died waits for the next one.
	ackWait = 10 * time.Second
	// abandonAfter is when the server forgets a reader that is not durable. It then starts afresh.
	abandonAfter  = time.Minute
	deleteTimeout = time.Second
)

var errLost = errors.New("an event was lost on the way")

// reader is one subscription. The client's ordered consumer cannot stand in for it: that is never
// durable, and skips the start of a recreated stream.
//
// No connection mends itself: after any failure the reader dials again
// and reopens its position, so a recovery takes the same path as a start.
type reader struct {
	url      string
	options  Options
	handler  Handler
	subjects []string
	inOutage bool

	// next is the sequence to go on from, in the stream that was created at that time.
	next    uint64
	created time.Time
}

func (r *reader) dial() (*nats.Conn, error) {
	// The client's own complaint would quote the URL, with its password.
	for part := range strings.SplitSeq(r.url, ",") {
		part = strings.TrimSpace(part)
		if !strings.Contains(part, "://") {
			part = "nats://" + part
		}
		if u, err := url.Parse(part); err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return nil, errors.New("the URL of NATS: want nats://[USER:PASSWORD@]HOST[:PORT], with USER and PASSWORD percent-encoded")
		}
	}
	options := append([]nats.Option{
		nats.Name("tidemark-consumer"),
		// The default prints to stderr. Whatever matters also fails a request.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}, r.options.NATS...)
	conn, err := nats.Connect(r.url, append(natswatch.Options(options...), nats.NoReconnect(), nats.RetryOnFailedConnect(false))...)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS: %w", err)
	}
	return conn, nil
}

// read uses up one connection. It returns nil only when it has caught up and is not to follow.
func (r *reader) read(ctx context.Context, conn *nats.Conn, follow bool) error {
	defer conn.Close()
	err := r.readStream(ctx, conn, follow)
	switch last := conn.LastError(); {
	case err == nil || ctx.Err() != nil:
		return err
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return fmt.Errorf("NATS has no stream %s: Tidemark creates it when it starts", schemas.Stream)
	case errors.Is(last, nats.ErrPermissionViolation):
		// NATS leaves a forbidden request unanswered, and reports it on the side.
		err = last
	case conn.IsClosed():
		return errors.New("lost the connection to NATS")
	}
	return fmt.Errorf("NATS stream %s: %w", schemas.Stream, err)
}

func (r *reader) readStream(ctx context.Context, conn *nats.Conn, follow bool) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	stream, err := js.Stream(ctx, schemas.Stream)
	if err != nil {
		return err
	}
	position, err := r.open(ctx, stream)
	if err != nil {
		return err
	}
	r.inOutage = false
	info, end, size := position.CachedInfo(), stream.CachedInfo().State.LastSeq, 1
	if r.options.Durable == "" {
		size = batchSize
		defer deletePosition(ctx, stream, info.Name)
	}
	var received uint64
	for follow || info.NumPending > 0 || info.NumAckPending > 0 {
		batch, err := position.Fetch(size, jetstream.FetchMaxWait(fetchWait))
		if err != nil {
			return err
		}
		before := received
		for message := range until(ctx, batch.Messages()) {
			meta, err := message.Metadata()
			if err != nil {
				return err
			}
			received++
			if r.options.Durable == "" && meta.Sequence.Consumer != received {
				return errLost
			}
			if err := r.handle(ctx, message, meta.Sequence.Stream); err != nil {
				return err
			}
			r.next = meta.Sequence.Stream + 1
			if !follow && (meta.NumPending == 0 || r.next > end) {
				return nil
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := batch.Error(); err != nil {
			return err
		}
		if received > before {
			continue
		}
		// Silence may also mean that the position, or its stream, is gone.
		if info, err = position.Info(ctx); err != nil {
			return err
		}
		if r.options.Durable == "" && info.Delivered.Consumer > received {
			return errLost
		}
	}
	return nil
}

// open finds or creates the JetStream consumer that holds the position.
func (r *reader) open(ctx context.Context, stream jetstream.Stream) (jetstream.Consumer, error) {
	config := jetstream.ConsumerConfig{FilterSubjects: r.subjects}
	if !r.options.Since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &r.options.Since
	}
	if r.options.Durable != "" {
		// One event at a time keeps the order, also across a crash and among replicas.
		config.Durable, config.MaxAckPending, config.AckWait = r.options.Durable, 1, ackWait
		if existing, err := stream.Consumer(ctx, config.Durable); err == nil {
			was := existing.CachedInfo().Config
			config.DeliverPolicy, config.OptStartTime, config.OptStartSeq = was.DeliverPolicy, was.OptStartTime, was.OptStartSeq
			config.Metadata = was.Metadata
		} else if !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil, err
		}
		return stream.CreateOrUpdateConsumer(ctx, config)
	}
	if created := stream.CachedInfo().Created; !created.Equal(r.created) {
		r.created, r.next = created, 0
	}
	if r.next > 0 {
		config.DeliverPolicy, config.OptStartTime, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, nil, r.next
	}
	config.AckPolicy, config.InactiveThreshold, config.MemoryStorage, config.Replicas = jetstream.AckNonePolicy, abandonAfter, true, 1
	return stream.CreateConsumer(ctx, config)
}

// handle delivers a message and, for a durable reader, tells the server how that went.
func (r *reader) handle(ctx context.Context, message jetstream.Msg, sequence uint64) error {
	if r.options.Durable == "" {
		if !r.deliver(ctx, message.Data(), sequence) {
			return ctx.Err()
		}
		return nil
	}
	// The outcome is reported even if the context ends meanwhile.
	handling, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	go func() {
		for pause(handling, ackWait/4) {
			_ = message.InProgress() // At worst the event is delivered again.
		}
	}()
	if !r.deliver(ctx, message.Data(), sequence) {
		_ = message.Nak() // It only spares the next reader the ackWait.
		return ctx.Err()
	}
	acking, cancel := context.WithTimeout(handling, ackWait/2)
	defer cancel()
	return message.DoubleAck(acking)
}

// deliver reports whether the message is done with, which it is unless the context ended first.
func (r *reader) deliver(ctx context.Context, body []byte, sequence uint64) bool {
	event, err := Parse(body)
	event.Sequence = sequence
	if err != nil {
		r.options.OnError(&SkipError{Event: event, Err: err})
		return true
	}
	gap, isGap := event.Data.(schemas.EventsLost)
	if isGap && !r.asksForGaps() || r.options.Filter != nil && !r.options.Filter(event) {
		if isGap {
			r.options.OnError(&GapError{Gap: gap})
		}
		return true
	}
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": event.TraceParent})
	for attempt, delay := 1, firstRetryDelay; ; attempt, delay = attempt+1, min(2*delay, maxRetryDelay) {
		err := r.handler(ctx, event)
		switch {
		case err == nil:
			return true
		case ctx.Err() != nil:
			return false
		case attempt == r.options.Attempts:
			r.options.OnError(&SkipError{Event: event, Err: err})
			return true
		case attempt == 1 && r.options.Attempts == 0:
			r.options.OnError(fmt.Errorf("handling event %.100q: %w; trying again until it succeeds", event.ID, err))
		}
		if !pause(ctx, delay) {
			return false
		}
	}
}

func (r *reader) asksForGaps() bool {
	return len(r.options.Namespaces) == 0 && (len(r.options.Names) == 0 || slices.Contains(r.options.Names, schemas.NameEventsLost))
}

// deletePosition frees a position early, since an account has a limited number of them.
func deletePosition(ctx context.Context, stream jetstream.Stream, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deleteTimeout)
	defer cancel()
	_ = stream.DeleteConsumer(ctx, name) // Else it expires.
}

// until yields messages until the channel closes or the context ends.
func until(ctx context.Context, messages <-chan jetstream.Msg) iter.Seq[jetstream.Msg] {
	return func(yield func(jetstream.Msg) bool) {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case message, open := <-messages:
				if !open || !yield(message) {
					return
				}
			}
		}
	}
}
