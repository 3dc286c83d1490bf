package service

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// throttledWrites returns a function that starts one write, and the count of writes that arrived.
func throttledWrites(t *testing.T, qps float64) (r *rig, write func() <-chan error, arrived *atomic.Int64) {
	arrived = new(atomic.Int64)
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived.Add(1) }))
	t.Cleanup(api.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "clusters: [{name: c, cluster: {server: %q}}]\ncontexts: [{name: c, context: {cluster: c}}]", api.URL), 0o600))
	client, err := kube.Connect(kube.Options{Kubeconfig: path, Context: "c", QPS: qps})
	require.NoError(t, err)

	r = newRig(t, Definition{Name: state.Watcher, ReadsKubernetes: true})
	r.runner.kube = client
	worker := r.start().nextWorker()
	writes := NewWrites(worker.term)
	worker.onLoop(func() { worker.onClose = writes.Close })
	return r, func() <-chan error {
		ended := make(chan error, 1)
		writes.Go(func(ctx context.Context) error {
			return client.CoreV1().RESTClient().Post().Resource("pods").Do(ctx).Error()
		}, func(err error) { ended <- err })
		return ended
	}, arrived
}

func TestWriteWaitsForItsTurnWithoutADeadline(t *testing.T) {
	t.Parallel()
	r, write, arrived := throttledWrites(t, 0.0001)
	require.NoError(t, <-write(), "one write takes one token")
	var queued []<-chan error
	for range 64 {
		queued = append(queued, write())
	}
	assert.Never(t, func() bool { return len(queued[0]) > 0 }, maxStepDelay, maxStepDelay/10)
	r.stop() // It would hang if the queued writes outlived the term.
	assert.EqualValues(t, 1, arrived.Load())
}

func TestLeaseIsCheckedWhenAWritesTurnHasCome(t *testing.T) {
	t.Parallel()
	r, write, arrived := throttledWrites(t, 0.15)
	require.NoError(t, <-write())
	queued := write()
	assert.Never(t, func() bool { return len(queued) > 0 }, maxStepDelay/5, maxStepDelay/25)
	r.lease.valid.Store(false)
	assert.Equal(t, state.Postponed, ResultOf(<-queued))
	assert.EqualValues(t, 1, arrived.Load())
}

func TestPatientWriteWaitsForTheLeaseToSaySoAndHoldsUpNoHandover(t *testing.T) {
	t.Parallel()
	r := newRig(t, Definition{Name: state.Watcher, ReadsKubernetes: true})
	r.runner.kube = &kube.Client{}
	worker := r.start().nextWorker()
	writes := NewWrites(worker.term)
	worker.onLoop(func() { worker.onClose = writes.Close })
	began, ended := make(chan struct{}), make(chan error, 1)
	var cause error
	hang := func(ctx context.Context) error {
		close(began)
		<-ctx.Done()
		cause = ctx.Err()
		return cause
	}
	writes.GoPatiently(hang, func(err error) { ended <- err })
	require.ErrorIs(t, <-ended, ErrMayNotWrite)

	r.lease.warned.Store(true)
	writes.GoPatiently(hang, func(error) {})
	<-began
	r.stop()
	assert.ErrorIs(t, cause, context.Canceled)
}
