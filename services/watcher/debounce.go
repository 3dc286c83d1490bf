package watcher

import (
	"maps"
	"time"

	"golang.org/x/time/rate"
)

// Each new set of queues has every pod counted again, so edits that come together take effect together.
const (
	// editsQuiet is how long no further object must have been edited, and editsLongest how long the first waits at most.
	editsQuiet, editsLongest = 1500 * time.Millisecond, 20 * time.Second
	// editsRest is the least time from one batch to the next.
	editsRest = 3 * time.Second
	// One object starts promptBatches batches, and one more for each promptBatchEvery. Beyond that, its edits
	// wait for another's batch or for restlessWait, so that no team can keep the scheduler counting.
	promptBatches, promptBatchEvery, restlessWait = 10, time.Minute, 30 * time.Second
)

// debounce gathers edits into batches. The zero value has none.
type debounce struct {
	first, last, settled time.Time
	// edited names the objects of the next batch, and restless is when the first that may not start one was edited.
	edited   map[string]bool
	restless time.Time
	// allowances leaves out the objects that have all of theirs.
	allowances map[string]*rate.Limiter
}

func (d *debounce) note(name string, now time.Time) {
	if d.edited[name] {
		return
	}
	if d.edited == nil {
		d.edited, d.allowances = map[string]bool{}, map[string]*rate.Limiter{}
	}
	if d.edited[name] = true; d.allowances[name] == nil {
		d.allowances[name] = rate.NewLimiter(rate.Every(promptBatchEvery), promptBatches)
	}
	switch prompt := d.allowances[name].AllowN(now, 1); {
	case prompt && d.pending():
		d.last = now
	case prompt:
		d.first, d.last = now, now
	case d.restless.IsZero():
		d.restless = now
	}
}

// pending reports whether a batch is being gathered.
func (d *debounce) pending() bool { return !d.first.IsZero() }

func (d *debounce) rested(now time.Time) bool { return now.Sub(d.settled) >= editsRest }

func (d *debounce) due(now time.Time) bool {
	if !d.pending() {
		return !d.restless.IsZero() && now.Sub(d.restless) >= restlessWait
	}
	return d.rested(now) && (now.Sub(d.last) >= editsQuiet || now.Sub(d.first) >= editsLongest)
}

func (d *debounce) settle(now time.Time) {
	clear(d.edited)
	maps.DeleteFunc(d.allowances, func(_ string, allowance *rate.Limiter) bool { return allowance.TokensAt(now) >= promptBatches })
	*d = debounce{settled: now, edited: d.edited, allowances: d.allowances}
}
