package service

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestOnlyFailuresInARowCostTheLease(t *testing.T) {
	var tenure tenure
	failure := errors.New("bug")
	for range 10 {
		assert.False(t, tenure.givesUp(failure, time.Second))
		assert.False(t, tenure.givesUp(ErrStartOver, time.Second))
		assert.False(t, tenure.givesUp(errLeaseLate, 0))
		assert.False(t, tenure.givesUp(failure, time.Second))
		assert.False(t, tenure.givesUp(failure, soundTerm))
	}
	assert.Equal(t, []bool{false, false, true}, []bool{tenure.givesUp(failure, 0), tenure.givesUp(failure, 0), tenure.givesUp(failure, 0)})
}

func TestLeaderThatCannotWorkReleasesItsLeaseAndTriesAgain(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		spoil func(*rig)
		terms int
	}{
		"every term panics": {func(r *rig) { r.runner.start = withFirstStep(r.runner.start, func(*spy) { panic("bug") }) }, maxFailedTerms},
		"never at work":     {func(r *rig) { r.ready.Store(false); r.runner.patience = time.Millisecond }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, Definition{Name: state.Watcher, ReadsKubernetes: true})
			test.spoil(r)
			var termsAtRelease atomic.Int64
			r.onRelease = func() { termsAtRelease.CompareAndSwap(0, int64(len(r.workers))) }
			r.start()
			eventually(t, "the only replica leads again", func() bool { return len(r.workers) > test.terms })
			assert.EqualValues(t, test.terms, termsAtRelease.Load())
			assert.Positive(t, r.logs.count("giving up the Lease"))
		})
	}
}

func TestLeaderThatWaitsForTheWatcherKeepsItsLease(t *testing.T) {
	t.Parallel()
	r := newCoreRig(t)
	r.runner.patience = time.Millisecond
	worker := r.start().nextWorker()
	r.awaitStatus(statusStale)
	assert.Never(t, worker.closed.Load, 2*maxStepDelay, maxStepDelay/10)
}

func TestStuckWorkerLosesItsLease(t *testing.T) {
	t.Parallel()
	r := newRig(t, Definition{Name: state.Watcher, ReadsKubernetes: true})
	stuck := make(chan struct{})
	defer close(stuck)
	r.runner.unresponsiveAfter = 100 * time.Millisecond
	r.runner.start = withFirstStep(r.runner.start, func(*spy) { <-stuck })
	worker := r.start().nextWorker()
	eventually(t, "the Lease is abandoned", r.lease.abandoned.Load)
	assert.False(t, worker.term.MayWrite())
}
