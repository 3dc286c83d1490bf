package service

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// restoreTimeout bounds the whole read. A Redis that hangs costs only its first call.
const restoreTimeout = 3 * time.Second

// Restorer is a Worker that takes back the history of asks when STATE has lost it.
type Restorer interface {
	// Restore is given records of Definition.AskField, before any of another service. They may be days old,
	// or from a backup, so they are history and never a decision.
	Restore(record state.Record)
}

// restore feeds the worker what the store has of the asks that STATE has nothing of. It runs before the worker
// can be ready, and so before the writer removes what it does not know.
func (r *runner) restore(term *Term, worker Restorer, standing []state.Record) {
	ctx, cancel := context.WithTimeout(term.ctx, restoreTimeout)
	defer cancel()
	stored, err := r.asks.All(ctx, string(term.askField))
	if err != nil {
		// The writer warns of a Redis that is away.
		r.log.Info("starting without the earlier history of waiting pods, or with a part of it", "read", len(stored), "cause", err)
	}
	for _, record := range standing {
		if record.Kind == term.askField {
			delete(stored, record.Key)
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(stored)) {
		if value := term.askField.NewValue(); json.Unmarshal(stored[uid], value) == nil {
			worker.Restore(state.Record{Kind: term.askField, Key: uid, Value: value})
		}
	}
}
