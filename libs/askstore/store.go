// Package askstore keeps a few fields for each ask, with one writer for each field, and then for a day its story.
// The store is Redis, or the memory of the process where all services share one.
package askstore

import (
	"context"
	"encoding/json"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// Store holds the fields of every ask. It may be used from any goroutine.
type Store interface {
	// Get returns an ask's fields, or an empty map for an unknown ask.
	Get(ctx context.Context, uid string) (map[string]json.RawMessage, error)
	// All returns one field of every ask, by UID. With an error, it returns those that it has read.
	All(ctx context.Context, field string) (map[string]json.RawMessage, error)
	// Tell adds to a pod's story, and never waits for the network. The chapter must not change afterwards.
	Tell(chapter state.Chapter)
	// Story returns what has been told of a pod, or nil.
	Story(ctx context.Context, uid string) (*state.Story, error)
	// Latest returns the UID of the last pod of a name that has a story, or nothing.
	Latest(ctx context.Context, namespace, name string) (uid string, err error)
	// Writer starts the one writer of a field, for use until ctx ends. What it wrote is left for its successor.
	Writer(ctx context.Context, field string) Writer
	// Failures counts the times that a writer could not write.
	Failures() uint64
	// Close stops the writers.
	Close()
}

// Writer keeps one field of every ask as it was last Set. It never waits for the network.
type Writer interface {
	// Set records an ask's value, which must not change afterwards. Nil removes the field.
	Set(uid string, value any)
	// Reconcile says that from now on the writer knows every ask that should have its field,
	// so it is removed from all others. Further calls cost nothing.
	Reconcile()
}
