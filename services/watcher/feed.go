package watcher

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"

	"github.com/tidemark-dev/tidemark/libs/kube"
)

// Nothing is scheduled while a feed is down, so it retries sooner than client-go would.
var retryBackoff = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 3 * time.Second}

const (
	backoffReset = time.Minute
	// A watch asks to last between one and two of these, so that renewals spread out.
	minWatchTimeout = 5 * time.Minute
	// A watch that ends sooner than this, and with no event, has failed.
	minWatchLength = time.Second
)

// feed keeps a sink up to date, and tells the heartbeat whether it is. client-go's Reflector would not
// do: it holds a whole list in memory, and resumes a failed watch without saying that it is behind.
type feed struct {
	resource  string
	source    source
	sink      sink
	heartbeat *heartbeat
	log       *slog.Logger
	trouble   *kube.Trouble
	lists     prometheus.Counter

	// requests holds the latest sync request that has not been taken up.
	requests latest[string]
	// answering is the last one that has. It is set before the list or the barrier that answers it begins.
	answering atomic.Pointer[string]
	barrier   barrier
	// whole is false while the sink needs a list, and reached is otherwise the version to watch from.
	// Only the follower uses them while it runs.
	whole   bool
	reached string
}

func newFeed(env environment, resource string, from source, to sink, beat *heartbeat) *feed {
	beat.expect(resource)
	return &feed{
		resource: resource, source: from, sink: to, heartbeat: beat, log: env.log,
		trouble:  kube.NewTrouble(env.log, "watch "+resource),
		lists:    env.metrics.lists.WithLabelValues(resource),
		requests: newLatest[string](),
	}
}

// request asks for every write so far to be published, after which the heartbeat echoes id. It never blocks, and is not called concurrently.
func (f *feed) request(id string) { f.requests.offer(id) }

// succeed goes on where a standby's shadow stopped, if it can.
func (f *feed) succeed(ctx context.Context, shadow *shadow, to *store) {
	if shadow.handOver(ctx, to) {
		f.whole, f.reached = true, shadow.feed.reached
		f.barrier.seen.Store(new(f.reached))
		f.barrier.lastList.Store(shadow.feed.barrier.lastList.Load())
	}
}

// run returns when ctx has ended and the sink is no longer called.
func (f *feed) run(ctx context.Context) {
	f.answering.Store(new(""))
	if !f.whole {
		f.answering.Store(new(f.requests.poll()))
	}
	for ctx.Err() == nil {
		following, stop := context.WithCancel(ctx)
		var follower sync.WaitGroup
		follower.Go(func() { f.follow(following) })
		f.answerByBarrier(ctx)
		// An event left in the old watch would undo what the new list says.
		stop()
		follower.Wait()
		if ctx.Err() == nil {
			f.whole = false
		}
	}
}

// answerByBarrier returns when ctx has ended or a request needs a list.
func (f *feed) answerByBarrier(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case request := <-f.requests:
			f.answering.Store(&request)
			if !f.barrier.pass(ctx, f.source) {
				return
			}
			f.heartbeat.answer(f.resource, request)
		}
	}
}

// follow lists and watches until ctx ends.
func (f *feed) follow(ctx context.Context) {
	delay := retryBackoff.DelayWithReset(clock.RealClock{}, backoffReset)
	_ = delay.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		var err error
		if !f.whole {
			err = f.list(ctx)
		}
		if err != nil {
			f.trouble.Report(err)
		} else {
			f.watch(ctx, delay)
		}
		f.heartbeat.down(f.resource)
		return false, nil
	}) // It ends only with ctx.
}

// list fills the sink.
func (f *feed) list(ctx context.Context) error {
	// The last watch proves nothing about the next, whose etcd may have been restored.
	f.barrier.seen.Store(nil)
	request, began := *f.answering.Load(), time.Now()
	version, err := f.sink.replace(ctx, f.source)
	if err != nil {
		return err
	}
	f.lists.Inc()
	f.whole, f.reached = true, version
	f.barrier.seen.Store(&version)
	f.barrier.lastList.Store(int64(time.Since(began)))
	if request != "" {
		f.heartbeat.answer(f.resource, request)
	}
	return nil
}

