package watcher

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
)

// sink takes in one resource. Its methods are never called concurrently.
type sink interface {
	// replace takes the whole of a fresh list.
	replace(ctx context.Context, from source) (version string, err error)
	// put takes an object from the watch; arrived is true if it was just created.
	put(o object, arrived bool)
	remove(o object)
}

// applyEvents passes a watch to a sink, and tells applied of each event afterwards. It returns, with
// the watch stopped, when that or the context ends. The error is one that the API server sent.
func applyEvents(ctx context.Context, events watch.Interface, to sink, applied func(event watch.EventType, version string)) error {
	defer events.Stop()
	for {
		var event watch.Event
		select {
		case <-ctx.Done():
		case event = <-events.ResultChan():
		}
		o, isObject := event.Object.(object)
		switch {
		case event.Type == watch.Error:
			return apierrors.FromObject(event.Object)
		case !isObject:
			return nil
		case event.Type == watch.Deleted:
			to.remove(o)
		case event.Type != watch.Bookmark:
			to.put(o, event.Type == watch.Added)
		}
		applied(event.Type, o.GetResourceVersion())
	}
}
