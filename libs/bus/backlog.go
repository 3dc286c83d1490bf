package bus

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/schemas"
)

// backlog is a publisher's account of the public events that it still owes. It is stored on STATE
// in the same batch as the parcels that it counts, so a successor goes on exactly where it ends.
type backlog struct {
	// The parcels from First up to, but not including, Next are parked.
	First  uint64 `json:"first"`
	Next   uint64 `json:"next"`
	Events int    `json:"events"`
	Bytes  int    `json:"bytes"`
	// Since is not after any parked event.
	Since time.Time `json:"since,omitzero"`
	// Gaps are yet to be announced. There is one at most for each cause.
	Gaps []schemas.EventsLost `json:"gaps,omitempty"`
	// Told counts the gaps that were announced, so that two that are alike get different ids.
	Told int `json:"told,omitempty"`

	// Open is true until the session that wrote it has closed with nothing left to send.
	Open bool `json:"open,omitempty"`
	// Used is true once the publisher has had an event.
	Used bool     `json:"used,omitempty"`
	Seen sighting `json:"seen,omitzero"`
	// Unconfirmed is since when events went to the consumers' copy without a look at it afterwards.
	// The copy acknowledges nothing, so it is trusted for as long as it keeps its leader.
	Unconfirmed time.Time `json:"unconfirmed,omitzero"`
}

// sighting tells one incarnation of CAPACITY, and of its copy, from the next.
type sighting struct {
	Created     time.Time `json:"created"`
	CopyCreated time.Time `json:"copyCreated,omitzero"`
	// CopyTerm changes whenever the copy elects a leader. It is empty after the copy did not answer.
	CopyTerm string `json:"copyTerm,omitempty"`
}

func (b *backlog) empty() bool { return b.First == b.Next }

// sound is false for a backlog that no publisher could have written.
func (b *backlog) sound() bool {
	return b.First <= b.Next && b.Next-b.First <= maxParkedEvents
}

func (b backlog) clone() backlog {
	b.Gaps = slices.Clone(b.Gaps)
	return b
}

// add counts a parcel, and returns its number.
func (b *backlog) add(p parcel) uint64 {
	if b.empty() {
		b.Since = p[0].time()
	}
	b.Next, b.Events, b.Bytes = b.Next+1, b.Events+len(p), b.Bytes+p.size()
	return b.Next - 1
}

// remove takes out the oldest parcels, which held so many events and bytes.
func (b *backlog) remove(parcels uint64, events, bytes int) {
	b.First, b.Events, b.Bytes = b.First+parcels, b.Events-events, b.Bytes-bytes
	if b.empty() {
		// A parcel that could not be read was of no known size.
		b.Events, b.Bytes, b.Since = 0, 0, time.Time{}
	}
}

func (b *backlog) gapOf(cause schemas.LossCause) int {
	return slices.IndexFunc(b.Gaps, func(gap schemas.EventsLost) bool { return gap.Cause == cause })
}

// lose notes a gap, or widens the one of the same cause.
func (b *backlog) lose(gap schemas.EventsLost) {
	gap.From, gap.To = gap.From.UTC(), gap.To.UTC()
	if gap.From.After(gap.To) {
		// The two may come from different machines' clocks.
		gap.To = gap.From
	}
	at := b.gapOf(gap.Cause)
	if at < 0 {
		b.Gaps = append(b.Gaps, gap)
		return
	}
	open := &b.Gaps[at]
	open.Count += gap.Count
	if gap.From.Before(open.From) {
		open.From = gap.From
	}
	if gap.To.After(open.To) {
		open.To = gap.To
	}
}

// announced closes a gap, but for what was added to it meanwhile.
func (b *backlog) announced(gap schemas.EventsLost) {
	b.Told++
	switch at := b.gapOf(gap.Cause); {
	case at < 0:
	case b.Gaps[at] == gap:
		b.Gaps = slices.Delete(b.Gaps, at, at+1)
	default:
		b.Gaps[at].Count -= gap.Count
	}
}

// sight compares the streams with what they were at the last look.
func (b *backlog) sight(seen sighting, now time.Time) {
	was := b.Seen
	b.Seen = seen
	if !b.Used {
		return
	}
	recreated := func(was, is time.Time) bool {
		differs := !was.IsZero() && !is.IsZero() && !was.Equal(is)
		if differs {
			b.lose(schemas.EventsLost{Cause: schemas.LostStreamRecreated, From: was, To: is})
		}
		return differs
	}
	recreated(was.Created, seen.Created)
	if !recreated(was.CopyCreated, seen.CopyCreated) && was.CopyTerm != seen.CopyTerm && !b.Unconfirmed.IsZero() {
		b.lose(schemas.EventsLost{Cause: schemas.LostCopyInterrupted, From: b.Unconfirmed, To: now})
	}
}

// sent notes that events of that time or later have left.
func (b *backlog) sent(since time.Time) {
	if !b.Seen.CopyCreated.IsZero() && (b.Unconfirmed.IsZero() || since.Before(b.Unconfirmed)) {
		b.Unconfirmed = since
	}
}

// orphaned is what is left of a backlog that was stored at that time, once its STATE is gone.
func (b backlog) orphaned(stored, lost time.Time) backlog {
	left := backlog{Gaps: slices.Clone(b.Gaps), Told: b.Told, Used: b.Used, Seen: b.Seen, Unconfirmed: b.Unconfirmed}
	if !b.empty() {
		stored = b.Since
	}
	left.lose(schemas.EventsLost{Cause: schemas.LostWithState, Count: b.Events, From: stored, To: lost})
	return left
}
