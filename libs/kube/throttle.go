package kube

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// burstTime is how long the limit takes to allow a burst's worth of calls. It is also all that the
// later calls of a turn may wait, which is enough for a whole burst of turns to make a second call.
const burstTime = 2 * time.Second

// throttle is the limit on calls, as client-go's flowcontrol.RateLimiter. It finishes the work
// that has begun before it lets more begin, since only work that has begun has a deadline.
type throttle struct {
	bucket *rate.Limiter
	// head is held by the first in the line for a turn. That one takes a token only once it is
	// there, so the line has no claim on the bucket that a later call would have to wait behind.
	head chan struct{}
}

func newThrottle(qps float64) *throttle {
	burst := int(min(math.Ceil(burstTime.Seconds()*qps), math.MaxInt32))
	return &throttle{bucket: rate.NewLimiter(rate.Limit(min(qps, math.MaxFloat32)), burst), head: make(chan struct{}, 1)}
}

// turn is a series of calls, of which the first was waited for.
type turn struct {
	began  time.Time
	used   atomic.Bool
	waited atomic.Int64
}

type turnKey struct{}

// AwaitTurn waits until the limit on calls allows one more, or ctx ends. The first call made with
// the returned context is then sent at once. Later ones go ahead of all who wait for a turn, and
// if the limit has no room within burstTime of the turn, they go at the cost of the next turns.
// The returned context does not end with ctx.
func (c *Client) AwaitTurn(ctx context.Context) (context.Context, error) {
	if c.throttle != nil {
		if err := c.throttle.waitInLine(ctx); err != nil {
			return nil, err
		}
	}
	return context.WithValue(context.WithoutCancel(ctx), turnKey{}, &turn{began: time.Now()}), nil
}

// WaitedInTurn returns how long the calls made with a context from AwaitTurn waited for the limit.
func WaitedInTurn(ctx context.Context) time.Duration {
	if current, has := ctx.Value(turnKey{}).(*turn); has {
		return time.Duration(current.waited.Load())
	}
	return 0
}

func (t *throttle) Wait(ctx context.Context) error {
	current, has := ctx.Value(turnKey{}).(*turn)
	if !has {
		return t.waitInLine(ctx)
	}
	if !current.used.Swap(true) {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	now := time.Now()
	err := sleep(ctx, min(t.bucket.Reserve().Delay(), burstTime-now.Sub(current.began)))
	current.waited.Add(int64(time.Since(now)))
	return err
}

func (t *throttle) waitInLine(ctx context.Context) error {
	select {
	case t.head <- struct{}{}:
		defer func() { <-t.head }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		if t.bucket.Allow() {
			return nil
		}
		// The cap keeps a tiny limit from overflowing a Duration.
		seconds := min((1-t.bucket.Tokens())/float64(t.bucket.Limit()), time.Hour.Seconds())
		_ = sleep(ctx, time.Duration(math.Ceil(seconds*float64(time.Second))))
	}
	return ctx.Err()
}

func sleep(ctx context.Context, duration time.Duration) error {
	if duration <= 0 {
		return nil
	}
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *throttle) Accept()         { _ = t.waitInLine(context.Background()) }
func (t *throttle) TryAccept() bool { return t.bucket.Allow() }
func (t *throttle) QPS() float32    { return float32(t.bucket.Limit()) }
func (t *throttle) Stop()           {}
