package cores

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/state"
)

type subject struct {
	kind state.Kind
	key  string
}

// stream keeps the last record of each subject, as STATE does, so a slow reader misses the rest.
type stream struct {
	first   uint64
	records []state.Record
	latest  map[subject]uint64
}

func (s *stream) publish(records ...state.Record) {
	for _, record := range records {
		record.Sequence = s.first + uint64(len(s.records))
		s.records = append(s.records, record)
		s.latest[subject{record.Kind, record.Key}] = record.Sequence
	}
}

func (s *stream) holds(record state.Record) bool {
	return s.latest[subject{record.Kind, record.Key}] == record.Sequence
}

// reader is one service's term, fed as the shell feeds it.
type reader struct {
	name           state.Publisher
	reads          []state.Kind
	apply, restore func(state.Record)
	step, follow   func()
	next           int
	caughtUp       bool
	frozen         bool
}

func (r *reader) inherit(s *stream) {
	for _, record := range s.records {
		if record.Kind.Publisher() == r.name && record.Value != nil && s.holds(record) && slices.Contains(r.reads, record.Kind) {
			r.apply(record)
		}
	}
}

// read applies up to count records, then steps if the reader has ever been caught up.
func (r *reader) read(s *stream, count int) {
	if r.frozen {
		return
	}
	r.take(s, count)
	r.caughtUp = r.caughtUp || r.next == len(s.records)
	if r.caughtUp {
		r.step()
	}
}

func (r *reader) take(s *stream, count int) {
	for ; r.next < len(s.records) && count > 0; r.next++ {
		if record := s.records[r.next]; record.Kind.Publisher() != r.name && s.holds(record) && slices.Contains(r.reads, record.Kind) {
			r.apply(record)
			count--
		}
	}
}
