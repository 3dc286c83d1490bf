package forecast

import (
	"slices"
	"strings"
	"time"
)

// batchedSuffix marks the history of those of a buffer's arrivals that were further pods of a batch. No buffer's name has a dot.
const batchedSuffix = ".batched"

// Batched returns those of a buffer's arrivals that were further pods of a batch.
func (all Histories) Batched(buffer string) History { return all[buffer+batchedSuffix] }

// NoteBatched says so of one of them.
func (all Histories) NoteBatched(buffer string, at time.Time) {
	h := all.Batched(buffer)
	h.Watch(at)
	h.Arrive(at)
	all[buffer+batchedSuffix] = h
}

// lastIfBatched ranks a history's name, so that no buffer loses its arrivals to another's batches.
func lastIfBatched(name string) int {
	if strings.HasSuffix(name, batchedSuffix) {
		return 1
	}
	return 0
}

// without returns the history that lacks some of its arrivals. It may be the history itself.
func (h *History) without(part History) *History {
	if len(part.cells) == 0 {
		return h
	}
	rest := History{h.first, slices.Clone(h.cells)}
	for slot := max(h.first, part.first); slot < min(h.end(), part.end()); slot++ {
		all, _ := h.count(slot)
		some, _ := part.count(slot)
		rest.cells[slot-h.first] -= uint16(min(all, some))
	}
	return &rest
}
