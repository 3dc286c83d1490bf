package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// restoreBytes is about how much one write of a restore has.
const restoreBytes = 4 << 20

// Restore puts a backup into an empty ledger, or in front of one that began after it was made, also while that is being added to.
// Nothing of it shows until all of it has been read and stored. It returns the time that the backup covers.
func (s *Store) Restore(ctx context.Context, from io.Reader) (Period, error) {
	reader := backupReader{decoder: json.NewDecoder(from)}
	first, err := reader.next()
	if err != nil {
		return Period{}, err
	}
	r := restoring{store: s, backup: *first.Head}
	for err == nil {
		var l line
		if l, err = reader.next(); err == nil && l.Lines > 0 {
			return r.backup.counted(), s.update(ctx, func(head *Head) ([]change, error) { return r.finish(ctx, head) })
		} else if err == nil {
			err = r.take(ctx, l)
		}
	}
	return Period{}, err
}

type restoring struct {
	store  *Store
	backup Head
	// changes are yet to be written, and have so many bytes. The last tables are held back, since the ledger may have the same hour or day.
	changes []change
	bytes   int
	last    []line
}

func (r *restoring) take(ctx context.Context, l line) error {
	switch {
	case l.Gap != nil:
		r.changes = append(r.changes, l.Gap.change())
	case l.Period.End.After(r.backup.Through):
		r.last = append(r.last, l)
	default:
		r.changes, r.bytes = append(r.changes, change{l.Section, l.Period.field(), l.Packed}), r.bytes+len(l.Packed)
	}
	if r.bytes < restoreBytes {
		return nil
	}
	changes := r.changes
	r.changes, r.bytes = nil, 0
	return r.store.update(ctx, func(head *Head) ([]change, error) { return changes, r.check(ctx, *head) })
}

func (r *restoring) check(ctx context.Context, head Head) error {
	if !head.Begun() {
		return nil
	}
	if head.Since.Before(r.backup.Through) {
		return r.store.failure(fmt.Errorf("it has the usage since %s, and the backup runs to %s, so some would count twice",
			head.Since.Format(time.RFC3339), r.backup.Through.Format(time.RFC3339)))
	}
	periods, err := r.store.periods(ctx, days)
	if slices.ContainsFunc(periods, func(day Period) bool {
		return day.Contains(head.Since) && day.Start.Before(r.backup.Day.End) && !day.Equal(r.backup.Day)
	}) {
		return r.store.failure(errors.New("it began on the backup's last day, in another time zone, so their days would overlap; restore to an empty ledger"))
	}
	return err
}

func (r *restoring) finish(ctx context.Context, head *Head) ([]change, error) {
	if err := r.check(ctx, *head); err != nil {
		return nil, err
	}
	changes := slices.Clone(r.changes)
	for _, l := range r.last {
		joined, err := r.join(ctx, l)
		if err != nil {
			return nil, err
		}
		changes = append(changes, joined)
	}
	if !head.Begun() {
		// A backup has no runs, so the next writer cannot know that nothing vanished.
		head.Through, head.Hour, head.Day, head.Closed = r.backup.Through, r.backup.Hour, r.backup.Day, false
		head.RunsAt, head.PodsVersion = r.backup.RunsAt, r.backup.PodsVersion
	} else if between := (Gap{Period: Period{r.backup.Through, head.Since}, Cause: Dropped}); !between.IsEmpty() {
		changes = append(changes, between.change())
	}
	head.Since, head.Replaces = r.backup.Since, time.Time{}
	return changes, nil
}

// join adds to one of the backup's last tables what the ledger has for the same period.
func (r *restoring) join(ctx context.Context, l line) (change, error) {
	joined, _ := Unpack(l.Packed) // The reader has checked it.
	stored, err := r.store.table(ctx, l.Section, l.Period)
	if stored != nil {
		joined.Fold(stored, 1, nil)
	}
	return change{l.Section, l.Period.field(), joined.Pack()}, err
}
