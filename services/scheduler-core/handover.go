package core

import (
	"strconv"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// handover decides when a new core knows of every bind that its predecessors made. That is at once
// if their journal is whole. Otherwise it outwaits their binds, and has the watcher show them.
type handover struct {
	// id names this term's sync request, and settles is when it may be sent.
	id      string
	settles time.Time
	// lastRequest and cover are as the term found them.
	lastRequest, cover        string
	requested, answered, done bool
}

func newHandover(epoch uint64, settles time.Time) handover {
	return handover{id: strconv.FormatUint(epoch, 10), settles: settles}
}

var handoverReads = []state.Kind{state.KindSyncRequest, state.KindJournalCover, state.KindWatcherHeartbeat}

func (h *handover) apply(record state.Record) {
	switch value := record.Value.(type) {
	case *state.SyncRequest:
		h.lastRequest = value.ID
	case *state.JournalCover:
		h.cover = value.Since
	case *state.WatcherHeartbeat:
		h.answered = h.answered || value.Synced && value.Answered == h.id
	}
}

// step returns what to publish, and when to step again.
func (h *handover) step(now time.Time) (records []state.Record, next time.Time) {
	switch {
	case h.done:
	case h.cover != "" && h.cover == h.lastRequest:
		h.done = true
	case h.answered:
		h.done = true
		records = append(records, state.Record{Kind: state.KindJournalCover, Key: state.Only, Value: &state.JournalCover{Since: h.id}})
	case now.Before(h.settles):
		next = h.settles
	case !h.requested:
		h.requested = true
		records = append(records, state.Record{Kind: state.KindSyncRequest, Key: state.Only, Value: &state.SyncRequest{ID: h.id}})
	}
	return records, next
}
