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

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// closeGrace is far longer than a write takes, unless a webhook hangs.
const closeGrace = 500 * time.Millisecond

// ErrMayNotWrite is the result of a write that was not sent, because the view or the Lease is in doubt.
var ErrMayNotWrite = errors.New("the view is stale or the Lease is in doubt")

// Writes runs a worker's writes to Kubernetes. The worker's core bounds how many are in flight.
type Writes struct {
	term *Term
	// prompt counts the writes that Close waits for, and running all of them.
	prompt, running sync.WaitGroup
	// closed cancels the others.
	closed context.Context
	cancel context.CancelFunc
	mutex  sync.Mutex
	// settled is when the last prompt write with an unknown outcome can no longer take effect.
	settled time.Time
}

// Write is one or more calls, which share a timeout: see kube.Client.AwaitTurn.
type Write func(ctx context.Context) error

type writeMetrics struct {
	took      prometheus.Histogram
	throttled prometheus.Counter
}

func newWriteMetrics(factory promauto.Factory) *writeMetrics {
	return &writeMetrics{
		took: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "tidemark_api_write_seconds", Help: "Time that the API server took over a write.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30},
		}),
		throttled: factory.NewCounter(prometheus.CounterOpts{
			Name: "tidemark_api_throttled_seconds_total", Help: "Time that writes waited for the limit on calls.",
		}),
	}
}

// NewWrites returns the writer for a term.
func NewWrites(term *Term) *Writes {
	w := &Writes{term: term}
	w.closed, w.cancel = context.WithCancel(context.Background())
	return w
}

// Go runs write in the background for up to state.PatientTimeout, and then ended on the worker's
// goroutine. The write must do no harm if it lands after the next term has begun.
func (w *Writes) Go(write Write, ended func(err error)) {
	w.running.Go(func() {
		err := w.send(state.PatientTimeout, func(ctx context.Context) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(w.closed, cancel)()
			return write(ctx)
		})
		w.term.Post(func() { ended(err) })
	})
}

// GoPatiently is Go for a write that the next term must account for: see Term.Settles.
func (w *Writes) GoPatiently(write Write, ended func(err error)) {
	w.Go(func(ctx context.Context) error {
		if !w.term.lease.MayBePatient() {
			return ErrMayNotWrite
		}
		return write(ctx)
	}, ended)
}

// GoPromptly is GoPatiently for up to state.PromptTimeout. Such a write is not cancelled, since that would leave its outcome unknown.
func (w *Writes) GoPromptly(write Write, ended func(err error)) {
	w.prompt.Go(func() {
		err := w.send(state.PromptTimeout, func(ctx context.Context) error {
			err := write(ctx)
			if deadline, _ := ctx.Deadline(); ResultOf(err) == state.Unknown && !IsRace(err) {
				w.mutex.Lock()
				defer w.mutex.Unlock()
				w.settled = alarms.Latest(w.settled, deadline)
			}
			return err
		})
		w.term.Post(func() { ended(err) })
	})
}

// send waits out the limit on calls first, which may take longer than a write or a Lease lasts.
func (w *Writes) send(timeout time.Duration, write Write) error {
	queued := time.Now()
	ctx, err := w.term.Kube.AwaitTurn(w.term.ctx)
	// The clock starts before the check, so that a process frozen after it wakes up too late to send.
	sent := time.Now()
	if err != nil || !w.term.MayWrite() {
		return ErrMayNotWrite
	}
	ctx, cancel := context.WithDeadline(ctx, sent.Add(timeout))
	defer cancel()
	err = write(ctx)
	waited := kube.WaitedInTurn(ctx)
	w.term.writes.throttled.Add((sent.Sub(queued) + waited).Seconds())
	w.term.writes.took.Observe((time.Since(sent) - waited).Seconds())
	return err
}

// Close returns once no prompt write can still take effect. The others get a moment to finish.
func (w *Writes) Close() {
	defer time.AfterFunc(closeGrace, w.cancel).Stop()
	w.running.Wait()
	w.cancel()
	w.prompt.Wait()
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
