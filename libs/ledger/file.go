package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"go.etcd.io/bbolt"
)

// FileName is that of a ledger in a directory.
const FileName = "ledger.db"

const lockTimeout = 5 * time.Second

// inFile opens the file for each call, since bbolt locks it meanwhile. So a command can read or edit it beside `tidemark up`.
type inFile struct {
	path string
	// turn spares the goroutines of one process the polling for that lock.
	turn sync.RWMutex
}

// OpenDir returns the ledger in a directory. Both are created by the first write.
func OpenDir(dir string) *Store { return &Store{&inFile{path: filepath.Join(dir, FileName)}} }

func (f *inFile) String() string { return f.path }

func (f *inFile) close() {}

// transact makes an error of the panic, or the fault in mapped memory, with which bbolt meets a damaged file.
func (f *inFile) transact(writes bool, do func(*bbolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	db, err := bbolt.Open(f.path, 0o600, &bbolt.Options{ReadOnly: !writes, Timeout: lockTimeout})
	if err != nil {
		return err
	}
	defer db.Close()
	if writes {
		return db.Update(do)
	}
	return db.View(do)
}

// view calls read unless the section does not exist.
func (f *inFile) view(ctx context.Context, in section, read func(*bbolt.Bucket) error) error {
	f.turn.RLock()
	defer f.turn.RUnlock()
	// A file is empty from its creation until its first writer has the lock.
	if info, err := os.Stat(f.path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	return f.transact(false, func(tx *bbolt.Tx) error {
		if bucket := tx.Bucket([]byte(in)); bucket != nil {
			return read(bucket)
		}
		return nil
	})
}

func (f *inFile) get(ctx context.Context, in section, field string) (value []byte, err error) {
	err = f.view(ctx, in, func(bucket *bbolt.Bucket) error {
		value = bytes.Clone(bucket.Get([]byte(field)))
		return nil
	})
	return value, err
}

func (f *inFile) fields(ctx context.Context, in section) (fields []string, err error) {
	err = f.each(ctx, in, func(field string, _ []byte) { fields = append(fields, field) })
	return fields, err
}

func (f *inFile) each(ctx context.Context, in section, visit func(string, []byte)) error {
	return f.view(ctx, in, func(bucket *bbolt.Bucket) error {
		return bucket.ForEach(func(field, value []byte) error {
			visit(string(field), value)
			return nil
		})
	})
}

func (f *inFile) swap(_ context.Context, head []byte, changes []change) error {
	f.turn.Lock()
	defer f.turn.Unlock()
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	return f.transact(true, func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte(heads))
		if err == nil && !bytes.Equal(bucket.Get([]byte(headField)), head) {
			return ErrChanged
		}
		for at := 0; at < len(changes) && err == nil; at++ {
			err = changes[at].applyTo(tx)
		}
		return err
	})
}

func (c change) applyTo(tx *bbolt.Tx) error {
	switch bucket, err := tx.CreateBucketIfNotExists([]byte(c.section)); {
	case err != nil:
		return err
	case c.field == "":
		return tx.DeleteBucket([]byte(c.section))
	case c.value == nil:
		return bucket.Delete([]byte(c.field))
	default:
		return bucket.Put([]byte(c.field), c.value)
	}
}
