// Package posting gets the timekeeper's cuts into the ledger, however long that is away and whoever wrote to it last.
package posting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/timekeeping"
)

const (
	// entriesPerWrite bounds one transaction.
	entriesPerWrite = 16
	// maxConflicts bounds the tries of one Post that another writer came before.
	maxConflicts = 3
	// maxAhead is how far the ledger may be ahead of this clock without that being a fault.
	maxAhead = time.Minute
)

// Clerk holds what is yet to be stored. It is used from one goroutine at a time.
type Clerk struct {
	store   *ledger.Store
	backlog backlog
	// opening is kept until the ledger has been brought up to it.
	opening *timekeeping.Opening
	// runs is as of the last cut, and changed is how that differs from what was stored under seal.
	runs, changed map[string]*ledger.Run
	seal          string
	podsVersion   string
	// since and stored bound what the ledger had when it was last seen.
	since, stored time.Time
	gaps          []ledger.Gap
}

// NewClerk returns one that has nothing to store.
func NewClerk(store *ledger.Store) *Clerk {
	return &Clerk{store: store, runs: map[string]*ledger.Run{}, changed: map[string]*ledger.Run{}}
}

// Expect says that a ledger began at some time. If none is found, the new one notes that it was lost.
func (c *Clerk) Expect(since time.Time) { c.since = since }

// Take adds cuts, in order.
func (c *Clerk) Take(cuts []timekeeping.Cut) {
	for _, cut := range cuts {
		if cut.Opening != nil {
			// What came before is given up only if it was never stored, and the new opening then covers its time.
			c.opening, c.backlog, c.seal = cut.Opening, backlog{}, ""
			clear(c.runs)
		}
		for id, run := range cut.Runs {
			if c.changed[id], c.runs[id] = run, run; run == nil {
				delete(c.runs, id)
			}
		}
		c.podsVersion = cut.PodsVersion
		c.backlog.add(cut)
	}
	// While the ledger is away, the pods that come and go must not pile up.
	if len(c.changed) > 2*len(c.runs)+entriesPerWrite {
		c.changed, c.seal = map[string]*ledger.Run{}, ""
	}
}

// Post stores all that has been taken, and returns the head. With last, it notes that counting stops in good order.
func (c *Clerk) Post(ctx context.Context, zone *time.Location, last bool) (head ledger.Head, err error) {
	for range maxConflicts {
		if head, err = c.post(ctx, zone, last); !errors.Is(err, ledger.ErrChanged) {
			break
		}
	}
	return head, err
}

// TakeGaps returns the gaps that were stored since the last call.
func (c *Clerk) TakeGaps() (gaps []ledger.Gap) {
	gaps, c.gaps = c.gaps, nil
	return gaps
}

func (c *Clerk) post(ctx context.Context, zone *time.Location, last bool) (ledger.Head, error) {
	head, err := c.store.Head(ctx)
	if err != nil || len(c.backlog.entries) == 0 {
		return head, err
	}
	if head.Through.Sub(c.backlog.end()) > maxAhead {
		return head, fmt.Errorf("the ledger in %s has counted up to %s, which by the API server's clock is yet to come", c.store, head.Through.Format(time.RFC3339))
	}
	var from time.Time
	if !head.Begun() {
		// What was stored before is not written again, or no backup could be put in front of the new ledger.
		head.Replaces, from = c.since, c.stored
	}
	whole := head.Seal != c.seal || c.seal == ""
	if c.opening != nil {
		if head, err = c.catchUp(ctx, head, zone); err != nil {
			return head, err
		}
	}
	entries := c.backlog.after(alarms.Latest(from, head.Through))
	for ; len(entries) > entriesPerWrite; entries = entries[entriesPerWrite:] {
		if head, err = c.append(ctx, head, ledger.Batch{Zone: zone, Entries: entries[:entriesPerWrite]}); err != nil {
			return head, err
		}
	}
	batch := ledger.Batch{Zone: zone, Entries: entries, Runs: c.changed, AllRuns: whole, PodsVersion: c.podsVersion, Closed: last}
	if whole {
		batch.Runs = c.runs
	}
	if head, err = c.append(ctx, head, batch); err != nil {
		return head, err
	}
	c.opening, c.changed, c.seal = nil, map[string]*ledger.Run{}, head.Seal
	c.backlog.trim(head.Through)
	return head, nil
}

// catchUp leaves the stored runs as they are, so that it can be done again from wherever it is cut off.
func (c *Clerk) catchUp(ctx context.Context, head ledger.Head, zone *time.Location) (ledger.Head, error) {
	runs, err := c.store.Runs(ctx)
	if err != nil {
		return head, err
	}
	var entries []ledger.Entry
	for cut := range c.opening.CatchUp(head, runs) {
		if len(entries) == entriesPerWrite {
			if head, err = c.append(ctx, head, ledger.Batch{Zone: zone, Entries: entries}); err != nil {
				return head, err
			}
			entries = nil
		}
		entries = append(entries, entryOf(cut))
	}
	if len(entries) == 0 {
		return head, nil
	}
	return c.append(ctx, head, ledger.Batch{Zone: zone, Entries: entries})
}

func (c *Clerk) append(ctx context.Context, before ledger.Head, batch ledger.Batch) (ledger.Head, error) {
	if len(batch.Entries) > 0 {
		c.backlog.noteSent(batch.Entries[len(batch.Entries)-1].End)
	}
	head, err := c.store.Append(ctx, before, batch)
	if err != nil {
		return before, err
	}
	c.since, c.stored = cmp.Or(head.Since, c.since), alarms.Latest(c.stored, head.Through)
	c.gaps = append(c.gaps, batch.GapsAfter(before)...)
	return head, nil
}
