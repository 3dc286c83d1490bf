package ledger

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Format is the version of all that a ledger stores, and of its backups.
const Format = 1

// maxConflicts bounds the tries of one update, each of which another writer has come before.
const maxConflicts = 20

// ErrChanged means that someone else has written to the ledger since its head was read.
var ErrChanged = errors.New("the ledger was changed meanwhile")

// section is a hash in Redis, and a bucket in a file.
type section string

const (
	// heads has one field, headField.
	heads section = "head"
	// hours and days have packed tables, and gaps has JSON. Their fields are periods.
	hours section = "hours"
	days  section = "days"
	gaps  section = "gaps"
	// runs has JSON, by a pod's UID or by NodeID.
	runs section = "runs"

	headField = "head"
)

// change sets a field. A nil value deletes it, or without a field the whole section.
type change struct {
	section section
	field   string
	value   []byte
}

// medium is where a ledger is kept. What does not exist is nil or empty.
type medium interface {
	fmt.Stringer
	get(ctx context.Context, in section, field string) ([]byte, error)
	fields(ctx context.Context, in section) ([]string, error)
	each(ctx context.Context, in section, visit func(field string, value []byte)) error
	// swap makes all the changes, or none. It fails with ErrChanged unless the head is as given.
	swap(ctx context.Context, head []byte, changes []change) error
	close()
}

// Store is a ledger. It may be used from any goroutine, and by several processes at once.
type Store struct{ medium medium }

// String says where the ledger is, without credentials.
func (s *Store) String() string { return s.medium.String() }

// Close interrupts the calls that are under way.
func (s *Store) Close() { s.medium.close() }

// Head says how far a ledger has counted. Every write replaces it, in the same transaction as the figures,
// and only time after Through is ever added. That is why no second counts twice, whoever writes and however often.
type Head struct {
	Format int `json:"format"`
	// Seal is new with each write.
	Seal string `json:"seal"`
	// Since and Through bound the time that is accounted for. They are zero in a ledger that has not begun.
	Since   time.Time `json:"since"`
	Through time.Time `json:"through"`
	// Hour and Day are the periods that were last added to.
	Hour Period `json:"hour"`
	Day  Period `json:"day"`
	// RunsAt is when the stored runs were under way, and PodsVersion the resourceVersion of pods then.
	RunsAt      time.Time `json:"runsAt,omitzero"`
	PodsVersion string    `json:"podsVersion,omitempty"`
	// Closed is true if the last writer stopped in good order.
	Closed bool `json:"closed,omitempty"`
	// Replaces is when an earlier ledger began, if that is known to have been lost.
	Replaces time.Time `json:"replaces,omitzero"`

	stored []byte
}

// Begun reports whether anything has been counted.
func (h Head) Begun() bool { return !h.Through.IsZero() }

// Head reads the head. It fails for a ledger of another format, which must be left as it is.
func (s *Store) Head(ctx context.Context) (head Head, err error) {
	if head.stored, err = s.medium.get(ctx, heads, headField); err != nil || head.stored == nil {
		return head, s.failure(err)
	}
	if err := json.Unmarshal(head.stored, &head); err != nil {
		return head, s.failure(fmt.Errorf("its head is damaged: %w", err))
	}
	return head, s.failure(checkFormat(head.Format))
}

func checkFormat(found int) error {
	if found != Format {
		return fmt.Errorf("it has format version %d, and this release reads %d", found, Format)
	}
	return nil
}

func (s *Store) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the ledger in %s: %w", s, err)
}

// commit writes a head that was read and then edited, with some changes, and returns it as it is now stored.
func (s *Store) commit(ctx context.Context, head Head, changes []change) (Head, error) {
	read := head.stored
	head.Format, head.Seal = Format, rand.Text()
	head.stored = encode(head)
	return head, s.failure(s.medium.swap(ctx, read, append(changes, change{heads, headField, head.stored})))
}

// update commits what edit makes of the head, and starts again if another writer came first.
// An edit that returns no changes and leaves the head alone commits nothing.
func (s *Store) update(ctx context.Context, edit func(*Head) ([]change, error)) (err error) {
	for range maxConflicts {
		var head Head
		var changes []change
		if head, err = s.Head(ctx); err != nil {
			return err
		}
		before := encode(head)
		if changes, err = edit(&head); err != nil || len(changes) == 0 && bytes.Equal(before, encode(head)) {
			return err
		}
		if _, err = s.commit(ctx, head, changes); !errors.Is(err, ErrChanged) {
			break
		}
	}
	return err
}

// encode is for this package's own types, which always have a JSON form.
func encode(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}

// table returns nil for one that is missing or damaged.
func (s *Store) table(ctx context.Context, in section, period Period) (*Table, error) {
	data, err := s.medium.get(ctx, in, period.field())
	if err != nil || data == nil {
		return nil, s.failure(err)
	}
	table, _ := Unpack(data)
	return table, nil
}
