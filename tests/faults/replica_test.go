package faults

import (
	"context"
	"errors"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// peer is what a service connects to.
type peer string

const theAPIServer, theBus, theStore peer = "the API server", "NATS", "Redis"

// replica is a service on a machine of its own, with that machine's links and clock.
type replica struct {
	*lab.Service
	links map[peer]*lab.Link
	clock lab.Clock
	// current and released are the programs that it can run in a long trial. It is old while it runs the second.
	current, released string
	old               bool
	// earlierTerms are those of the processes that have ended.
	earlierTerms int
}

// terms misses those of a process that does not answer.
func (r *replica) terms(ctx context.Context) int {
	begun, _ := r.Metric(ctx, "tidemark_terms_total")
	return r.earlierTerms + int(begun)
}

func (r *replica) holdsLease(ctx context.Context) bool {
	holds, _ := r.Metric(ctx, "tidemark_leader")
	return holds > 0
}

func (r *replica) crash(ctx context.Context) error {
	err := r.Crashed()
	r.earlierTerms = r.terms(ctx)
	r.Kill()
	return err
}

// restart waits until the new process answers, since one that is stopped before it handles signals does not stop cleanly.
func (r *replica) restart(ctx context.Context) error {
	if err := r.Start(); err != nil {
		return err
	}
	return poll(ctx, func() error {
		if err := r.Crashed(); err != nil {
			return err
		}
		_, err := r.Page(ctx, "/metrics")
		return err
	})
}

// replace stops the replica cleanly, and starts it as the last release or as today's.
func (r *replica) replace(ctx context.Context, old bool) error {
	r.earlierTerms = r.terms(ctx)
	if err := r.Stop(); err != nil {
		return err
	}
	if old != r.old {
		r.old = old
		r.SetProgram(map[bool]string{true: r.released, false: r.current}[old])
	}
	return r.restart(ctx)
}

// yieldTo stays away until the other replica has the Lease.
func (r *replica) yieldTo(ctx context.Context, other *replica) error {
	r.earlierTerms = r.terms(ctx)
	if err := r.Stop(); err != nil {
		return err
	}
	err := poll(ctx, func() error {
		if !other.holdsLease(ctx) {
			return errors.Join(errors.New(other.Name+" has not taken the Lease"), other.Crashed())
		}
		return nil
	})
	return errors.Join(err, r.restart(ctx))
}
