package watcher

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/tidemark-dev/tidemark/libs/kube"
)

// Nothing is scheduled while a feed is down, so it retries sooner than client-go would.
var retryBackoff = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 3 * time.Second}

const backoffReset = time.Minute

// sink takes in one resource. Its methods are never called concurrently.
type sink interface {
	// replace takes the whole of a fresh list.
	replace(ctx context.Context, from source) (version string, err error)
	// put takes an object from the watch; arrived is true if it was just created.
	put(o object, arrived bool)
	remove(o object)
}

// feed keeps a sink up to date with a Reflector, and tells the heartbeat whether it is.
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
	// listing is held during a list, which a Reflector abandons, still running, when it is stopped.
	listing sync.Mutex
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

// request asks for every write so far to be published, after which the marker echoes id. It has one caller and never blocks.
func (f *feed) request(id string) { f.requests.offer(id) }

// run returns when ctx has ended and the sink is no longer called.
func (f *feed) run(ctx context.Context) {
	f.answering.Store(new(f.requests.poll()))
	for ctx.Err() == nil {
		following, stop := context.WithCancel(ctx)
		var follower sync.WaitGroup
		follower.Go(func() { f.follow(following) })
		f.answerByBarrier(ctx)
		// An event left in the old watch would undo what the new list says.
		stop()
		follower.Wait()
	}
}

// answerByBarrier returns when ctx has ended or a request needs a list.
func (f *feed) answerByBarrier(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case request := <-f.requests:
			if f.answering.Store(&request); !f.barrier.pass(ctx, f.source) {
				return
			}
			f.heartbeat.answer(request)
		}
	}
}

// follow lists and watches until ctx ends.
func (f *feed) follow(ctx context.Context) {
	// A Reflector would log each retry; trouble says it once.
	quiet := logr.Discard()
	ctx = logr.NewContext(ctx, quiet)
	reflector := cache.NewReflectorWithOptions(listThenWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return f.list(ctx)
		},
		WatchFuncWithContext: f.watch,
	}}, nil, sinkStore{f.sink, &f.barrier}, cache.ReflectorOptions{Name: f.resource, Logger: &quiet, Backoff: &retryBackoff})

	_ = retryBackoff.DelayWithReset(clock.RealClock{}, backoffReset).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		err := reflector.ListAndWatchWithContext(ctx)
		f.heartbeat.down(f.resource)
		switch {
		case ctx.Err() != nil, errors.Is(err, errListAgain):
		case err != nil:
			f.trouble.Report(err)
		default:
			f.log.Info("the watch of " + f.resource + " cannot be resumed, so they are listed again")
		}
		return false, nil
	}) // It ends only with ctx.

	f.listing.Lock()
	defer f.listing.Unlock()
}

// list fills the sink itself, and gives the Reflector only the version to watch from.
func (f *feed) list(ctx context.Context) (runtime.Object, error) {
	f.listing.Lock()
	defer f.listing.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// The last watch proves nothing about the next, whose etcd may have been restored.
	f.barrier.seen.Store(nil)
	request, began := *f.answering.Load(), time.Now()
	version, err := f.sink.replace(ctx, f.source)
	if err != nil {
		// The Reflector would wrap it in words of its own.
		f.trouble.Report(err)
		return nil, err
	}
	f.lists.Inc()
	f.barrier.seen.Store(&version)
	f.barrier.lastList.Store(int64(time.Since(began)))
	if request != "" {
		f.heartbeat.answer(request)
	}
	return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}, nil
}

// client-go reports a watch that timed out or was cut off while opening as an empty one.
var (
	emptyWatchType = reflect.TypeOf(watch.NewEmptyWatch())
	errWatchCut    = errors.New("the connection to the Kubernetes API server timed out or was cut")
)

// errListAgain hides a watch's failure from the Reflector, which would resume after some. A
// resumed watch opens before it has caught up, or has found that it cannot.
var errListAgain = errors.New("the watch failed")

func (f *feed) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events, err := f.source.watch(ctx, options)
	if reflect.TypeOf(events) == emptyWatchType && err == nil {
		err = errWatchCut
	}
	f.trouble.Report(err)
	if err != nil {
		f.heartbeat.down(f.resource)
		// An overloaded server is spared the list.
		if apierrors.IsTooManyRequests(err) {
			return nil, err
		}
		if apierrors.IsForbidden(err) {
			f.awaitPermission(ctx, options)
		}
		return nil, errListAgain
	}
	f.heartbeat.up(f.resource)
	return &observedWatch{Interface: events, stopped: func() { f.heartbeat.renewing(f.resource) }}, nil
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

type observedWatch struct {
	watch.Interface
	stopped func()
}

func (w *observedWatch) Stop() {
	w.Interface.Stop()
	w.stopped()
}

// listThenWatch turns off streaming lists, which fail on an etcd that sends no watch progress.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// sinkStore passes a Reflector's watch events to a sink.
type sinkStore struct {
	sink    sink
	barrier *barrier
}

func (s sinkStore) Add(o any) error {
	s.sink.put(o.(object), true)
	s.barrier.saw(o.(object))
	return nil
}

func (s sinkStore) Update(o any) error {
	s.sink.put(o.(object), false)
	s.barrier.saw(o.(object))
	return nil
}

func (s sinkStore) Delete(o any) error {
	s.sink.remove(o.(object))
	s.barrier.saw(o.(object))
	return nil
}

// Replace has nothing left to do after feed.list.
func (sinkStore) Replace([]any, string) error { return nil }

func (sinkStore) Resync() error { return nil }
