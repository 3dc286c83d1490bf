package askstore

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// maxBacklog is for each shelf. The oldest chapters are dropped first, as they would be from the shelf.
	maxBacklog = 10_000
	// batchBytes leaves little of a page unused.
	batchBytes = pageBytes / 16
	// lastWrite bounds how long a Redis that hangs can delay the end of the process.
	lastWrite = 500 * time.Millisecond
)

// backlog holds the chapters that are not in Redis yet. It outlasts terms, since what has happened stays true.
type backlog struct {
	started sync.Once

	mu      sync.Mutex
	queued  [shelves][]*state.Chapter
	dropped int

	// sending is held for a whole round, and guards batches, which have yet to be taken.
	sending sync.Mutex
	batches [shelves][]entry
}

// Tell implements Store.
func (s *Redis) Tell(chapter state.Chapter) {
	s.backlog.started.Do(func() { s.writers.Go(s.writeStories) })
	s.backlog.add(cut(chapter))
}

func (b *backlog) add(chapter *state.Chapter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	on := shelfOf(chapter.Kind)
	if len(b.queued[on]) >= maxBacklog {
		b.pop(on)
		b.dropped++
	}
	b.queued[on] = append(b.queued[on], chapter)
}

// pop needs the lock.
func (b *backlog) pop(on shelf) (chapter *state.Chapter) {
	if queue := b.queued[on]; len(queue) > 0 {
		chapter, queue[0], b.queued[on] = queue[0], nil, queue[1:]
	}
	return chapter
}

// nextBatch encodes without the lock, which a pure core's goroutine takes.
func (b *backlog) nextBatch(on shelf) (batch []entry) {
	for size := 0; size < batchBytes; {
		b.mu.Lock()
		chapter := b.pop(on)
		b.mu.Unlock()
		if chapter == nil {
			break
		}
		if e, fits := entryOf(chapter); fits {
			batch, size = append(batch, e), size+e.size()
		}
	}
	return batch
}

func (s *Redis) writeStories() {
	for pause := tick; ; {
		select {
		case <-s.closed.Done():
			return
		case <-time.After(pause):
		}
		pause = tick
		if err := s.sendBacklog(s.closed); err != nil {
			pause = checkInterval
			s.failures.Add(1)
			// The writers of fields tell of a Redis that is away.
			if _, refused := errors.AsType[redis.Error](err); refused {
				s.refusal.Fail("write", err.Error())
			}
		}
	}
}

// sendBacklog writes until nothing is left, with the shelves taking turns.
func (s *Redis) sendBacklog(ctx context.Context) error {
	b := &s.backlog
	b.sending.Lock()
	defer b.sending.Unlock()
	for sent := true; sent; {
		sent = false
		for on := range shelves {
			if b.batches[on] == nil {
				b.batches[on] = b.nextBatch(on)
			}
			if b.batches[on] == nil {
				continue
			}
			if err := s.shelve(ctx, on, b.batches[on], time.Now()); err != nil {
				return err
			}
			b.batches[on], sent = nil, true
			s.refusal.Clear()
		}
	}
	b.mu.Lock()
	dropped := b.dropped
	b.dropped = 0
	b.mu.Unlock()
	if dropped > 0 {
		s.log.Warn("the stories of some pods are incomplete, since Redis could not take them for too long", "chapters", dropped)
	}
	return nil
}

// sendLast gives the backlog a moment. Closing the client then ends the goroutine.
func (s *Redis) sendLast() {
	sent := make(chan struct{})
	s.writers.Go(func() {
		defer close(sent)
		_ = s.sendBacklog(s.closed) // There is no later try.
	})
	select {
	case <-sent:
	case <-time.After(lastWrite):
	}
}
