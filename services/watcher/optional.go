package watcher

import (
	"context"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
)

const (
	lookAgainEvery = 30 * time.Second
	// firstAnswerGrace is the longest that a term's first synced heartbeat waits to hear of the pools, so
	// that a pod is not told that there are none just before they are listed. Any answer ends the wait.
	firstAnswerGrace = time.Second
	optionalWatch    = 10 * time.Minute
)

// What is absent is looked for again soon at first, as when a cluster is being set up, and then seldom.
var lookAgainBackoff = wait.Backoff{Duration: time.Second, Factor: 2, Steps: 10, Cap: lookAgainEvery}

// optionalSink is told when its resource is absent or forbidden.
type optionalSink interface {
	sink
	withdraw(ctx context.Context, refusal error)
}

// optionalFeed mirrors an optional kind. Unlike a feed, it never makes the view unsynced: what is
// absent or forbidden has no records, and through any other failure the last ones stand.
type optionalFeed struct {
	resource string
	sources  []source
	sink     optionalSink
	backoff  wait.Backoff
	// awaited is true if the first sync waits for a list or a refusal, however long that takes.
	awaited   bool
	heartbeat *heartbeat
	log       *slog.Logger
	trouble   *kube.Trouble
	forbidden bool
}

func newOptionalFeed(env environment, store *store, beat *heartbeat) *optionalFeed {
	beat.expect(store.kind.resource)
	return &optionalFeed{
		resource: store.kind.resource, sources: store.kind.sources, sink: store, backoff: lookAgainBackoff,
		heartbeat: beat, log: env.log, trouble: kube.NewTrouble(env.log, "watch "+store.kind.resource),
	}
}

func (f *optionalFeed) run(ctx context.Context) {
	answered := func() { f.heartbeat.up(f.resource) }
	if !f.awaited {
		defer time.AfterFunc(firstAnswerGrace, answered).Stop()
	}
	service.Retry(ctx, f.backoff, lookAgainEvery, func() {
		from, version, err := f.list(ctx)
		if err == nil || !f.awaited {
			answered()
		}
		if from != nil {
			err = f.watch(ctx, from, version)
		}
		if ctx.Err() == nil {
			f.trouble.Report(err)
		}
	})
}

// list returns the source that answered, or nil if there is none.
func (f *optionalFeed) list(ctx context.Context) (from *source, version string, err error) {
	for i := range f.sources {
		if version, err = f.sink.replace(ctx, f.sources[i]); err == nil {
			f.forbidden = false
			return &f.sources[i], version, nil
		}
		if !apierrors.IsNotFound(err) {
			break
		}
	}
	if !isRefusal(err) {
		return nil, "", err
	}
	if apierrors.IsForbidden(err) && !f.forbidden {
		f.log.Info("there is no permission to list " + f.resource + ", so Tidemark does without them")
	}
	f.forbidden = apierrors.IsForbidden(err)
	f.sink.withdraw(ctx, err)
	return nil, "", nil
}

// watch follows the source until a watch ends before its time, as it does when a CRD is deleted or the server restarts.
// One that lasts is renewed, in case its connection has died in silence.
func (f *optionalFeed) watch(ctx context.Context, from *source, version string) (err error) {
	for lasted := true; lasted && ctx.Err() == nil; {
		lasted, err = f.watchOnce(ctx, from, &version)
	}
	return err
}

func (f *optionalFeed) watchOnce(ctx context.Context, from *source, version *string) (lasted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, optionalWatch)
	defer cancel()
	events, err := from.watch(ctx, metav1.ListOptions{ResourceVersion: *version, AllowWatchBookmarks: true})
	if err != nil {
		return false, err
	}
	f.trouble.Report(nil)
	_ = applyEvents(ctx, events, f.sink, func(_ watch.EventType, reached string) { *version = reached }) // The next list says whether anything is wrong.
	return ctx.Err() != nil, nil
}
