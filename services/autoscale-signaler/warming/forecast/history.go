// Package forecast learns when people arrive, and says how many seats they will take soon. It is pure.
package forecast

import (
	"math"
	"slices"
	"time"
)

const (
	slotLength = 5 * time.Minute
	weeks      = 4
	// maxSlots has a day to spare, for the trend of the oldest week.
	maxSlots = int((weeks*7 + 1) * 24 * time.Hour / slotLength)
	// maxCell keeps a stored slot to two bytes.
	maxCell = 1<<14 - 1
)

// History is a buffer's arrivals in each five minutes of the last four weeks. The zero value is empty.
type History struct {
	// first is the number of the first slot, counted from 1970.
	first int64
	// cells holds one more than each slot's arrivals, or zero where nobody was watching.
	cells []uint16
}

func slotOf(at time.Time) int64 { return at.Unix() / int64(slotLength.Seconds()) }

func startOf(slot int64) time.Time { return time.Unix(slot*int64(slotLength.Seconds()), 0) }

func (h *History) count(slot int64) (arrivals float64, watched bool) {
	if slot < h.first || slot >= h.end() || h.cells[slot-h.first] == 0 {
		return 0, false
	}
	return float64(h.cells[slot-h.first] - 1), true
}

func (h *History) end() int64 { return h.first + int64(len(h.cells)) }

// cell makes room for a slot. It returns nil for one that is too old to keep.
func (h *History) cell(slot int64) *uint16 {
	if len(h.cells) == 0 || slot >= h.end()+int64(maxSlots) {
		h.first, h.cells = slot, nil
	}
	if slot < h.end()-int64(maxSlots) {
		return nil
	}
	if slot < h.first {
		h.first, h.cells = slot, append(make([]uint16, h.first-slot), h.cells...)
	}
	if slot >= h.end() {
		h.cells = append(h.cells, make([]uint16, slot+1-h.end())...)
		extra := max(0, len(h.cells)-maxSlots)
		h.first, h.cells = h.first+int64(extra), h.cells[extra:]
	}
	return &h.cells[slot-h.first]
}

// Watch notes that an arrival at this time would have been seen. It reports whether that is news.
func (h *History) Watch(at time.Time) bool {
	cell := h.cell(slotOf(at))
	if cell == nil || *cell > 0 {
		return false
	}
	*cell = 1
	return true
}

// Arrive counts a person, unless nobody was watching at the time.
func (h *History) Arrive(at time.Time) {
	if i := slotOf(at) - h.first; i >= 0 && i < int64(len(h.cells)) && h.cells[i] > 0 {
		h.cells[i] = min(h.cells[i]+1, maxCell)
	}
}

// merged returns the larger count of each slot, so that merging the same history again changes nothing.
func (h History) merged(other History) History {
	h.cells = slices.Clone(h.cells)
	for i, count := range other.cells {
		if cell := h.cell(other.first + int64(i)); cell != nil {
			*cell = max(*cell, count)
		}
	}
	return h
}

// between estimates the arrivals in a span, if at least half of it was watched.
func (h *History) between(from, until time.Time) (arrivals float64, known bool) {
	position := func(at time.Time) float64 { return float64(at.Unix())/slotLength.Seconds() - float64(h.first) }
	start, end, watched := position(from), position(until), 0.0
	for i := max(0, math.Floor(start)); i < min(end, float64(len(h.cells))); i++ {
		if cell, share := h.cells[int(i)], min(end, i+1)-max(start, i); cell > 0 {
			arrivals, watched = arrivals+share*float64(cell-1), watched+share
		}
	}
	if watched == 0 || 2*watched < end-start {
		return 0, false
	}
	return arrivals * (end - start) / watched, true
}
