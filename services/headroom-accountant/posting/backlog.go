package posting

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/timekeeping"
)

const (
	// maxBacklogBytes is about 30 hours of 10,000 users who are all at work. What is pushed out becomes a gap.
	maxBacklogBytes = 64 << 20
	// keptOnceStored covers the writes that Redis loses in a crash or a failover. They are then made again.
	keptOnceStored = 2 * time.Minute
)

// backlog is entries that follow one another.
type backlog struct {
	entries []ledger.Entry
	// sent is how far they may have reached the ledger.
	sent time.Time
}

func entryOf(cut timekeeping.Cut) ledger.Entry {
	return ledger.Entry{Period: cut.Period, Packed: cut.Table.Pack(), Gaps: cut.Gaps}
}

func (b *backlog) end() time.Time { return b.entries[len(b.entries)-1].End }

func (b *backlog) noteSent(until time.Time) { b.sent = alarms.Latest(b.sent, until) }

// add joins the cut to an entry of the same quarter that was never sent. One that was may have been stored, and must stay as it is.
func (b *backlog) add(cut timekeeping.Cut) {
	if at := len(b.entries) - 1; at >= 0 {
		last := b.entries[at]
		if !last.Start.Before(b.sent) && last.Start.Truncate(ledger.Quarter).Equal(cut.Start.Truncate(ledger.Quarter)) {
			joined, _ := ledger.Unpack(last.Packed) // It was packed here.
			joined.Fold(cut.Table, 1, nil)
			cut.Start, cut.Table, cut.Gaps, b.entries = last.Start, joined, slices.Concat(last.Gaps, cut.Gaps), b.entries[:at]
		}
	}
	b.entries = append(b.entries, entryOf(cut))
	size := 0
	for at, entry := range slices.Backward(b.entries) {
		if size += len(entry.Packed); size > maxBacklogBytes && at+1 < len(b.entries) {
			b.entries = slices.Delete(b.entries, 0, at+1)
			break
		}
	}
}

// after returns the entries that end after a time.
func (b *backlog) after(at time.Time) []ledger.Entry {
	first := slices.IndexFunc(b.entries, func(entry ledger.Entry) bool { return entry.End.After(at) })
	if first < 0 {
		return nil
	}
	return b.entries[first:]
}

// trim keeps the last entry, however old.
func (b *backlog) trim(stored time.Time) {
	b.entries = slices.Delete(b.entries, 0, len(b.entries)-max(1, len(b.after(stored.Add(-keptOnceStored)))))
}
