package watcher

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// A page costs etcd a count of all that follows it, so small pages make a long list quadratic.
	// After the first, pages are as large as fits pageBytes. The maximum bounds a page whose
	// objects turn out far larger than the last one's.
	pageSize, maxPageSize = 500, 4000
	pageBytes             = 12 << 20
	pageTimeout           = time.Minute
)

// object is any Kubernetes object.
type object interface {
	runtime.Object
	metav1.Object
}

// source lists and watches one resource.
type source struct {
	page  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
	// listed, if set, sees each object of a list.
	listed func(object)
}

// resourceClient is met by client-go's typed clients and by its dynamic one.
type resourceClient[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// selector narrows a source. The zero value selects everything.
type selector struct{ fields, labels string }

func sourceOf[List runtime.Object](client resourceClient[List], only selector) source {
	return source{
		page: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			ctx, cancel := context.WithTimeout(ctx, pageTimeout)
			defer cancel()
			options.FieldSelector, options.LabelSelector = only.fields, only.labels
			return client.List(ctx, options)
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector, options.LabelSelector = only.fields, only.labels
			return client.Watch(ctx, options)
		},
	}
}

func isRefusal(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) }

// try finds out whether the source may be listed and watched.
func (s source) try(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	first, err := s.fetch(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	events, err := s.watch(ctx, metav1.ListOptions{ResourceVersion: first.version})
	if err == nil {
		events.Stop()
	}
	return err
}

// telling returns the same source, which also signals each refusal if there is room in the channel.
func (s source) telling(refused chan<- struct{}) source {
	tell := func(err error) error {
		if isRefusal(err) {
			select {
			case refused <- struct{}{}:
			default:
			}
		}
		return err
	}
	return source{
		page: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := s.page(ctx, options)
			return list, tell(err)
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := s.watch(ctx, options)
			return events, tell(err)
		},
	}
}

// page is a part of a list. Its version is the one to watch from.
type page struct {
	objects       []object
	version, next string
}

// list hands over one page at a time, so that whole objects never pile up, and returns the
// version to watch from. It names no version, which makes it a consistent read: a cached one
// could come from a lagging API server and miss a bind.
func (s source) list(ctx context.Context, takePage func(objects []object) error) (version string, err error) {
	take := func(objects []object) error {
		for at := 0; s.listed != nil && at < len(objects); at++ {
			s.listed(objects[at])
		}
		return takePage(objects)
	}
	current, err := s.fetch(ctx, metav1.ListOptions{Limit: pageSize})
	for err == nil && current.next != "" {
		// The server makes the next page while this one is taken.
		both, ctx := errgroup.WithContext(ctx)
		objects, options := current.objects, metav1.ListOptions{Limit: limitAfter(current.objects), Continue: current.next}
		both.Go(func() (err error) {
			current, err = s.fetch(ctx, options)
			return err
		})
		both.Go(func() error { return take(objects) })
		err = both.Wait()
	}
	if err != nil {
		return "", err
	}
	return current.version, take(current.objects)
}

func (s source) fetch(ctx context.Context, options metav1.ListOptions) (page, error) {
	list, err := s.page(ctx, options)
	if err != nil {
		return page{}, err
	}
	position, err := meta.ListAccessor(list)
	if err != nil {
		return page{}, err
	}
	fetched := page{version: position.GetResourceVersion(), next: position.GetContinue()}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		fetched.objects = append(fetched.objects, item.(object))
		return nil
	})
	return fetched, err
}

// limitAfter sizes a page by the one before it. Objects of unknown size keep to small pages.
func limitAfter(objects []object) int64 {
	bytes := 0
	for _, o := range objects {
		if message, sized := o.(interface{ Size() int }); sized {
			bytes += message.Size()
		}
	}
	if bytes == 0 {
		return pageSize
	}
	return int64(min(max(pageBytes*len(objects)/bytes, pageSize), maxPageSize))
}
