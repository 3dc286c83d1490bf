package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestOnlyAWholeJournalSparesTheWaitAndTheSyncRequest(t *testing.T) {
	request, cover := &state.SyncRequest{ID: "3"}, &state.JournalCover{Since: "3"}
	for name, test := range map[string]struct {
		found []any
		whole bool
	}{
		"kept since the last request":      {[]any{request, cover}, true},
		"the stream was wiped":             {nil, false},
		"never kept":                       {[]any{request}, false},
		"a leader in between did not keep": {[]any{cover, &state.SyncRequest{ID: "5"}}, false},
	} {
		now := time.Unix(1e9, 0)
		settles := now.Add(state.PromptTimeout)
		h := newHandover(7, settles)
		for _, value := range test.found {
			h.apply(state.Record{Value: value})
		}
		records, next := h.step(now)
		assert.Empty(t, records, name)
		assert.Equal(t, test.whole, h.done, name)
		if test.whole {
			continue
		}
		assert.Equal(t, settles, next, name)
		records, _ = h.step(settles)
		assert.Equal(t, []state.Record{{Kind: state.KindSyncRequest, Key: state.Only, Value: &state.SyncRequest{ID: "7"}}}, records, name)

		h.apply(state.Record{Value: &state.WatcherHeartbeat{Synced: true, Answered: "3"}})
		h.apply(state.Record{Value: &state.WatcherHeartbeat{Answered: "7"}})
		records, _ = h.step(settles)
		assert.Empty(t, records, name)
		h.apply(state.Record{Value: &state.WatcherHeartbeat{Synced: true, Answered: "7"}})
		records, _ = h.step(settles)
		assert.Equal(t, []state.Record{{Kind: state.KindJournalCover, Key: state.Only, Value: &state.JournalCover{Since: "7"}}}, records, name)
		assert.True(t, h.done, name)
	}
}
