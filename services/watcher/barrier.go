package watcher

import (
	"context"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// slowList is the length of a list from which it pays to try a barrier first.
	slowList    = time.Second
	barrierPoll = 20 * time.Millisecond
)

// barrier proves, without a list, that a watch has shown every write up to now. A watch keeps
// order, so an event that is no older than a fresh read has all earlier ones ahead of it.
// Where nothing changes no such event comes, which is why it cannot be the only way.
type barrier struct {
	// seen is the version of the last event that the sink has taken.
	seen atomic.Pointer[string]
	// lastList is how long the last list took.
	lastList atomic.Int64
}

func (b *barrier) saw(o object) { b.seen.Store(new(o.GetResourceVersion())) }

// pass waits for a tenth of what a list would take, and reports whether the proof came.
func (b *barrier) pass(ctx context.Context, from source) bool {
	lastList := time.Duration(b.lastList.Load())
	if lastList < slowList {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, max(slowList, lastList/10))
	defer cancel()
	fresh, err := from.fetch(ctx, metav1.ListOptions{Limit: 1})
	return err == nil && wait.PollUntilContextCancel(ctx, barrierPoll, true, func(context.Context) (bool, error) {
		seen := b.seen.Load()
		if seen == nil {
			return false, nil
		}
		order, err := resourceversion.CompareResourceVersion(*seen, fresh.version)
		return order >= 0, err
	}) == nil
}
