package watcher

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

func TestOnlyAFreshBookmarkAheadOfAnyEventProvesThatNothingChanged(t *testing.T) {
	at := func(kind watch.EventType, version string) watch.Event {
		return watch.Event{Type: kind, Object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}}}
	}
	for name, test := range map[string]struct {
		events []watch.Event
		proven bool
	}{
		"nothing changed":             {[]watch.Event{at(watch.Bookmark, "100")}, true},
		"the cache has not caught up": {[]watch.Event{at(watch.Bookmark, "99")}, false},
		"the sink lacks a write":      {[]watch.Event{at(watch.Modified, "95"), at(watch.Bookmark, "100")}, false},
		"the version has expired":     {[]watch.Event{{Type: watch.Error, Object: &metav1.Status{}}}, false},
		"no bookmark comes":           {nil, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var b barrier
			b.seen.Store(new("90"))
			b.lastList.Store(int64(time.Minute))
			assert.Equal(t, test.proven, b.pass(t.Context(), source{
				page: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
					return &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "100"}}, nil
				},
				watch: func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
					assert.Equal(t, "90", options.ResourceVersion)
					events := watch.NewRaceFreeFake()
					for _, event := range test.events {
						events.Action(event.Type, event.Object)
					}
					return events, nil
				},
			}), name)
		})
	}
}
