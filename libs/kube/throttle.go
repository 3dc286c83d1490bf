package kube

import (
	"cmp"
	"context"
	"math"
	"sync"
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
	// most is the operator's limit, or infinite.
	most float64
	// head is held by the first in the line for a turn. That one takes a token only once it is
	// there, so the line has no claim on the bucket that a later call would have to wait behind.
	head chan struct{}

	mu   sync.Mutex
	pace pace
}

// newThrottle takes 0 for no limit but the pace.
func newThrottle(qps float64) *throttle {
	t := &throttle{most: cmp.Or(qps, math.Inf(1)), head: make(chan struct{}, 1)}
	t.bucket = rate.NewLimiter(bucketFor(t.most, burstTime))
	return t
}

func bucketFor(qps float64, saved time.Duration) (limit rate.Limit, burst int) {
	return rate.Limit(min(qps, float64(rate.Inf))), int(min(math.Ceil(saved.Seconds()*qps), math.MaxInt32))
}

func (t *throttle) noteOverload() { t.adjust((*pace).noteOverload) }

// adjust tells the pace of something, and makes the bucket follow it.
func (t *throttle) adjust(note func(*pace, time.Time)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	note(&t.pace, now)
	limit, burst := bucketFor(t.most, burstTime)
	if paced := t.pace.limit(now); paced < t.most {
		// A burst is what an overloaded server cannot take.
		limit, burst = bucketFor(paced, paceWindow/10)
	}
	if limit != t.bucket.Limit() {
		t.bucket.SetLimitAt(now, limit)
		t.bucket.SetBurstAt(now, burst)
	}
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
	defer t.adjust((*pace).noteCall)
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
		t.adjust((*pace).advance)
		if t.bucket.Allow() {
			return nil
		}
		seconds := min((1-t.bucket.Tokens())/float64(t.bucket.Limit()), paceWindow.Seconds())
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
