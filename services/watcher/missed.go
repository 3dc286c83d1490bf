package watcher

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/ledger"
)

// The API server sends what it still has at once, so a pause means that it has no more.
const replayPause, replayTimeout = 500 * time.Millisecond, 15 * time.Second

// Even a version that is too old is tried again, since another API server may still have it.
var replayBackoff = wait.Backoff{Duration: time.Second, Steps: 4}

// goOnFrom says that pods are known as of a version, though not from watching them. Neither a list nor a standby shows
// all that were deleted before, so those are asked for. The API server keeps changes for some minutes.
// Nothing but the counting of usage waits for this.
func (e *endings) goOnFrom(ctx context.Context, from source, version string) {
	last, readHead := ptr.Deref(e.version.Swap(&version), ""), e.readHead
	e.readHead = nil
	e.replays.Add(1)
	go func() {
		defer e.replays.Add(-1)
		ctx, cancel := context.WithTimeout(ctx, replayTimeout)
		defer cancel()
		var head ledger.Head
		if readHead != nil {
			head, _ = readHead(ctx) // The headroom-accountant reports a ledger that is away.
		}
		if last = cmp.Or(head.PodsVersion, last); last == "" {
			return
		}
		err := wait.ExponentialBackoffWithContext(ctx, replayBackoff, func(ctx context.Context) (bool, error) {
			return reaches(last, version) || e.replay(ctx, from, last, version), nil
		})
		if err == nil && head.PodsVersion != "" {
			e.recovered.Store(&head.RunsAt)
		}
	}()
}

// replay reports whether it has seen every change between two versions.
func (e *endings) replay(ctx context.Context, from source, after, until string) bool {
	events, err := from.watch(ctx, metav1.ListOptions{ResourceVersion: after})
	if err != nil {
		return false
	}
	defer events.Stop()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(replayPause):
			return true
		case event := <-events.ResultChan():
			o, isObject := event.Object.(object)
			if !isObject {
				return false
			}
			if e.see(o, event.Type == watch.Deleted); reaches(o.GetResourceVersion(), until) {
				return true
			}
		}
	}
}
