package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// auditInterval is how soon a session with nothing to publish learns that its claim is gone.
const auditInterval = time.Second

// ErrFenced means that the session's claim is no longer the last one on STATE.
var ErrFenced = errors.New("fenced off STATE: another replica has claimed it, or the stream was wiped")

// Options configure a Session.
type Options struct {
	Publisher state.Publisher
	// Replicas applies to streams that have to be created.
	Replicas int
	Log      *slog.Logger
	Metrics  *Metrics
}

// Session is one publisher's claim on one incarnation of STATE. Its first failure ends it.
type Session struct {
	options Options
	conn    *Conn
	stream  jetstream.Stream
	epoch   uint64
	outbox  outbox
	skipLog *rate.Sometimes

	ctx     context.Context
	fail    context.CancelCauseFunc
	workers sync.WaitGroup
}

// Open creates the streams if need be, and publishes a claim that fences off every earlier session
// of the publisher. The context bounds only the opening.
func (c *Conn) Open(ctx context.Context, options Options) (*Session, error) {
	stream, err := c.ensureStream(ctx, stateConfig(options.Replicas))
	if err != nil {
		return nil, err
	}
	if have := stream.CachedInfo().Config.Replicas; have < options.Replicas {
		options.Log.Warn("the NATS stream "+StateStream+" has fewer replicas than --nats-replicas, so the loss of one server can stop scheduling: delete it",
			"replicas", have)
	}
	codec := encoder{publisher: options.Publisher}
	claim, err := codec.claim()
	if err != nil {
		return nil, err
	}
	var ack *jetstream.PubAck
	err = onceRouted(ctx, func() (err error) {
		ack, err = c.js.PublishMsg(ctx, claim, jetstream.WithRetryAttempts(0), jetstream.WithExpectStream(StateStream))
		return c.explain(err)
	})
	if err != nil {
		return nil, fmt.Errorf("claiming NATS stream %s: %w", StateStream, err)
	}
	codec.epoch = strconv.FormatUint(ack.Sequence, 10)

	s := &Session{options: options, conn: c, stream: stream, epoch: ack.Sequence, skipLog: newSkipLog()}
	s.outbox.init(options.Metrics.queued)
	s.ctx, s.fail = c.Bind(context.Background())
	public := newAnnouncer(s)
	sender := &sender{session: s, codec: codec, public: public}
	s.workers.Go(public.run)
	s.workers.Go(func() { s.fail(sender.run()) })
	s.workers.Go(func() { s.fail(s.audit()) })
	return s, nil
}

// Epoch is the sequence of the claim.
func (s *Session) Epoch() uint64 { return s.epoch }

// Context ends when the session does, and its cause says why.
func (s *Session) Context() context.Context { return s.ctx }

// Close ends the session, dropping whatever was not flushed.
func (s *Session) Close() {
	s.fail(errors.New("the bus session was closed"))
	s.workers.Wait()
	s.options.Metrics.queued.Set(0)
	s.options.Metrics.lag.Set(0)
}

// audit watches the claim. That one check covers a successor, a purge and a recreated stream.
func (s *Session) audit() error {
	for pause(s.ctx, auditInterval) {
		claim, err := s.stream.GetLastMsgForSubject(s.ctx, leaderSubject(s.options.Publisher))
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound), err == nil && claim.Sequence != s.epoch:
			return ErrFenced
		case err != nil:
			return fmt.Errorf("checking the claim on NATS stream %s: %w", StateStream, s.conn.explain(err))
		}
	}
	return nil
}

// pause waits, and reports whether the context is still alive.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