// watch returns when ctx has ended or the sink needs a list.
func (f *feed) watch(ctx context.Context, delay wait.DelayFunc) {
	err := f.renew(ctx, delay)
	for proven := true; proven && ctx.Err() == nil && f.barrier.pays() && !apierrors.IsResourceExpired(err); {
		proven, err = f.resume(ctx, delay)
	}
	if ctx.Err() == nil {
		f.log.Info("the watch of " + f.resource + " cannot be resumed, so they are listed again")
		f.whole = false
	}
}

// resume goes on after a watch has failed. The next one opens before it has caught up, so the view
// is not synced until it has passed the barrier, and it ends if it cannot.
func (f *feed) resume(ctx context.Context, delay wait.DelayFunc) (proven bool, err error) {
	catchingUp := f.resource + " to catch up"
	f.heartbeat.down(catchingUp)
	defer f.heartbeat.up(catchingUp)
	defer f.heartbeat.down(f.resource)
	ctx, stop := context.WithCancel(ctx)
	var proving sync.WaitGroup
	proving.Go(func() {
		proven = f.barrier.pass(ctx, f.source)
		if proven {
			f.heartbeat.up(catchingUp)
		} else {
			stop()
		}
	})
	began := time.Now()
	err = f.renew(ctx, delay)
	stop()
	proving.Wait()
	return proven && time.Since(began) > minWatchLength, err
}

// renew opens one watch after another for as long as each ends well, and returns what ended the last.
func (f *feed) renew(ctx context.Context, delay wait.DelayFunc) (err error) {
	_ = delay.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		for err = nil; err == nil && ctx.Err() == nil; {
			err = f.watchOnce(ctx)
		}
		// An overloaded server is spared the list.
		return !apierrors.IsTooManyRequests(err), nil
	}) // The caller sees that ctx has ended.
	return err
}

func (f *feed) watchOnce(ctx context.Context) error {
	began, received := time.Now(), false
	events, err := f.open(ctx, f.reached)
	if err != nil {
		return err
	}
	err = applyEvents(ctx, events, f.sink, func(event watch.EventType, reached string) {
		f.reached, received = reached, true
		if event != watch.Bookmark {
			f.barrier.seen.Store(&reached)
		}
	})
	f.heartbeat.renewing(f.resource)
	if err == nil && !received && time.Since(began) < minWatchLength {
		err = errWatchCut
	}
	return err
}

// client-go reports a watch that timed out or was cut off while opening as an empty one.
var (
	emptyWatchType = reflect.TypeOf(watch.NewEmptyWatch())
	errWatchCut    = errors.New("the connection to the Kubernetes API server timed out or was cut")
)

func (f *feed) open(ctx context.Context, version string) (watch.Interface, error) {
	options := metav1.ListOptions{
		ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(wait.Jitter(minWatchTimeout, 1).Seconds())),
	}
	events, err := f.source.watch(ctx, options)
	if err == nil && reflect.TypeOf(events) == emptyWatchType {
		err = errWatchCut
	}
	f.trouble.Report(err)
	if err != nil {
		f.heartbeat.down(f.resource)
		if apierrors.IsForbidden(err) {
			f.awaitPermission(ctx, options)
		}
		return nil, err
	}
	f.heartbeat.up(f.resource)
	return events, nil
}

// awaitPermission retries only the watch: a role that may list but not watch would otherwise
// have the whole cluster listed every few seconds.
func (f *feed) awaitPermission(ctx context.Context, options metav1.ListOptions) {
	_ = retryBackoff.DelayFunc().Until(ctx, false, true, func(ctx context.Context) (bool, error) {
		events, err := f.source.watch(ctx, options)
		if err == nil {
			events.Stop()
		}
		return !apierrors.IsForbidden(err), nil
	}) // The caller sees that ctx has ended.
}
