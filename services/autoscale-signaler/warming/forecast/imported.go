package forecast

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
)

const (
	// longestLull is more than a long weekend. A longer time without arrivals is taken to be missing from a log.
	longestLull = 5 * day
	// lullAtEnd is how long a log is taken to go on after its last arrival.
	lullAtEnd = time.Hour
)

// Imported returns the history that a log of arrivals tells of, and in order those that it holds, which are
// of the last four weeks. The log is taken to begin at the midnight before its first arrival.
func Imported(arrivals []time.Time, now time.Time, zone *time.Location) (h History, held []time.Time) {
	oldest := startOf(slotOf(now) - int64(maxSlots) + 1)
	arrivals = slices.DeleteFunc(slices.Clone(arrivals), func(at time.Time) bool { return at.Before(oldest) || at.After(now) })
	slices.SortFunc(arrivals, time.Time.Compare)
	var last time.Time
	for _, at := range arrivals {
		from := last
		if at.Sub(last) > longestLull {
			year, month, date := at.In(zone).Date()
			from = slices.MaxFunc([]time.Time{oldest, config.Midnight(year, month, date, zone)}, time.Time.Compare)
		}
		for slot := min(slotOf(from), slotOf(at)); slot <= min(slotOf(at.Add(lullAtEnd)), slotOf(now)); slot++ {
			h.Watch(startOf(slot))
		}
		h.Arrive(at)
		last = at
	}
	return h, arrivals
}

// Busiest returns the first of the five minutes that had the most arrivals.
func (h *History) Busiest() (from time.Time, arrivals int) {
	if len(h.cells) == 0 {
		return from, 0
	}
	most := slices.Max(h.cells)
	return startOf(h.first + int64(slices.Index(h.cells, most))), max(0, int(most)-1)
}

// MoveUpTo moves arrivals by whole weeks of the zone's clocks, so that the last is in the week before now.
func MoveUpTo(arrivals []time.Time, now time.Time, zone *time.Location) (weeksMoved int) {
	if len(arrivals) == 0 {
		return 0
	}
	last := slices.MaxFunc(arrivals, time.Time.Compare).In(zone)
	weeksMoved = int((now.Unix()-last.Unix())/int64(week.Seconds())) + 1
	for !last.AddDate(0, 0, 7*weeksMoved).Before(now) {
		weeksMoved--
	}
	for i, at := range arrivals {
		arrivals[i] = at.In(zone).AddDate(0, 0, 7*weeksMoved)
	}
	return weeksMoved
}
