package kube

import (
	"context"
	"sync/atomic"

	"k8s.io/client-go/util/flowcontrol"
)

// throttle is a rate limiter that lets a call pass whose turn was already waited for.
type throttle struct{ flowcontrol.RateLimiter }

type turnKey struct{}

func (t throttle) Wait(ctx context.Context) error {
	if used, has := ctx.Value(turnKey{}).(*atomic.Bool); has && !used.Swap(true) {
		return nil
	}
	return t.RateLimiter.Wait(ctx)
}

// AwaitTurn waits until the limit on calls allows one more, or ctx ends. The first call made with
// the returned context is then sent at once. That context does not end with ctx.
func (c *Client) AwaitTurn(ctx context.Context) (context.Context, error) {
	if c.limiter != nil {
		if err := c.limiter.Wait(ctx); err != nil {
			return nil, err
		}
	}
	return context.WithValue(context.WithoutCancel(ctx), turnKey{}, new(atomic.Bool)), nil
}
