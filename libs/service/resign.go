package service

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// maxFailedTerms in a row cost a leader its Lease. A term that lasted for soundTerm has not failed.
	maxFailedTerms = 3
	soundTerm      = time.Minute
	// A worker that is not at work after firstPatience costs it too. The patience then doubles, so that a slow start still ends.
	firstPatience, lastPatience = time.Minute, 30 * time.Minute
	// unresponsiveAfter is many times the longest turn of a loop.
	unresponsiveAfter = 30 * time.Second
	// yieldFor is how long a replica that gave up its Lease leaves it to the others.
	yieldFor = 2 * time.Second
)

var (
	errNotAtWork    = errors.New("the worker has not got to work")
	errUnresponsive = errors.New("the worker does not return")
)

// tenure judges whether a leader should let another replica try.
type tenure struct{ failedTerms int }

// givesUp takes in how a term ended.
func (t *tenure) givesUp(cause error, lasted time.Duration) bool {
	switch {
	case errors.Is(cause, errNotAtWork):
		return true
	case errors.Is(cause, ErrStartOver), errors.Is(cause, errLeaseLate):
	case lasted >= soundTerm:
		t.failedTerms = 0
	default:
		t.failedTerms++
	}
	return t.failedTerms >= maxFailedTerms
}

// watchOver abandons the Lease of a term whose loop is stuck, since such a term cannot end by itself.
func (r *runner) watchOver(term *Term) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		err := wait.PollUntilContextCancel(ctx, r.unresponsiveAfter/10, false, func(context.Context) (bool, error) {
			return r.health.busyFor(time.Now()) > r.unresponsiveAfter, nil
		})
		if err == nil {
			r.log.Error("giving up the Lease, so that another replica can try: " + errUnresponsive.Error())
			r.unresponsiveAfter = min(2*r.unresponsiveAfter, stuckAfter) // It may only be starved of CPU.
			r.health.set(statusStopping)
			term.Fail(errUnresponsive)
			term.lease.Abandon()
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}
