package service

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
)

// maxPosted is far above one answer for every pod of the largest cluster.
const maxPosted = 1 << 20

// Term is one spell of leading: the Lease held, one incarnation of STATE, and a fence on it that
// shuts out every earlier term. Whatever casts doubt on any of these ends it, and the next term
// starts from nothing. Its methods may be called from any goroutine.
type Term struct {
	Log       *slog.Logger
	Kube      *kube.Client
	Namespace string
	Tracer    *telemetry.Tracer
	Ledger    *ledger.Store
	// Settles is when the binds of earlier terms can no longer land. It may be past.
	Settles time.Time
	// Follower is nil unless the service has a Definition.NewFollower.
	Follower Follower
	// Prepared is nil unless the term follows a spell as a standby. It is closed after the worker.
	Prepared Prepared
	// Epoch is the fence's place in the stream. It grows from term to term, also across a wipe.
	Epoch uint64
	// LastAtWork is the place of the last heartbeat of an earlier term, or 0 if this stream has none.
	LastAtWork uint64

	ctx     context.Context
	end     context.CancelCauseFunc
	session *bus.Session
	lease   leadership
	writes  *writeMetrics
	members *telemetry.Members
	store   askstore.Store
	// asks is nil if the service has no askField.
	asks            askstore.Writer
	askField        state.Kind
	readsKubernetes bool
	// refused is set when MayWrite says no, so that a Step follows however brief the lapse was.
	refused atomic.Bool
	// freshUntil is nil while the view is not to be acted on.
	freshUntil atomic.Pointer[time.Time]
	wake       chan struct{}

	mu        sync.Mutex
	posted    []func()
	inherited []Inherited
}

// Publish queues records for STATE and returns at once. They are stored in order, and none before
// whatever was queued ahead of it. A Value is a pointer to the kind's type, which must not change
// afterwards, or bus.Encoded, or nil for a tombstone. It still works during Worker.Close.
func (t *Term) Publish(records ...state.Record) {
	t.session.Publish(records...)
	for _, record := range records {
		t.mirror(record)
	}
}

// Announce queues public events and returns at once. It still works during Worker.Close.
func (t *Term) Announce(announcements ...state.Announcement) {
	for i := range announcements {
		noteCreator(t.members, &announcements[i])
		if chapter, tells := announcements[i].Chapter(); tells {
			t.Tell(chapter)
		}
	}
	t.session.Announce(announcements...)
}

// Tell adds to the story of a pod, unless it is a placeholder, and returns at once. Announce does so for what its events tell.
func (t *Term) Tell(chapter state.Chapter) {
	if !chapter.Ask.Placeholder {
		t.store.Tell(chapter)
	}
}

// Drain waits until little is left in the outbox. Call it while publishing a long list, off the
// worker's goroutine: an outbox that overflows ends the term.
func (t *Term) Drain(ctx context.Context) error { return t.session.Drain(ctx) }

// AwaitStored waits until the records published so far are stored. A write that follows it is on
// record for the next term, and is not made by a leader that has been fenced off.
func (t *Term) AwaitStored(ctx context.Context) error { return t.session.AwaitStored(ctx) }

// Post runs f on the worker's goroutine, with a Step to follow. It is dropped once the term is over.
func (t *Term) Post(f func()) {
	if t.ctx.Err() != nil {
		return
	}
	t.mu.Lock()
	t.posted = append(t.posted, f)
	overflow := len(t.posted) > maxPosted
	t.mu.Unlock()
	if overflow {
		t.Fail(errors.New("the worker is too far behind its own posted work"))
	}
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// MayWrite reports whether a write to Kubernetes may start now: the term is alive, the Lease is
// valid and the view is fresh. When it turns true again, a Step follows.
func (t *Term) MayWrite() bool {
	if t.over() || !t.lease.Valid() || !t.fresh(time.Now()) {
		t.refused.Store(true)
		return false
	}
	return true
}

// Fail ends the term.
func (t *Term) Fail(err error) { t.end(err) }

// TakeInherited returns, once, the live subjects of the kinds in Definition.Inherit as they stood
// when the term began. They are complete by the time that the StartFunc is called.
func (t *Term) TakeInherited() []Inherited {
	t.mu.Lock()
	defer t.mu.Unlock()
	inherited := t.inherited
	t.inherited = nil
	return inherited
}

func (t *Term) takePosted() []func() {
	t.mu.Lock()
	defer t.mu.Unlock()
	posted := t.posted
	t.posted = nil
	return posted
}

func (t *Term) over() bool { return t.ctx.Err() != nil || t.session.Context().Err() != nil }

func (t *Term) fresh(now time.Time) bool {
	until := t.freshUntil.Load()
	return t.readsKubernetes || until != nil && now.Before(*until)
}

// mirror copies a record to the store of asks if it is the service's field of an ask.
func (t *Term) mirror(record state.Record) {
	if t.asks != nil && record.Kind == t.askField {
		t.asks.Set(record.Key, bus.ValueOrNil(record))
	}
}
