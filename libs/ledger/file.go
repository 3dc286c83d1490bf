package ledger

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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

// view calls read unless the section does not exist.
func (f *inFile) view(ctx context.Context, in section, read func(*bbolt.Bucket) error) error {
	f.turn.RLock()
	defer f.turn.RUnlock()
	// A file is empty from its creation until its first writer has the lock.
	if info, err := os.Stat(f.path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	db, err := bbolt.Open(f.path, 0, &bbolt.Options{ReadOnly: true, Timeout: lockTimeout})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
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
	db, err := bbolt.Open(f.path, 0o600, &bbolt.Options{Timeout: lockTimeout})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.Update(func(tx *bbolt.Tx) error {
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
