package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// MaxPause is how long a Follower may have been away from the head for a Session to go on where it
// stopped. With the Session's own lag, that is still less than a tombstone lasts.
const MaxPause = tombstoneTTL / 5

var errWiped = errors.New("the NATS stream " + StateStream + " was wiped")

// Origin names the incarnation of STATE that a Follower began on.
type Origin struct {
	created time.Time
	head    uint64
}

// Follower reads STATE for a standby. It writes nothing and outlasts every leader, but ends when the stream is wiped.
type Follower struct {
	Origin  Origin
	session *Session
}

// OpenFollower fails if there is no stream yet. The context bounds only the opening.
func (c *Conn) OpenFollower(ctx context.Context, options Options) (*Follower, error) {
	stream, err := c.js.Stream(ctx, StateStream)
	if err == nil {
		err = checkStream(stream.CachedInfo().Config, stateConfig(1))
	}
	if err != nil {
		return nil, fmt.Errorf("NATS stream %s: %w", StateStream, c.explain(err))
	}
	s := c.newSession(options, stream, 0)
	f := &Follower{Origin: Origin{stream.CachedInfo().Created, stream.CachedInfo().State.LastSeq}, session: s}
	s.workers.Go(func() {
		s.fail(wait.PollUntilContextCancel(s.ctx, fenceCheckInterval, false, func(ctx context.Context) (bool, error) {
			// Whichever replica leads after a wipe must say what was lost with it.
			if owed, err := readPrivate[backlog](ctx, s, backlogSubject(options.Publisher), backlogType); err == nil && owed.sound() {
				options.Memory.keep(owed, time.Now())
			}
			return false, c.CheckOrigin(ctx, f.Origin)
		}))
	})
	return f, nil
}

// CheckOrigin fails unless STATE still has a record from before the origin, which no wipe would have left.
func (c *Conn) CheckOrigin(ctx context.Context, origin Origin) error {
	stream, err := c.js.Stream(ctx, StateStream)
	if err != nil {
		return fmt.Errorf("NATS stream %s: %w", StateStream, c.explain(err))
	}
	if info := stream.CachedInfo(); !info.Created.Equal(origin.created) || info.State.FirstSeq > origin.head {
		return errWiped
	}
	return nil
}

// Follow is as for Session.Follow.
func (f *Follower) Follow(ctx context.Context, selection Selection) (<-chan Delivery, error) {
	return f.session.Follow(ctx, selection)
}

// Context ends when the follower does, and its cause says why.
func (f *Follower) Context() context.Context { return f.session.ctx }

// Close ends the follower.
func (f *Follower) Close() { f.session.Close() }
