package core

import "github.com/tidemark-dev/tidemark/libs/state"

// Restore implements service.Restorer.
func (w *worker) Restore(record state.Record) {
	w.scheduler.RestoreMisses(record.Key, state.ValueOf[state.Attempt](record))
}
