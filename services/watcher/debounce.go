package watcher

import "time"

// Each new set of queues has every pod counted again, so edits that come together take effect together.
const (
	// editsQuiet is how long there must have been no edit, and editsLongest how long the first waits at most.
	editsQuiet, editsLongest = 1500 * time.Millisecond, 20 * time.Second
	// editsRest is the least time from one batch to the next.
	editsRest = 3 * time.Second
)

// debounce gathers edits into batches. The zero value has none.
type debounce struct{ first, last, settled time.Time }

func (d *debounce) note(now time.Time) {
	if !d.pending() {
		d.first = now
	}
	d.last = now
}

func (d *debounce) pending() bool { return !d.first.IsZero() }

func (d *debounce) rested(now time.Time) bool { return now.Sub(d.settled) >= editsRest }

func (d *debounce) due(now time.Time) bool {
	return d.pending() && d.rested(now) && (now.Sub(d.last) >= editsQuiet || now.Sub(d.first) >= editsLongest)
}

func (d *debounce) settle(now time.Time) { *d = debounce{settled: now} }
