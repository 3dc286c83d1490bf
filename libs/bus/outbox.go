package bus

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// maxQueued leaves room for a few records about every pod of the largest cluster at once.
	maxQueued = 600_000
	// lowWater keeps the sender busy, and a heartbeat close to the front.
	lowWater = 2 * maxBatchRecords
	// farewellTimeout bounds how long a slow NATS can delay the release of the Lease.
	farewellTimeout = time.Second
)

var errOutboxFull = errors.New("the outbox is full: NATS is not keeping up")

// item is a record, unless it has an announcement or is a farewell.
type item struct {
	record       state.Record
	announcement *state.Announcement
	farewell     bool
}

// outbox is the queue between a worker and the sender.
type outbox struct {
	mu    sync.Mutex
	items []item
	// unsettled counts items that are queued or in flight.
	unsettled int
	// delivering is true while parked events are about to reach CAPACITY.
	delivering bool
	// queued counts every item there has been.
	queued int
	// settled is closed, if anyone waits on it, after each batch.
	settled chan struct{}
	wake    chan struct{}
	length  prometheus.Gauge
}

// Publish queues records and returns at once. Their values must not change afterwards.
// Whatever fails, STATE holds a prefix of what was published: never a later record without an earlier.
func (s *Session) Publish(records ...state.Record) {
	s.enqueue(len(records), func(i int) item { return item{record: records[i]} })
}

// Announce queues public events and returns at once. No record that is published later is stored
// before they are on CAPACITY, parked on STATE for it, or counted in a gap that will be announced.
func (s *Session) Announce(announcements ...state.Announcement) {
	announcements = slices.Clone(announcements)
	s.enqueue(len(announcements), func(i int) item { return item{announcement: &announcements[i]} })
}

// sayFarewell spares the next session from announcing a gap, if nothing is left to send.
func (s *Session) sayFarewell() {
	s.outbox.mu.Lock()
	idle := s.outbox.unsettled == 0
	s.outbox.mu.Unlock()
	if idle {
		s.enqueue(1, func(int) item { return item{farewell: true} })
		ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
		defer cancel()
		_ = s.AwaitStored(ctx) // At worst a gap is announced where there is none.
	}
}

func (s *Session) enqueue(count int, at func(int) item) {
	o := &s.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unsettled+count > maxQueued {
		// Failing under the lock keeps any later item from being queued behind the hole.
		s.fail(errOutboxFull)
	}
	if count == 0 || s.ctx.Err() != nil {
		return
	}
	for i := range count {
		o.items = append(o.items, at(i))
	}
	o.unsettled, o.queued = o.unsettled+count, o.queued+count
	o.length.Set(float64(o.unsettled))
	notify(o.wake)
}

// Drain waits until little is queued.
func (s *Session) Drain(ctx context.Context) error {
	return s.await(ctx, func(o *outbox) bool { return o.unsettled <= lowWater })
}

// AwaitStored waits until the records queued so far are stored, however many follow them.
func (s *Session) AwaitStored(ctx context.Context) error {
	s.outbox.mu.Lock()
	queued := s.outbox.queued
	s.outbox.mu.Unlock()
	return s.await(ctx, func(o *outbox) bool { return o.queued-o.unsettled >= queued })
}

// Flush waits until everything queued is stored, parked or skipped. It never waits for a CAPACITY that fails.
func (s *Session) Flush(ctx context.Context) error {
	return s.await(ctx, func(o *outbox) bool { return o.unsettled == 0 && !o.delivering })
}

func (s *Session) await(ctx context.Context, done func(*outbox) bool) error {
	o := &s.outbox
	for s.ctx.Err() == nil && ctx.Err() == nil {
		o.mu.Lock()
		if done(o) {
			o.mu.Unlock()
			return nil
		}
		if o.settled == nil {
			o.settled = make(chan struct{})
		}
		settled := o.settled
		o.mu.Unlock()
		select {
		case <-settled:
		case <-ctx.Done():
		case <-s.ctx.Done():
		}
	}
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	return ctx.Err()
}

func (o *outbox) take() []item {
	o.mu.Lock()
	defer o.mu.Unlock()
	items := o.items
	o.items = nil
	return items
}

// settle counts a batch's items as done, and wakes whoever waits on that.
func (o *outbox) settle(items int, delivering bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unsettled, o.delivering = o.unsettled-items, delivering
	o.length.Set(float64(o.unsettled))
	if o.settled != nil {
		close(o.settled)
		o.settled = nil
	}
}

func notify(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
