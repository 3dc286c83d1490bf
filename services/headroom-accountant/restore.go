package accountant

import "github.com/tidemark-dev/tidemark/libs/state"

// Restore implements service.Restorer.
func (w *worker) Restore(record state.Record) {
	w.accountant.RestoreTimeouts(record.Key, state.ValueOf[state.Grant](record).Timeouts)
}
