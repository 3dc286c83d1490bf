package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// Observer reads STATE and writes nothing, so any number can run. It rests on a publisher's fence
// in place of one of its own, and ends with it, as it does when the stream is wiped.
type Observer struct {
	// Deliveries is as for Session.Follow.
	Deliveries <-chan Delivery
	// Head is the last sequence that was written before the observer began.
	Head    uint64
	session *Session
}

// Observe follows the kinds for as long as the current session of options.Publisher lasts.
// The context bounds only the opening.
func (c *Conn) Observe(ctx context.Context, options Options, kinds []state.Kind) (*Observer, error) {
	var fence *jetstream.RawStreamMsg
	stream, err := c.js.Stream(ctx, StateStream)
	if err == nil {
		err = checkStream(stream.CachedInfo().Config, stateConfig(1))
	}
	if err == nil {
		fence, err = stream.GetLastMsgForSubject(ctx, leaderSubject(options.Publisher))
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, fmt.Errorf("no %s has published to NATS yet", options.Publisher)
	}
	if err != nil {
		return nil, fmt.Errorf("NATS stream %s: %w", StateStream, c.explain(err))
	}
	s := c.newSession(options, stream, fence.Sequence)
	s.workers.Go(func() {
		err := s.watchFence()
		if errors.Is(err, ErrFenced) {
			err = fmt.Errorf("the %s has started afresh", options.Publisher)
		}
		s.fail(err)
	})
	o := &Observer{Head: stream.CachedInfo().State.LastSeq, session: s}
	if o.Deliveries, err = s.Follow(ctx, Selection{Kinds: kinds}); err != nil {
		s.Close()
		return nil, err
	}
	return o, nil
}

// Context ends when the observer does, and its cause says why.
func (o *Observer) Context() context.Context { return o.session.ctx }

// Close ends the observer.
func (o *Observer) Close() { o.session.Close() }
