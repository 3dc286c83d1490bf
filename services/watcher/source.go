package watcher

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	pageSize    = 500
	pageTimeout = time.Minute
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
}

// resourceClient is met by client-go's typed clients and by its dynamic one.
type resourceClient[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func sourceOf[List runtime.Object](client resourceClient[List], fieldSelector string) source {
	return source{
		page: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			ctx, cancel := context.WithTimeout(ctx, pageTimeout)
			defer cancel()
			options.FieldSelector = fieldSelector
			return client.List(ctx, options)
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = fieldSelector
			return client.Watch(ctx, options)
		},
	}
}

// list hands over one page at a time, so that whole objects never pile up, and returns the
// version to watch from. It names no version, which makes it a consistent read: a cached one
// could come from a lagging API server and miss a bind.
func (s source) list(ctx context.Context, take func(page []object) error) (version string, err error) {
	options := metav1.ListOptions{Limit: pageSize}
	for {
		list, err := s.page(ctx, options)
		if err != nil {
			return "", err
		}
		position, err := meta.ListAccessor(list)
		if err != nil {
			return "", err
		}
		items, err := meta.ExtractList(list)
		if err != nil {
			return "", err
		}
		page := make([]object, len(items))
		for i, item := range items {
			page[i] = item.(object)
		}
		if err := take(page); err != nil {
			return "", err
		}
		if options.Continue = position.GetContinue(); options.Continue == "" {
			return position.GetResourceVersion(), nil
		}
	}
}
