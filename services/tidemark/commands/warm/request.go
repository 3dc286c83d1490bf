package warm

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// requestName is the same each time that a command is repeated.
func requestName(like workloadRef, pool string) string {
	text := cmp.Or(pool, "seats")
	if like.name != "" {
		text = like.namespace + "-" + like.name
	}
	name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(text), "-"), "-")
	if len(name) > cluster.MaxWarmName {
		digest := config.Digest(nil, []byte(text))
		name = name[:cluster.MaxWarmName-len(digest)] + digest
	}
	return name
}

// store creates the request or changes it. One that is still running for the same seats is
// updated, so that they stay warm and those that were taken stay counted.
func (w *requester) store(ctx context.Context) error {
	name, spec := w.request.Name, &w.request.Spec
	checked, err := w.storage.check(name, *spec)
	if err != nil {
		return fmt.Errorf("the request cannot be stored: %w", err)
	}
	*spec = checked
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultBackoff, raced, func() error {
		old, err := w.storage.get(ctx, name)
		if apierrors.IsNotFound(err) {
			return w.storage.put(ctx, name, *spec, nil)
		}
		if err != nil {
			return err
		}
		if old.Spec.Expires.After(time.Now()) && !w.mayChange(old) {
			return fmt.Errorf("there is a request %q already, which may be someone else's: give yours a name, or that name to change it", old.Name)
		}
		if !sameSeat(old.Spec, *spec) {
			if err := w.ignoreExisting(ctx); err != nil {
				return err
			}
		} else if old.Spec.Expires.After(time.Now()) && likeName(old.Spec) == likeName(*spec) {
			spec.Like = old.Spec.Like
			return w.storage.put(ctx, name, *spec, old)
		}
		if err := w.storage.delete(ctx, old); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		return w.storage.put(ctx, name, *spec, nil)
	})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: is Tidemark there? Name its namespace with --tidemark-namespace", err)
	}
	return kubeError(err)
}

// mayChange is false for a request that only happens to have the name that was made up for this one.
func (w *requester) mayChange(stored *cluster.WarmRequest) bool {
	return w.named || likeName(stored.Spec) == path.Join(w.like.namespace, w.like.kind, w.like.name) && w.like.name != ""
}

// cancel removes the request.
func (w *requester) cancel(ctx context.Context) error {
	name := w.request.Name
	old, err := w.storage.get(ctx, name)
	if err == nil {
		if !w.mayChange(old) {
			return fmt.Errorf("the request %q may be someone else's: if it is yours, cancel it by its name", name)
		}
		err = w.storage.delete(ctx, old)
	}
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no request %q for the Tidemark in namespace %s: it may have ended already", name, w.home)
	}
	return kubeError(err)
}

// sameSeat reports whether two requests, as read back from storage, make the same placeholders.
func sameSeat(a, b cluster.WarmSpec) bool {
	a.Seats, a.Expires, a.Like = b.Seats, b.Expires, b.Like
	return reflect.DeepEqual(a, b)
}

func likeName(spec cluster.WarmSpec) string {
	if spec.Like == nil {
		return ""
	}
	return spec.Like.Namespace + "/" + spec.Like.Name
}
