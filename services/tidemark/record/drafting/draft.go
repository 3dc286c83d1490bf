// Package drafting turns a journal into a scenario and its workload. It is pure.
// It goes through the journal twice, and holds every node but only the pods of one moment.
package drafting

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

// WorkloadName is the file that a scenario expects beside it.
const WorkloadName = "pods.jsonl"

// Journal visits the same entries, in order, each time that it is called.
type Journal func(visit func(journal.Entry)) error

// Draft is a scenario that has yet to be written.
type Draft struct {
	Observed   scenario.Observed
	Autoscaler scenario.Autoscaler
	Pools      []*Pool
	// Removals is how many nodes the autoscaler's delay was measured on.
	Removals int
	// Gated counts the pods that are left out since they never lost their scheduling gates.
	Gated int
	// Stuck counts those that are left out since they stayed unschedulable with a constraint that is not played.
	Stuck int
}

// Make writes the workload, and returns the scenario for it.
func Make(entries Journal, workload io.Writer) (*Draft, error) {
	s, err := newSurvey(entries)
	if err != nil {
		return nil, err
	}
	d := &Draft{Pools: s.sortIntoPools()}
	d.Observed = scenario.Observed{
		FromText: s.from.Format(time.RFC3339Nano), Duration: s.until.Sub(s.from), Packs: s.packed > 0,
		AssumedNodes: s.assumedNodes, Placeholders: s.placeholders(),
	}
	d.describeGaps(s.gaps)
	d.measureAutoscaler(s)
	return d, d.writeWorkload(s, entries, workload)
}

// maxGaps is as many as are worth reading.
const maxGaps = 100

func (d *Draft) describeGaps(gaps []gap) {
	for _, g := range gaps {
		d.Observed.BlindFor += g.length()
	}
	slices.SortStableFunc(gaps, func(a, b gap) int { return cmp.Compare(b.length(), a.length()) })
	gaps = gaps[:min(len(gaps), maxGaps)]
	slices.SortStableFunc(gaps, func(a, b gap) int { return a.from.Compare(b.from) })
	for _, g := range gaps {
		d.Observed.Blind = append(d.Observed.Blind, scenario.Gap{From: g.from.Format(time.RFC3339), For: g.length(), CaughtUp: g.caughtUp})
	}
}

// eachPod visits every version of every pod, with the one before it, and then once more those that have not ended.
func eachPod(entries Journal, other func(journal.Entry), changed func(old, p *journal.Pod), last func(*journal.Pod)) error {
	open := map[string]*journal.Pod{}
	err := entries(func(entry journal.Entry) {
		other(entry)
		p := entry.Pod
		if p == nil {
			return
		}
		changed(cmp.Or(open[p.UID], &journal.Pod{}), p)
		if open[p.UID] = p; !p.Ended.IsZero() {
			delete(open, p.UID)
			last(p)
		}
	})
	for _, uid := range slices.Sorted(maps.Keys(open)) {
		last(open[uid])
	}
	return err
}

// quantile goes by nearest rank, as the simulator does. It sorts the values, and is zero if there are none.
func quantile[T cmp.Ordered](values []T, percent int) (value T) {
	if slices.Sort(values); len(values) > 0 {
		value = values[(len(values)*percent+99)/100-1]
	}
	return value
}

func median[T cmp.Ordered](values []T) T { return quantile(values, 50) }
