package devices

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// keptFor is how long a promise outlasts its pods after a write with each result, unless the watcher shows the claim allocated.
// A write that is refused may have allocated the pod's other claims.
var keptFor = [...]time.Duration{state.Done: 10 * time.Minute, state.Unknown: 2 * time.Minute, state.Postponed: 5 * time.Second, state.Refused: 5 * time.Second}

// promise is an allocation that the watcher does not show yet. The API server would accept one device in
// two claims, so its devices count as taken for as long as its write may land, and until that shows.
type promise struct {
	write cluster.ClaimWrite
	hold  *hold
	// awaits is the holds that must end before it may be written.
	awaits []*hold
	// sent is set once it is on STATE for a successor, which is before its first write. sending counts those in flight.
	sent    bool
	sending int
	until   time.Time
}

func (r *Registry) promise(c *claim, write cluster.ClaimWrite) {
	c.promise = &promise{write: write, hold: r.newHold(c, &write.Allocation)}
	r.touch(c)
}

// adopt takes over a predecessor's promise.
func (r *Registry) adopt(key string, write *cluster.ClaimWrite) {
	if write == nil {
		return
	}
	c := r.claim(key)
	r.breakPromise(c)
	r.promise(c, *write)
	c.promise.sent, r.adopted = true, append(r.adopted, c)
}

// reviewPromise ends one that has been kept, or that no longer can be.
func (r *Registry) reviewPromise(c *claim) {
	p := c.promise
	switch {
	case p == nil || slices.Contains(r.adopted, c):
	case c.held != nil && (p.sent || !r.isReleasing(c)), p.write.UID != "" && (c.object == nil || c.object.UID != p.write.UID):
		r.breakPromise(c)
	case p.sending > 0 || len(c.assumptions) > 0 || p.sent && c.hasBoundUser():
	case p.until.After(r.now):
		r.expiries.Set(c, p.until)
	default:
		r.breakPromise(c)
	}
}

func (r *Registry) breakPromise(c *claim) {
	if c.promise == nil {
		return
	}
	if c.promise.sent {
		r.unpublished[c.key] = struct{}{}
	}
	r.expiries.Clear(c)
	r.endHold(c.promise.hold)
	c.promise = nil
	r.touch(c)
}

// TakeRecords returns the promises that have come or gone. They must be stored before any write is sent.
func (r *Registry) TakeRecords() (records []state.Record) {
	for _, key := range slices.Sorted(maps.Keys(r.unpublished)) {
		record := state.Record{Kind: state.KindAllocation, Key: key}
		if c := r.claims[key]; c != nil && c.promise != nil && c.promise.sent {
			record.Value = new(c.promise.write)
		}
		records = append(records, record)
	}
	clear(r.unpublished)
	return records
}
