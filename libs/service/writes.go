package service

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// WriteTimeout bounds a write to Kubernetes, at the client and at the server. A leader whose
// predecessor died waits this long before it trusts that no write is still on its way.
const WriteTimeout = 5 * time.Second

// ErrMayNotWrite is the result of a write that was not sent, because the view or the Lease is in doubt.
var ErrMayNotWrite = errors.New("the view is stale or the Lease is in doubt")

// Writes runs a worker's writes to Kubernetes. The worker's core bounds how many are in flight.
type Writes struct {
	term    *Term
	running sync.WaitGroup
	mutex   sync.Mutex
	// settled is when the last write with an unknown outcome can no longer take effect.
	settled time.Time
}

type writeMetrics struct {
	took      prometheus.Histogram
	throttled prometheus.Counter
}

func newWriteMetrics(factory promauto.Factory) *writeMetrics {
	return &writeMetrics{
		took: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "tidemark_api_write_seconds", Help: "Time that the API server took over a write.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, WriteTimeout.Seconds()},
		}),
		throttled: factory.NewCounter(prometheus.CounterOpts{
			Name: "tidemark_api_throttled_seconds_total", Help: "Time that writes waited for the limit on calls.",
		}),
	}
}

// NewWrites returns the writer for a term.
func NewWrites(term *Term) *Writes { return &Writes{term: term} }

// Go runs write in the background, and then ended on the worker's goroutine. A write that has
// started is not cancelled when the term ends, since that would leave its outcome unknown.
// It may make several calls, which share one WriteTimeout: see kube.Client.AwaitTurn.
func (w *Writes) Go(write func(ctx context.Context) error, ended func(err error)) {
	w.running.Go(func() {
		err := w.send(write)
		w.term.Post(func() { ended(err) })
	})
}

// send waits out the limit on calls first, which may take longer than a write or a Lease lasts.
func (w *Writes) send(write func(ctx context.Context) error) error {
	queued := time.Now()
	ctx, err := w.term.Kube.AwaitTurn(w.term.ctx)
	// The clock starts before the check, so that a process frozen after it wakes up too late to send.
	sent := time.Now()
	if err != nil || !w.term.MayWrite() {
		return ErrMayNotWrite
	}
	deadline := sent.Add(WriteTimeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err = write(ctx)
	waited := kube.WaitedInTurn(ctx)
	w.term.writes.throttled.Add((sent.Sub(queued) + waited).Seconds())
	w.term.writes.took.Observe((time.Since(sent) - waited).Seconds())
	if ResultOf(err) == state.Unknown && !IsRace(err) {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		if deadline.After(w.settled) {
			w.settled = deadline
		}
	}
	return err
}

// Close returns once no write can still take effect.
func (w *Writes) Close() {
	w.running.Wait()
	time.Sleep(time.Until(w.settled))
}

// ResultOf says what an error implies about a write. A conflict or a missing object is unknown:
// it is what the retry of a write that did land is told, and the watcher will show which it was.
func ResultOf(err error) state.Result {
	var status apierrors.APIStatus
	switch {
	case err == nil:
		return state.Done
	case errors.Is(err, ErrMayNotWrite) || apierrors.IsTooManyRequests(err) || apierrors.IsUnauthorized(err):
		return state.Postponed
	case !errors.As(err, &status):
		return state.Unknown
	case strings.Contains(status.Status().Message, "failed calling webhook"):
		return state.Refused // a 500, but admission comes before storage
	}
	switch code := status.Status().Code; {
	case code >= http.StatusInternalServerError, code == http.StatusConflict, code == http.StatusNotFound, code == http.StatusRequestTimeout:
		return state.Unknown
	default:
		return state.Refused
	}
}

// IsRace reports whether a write failed only because its object changed or went, or because the
// service is pausing. That is routine, and not worth a line in the log.
func IsRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || errors.Is(err, ErrMayNotWrite)
}
