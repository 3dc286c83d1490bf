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
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// fenceCheckInterval is how soon a session with nothing to publish learns that its fence is gone.
const fenceCheckInterval = time.Second

// ErrFenced means that the session's fence is no longer the last one on STATE.
var ErrFenced = errors.New("fenced off STATE: another replica has taken over, or the stream was wiped")

// Options configure a Session.
type Options struct {
	Publisher state.Publisher
	// Replicas applies to streams that have to be created.
	Replicas int
	Log      *slog.Logger
	Metrics  *Metrics
	// Memory, if set, is the same for every session of one service.
	Memory *Memory

	parking parking
}

// Session is one publisher's use of one incarnation of STATE. It begins with a message called the
// fence, and NATS takes its writes only while that is the publisher's last one. Its first failure ends it.
type Session struct {
	options Options
	conn    *Conn
	stream  jetstream.Stream
	epoch   uint64
	outbox  outbox
	// sends is false for a session that only reads.
	sends bool
	// skipLog paces the lines about skipped messages, which may come by the thousand.
	skipLog rate.Sometimes

	ctx     context.Context
	fail    context.CancelCauseFunc
	workers sync.WaitGroup
}

// Open creates the streams if need be, and publishes a fence that shuts out every earlier session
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
	fence, err := codec.fence()
	if err != nil {
		return nil, err
	}
	var ack *jetstream.PubAck
	err = retryUnrouted(ctx, func() (err error) {
		ack, err = c.js.PublishMsg(ctx, fence, jetstream.WithRetryAttempts(0), jetstream.WithExpectStream(StateStream))
		return c.explain(err)
	})
	if err != nil {
		return nil, fmt.Errorf("writing the fence to NATS stream %s: %w", StateStream, err)
	}
	codec.epoch = strconv.FormatUint(ack.Sequence, 10)

	s := c.newSession(options, stream, ack.Sequence)
	s.sends = true
	sender := &sender{session: s, codec: &codec, public: newAnnouncer(s, &codec)}
	s.workers.Go(func() { s.fail(sender.run()) })
	s.workers.Go(func() { s.fail(s.watchFence()) })
	return s, nil
}

func (c *Conn) newSession(options Options, stream jetstream.Stream, epoch uint64) *Session {
	s := &Session{
		options: options, conn: c, stream: stream, epoch: epoch,
		outbox:  outbox{wake: make(chan struct{}, 1), length: options.Metrics.queued},
		skipLog: rate.Sometimes{First: 10, Interval: time.Minute},
	}
	s.ctx, s.fail = c.Bind(context.Background())
	return s
}

// Epoch is the sequence of the fence.
func (s *Session) Epoch() uint64 { return s.epoch }

// Context ends when the session does, and its cause says why.
func (s *Session) Context() context.Context { return s.ctx }

// Close ends the session, dropping whatever was not flushed. Parked events are left to the next session.
func (s *Session) Close() {
	if s.sends {
		s.sayFarewell()
	}
	s.fail(errors.New("the bus session was closed"))
	s.workers.Wait()
	s.options.Metrics.queued.Set(0)
	s.options.Metrics.lag.Set(0)
	s.options.Metrics.parked.Set(0)
}

// watchFence returns once the fence is gone. That one check covers a successor, a purge and a recreated stream.
func (s *Session) watchFence() error {
	return wait.PollUntilContextCancel(s.ctx, fenceCheckInterval, false, func(ctx context.Context) (bool, error) {
		fence, err := s.stream.GetLastMsgForSubject(ctx, leaderSubject(s.options.Publisher))
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound), err == nil && fence.Sequence != s.epoch:
			return false, ErrFenced
		case err != nil:
			return false, fmt.Errorf("checking the fence on NATS stream %s: %w", StateStream, s.conn.explain(err))
		}
		return false, nil
	})
}
