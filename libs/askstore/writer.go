package askstore

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// A change waits one to two ticks, so an ask that is placed at once never reaches Redis.
	tick = 100 * time.Millisecond
	// checkInterval is how often an idle writer checks its seal, and a failed one tries again.
	checkInterval = time.Second
	batchSize     = 500
)

type uidSet = map[string]struct{}

// Writer keeps one field of every ask as it was last Set. A nil Writer does nothing.
//
// Each transaction also swaps the field's seal, a key with a random value. A wipe removes the
// seal, a failover takes it back to an older value, and a write that lands late brings its own.
// So one comparison tells whether Redis holds exactly what was written, and only when it does
// not is everything written again.
type Writer struct {
	store *Store
	field string

	mu      sync.Mutex
	values  map[string]any
	changed uidSet
	// complete is set by Reconcile.
	complete bool

	// The rest belongs to the writer's goroutine.

	// due holds the changes of the tick before the last.
	due uidSet
	// sent holds the asks for which a value may have reached Redis.
	sent uidSet
	// seal is empty while what Redis holds is unknown.
	seal    string
	swept   bool
	checked time.Time
}

// Writer starts the one writer of a field. It stops when ctx ends or the store is closed,
// and leaves the field for its successor. A nil Store gives a nil Writer.
func (s *Store) Writer(ctx context.Context, field string) *Writer {
	if s == nil {
		return nil
	}
	writer := newWriter(s, field)
	s.writers.Go(func() {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.closed, cancel)()
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case now := <-ticker.C:
				writer.step(ctx, now)
			}
		}
	})
	return writer
}

func newWriter(store *Store, field string) *Writer {
	return &Writer{store: store, field: field, values: map[string]any{}, changed: uidSet{}, sent: uidSet{}}
}

// Set records an ask's value, which must not change afterwards. Nil, or a nil pointer, removes
// the field. Set never waits for Redis.
func (w *Writer) Set(uid string, value any) {
	if w == nil {
		return
	}
	reflected := reflect.ValueOf(value)
	w.mu.Lock()
	defer w.mu.Unlock()
	if value != nil && (reflected.Kind() != reflect.Pointer || !reflected.IsNil()) {
		w.values[uid] = value
	} else if _, known := w.values[uid]; known {
		delete(w.values, uid)
	} else {
		return
	}
	w.changed[uid] = struct{}{}
}

// Reconcile says that from now on the writer knows every ask that should have its field,
// so it is removed from all others. Further calls cost nothing.
func (w *Writer) Reconcile() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.complete = true
}

func (w *Writer) step(ctx context.Context, now time.Time) {
	due := w.due
	w.mu.Lock()
	w.due, w.changed = w.changed, uidSet{}
	complete := w.complete
	w.mu.Unlock()

	checkDue := now.Sub(w.checked) >= checkInterval
	var err error
	switch {
	case w.seal == "" && !checkDue:
		return // The rewrite will cover these changes.
	case w.seal == "" || complete && !w.swept:
		err = w.rewrite(ctx, complete)
	case checkDue:
		if err = w.check(ctx); err == nil {
			err = w.write(ctx, slices.Collect(maps.Keys(due)))
		}
	default:
		if err = w.write(ctx, slices.Collect(maps.Keys(due))); err == nil {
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

func (w *Writer) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return w.compareSeal(w.store.client.Get(ctx, sealPrefix+w.field).Result())
}

func (w *Writer) compareSeal(found string, err error) error {
	if err != nil && !errors.Is(err, redis.Nil) {
		return err
	}
	if w.seal != "" && found != w.seal {
		return errSealBroken
	}
	return nil
}

// rewrite makes Redis agree with the writer, whatever it held.
func (w *Writer) rewrite(ctx context.Context, complete bool) error {
	w.seal = ""
	if err := w.transact(ctx, nil, nil); err != nil {
		return err
	}
	uids := maps.Clone(w.sent)
	w.mu.Lock()
	for uid := range w.values {
		uids[uid] = struct{}{}
	}
	w.mu.Unlock()
	if err := w.write(ctx, slices.Collect(maps.Keys(uids))); err != nil || !complete {
		return err
	}
	w.swept = true
	return w.sweep(ctx)
}

// sweep removes the field from the asks that this writer did not give it to.
func (w *Writer) sweep(ctx context.Context) error {
	for cursor := uint64(0); ; {
		scanning, cancel := context.WithTimeout(ctx, callTimeout)
		keys, next, err := w.store.client.Scan(scanning, cursor, askPrefix+"*", batchSize).Result()
		cancel()
		if err != nil {
			return err
		}
		var strays []string
		for _, key := range keys {
			uid := strings.TrimPrefix(key, askPrefix)
			if _, ours := w.sent[uid]; !ours {
				strays = append(strays, uid)
			}
		}
		for batch := range slices.Chunk(strays, batchSize) {
			if err := w.transact(ctx, nil, batch); err != nil {
				return err
			}
		}
		if cursor = next; cursor == 0 {
			return nil
		}
	}
}

// write sends the latest values of some asks.
func (w *Writer) write(ctx context.Context, uids []string) error {
	for batch := range slices.Chunk(uids, batchSize) {
		encoded := map[string][]byte{}
		var removed []string
		for _, uid := range batch {
			if data := w.encode(uid); data != nil {
				encoded[uid] = data
				w.sent[uid] = struct{}{}
			} else if _, sent := w.sent[uid]; sent {
				removed = append(removed, uid)
			}
		}
		if len(encoded)+len(removed) == 0 {
			continue
		}
		if err := w.transact(ctx, encoded, removed); err != nil {
			return err
		}
		for _, uid := range removed {
			delete(w.sent, uid)
		}
	}
	return nil
}

// encode returns nil for an ask that should not have the field.
func (w *Writer) encode(uid string) []byte {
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

func (w *Writer) transact(ctx context.Context, encoded map[string][]byte, removed []string) error {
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
