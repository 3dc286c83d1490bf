package bus

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// unroutedBackoff spans five seconds.
var unroutedBackoff = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: 10}

// retryIf repeats a try while it fails in a way that is retriable, and returns the last try's error.
func retryIf(ctx context.Context, backoff wait.Backoff, retriable func(error) bool, try func() error) error {
	var last error
	interrupted := wait.ExponentialBackoffWithContext(ctx, backoff, func(context.Context) (bool, error) {
		last = try()
		return last == nil || !retriable(last), nil
	})
	return cmp.Or(last, interrupted)
}

// retryUnrouted repeats a request that reached nobody, and so had no effect. In a cluster, the first
// use of a stream or consumer can outrun the news of it.
func retryUnrouted(ctx context.Context, request func() error) error {
	return retryIf(ctx, unroutedBackoff, func(err error) bool { return errors.Is(err, errNoAnswer) }, request)
}
