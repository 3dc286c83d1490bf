package forecast

import (
	"slices"
	"time"
)

const (
	// Kept is how far back a history reaches.
	Kept = time.Duration(maxSlots) * slotLength
	// longestLull is more than a long weekend. A longer time without arrivals is taken to be missing from a log.
	longestLull = 5 * day
	// lullAtEnd is how long a log is taken to go on after its last arrival.
	lullAtEnd = time.Hour
)

// Imported returns the history that a log of arrivals tells of, and how many of them it holds: those of
// the Kept time before now. The log is taken to begin at the midnight before its first arrival.
func Imported(arrivals []time.Time, now time.Time, zone *time.Location) (h History, held int) {
	oldest := startOf(slotOf(now.Add(-Kept)) + 1)
	arrivals = slices.DeleteFunc(slices.Clone(arrivals), func(at time.Time) bool { return at.Before(oldest) || at.After(now) })
	slices.SortFunc(arrivals, time.Time.Compare)
	var last time.Time
	for _, at := range arrivals {
		from := last
		if at.Sub(last) > longestLull {
			year, month, date := at.In(zone).Date()
			from = slices.MaxFunc([]time.Time{oldest, time.Date(year, month, date, 0, 0, 0, 0, zone)}, time.Time.Compare)
		}
		for slot := min(slotOf(from), slotOf(at)); slot <= min(slotOf(at.Add(lullAtEnd)), slotOf(now)); slot++ {
			h.Watch(startOf(slot))
		}
		h.Arrive(at)
		last = at
	}
	return h, len(arrivals)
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
