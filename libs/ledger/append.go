package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
)

// How long tables are kept.
const (
	HoursKeptDays  = 35
	DaysKeptMonths = 25
)

// maxExpired is the most days that one new day pushes out, so that a clock which jumps ahead cannot empty the ledger.
const maxExpired = 3

// maxRows bounds a stored table, since whoever creates pods can make up users and groups.
const maxRows = 100_000

// Overflow is the user of the rows that a full table had no room for. They keep their kind, queue, pool and model.
const Overflow = "(too many)"

// Entry is the usage of a period that lies within one Quarter.
type Entry struct {
	Period
	// Packed is a table.
	Packed []byte
	// Gaps may begin before the period.
	Gaps []Gap
}

// Batch is one write.
type Batch struct {
	// Zone is that in which new days begin.
	Zone *time.Location
	// Entries are in order. What is before the head's Through is passed over, and time that none covers becomes a gap.
	Entries []Entry
	// Runs, unless it is nil, is how the runs have changed up to the last entry's end. Nil ends one.
	// With AllRuns, it replaces those that are stored.
	Runs    map[string]*Run
	AllRuns bool
	// PodsVersion and Closed are for the head.
	PodsVersion string
	Closed      bool
}

// GapsAfter returns the gaps that the batch adds to a ledger.
func (b Batch) GapsAfter(head Head) (found []Gap) {
	for _, entry := range b.Entries {
		if !entry.End.After(head.Through) {
			continue
		}
		if head.Begun() && head.Through.Before(entry.Start) {
			found = append(found, Gap{Period: Period{head.Through, entry.Start}, Cause: Dropped})
		}
		found, head.Through = append(found, entry.Gaps...), entry.End
	}
	return found
}

// Append adds a batch to the ledger, provided that the head is still as it was read. It returns the new head.
func (s *Store) Append(ctx context.Context, head Head, batch Batch) (Head, error) {
	a := appending{store: s, head: head, zone: batch.Zone, tables: map[place]*Table{}}
	for _, gap := range batch.GapsAfter(head) {
		a.noteGap(gap)
	}
	for _, entry := range batch.Entries {
		if err := a.add(ctx, entry); err != nil {
			return head, err
		}
	}
	for at, table := range a.tables {
		if !at.End.After(a.head.Through) {
			table.round()
		}
		a.changes = append(a.changes, change{at.section, at.field(), table.Pack()})
	}
	if !a.head.Day.Equal(head.Day) {
		if err := a.expire(ctx); err != nil {
			return head, err
		}
	}
	if batch.Runs != nil {
		a.head.RunsAt, a.head.PodsVersion = a.head.Through, batch.PodsVersion
		a.setRuns(batch.Runs, batch.AllRuns)
	}
	a.head.Closed = batch.Closed
	return s.commit(ctx, a.head, a.changes)
}

// appending is an Append under way.
type appending struct {
	store   *Store
	head    Head
	zone    *time.Location
	tables  map[place]*Table
	changes []change
}

func (a *appending) add(ctx context.Context, entry Entry) error {
	if !a.head.Begun() {
		a.head.Since, a.head.Through = entry.Start, entry.Start
	}
	// Another writer may have counted a part of the entry. Usage is steady enough over seconds to take the rest in proportion.
	news := Period{alarms.Latest(entry.Start, a.head.Through), entry.End}
	if news.IsEmpty() {
		return nil
	}
	table, err := Unpack(entry.Packed)
	if err != nil {
		return err
	}
	if !a.head.Day.Contains(news.Start) {
		// After a change of zone, a day starts where the last one ended.
		day := DayOf(news.Start.In(a.zone), a.zone)
		a.head.Day = Period{alarms.Latest(day.Start, a.head.Day.End), day.End}
	}
	a.head.Hour = hourOf(news.Start, a.head.Day)
	for _, at := range []place{{hours, a.head.Hour}, {days, a.head.Day}} {
		into, err := a.open(ctx, at)
		if err != nil {
			return err
		}
		into.Fold(table, float64(news.Duration())/float64(entry.Duration()), into.bounded)
	}
	a.head.Through = entry.End
	return nil
}

func (a *appending) noteGap(gap Gap) {
	if !gap.IsEmpty() {
		a.changes = append(a.changes, gap.change())
	}
}

// open returns the table to add to. It is read only if the head says that it has been begun.
func (a *appending) open(ctx context.Context, at place) (table *Table, err error) {
	at.Period = Period{at.Start.UTC(), at.End.UTC()}
	if table = a.tables[at]; table != nil {
		return table, nil
	}
	if before := at.Within(a.head.counted()); !before.IsEmpty() {
		if table, err = a.store.table(ctx, at.section, at.Period); err != nil {
			return nil, err
		} else if table == nil {
			a.noteGap(Gap{Period: before, Cause: Dropped})
		}
	}
	if table == nil {
		table = &Table{}
	}
	a.tables[at] = table
	return table, nil
}

func (t *Table) bounded(key Key) (Key, bool) {
	if _, known := t.rowOf[key]; !known && t.Len() >= maxRows {
		key.User, key.Group, key.Namespace = Overflow, "", ""
	}
	return key, true
}

// expire deletes by whole days, so that a day has all its hours or none.
func (a *appending) expire(ctx context.Context) error {
	today := a.head.Day.Start
	allDays, err := a.store.periods(ctx, days)
	if err != nil {
		return err
	}
	allHours, err := a.store.periods(ctx, hours)
	if err != nil {
		return err
	}
	hourly := slices.DeleteFunc(slices.Clone(allDays), func(day Period) bool { return len(allHours) == 0 || !day.End.After(allHours[0].Start) })
	hoursFrom := endOfExpired(hourly, today.AddDate(0, 0, -HoursKeptDays))
	a.head.Since = alarms.Latest(a.head.Since, endOfExpired(allDays, today.AddDate(0, -DaysKeptMonths, 0)))
	for in, from := range map[section]time.Time{hours: hoursFrom, days: a.head.Since, gaps: a.head.Since} {
		fields, err := a.store.medium.fields(ctx, in)
		if err != nil {
			return a.store.failure(err)
		}
		for _, field := range fields {
			if period, valid := parseField(field); valid && !period.End.After(from) {
				a.changes = append(a.changes, change{in, field, nil})
			}
		}
	}
	return nil
}

func endOfExpired(days []Period, limit time.Time) (end time.Time) {
	for _, day := range days[:min(len(days), maxExpired)] {
		if day.Middle().Before(limit) {
			end = day.End
		}
	}
	return end
}

// setRuns goes in order, in which a file takes many keys much faster.
func (a *appending) setRuns(changed map[string]*Run, all bool) {
	if all {
		a.changes = append(a.changes, change{section: runs})
	}
	for _, id := range slices.Sorted(maps.Keys(changed)) {
		if run := changed[id]; run != nil {
			a.changes = append(a.changes, change{runs, id, encode(run)})
		} else if !all {
			a.changes = append(a.changes, change{runs, id, nil})
		}
	}
}
