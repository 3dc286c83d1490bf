package timekeeping

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/ledger"
)

// longestCatchUp bounds the work after an outage. What is before it stays a gap.
const longestCatchUp = ledger.HoursKeptDays * 24 * time.Hour

// Opening is all that was known when counting began. It never changes, so it may be used from any goroutine.
type Opening struct {
	at, endingsSince time.Time
	// counted is how far this term had got before, or zero. The pods that had ended by then are forgotten.
	counted time.Time
	courses map[string]course
}

// CatchUp yields the usage from where a ledger has got to until the opening, a quarter of an hour at a time.
// It is given the runs that the ledger has kept. Each is counted as it was then, since nothing tells when it changed.
func (o *Opening) CatchUp(head ledger.Head, runs map[string]*ledger.Run) iter.Seq[Cut] {
	return func(yield func(Cut) bool) {
		w := window{Period: ledger.Period{Start: alarms.Latest(head.Through, o.at.Add(-longestCatchUp)), End: o.at}, unwatched: true}
		if !head.Begun() || w.IsEmpty() {
			return
		}
		o.follow(&w, runs, head.RunsAt)
		slices.SortStableFunc(w.changes, func(a, b change) int { return a.at.Compare(b.at) })
		t, changes := newTally(w.Start), w.changes
		for t.now.Before(w.End) {
			changes = t.playUntil(alarms.Earliest(quarterAfter(t.now), w.End), changes)
			if t.now.Equal(w.End) {
				t.gaps = o.gaps(&w, head)
			}
			t.cut()
			cut := t.cuts[0]
			if t.cuts, cut.Runs = nil, nil; !yield(cut) {
				return
			}
		}
	}
}

func (o *Opening) follow(w *window, runs map[string]*ledger.Run, runsAt time.Time) {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(runs)), maps.Keys(o.courses))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		c, known := o.courses[id]
		if !known {
			c = course{id: id, gone: true}
		}
		// The ledger is ahead of its runs after a catch-up that was cut off, and has the preemptions of that time.
		c.preempted = c.preempted && (!c.ended.After(runsAt) || c.ended.After(w.Start))
		var old *stint
		if run := runs[id]; run != nil {
			if runsAt.Equal(w.Start) {
				c.since = c.inherited(runsAt)
			}
			old = &stint{Run: *run, host: runs[ledger.NodeID(run.Node)], kept: true}
			if c.stint != nil {
				old.guarantor = c.stint.guarantor
			}
			// A pod takes nothing of a node that has vanished, since that node's time is not counted.
			if host := o.courses[ledger.NodeID(run.Node)]; run.Node != "" && host.stint == nil {
				old.host, old.Share = nil, 0
			}
			w.replace(id, nil, old, w.Start)
		}
		w.follow(c, old)
	}
}

// gaps also allows for pods that came and went without leaving a run or an ending. That needs the stream
// to have lost endings, and pods to have been placed meanwhile, which a writer that stopped in good order speaks against.
func (o *Opening) gaps(w *window, head ledger.Head) []ledger.Gap {
	gap := ledger.Gap{Period: ledger.Period{Start: alarms.Earliest(head.RunsAt, w.Start), End: w.End}, Cause: ledger.Vanished, Pods: w.vanished.Pods, Nodes: w.vanished.Nodes}
	if gap.Pods+gap.Nodes > 0 {
		return []ledger.Gap{gap}
	}
	if o.counted.After(gap.Start) {
		gap.End = alarms.Earliest(gap.End, alarms.Latest(o.counted, o.endingsSince))
		return []ledger.Gap{gap}
	}
	gap.End = alarms.Earliest(gap.End, o.endingsSince)
	placed := slices.ContainsFunc(w.changes, func(c change) bool { return c.starts && c.at.After(w.Start.Add(startLag)) && c.at.Before(gap.End) })
	if !gap.IsEmpty() && (placed || !head.Closed) {
		return []ledger.Gap{gap}
	}
	return nil
}
