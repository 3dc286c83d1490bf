package record

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/tidemark-dev/tidemark/libs/kube"
)

const (
	pageSize    = 500
	pageTimeout = time.Minute
	callTimeout = 15 * time.Second
	// watchSeconds bounds how long a watch can hang behind a proxy that keeps its connection alive.
	watchSeconds = 300
)

// source lists and watches pods or nodes. An informer would hide when it is blind, and hold every object whole.
type source struct {
	resource string
	page     func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch    func(context.Context, metav1.ListOptions) (watch.Interface, error)
	// version is the one to watch from, or empty if a list must come first.
	version string
}

type resourceClient[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func sourceOf[List runtime.Object](resource string, client resourceClient[List]) *source {
	return &source{resource: resource, watch: client.Watch, page: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		return client.List(ctx, options)
	}}
}

// reach shows that the server answers, which opening a watch does not: client-go takes a timeout there for a watch that has ended.
func (s *source) reach(ctx context.Context) (version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list, err := s.page(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return "", s.failure("list", err)
	}
	return list.(metav1.ListInterface).GetResourceVersion(), nil
}

// try finds a missing right before anything is written.
func (s *source) try(ctx context.Context) error {
	version, err := s.reach(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	events, err := s.watch(ctx, metav1.ListOptions{ResourceVersion: version})
	if err != nil {
		return s.failure("watch", err)
	}
	events.Stop()
	return nil
}

// list visits a page at a time, so that whole objects never pile up. It returns the version to watch from.
func (s *source) list(ctx context.Context, visit func(runtime.Object) error) (version string, err error) {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		list, err := s.page(ctx, options)
		if err != nil {
			return "", s.failure("list", err)
		}
		if err := meta.EachListItemWithAlloc(list, visit); err != nil {
			return "", err
		}
		position := list.(metav1.ListInterface)
		if options.Continue = position.GetContinue(); options.Continue == "" {
			return position.GetResourceVersion(), nil
		}
	}
}

func (s *source) open(ctx context.Context) (watch.Interface, error) {
	events, err := s.watch(ctx, metav1.ListOptions{ResourceVersion: s.version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSeconds))})
	if err != nil {
		return nil, s.failure("watch", err)
	}
	return events, nil
}

// errBlind wraps what the API server or the way to it did wrong. Any other error ends the recording.
var errBlind = errors.New("cannot")

// failure also gives up a version that the server no longer has, or has never had since it was restored.
func (s *source) failure(verb string, err error) error {
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
		s.version = ""
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w %s %s: %s. Recording needs the rights to list and watch pods and nodes in the whole cluster, "+
			"which tidemark record --help shows how to give", errBlind, verb, s.resource, kube.Explain(err))
	}
	return fmt.Errorf("%w %s %s: %s", errBlind, verb, s.resource, kube.Explain(err))
}
