package watcher

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// deviceAPI is what the heartbeat awaits while it is open which kinds of it are followed.
	deviceAPI = "resource.k8s.io"
	// refusalGrace is how long a kind that was followed must be refused before its records go. An API server that is starting forbids everything.
	refusalGrace = 10 * time.Second
)

// deviceFeeds follows the kinds of dynamic resource allocation. One that is served and may be read has a feed, as a
// required kind does. Any other has no records, holds nothing up, and is looked for again.
type deviceFeeds struct {
	env       environment
	heartbeat *heartbeat
	problems  *problems
	trouble   *kube.Trouble
	kinds     []*deviceKind
	claims    *deviceKind
	// refused is signalled when a feed finds its kind absent or forbidden.
	refused chan struct{}
	// forbidden is what was last reported as such.
	forbidden []string

	// mu guards these, and the feed of the claims.
	mu sync.Mutex
	// asked is the last sync request, and settled is true once every kind has been looked for.
	asked   string
	settled bool
}

// deviceKind is one kind, and what is known of it.
type deviceKind struct {
	store *store
	// version indexes the source that may be read, unless refusal says why there is none.
	version int
	refusal error
	// refusedSince is set while a kind that has a feed is refused.
	refusedSince time.Time

	// feed follows the source at following until stop is called. It is nil if the kind is not followed.
	feed      *feed
	following int
	stop      func()
}

func newDeviceFeeds(env environment, stores []*store, beat *heartbeat, problems *problems) *deviceFeeds {
	d := &deviceFeeds{env: env, heartbeat: beat, problems: problems, trouble: kube.NewTrouble(env.log, "look for "+deviceAPI), refused: make(chan struct{}, 1)}
	for _, store := range stores {
		d.kinds = append(d.kinds, &deviceKind{store: store})
		if store.kind.record == state.KindResourceClaim {
			d.claims = d.kinds[len(d.kinds)-1]
		}
	}
	beat.expect(deviceAPI)
	beat.expectAnswers(d.claims.store.kind.resource)
	return d
}

// request is feed.request for the claims. Where they are not followed no device is published, so there is nothing to wait for.
func (d *deviceFeeds) request(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.asked = id
	d.passOnRequest()
}

func (d *deviceFeeds) passOnRequest() {
	switch {
	case d.asked == "":
	case d.claims.feed != nil:
		d.claims.feed.request(d.asked)
	case d.settled:
		d.heartbeat.answer(d.claims.store.kind.resource, d.asked)
	}
}

// run returns when ctx has ended and every feed with it.
func (d *deviceFeeds) run(ctx context.Context) {
	retries, looks := retryBackoff, lookAgainBackoff
	for doubted := true; ctx.Err() == nil; {
		err := d.look(ctx, doubted)
		d.trouble.Report(err)
		if err == nil {
			d.settle(ctx)
			doubted = slices.ContainsFunc(d.kinds, func(k *deviceKind) bool { return !k.refusedSince.IsZero() })
		}
		// While there is doubt the view is not synced, so the next look comes as soon as a feed's next try would.
		if doubted {
			looks = lookAgainBackoff
			sleep(ctx, retries.Step(), nil)
		} else {
			retries = retryBackoff
			doubted = sleep(ctx, looks.Step(), d.refused)
		}
	}
	for _, k := range d.kinds {
		if k.feed != nil {
			k.stop()
		}
	}
}

// sleep reports whether it was woken early.
func sleep(ctx context.Context, duration time.Duration, wake <-chan struct{}) bool {
	select {
	case <-wake:
		return true
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return false
}

// look asks after the kinds that cannot be read or, if doubted, after all.
func (d *deviceFeeds) look(ctx context.Context, doubted bool) error {
	var looking sync.WaitGroup
	failures := make([]error, len(d.kinds))
	for i, k := range d.kinds {
		if doubted || k.refusal != nil {
			looking.Go(func() { failures[i] = k.look(ctx) })
		}
	}
	looking.Wait()
	return cmp.Or(failures...)
}

func (k *deviceKind) look(ctx context.Context) error {
	version, err := k.store.kind.readable(ctx)
	switch {
	case err == nil:
		k.version, k.refusal, k.refusedSince = version, nil, time.Time{}
	case !isRefusal(err):
		return err
	case k.feed != nil && k.refusedSince.IsZero():
		k.refusedSince = time.Now()
	case k.feed == nil || time.Since(k.refusedSince) >= refusalGrace:
		k.refusal, k.refusedSince = err, time.Time{}
	}
	return nil
}

// wanted says whether a kind is to be followed. Without the claims, every device would look free.
func (d *deviceFeeds) wanted(k *deviceKind) bool {
	return k.refusal == nil && (k.store.kind.record != state.KindResourceSlice || d.claims.refusal == nil)
}

// settle starts and stops feeds. The view is not synced from before the first change until after the last list.
func (d *deviceFeeds) settle(ctx context.Context) {
	d.report()
	changing := slices.DeleteFunc(slices.Clone(d.kinds), func(k *deviceKind) bool {
		return d.settled && d.wanted(k) == (k.feed != nil) && (k.feed == nil || k.following == k.version)
	})
	if len(changing) == 0 {
		return
	}
	d.heartbeat.down(deviceAPI)
	for _, k := range changing {
		if k.feed != nil {
			k.stop()
		}
		if !d.wanted(k) {
			if k.store.rewrite(ctx, func() error { return nil }) != nil {
				return // The term is over.
			}
			d.heartbeat.up(k.store.kind.resource)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	first := !d.settled
	for _, k := range changing {
		k.feed = nil
		if d.wanted(k) {
			k.feed, k.following = newFeed(d.env, k.store.kind.resource, k.store.kind.sources[k.version].telling(d.refused), k.store, d.heartbeat), k.version
		}
	}
	d.settled = true
	if slices.Contains(changing, d.claims) {
		d.passOnRequest()
	}
	for _, k := range changing {
		if k.feed != nil {
			d.start(ctx, k, first)
		}
	}
	d.heartbeat.up(deviceAPI)
}

func (d *deviceFeeds) start(ctx context.Context, k *deviceKind, first bool) {
	feed := k.feed
	k.stop = spawn(ctx, func(ctx context.Context) {
		if shadow := d.env.standby.shadowOf(k.store.kind.record); shadow != nil && first {
			feed.succeed(ctx, shadow, k.store)
		}
		feed.run(ctx)
	})
}

// report tells the operator what is forbidden. A role that may read none of the API is taken to be meant so.
func (d *deviceFeeds) report() {
	var forbidden []string
	for _, k := range d.kinds {
		if apierrors.IsForbidden(k.refusal) {
			forbidden = append(forbidden, k.store.kind.resource)
		}
	}
	if !slices.Equal(forbidden, d.forbidden) && len(forbidden) > 0 {
		d.env.log.Info("there is no permission to list and watch some of "+deviceAPI+", so Tidemark does without", "resources", forbidden)
	}
	d.forbidden = forbidden
	if !slices.ContainsFunc(d.kinds, func(k *deviceKind) bool { return k.refusal == nil }) {
		forbidden = nil
	}
	d.problems.setForbidden(forbidden)
}
