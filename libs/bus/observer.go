package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemark-dev/tidemark/libs/state"
)

var errNoWatcher = errors.New("no watcher has published to NATS yet")

// Observer reads STATE and writes nothing, so any number can run. It rests on the watcher's claim
// in place of one of its own, and ends with it, as it does when the stream is wiped.
type Observer struct {
	// Deliveries is as for Session.Follow.
	Deliveries <-chan Delivery
	// Head is the last sequence that was written before the observer began.
	Head    uint64
	session *Session
}

// Observe follows the kinds. The context bounds only the opening.
func (c *Conn) Observe(ctx context.Context, kinds []state.Kind, log *slog.Logger, metrics *Metrics) (*Observer, error) {
	var claim *jetstream.RawStreamMsg
	stream, err := c.js.Stream(ctx, StateStream)
	if err == nil {
		err = checkStream(stream.CachedInfo().Config, stateConfig(1))
	}
	if err == nil {
		claim, err = stream.GetLastMsgForSubject(ctx, leaderSubject(state.Watcher))
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, errNoWatcher
	}
	if err != nil {
		return nil, fmt.Errorf("NATS stream %s: %w", StateStream, c.explain(err))
	}
	s := &Session{
		options: Options{Publisher: state.Watcher, Log: log, Metrics: metrics},
		conn:    c, stream: stream, epoch: claim.Sequence, skipLog: newSkipLog(),
	}
	s.ctx, s.fail = c.Bind(context.Background())
	s.workers.Go(func() {
		err := s.audit()
		if errors.Is(err, ErrFenced) {
			err = errors.New("the watcher has started afresh")
		}
		s.fail(err)
	})
	o := &Observer{Head: stream.CachedInfo().State.LastSeq, session: s}
	if o.Deliveries, err = s.Follow(ctx, kinds); err != nil {
		s.Close()
		return nil, err
	}
	return o, nil
}

// Context ends when the observer does, and its cause says why.
func (o *Observer) Context() context.Context { return o.session.ctx }

// Close ends the observer.
func (o *Observer) Close() { o.session.Close() }
