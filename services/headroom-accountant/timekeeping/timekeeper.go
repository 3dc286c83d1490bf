// Package timekeeping turns what runs into entries for the ledger.
//
// Its clock is the watcher's heartbeat, ahead of which is all that the watcher knew. So time stands still
// while the watcher is away, and a reader that is behind counts what one that is not would have.
// It is pure: records go in, entries come out.
package timekeeping

import (
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// An entry is cut each second, or less often where there are many rows to write.
	shortestEntry, longestEntry, entryPerRow = time.Second, 30 * time.Second, 2 * time.Millisecond
	// longestBeat is how far apart two heartbeats may be without the watcher having been away.
	longestBeat = 5 * time.Second
	// After a longer silence, or a clock that was set back as far, counting starts afresh.
	longestSilence = time.Hour
)

// Reads lists the kinds of record that a Timekeeper needs. Its policy must be fed too.
var Reads = slices.Concat(nodeReads, []state.Kind{
	state.KindWatcherHeartbeat, state.KindPod, state.KindEnding, state.KindCharge, state.KindProgress, state.KindServer,
})

// Cut is the usage of a period, which begins where that of the last one ended, unless it has an Opening.
type Cut struct {
	ledger.Period
	Table *ledger.Table
	Gaps  []ledger.Gap
	// Runs is how the runs have changed up to the period's end. Nil ends one.
	Runs map[string]*ledger.Run
	// PodsVersion is that of a heartbeat no later than the period's end.
	PodsVersion string
	// Opening is set on the first cut. Its Runs are then all that there are.
	Opening *Opening
}

// Timekeeper counts usage from the first heartbeat after Lead.
type Timekeeper struct {
	policy *quota.Policy
	// books is the policy's when the queues were last looked up.
	books *quota.Books
	nodes nodes
	pods  map[string]*pod
	// onNode has the pods that have a node and have not ended, and stale those that may have changed since the last heartbeat.
	onNode multimap.Sets[string, *pod]
	stale  []*pod
	// accounts lasts for one review.
	accounts map[unique.Handle[owner]]account
	// names has the resources that are counted.
	names map[string]bool

	// leading is set by Lead, and charged once the core has published what pods are charged.
	leading, charged bool
	// away is true if the watcher has been out of sync since the last heartbeat that counted.
	away bool
	// tally is nil until counting starts.
	tally   *tally
	gauging gauging
}

// New returns a timekeeper that reads the limits in force from a policy.
func New(policy *quota.Policy) *Timekeeper {
	return &Timekeeper{policy: policy, nodes: newNodes(), pods: map[string]*pod{}, onNode: multimap.Sets[string, *pod]{}, names: map[string]bool{}}
}

// Apply takes in a record, and ignores kinds that are not in Reads.
func (k *Timekeeper) Apply(record state.Record) {
	switch record.Kind {
	case state.KindWatcherHeartbeat:
		if beat := state.ValueOf[state.WatcherHeartbeat](record); beat != nil && beat.Synced && !beat.At.IsZero() {
			k.count(beat)
		} else {
			k.away = true
		}
	case state.KindProgress:
		k.charged = true
	case state.KindPod:
		k.edit(record.Key, func(p *pod) { p.setPod(state.ValueOf[cluster.Pod](record)) })
	case state.KindEnding:
		k.edit(record.Key, func(p *pod) { p.setEnding(state.ValueOf[cluster.Ending](record)) })
	case state.KindCharge:
		k.edit(record.Key, func(p *pod) { p.setCharge(state.ValueOf[state.Charge](record)) })
	case state.KindServer:
		k.edit(record.Key, func(p *pod) { p.setServer(state.ValueOf[state.Server](record)) })
	default:
		k.nodes.apply(record)
	}
}

// Follow keeps up with the pools and the devices, for a standby.
func (k *Timekeeper) Follow(now time.Time) {
	if k.policy.Config != nil {
		k.nodes.review(k.policy.Config, now, false)
	}
}

// Lead says that the records from here on are new. A standby never calls it.
func (k *Timekeeper) Lead() { k.leading = true }

// Take returns the cuts that are complete. With all, it first cuts what has been counted since the last.
func (k *Timekeeper) Take(all bool) (cuts []Cut) {
	if k.tally == nil {
		return nil
	}
	if all {
		k.tally.cut()
	}
	cuts, k.tally.cuts = k.tally.cuts, nil
	return cuts
}

// count takes in all that has changed since the last heartbeat.
func (k *Timekeeper) count(beat *state.WatcherHeartbeat) {
	if !k.leading || !k.charged || k.policy.Books == nil {
		return
	}
	to := beat.At.UTC().Truncate(time.Millisecond)
	if k.tally == nil || to.Sub(k.tally.now).Abs() > longestSilence {
		k.open(to, beat.EndingsSince)
		k.tally.podsVersion = beat.PodsVersion
		return
	}
	if !to.After(k.tally.now) {
		return
	}
	w := window{Period: ledger.Period{Start: k.tally.now, End: to}, unwatched: k.away || to.Sub(k.tally.now) > longestBeat}
	k.expireGauging(&w)
	k.review(to, w.follow)
	k.tally.play(&w)
	k.away, k.tally.podsVersion = false, beat.PodsVersion
	if to.Sub(k.tally.from) >= min(max(shortestEntry, time.Duration(len(k.tally.rows))*entryPerRow), longestEntry) {
		k.tally.cut()
	}
}

// open starts counting. The time before is for the Opening, once it is known how far the ledger has got.
func (k *Timekeeper) open(at, endingsSince time.Time) {
	earlier, size := k.Take(true), len(k.pods)+len(k.nodes.byName)
	opening := &Opening{at: at, endingsSince: endingsSince, courses: make(map[string]course, size)}
	if k.tally != nil {
		opening.counted = k.tally.now
		k.endGauging(k.tally.now)
	}
	k.tally, k.books, k.away = newTally(at), nil, false
	k.tally.cuts, k.tally.opening = earlier, opening
	w := window{Period: ledger.Period{Start: at, End: at}, changes: make([]change, 0, size)}
	k.review(at, func(c course, _ *stint) *stint {
		c.since = time.Time{}
		opening.courses[c.id] = c
		if c.ended.IsZero() && !c.gone {
			return w.replace(c.id, nil, c.stint, at)
		}
		return nil
	})
	for _, p := range k.pods {
		if p.stint != nil && !p.stint.waiting {
			p.since = opening.courses[p.uid].inherited(at)
		}
	}
	k.tally.play(&w)
}

// review passes each node and pod that may have changed to follow, which returns how it is counted from then on.
func (k *Timekeeper) review(now time.Time, follow func(course, *stint) *stint) {
	all := k.books != k.policy.Books
	k.books, k.accounts = k.policy.Books, map[unique.Handle[owner]]account{}
	for _, n := range k.nodes.review(k.policy.Config, now, all) {
		n.stint = follow(n.course(), n.stint)
		for p := range k.onNode[n.name] {
			k.touch(p)
		}
	}
	if all {
		k.stale = slices.Collect(maps.Values(k.pods))
	}
	stale := k.stale
	k.stale = nil
	// In order, so that the same records give the same tables.
	slices.SortFunc(stale, byUID)
	for _, p := range stale {
		p.stale = false
		if !p.closed && p.facts != nil {
			if next := follow(k.courseOf(p, now), p.stint); next != p.stint {
				p.stint, p.since = next, now
			}
			k.settle(p)
		}
		k.forgetIfUnused(p)
	}
	k.nodes.forgetGone()
}
