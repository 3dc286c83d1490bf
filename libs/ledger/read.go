package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
)

// Query asks for the usage of a period.
type Query struct {
	Period
	// Hourly asks for hours where they are kept. Otherwise a day that is wholly in the period comes as one table.
	Hourly bool
}

// Coverage says what an answer is of.
type Coverage struct {
	// Period is the query's, with each end moved to the nearest end of a stored hour, or of a day where the hours are gone.
	Period
	// Through is how far the ledger has counted. It is zero if it has not begun.
	Through time.Time
	// Gaps are in order, and within the period.
	Gaps []Gap
}

// Reader is the side of a Store that reports need.
type Reader interface {
	// Read passes the tables of a period to visit, oldest first. None overlaps another.
	Read(ctx context.Context, query Query, visit func(Period, *Table)) (Coverage, error)
}

// Read implements Reader. A table counts if its middle is in the period, so periods that touch share none and miss none.
func (s *Store) Read(ctx context.Context, query Query, visit func(Period, *Table)) (Coverage, error) {
	head, err := s.Head(ctx)
	coverage := Coverage{Period: query.Period, Through: head.Through}
	if err != nil || !head.Begun() {
		coverage.Gaps = []Gap{{Period: query.Period, Cause: NotKept}}
		return coverage, err
	}
	stored, err := s.choose(ctx, query, head)
	if err != nil {
		return coverage, err
	}
	var read []Period
	for _, at := range stored {
		counted := at.Within(head.counted())
		wanted := query.Contains(counted.Middle())
		coverage.alignWith(query.Period, counted, wanted)
		if !wanted {
			continue
		}
		table, err := s.table(ctx, at.section, at.Period)
		if err != nil {
			return coverage, err
		}
		if table != nil {
			read = append(read, counted)
			visit(counted, table)
		}
	}
	known, err := s.gapsIn(ctx, coverage.Within(head.counted()))
	coverage.Gaps = joinGaps(append(known, missing(coverage.Period, head, read)...))
	return coverage, err
}

func (h Head) counted() Period { return Period{h.Since, h.Through} }

// alignWith moves an end that falls inside a table to the edge that takes the table in, or leaves it out.
func (c *Coverage) alignWith(asked, table Period, taken bool) {
	start, end := table.End, table.Start
	if taken {
		start, end = table.Start, table.End
	}
	if table.Start.Before(asked.Start) && asked.Start.Before(table.End) {
		c.Start = start
	}
	if table.Start.Before(asked.End) && asked.End.Before(table.End) {
		c.End = end
	}
	c.End = alarms.Latest(c.Start, c.End)
}

// place is where a table is stored.
type place struct {
	section section
	Period
}

// choose returns, in order, the places of the tables that overlap a query.
func (s *Store) choose(ctx context.Context, query Query, head Head) (chosen []place, err error) {
	allDays, err := s.periods(ctx, days)
	if err != nil {
		return nil, err
	}
	allHours, err := s.periods(ctx, hours)
	if err != nil {
		return nil, err
	}
	wanted := query.Within(head.counted())
	for _, day := range allDays {
		if !day.Overlaps(wanted) {
			continue
		}
		counted := day.Within(head.counted())
		hourly := (query.Hourly || !counted.Within(wanted).Equal(counted)) && slices.ContainsFunc(allHours, day.Overlaps)
		if !hourly {
			chosen = append(chosen, place{days, day})
			continue
		}
		for _, hour := range allHours {
			if day.Contains(hour.Start) && hour.Overlaps(wanted) {
				chosen = append(chosen, place{hours, hour})
			}
		}
	}
	return chosen, nil
}

// missing returns the parts of a period, up to where the ledger has counted, for which no table was read.
func missing(period Period, head Head, read []Period) []Gap {
	found := []Gap{{Period: Period{period.Start, head.Since}.Within(period), Cause: NotKept}}
	rest := period.Within(head.counted())
	for _, table := range read {
		found = append(found, Gap{Period: Period{rest.Start, table.Start}, Cause: Dropped})
		rest.Start = table.End
	}
	return append(found, Gap{Period: rest, Cause: Dropped})
}
