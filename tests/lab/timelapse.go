package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/ledger"
)

// clockError is more than Tidemark's estimate of the API server's time is off by.
const clockError = time.Second

// TimeLapse makes a month's usage out of a few seconds. It measures the rates at which a running
// Tidemark counts, and lets each such scene last for days.
type TimeLapse struct {
	dir    string
	store  *ledger.Store
	scenes []scene
	// counted is all that the real ledger had after the last scene.
	counted *ledger.Table
}

type scene struct {
	perSecond *ledger.Table
	lasts     time.Duration
}

// ZoneFarFromMidnight names a time zone in which no day, and so no week or month, ends within the hour.
func ZoneFarFromMidnight() string {
	if time.Now().UTC().Hour() == 23 {
		return "Asia/Tokyo"
	}
	return "UTC"
}

// NewTimeLapse watches the ledger of a `tidemark up` that has this --data-dir.
func NewTimeLapse(dataDir string) *TimeLapse {
	return &TimeLapse{dir: dataDir, store: ledger.OpenDir(dataDir)}
}

// Pass lets the cluster stay as it is for some days. Nothing may start or end until it returns.
func (l *TimeLapse) Pass(ctx context.Context, days int) error {
	before, from, err := l.countedAfter(ctx, time.Now().Add(clockError))
	if err != nil {
		return err
	}
	after, to, err := l.countedAfter(ctx, from)
	if err != nil {
		return err
	}
	growth, perSecond := &ledger.Table{}, &ledger.Table{}
	growth.Fold(after, 1, nil)
	growth.Fold(before, -1, nil)
	for key, row := range growth.All() {
		for column, value := range row.All() {
			// Rounding makes the rate the same however long it was measured for.
			if rate := float64(float32(value / to.Sub(from).Seconds())); rate > 1e-4 {
				perSecond.Row(key).Add(column, rate)
			}
		}
	}
	l.scenes, l.counted = append(l.scenes, scene{perSecond, time.Duration(days) * 24 * time.Hour}), after
	return nil
}

// countedAfter waits until the ledger has counted past a time, and returns all that it has and how far that goes.
func (l *TimeLapse) countedAfter(ctx context.Context, moment time.Time) (sum *ledger.Table, through time.Time, err error) {
	err = Until(ctx, func() error {
		head, err := l.store.Head(ctx)
		if err != nil || !head.Through.After(moment) {
			return errors.Join(err, fmt.Errorf("the ledger has counted only to %s", head.Through))
		}
		sum, through = &ledger.Table{}, head.Through
		all := ledger.Query{Period: ledger.Period{Start: head.Since, End: head.Day.End}}
		if _, err := l.store.Read(ctx, all, func(_ ledger.Period, table *ledger.Table) { sum.Fold(table, 1, nil) }); err != nil {
			return err
		}
		if after, err := l.store.Head(ctx); err != nil || after.Seal != head.Seal {
			return errors.Join(err, ledger.ErrChanged)
		}
		return nil
	})
	return sum, through, err
}

// EndMonth restores the scenes to the ledger as last month's usage, from that month's first day. Any days that are left have none.
// The ledger must have begun in this month and in this zone.
func (l *TimeLapse) EndMonth(ctx context.Context, timezone string) error {
	zone, err := time.LoadLocation(timezone)
	if err != nil {
		return err
	}
	year, month, _ := time.Now().In(zone).Date()
	at, end := config.Midnight(year, month-1, 1, zone), config.Midnight(year, month, 1, zone)
	batch := ledger.Batch{Zone: zone, Closed: true}
	play := func(s scene) {
		quarter := &ledger.Table{}
		quarter.Fold(s.perSecond, ledger.Quarter.Seconds(), nil)
		for packed, until := quarter.Pack(), at.Add(s.lasts); at.Before(until); at = at.Add(ledger.Quarter) {
			batch.Entries = append(batch.Entries, ledger.Entry{Period: ledger.Period{Start: at, End: at.Add(ledger.Quarter)}, Packed: packed})
		}
	}
	for _, s := range l.scenes {
		play(s)
	}
	if at.After(end) {
		return fmt.Errorf("the scenes last %s longer than the month", at.Sub(end))
	}
	play(scene{&ledger.Table{}, end.Sub(at)})
	first := l.counts()
	first.Fold(l.scenes[0].perSecond, ledger.Quarter.Seconds(), nil)
	batch.Entries[0].Packed = first.Pack()

	dir, err := os.MkdirTemp(l.dir, "month-")
	if err != nil {
		return err
	}
	lastMonth, backup := ledger.OpenDir(dir), &bytes.Buffer{}
	if _, err := lastMonth.Append(ctx, ledger.Head{}, batch); err != nil {
		return err
	}
	if _, err := lastMonth.Backup(ctx, backup); err != nil {
		return err
	}
	_, err = l.store.Restore(ctx, backup)
	return err
}

// counts returns the starts and the preemptions, which fall between the scenes and do not grow with their length.
func (l *TimeLapse) counts() *ledger.Table {
	counts := &ledger.Table{}
	for key, row := range l.counted.All() {
		for column, value := range row.All() {
			if column.Measure == ledger.Starts || column.Measure == ledger.Preemptions {
				counts.Row(key).Add(column, value)
			}
		}
	}
	return counts
}
