package watcher

import (
	"context"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// slowList is the length of a list from which it pays to try a barrier first.
	slowList    = time.Second
	barrierPoll = 20 * time.Millisecond
	// The API server sends a bookmark two seconds before a watch times out, give or take one.
	bookmarkWatch = 3 * time.Second
)

// barrier proves, without a list, that a watch has shown every write up to now. A watch keeps
// order, so an event that is no older than a fresh read has all earlier ones ahead of it.
// Where nothing changes a bookmark can say so instead, unless etcd is too old to report its progress.
type barrier struct {
	// seen is the version of the last list or event that the sink has taken.
	seen atomic.Pointer[string]
	// lastList is how long the last list took.
	lastList atomic.Int64
}

// pays reports whether a list takes long enough to try the barrier first.
func (b *barrier) pays() bool { return time.Duration(b.lastList.Load()) >= slowList }

// pass reports whether the proof came. It waits for a small part of what a list would take.
func (b *barrier) pass(ctx context.Context, from source) bool {
	if !b.pays() {
		return false
	}
	lastList := time.Duration(b.lastList.Load())
	patience := max(slowList, lastList/10)
	ctx, cancel := context.WithTimeout(ctx, patience+bookmarkWatch)
	defer cancel()
	before := b.seen.Load()
	fresh, err := from.fetch(ctx, metav1.ListOptions{Limit: 1})
	// A version that went back is that of a restored etcd.
	if err != nil || before != nil && !reaches(fresh.version, *before) {
		return false
	}
	unchanged := make(chan bool, 1)
	go func() { unchanged <- lastList > 2*bookmarkWatch && b.unchangedUntil(ctx, from, fresh.version) }()
	passes := func(within time.Duration) bool {
		return wait.PollUntilContextTimeout(ctx, barrierPoll, within, true, func(context.Context) (bool, error) {
			seen := b.seen.Load()
			return seen != nil && reaches(*seen, fresh.version), nil
		}) == nil
	}
	// What spoils the bookmark may be the event that was waited for.
	return passes(patience) || <-unchanged || passes(5*barrierPoll)
}

// unchangedUntil watches on from what the sink has. A bookmark ahead of any event says that it lacks nothing.
func (b *barrier) unchangedUntil(ctx context.Context, from source, version string) bool {
	seen := b.seen.Load()
	if seen == nil {
		return false
	}
	events, err := from.watch(ctx, metav1.ListOptions{
		ResourceVersion: *seen, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(bookmarkWatch.Seconds())),
	})
	if err != nil {
		return false
	}
	defer events.Stop()
	select {
	case event := <-events.ResultChan():
		return event.Type == watch.Bookmark && reaches(event.Object.(object).GetResourceVersion(), version)
	case <-ctx.Done():
		return false
	}
}

func reaches(version, target string) bool {
	order, err := resourceversion.CompareResourceVersion(version, target)
	return err == nil && order >= 0
}
