package service

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Retry repeats an attempt until the context ends. The backoff starts over after an attempt that
// ran for longer than resetAfter, and so had been working.
func Retry(ctx context.Context, backoff wait.Backoff, resetAfter time.Duration, attempt func()) {
	delays := backoff
	_ = wait.DelayFunc(delays.Step).Until(ctx, ctx.Err() == nil, true, func(context.Context) (bool, error) {
		began := time.Now()
		attempt()
		if time.Since(began) > resetAfter {
			delays = backoff
		}
		return false, nil
	}) // It ends only with ctx.
}
