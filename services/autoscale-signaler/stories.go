package signaler

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Restore implements service.Restorer.
func (w *worker) Restore(record state.Record) {
	w.signaler.Restore(record.Key, state.ValueOf[state.Signal](record))
}

// tellEnding passes over those that an earlier term has had, which would push newer stories out and bring erased ones back.
func (w *worker) tellEnding(record state.Record) {
	ending := state.ValueOf[cluster.Ending](record)
	if ending != nil && ending.Pod != nil && record.Sequence > w.term.LastAtWork && time.Since(ending.Ended) < state.StoryLifetime {
		w.term.Tell(state.ChapterOfEnding(ending))
	}
}
