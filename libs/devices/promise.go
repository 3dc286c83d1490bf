package devices

import (
	"maps"
	"slices"
	"time"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/alarms"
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
	// It is kept until then unless it shows, and until landsBy even so: a write that is late could allocate a claim again that has been released.
	until, landsBy time.Time
}

// isPromised reports whether the claim has a promise that does not show yet.
func (c *claim) isPromised() bool { return c.promise != nil && (!c.promise.sent || c.held == nil) }

// noteResult takes in how a write of the promise ended.
func (p *promise) noteResult(result state.Result, now time.Time) {
	if p.until = alarms.Latest(p.until, now.Add(keptFor[result])); result == state.Unknown {
		p.landsBy = now.Add(state.PatientTimeout)
	}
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
	if p != nil && !c.isPromised() {
		p.until = time.Time{}
	}
	switch {
	case p == nil || slices.Contains(r.adopted, c):
	case !p.sent && c.held != nil && !r.isReleasing(c), p.write.UID != "" && (c.object == nil || c.object.UID != p.write.UID):
		r.breakPromise(c)
	case p.sending > 0, c.isPromised() && (len(c.assumptions) > 0 || p.sent && c.hasBoundUser()):
	case alarms.Latest(p.until, p.landsBy).After(r.now):
		r.expiries.Set(c, alarms.Latest(p.until, p.landsBy))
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

func (c *claim) promisedOrShown() *resourcev1.AllocationResult {
	if c.isPromised() {
		return &c.promise.write.Allocation
	}
	return c.shown()
}
