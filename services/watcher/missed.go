package watcher

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// The API server sends what it still has at once, so a pause means that it has no more.
const replayPause, replayTimeout = 500 * time.Millisecond, 10 * time.Second

// replay asks for the changes between two versions, since a list does not show the pods that were deleted meanwhile.
// The API server keeps them for some minutes. Nothing but the counting of usage waits for this.
func (e *endings) replay(ctx context.Context, from source, after, until string) {
	ctx, cancel := context.WithTimeout(ctx, replayTimeout)
	defer cancel()
	events, err := from.watch(ctx, metav1.ListOptions{ResourceVersion: after})
	if err != nil {
		return
	}
	defer events.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(replayPause):
			return
		case event := <-events.ResultChan():
			o, isObject := event.Object.(object)
			if !isObject {
				return
			}
			if e.see(o, event.Type == watch.Deleted); reaches(o.GetResourceVersion(), until) {
				return
			}
		}
	}
}
