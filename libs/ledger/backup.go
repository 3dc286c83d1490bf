package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// ErrEmpty is a ledger that has counted nothing.
var ErrEmpty = errors.New("it is empty")

// line is one line of a backup, which is JSON Lines: the head, then tables and gaps, then the number of lines before it.
type line struct {
	Head    *Head   `json:"head,omitempty"`
	Section section `json:"section,omitempty"`
	Period  Period  `json:"period,omitzero"`
	Packed  []byte  `json:"packed,omitempty"`
	Gap     *Gap    `json:"gap,omitempty"`
	Lines   int     `json:"lines,omitempty"`
}

// Backup writes the ledger as it is at one moment, also while it is being added to, and returns the time that this covers.
func (s *Store) Backup(ctx context.Context, to io.Writer) (Period, error) {
	head, open, err := s.openTables(ctx)
	if err != nil {
		return Period{}, err
	}
	encoder, count := json.NewEncoder(to), 0
	write := func(l line) {
		if count++; err == nil {
			err = encoder.Encode(l)
		}
	}
	write(line{Head: &head})
	for _, last := range head.places() {
		periods, failure := s.periods(ctx, last.section)
		err = cmp.Or(err, failure)
		for _, period := range periods {
			packed := open[last.section]
			if err != nil || period.Start.After(last.Start) {
				break
			} else if period.Start.Before(last.Start) {
				packed, err = s.medium.get(ctx, last.section, period.field())
			}
			// One that is damaged is left out, and so stays the gap that it is.
			if _, damage := Unpack(packed); damage == nil {
				write(line{Section: last.section, Period: period, Packed: packed})
			}
		}
	}
	known, failure := s.gapsIn(ctx, head.counted())
	err = cmp.Or(err, failure)
	for _, gap := range joinGaps(known) {
		write(line{Gap: &gap})
	}
	write(line{Lines: count})
	return head.counted(), err
}

func (h Head) places() []place { return []place{{days, h.Day}, {hours, h.Hour}} }

// openTables returns a head with the tables that are still being added to, as they were under it. No others change.
func (s *Store) openTables(ctx context.Context) (head Head, open map[section][]byte, err error) {
	for range maxConflicts {
		before := head
		if head, err = s.Head(ctx); err != nil {
			return head, nil, err
		} else if !head.Begun() {
			return head, nil, s.failure(ErrEmpty)
		} else if head.Seal == before.Seal {
			return head, open, nil
		}
		open = map[section][]byte{}
		for _, at := range head.places() {
			if open[at.section], err = s.medium.get(ctx, at.section, at.field()); err != nil {
				return head, nil, s.failure(err)
			}
		}
	}
	return head, nil, s.failure(ErrChanged)
}

// backupReader reads and checks the lines of a backup.
type backupReader struct {
	decoder *json.Decoder
	count   int
}

func (r *backupReader) next() (l line, err error) {
	r.count++
	switch err = r.decoder.Decode(&l); {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return l, fmt.Errorf("the backup is cut short at line %d", r.count)
	case r.count == 1 && (err != nil || l.Head == nil):
		return l, errors.New("this is not a backup that `tidemark ledger backup` wrote")
	case err != nil:
	case r.count == 1:
		err = checkFormat(l.Head.Format)
	case l.Lines > 0 && l.Lines != r.count-1:
		err = fmt.Errorf("it should have %d lines before this one", l.Lines)
	case l.Section == hours || l.Section == days:
		_, err = Unpack(l.Packed)
	case l.Gap == nil && l.Lines == 0:
		err = errDamaged
	}
	if err != nil {
		err = fmt.Errorf("line %d of the backup: %w", r.count, err)
	}
	return l, err
}
