package service

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/state"
)

func (s *spy) Restore(record state.Record) { s.view["restored/"+record.Key] = record }

func TestOnlyAnEmptyStreamIsRestoredAndBeforeStraysAreRemoved(t *testing.T) {
	r := newCoreRig(t)
	earlier := r.runner.asks.Writer(t.Context(), string(state.KindAttempt))
	earlier.Set("lost", &state.Attempt{ID: 7})
	earlier.Set("standing", &state.Attempt{ID: 7})
	earlier.Set("unreadable", new("text"))
	r.publish(attempt("standing"))
	worker := r.start().nextWorker()
	view := worker.snapshot()
	require.Len(t, view, 2)
	assert.Equal(t, &state.Attempt{ID: 7}, view["restored/lost"].Value)
	assert.Equal(t, &state.Attempt{ID: 1}, view["attempt/standing"].Value)

	r.publish(heartbeat(true))
	r.awaitStatus(statusWorking)
	fields, err := r.runner.asks.Get(t.Context(), "lost")
	require.NoError(t, err)
	assert.Empty(t, fields)

	worker.onLoop(func() { worker.term.asks.Set("stray", &state.Attempt{}) })
	worker.term.Fail(ErrStartOver)
	assert.NotContains(t, r.nextWorker().snapshot(), "restored/stray")
}
