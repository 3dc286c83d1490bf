package askstore

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// A change waits one to two ticks, so an ask that is placed at once never reaches Redis.
	tick = 100 * time.Millisecond
	// checkInterval is how often an idle writer checks its seal, and a failed one tries again.
	checkInterval = time.Second
	batchSize     = 500
)

// redisWriter writes changes in the background, in batches.
//
// Each transaction also swaps the field's seal, a key with a random value. A wipe removes the
// seal, a failover takes it back to an older value, and a write that lands late brings its own.
// So one comparison tells whether Redis holds exactly what was written, and only when it does
// not is everything written again.
type redisWriter struct {
	store *Redis
	field string

	mu      sync.Mutex
	values  map[string]any
	changed sets.Set[string]
	// complete is set by Reconcile.
	complete bool

	// The rest belongs to the writer's goroutine.

	// due holds the changes of the tick before the last.
	due sets.Set[string]
	// sent holds the asks for which a value may have reached Redis.
	sent sets.Set[string]
	// seal is empty while what Redis holds is unknown.
	seal          string
	straysRemoved bool
	checked       time.Time
}

// Writer implements Store.
func (s *Redis) Writer(ctx context.Context, field string) Writer {
	writer := newRedisWriter(s, field)
	s.writers.Go(func() {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.closed, cancel)()
		wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) { writer.step(ctx, time.Now()) }, tick)
	})
	return writer
}

func newRedisWriter(store *Redis, field string) *redisWriter {
	return &redisWriter{store: store, field: field, values: map[string]any{}, changed: sets.New[string](), sent: sets.New[string]()}
}

func (w *redisWriter) Set(uid string, value any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if value != nil {
		w.values[uid] = value
		w.changed.Insert(uid)
	} else if _, known := w.values[uid]; known {
		delete(w.values, uid)
		w.changed.Insert(uid)
	}
}

func (w *redisWriter) Reconcile() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.complete = true
}

func (w *redisWriter) step(ctx context.Context, now time.Time) {
	due := w.due
	w.mu.Lock()
	w.due, w.changed = w.changed, sets.New[string]()
	complete := w.complete
	w.mu.Unlock()

	checkDue := now.Sub(w.checked) >= checkInterval
	var err error
	switch {
	case w.seal == "" && !checkDue:
		return // The rewrite will cover these changes.
	case w.seal == "" || complete && !w.straysRemoved:
		err = w.rewrite(ctx, complete)
	case checkDue:
		if err = w.check(ctx); err == nil {
			err = w.write(ctx, due)
		}
	default:
		if err = w.write(ctx, due); err == nil {
			return
		}
	}
	w.checked = now
	if err != nil {
		w.seal = ""
	}
	if !errors.Is(err, errSealBroken) && ctx.Err() == nil && w.store.closed.Err() == nil {
		w.store.report(err)
	}
}

var errSealBroken = errors.New("the stored asks are not as they were written")

func (w *redisWriter) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return w.compareSeal(w.store.client.Get(ctx, sealPrefix+w.field).Result())
}

func (w *redisWriter) compareSeal(found string, err error) error {
	if err != nil && !errors.Is(err, redis.Nil) {
		return err
	}
	if w.seal != "" && found != w.seal {
		return errSealBroken
	}
	return nil
}

// rewrite makes Redis agree with the writer, whatever it held.
func (w *redisWriter) rewrite(ctx context.Context, complete bool) error {
	w.seal = ""
	if err := w.transact(ctx, nil, nil); err != nil {
		return err
	}
	w.mu.Lock()
	uids := sets.KeySet(w.values)
	w.mu.Unlock()
	if err := w.write(ctx, uids.Union(w.sent)); err != nil || !complete {
		return err
	}
	w.straysRemoved = true
	return w.removeStrays(ctx)
}

// removeStrays removes the field from the asks that this writer did not give it to.
func (w *redisWriter) removeStrays(ctx context.Context) error {
	for cursor := uint64(0); ; {
		scanning, cancel := context.WithTimeout(ctx, callTimeout)
		keys, next, err := w.store.client.Scan(scanning, cursor, askPrefix+"*", batchSize).Result()
		cancel()
		if err != nil {
			return err
		}
		var strays []string
		for _, key := range keys {
			if uid := strings.TrimPrefix(key, askPrefix); !w.sent.Has(uid) {
				strays = append(strays, uid)
			}
		}
		for batch := range slices.Chunk(strays, batchSize) {
			if err := w.transact(ctx, nil, batch); err != nil {
				return err
			}
		}
		if next == 0 {
			return nil
		}
		cursor = next
	}
}

// write sends the latest values of some asks.
func (w *redisWriter) write(ctx context.Context, uids sets.Set[string]) error {
	for batch := range slices.Chunk(uids.UnsortedList(), batchSize) {
		encoded := map[string][]byte{}
		var removed []string
		for _, uid := range batch {
			if data := w.encode(uid); data != nil {
				encoded[uid] = data
				w.sent.Insert(uid)
			} else if w.sent.Has(uid) {
				removed = append(removed, uid)
			}
		}
		if len(encoded)+len(removed) == 0 {
			continue
		}
		if err := w.transact(ctx, encoded, removed); err != nil {
			return err
		}
		w.sent.Delete(removed...)
	}
	return nil
}

// encode returns nil for an ask that should not have the field.
func (w *redisWriter) encode(uid string) []byte {
	w.mu.Lock()
	value := w.values[uid]
	w.mu.Unlock()
	if value == nil {
		return nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		w.store.log.Error("cannot encode an ask's state", "uid", uid, "field", w.field, "error", err)
	}
	return data
}

func (w *redisWriter) transact(ctx context.Context, encoded map[string][]byte, removed []string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	transaction := w.store.client.TxPipeline()
	for uid, data := range encoded {
		transaction.HSet(ctx, askPrefix+uid, w.field, data)
	}
	for _, uid := range removed {
		transaction.HDel(ctx, askPrefix+uid, w.field)
	}
	seal := rand.Text()
	previous := transaction.SetArgs(ctx, sealPrefix+w.field, seal, redis.SetArgs{Get: true})
	// A missing seal is a reply, and a foreign value under one ask's key must not stop the rest.
	if _, err := transaction.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "WRONGTYPE") {
		return err
	}
	err := w.compareSeal(previous.Result())
	w.seal = seal
	return err
}
