package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/alarms"
)

// Cause says why figures are missing.
type Cause string

// The causes.
const (
	// NotKept is the time before the ledger began, which may be since an earlier one was lost, or that it no longer keeps.
	NotKept Cause = "NotKept"
	// Dropped is time that was counted and never stored, or that the store lost. Nothing of it is in the figures.
	Dropped Cause = "Dropped"
	// Vanished is time in which pods or nodes went away unseen, or may have. They are counted up to its start, and all else in full.
	Vanished Cause = "Vanished"
)

// Gap is a period whose figures are too low.
type Gap struct {
	Period
	Cause Cause `json:"cause"`
	// Pods and Nodes count those that are known to have vanished.
	Pods  int `json:"pods,omitempty"`
	Nodes int `json:"nodes,omitempty"`
}

func (g Gap) change() change { return change{gaps, g.field() + " " + string(g.Cause), encode(g)} }

// gapsIn returns the stored gaps, cut to a period.
func (s *Store) gapsIn(ctx context.Context, period Period) (found []Gap, err error) {
	byField := map[string]Gap{}
	err = s.medium.each(ctx, gaps, func(field string, value []byte) {
		var gap Gap
		if json.Unmarshal(value, &gap) == nil && gap.Overlaps(period) {
			gap.Period = gap.Within(period)
			byField[field] = gap
		}
	})
	return slices.Collect(maps.Values(byField)), s.failure(err)
}

// joinGaps sorts gaps, and makes one of those that have the same cause and touch.
func joinGaps(all []Gap) (joined []Gap) {
	slices.SortFunc(all, func(a, b Gap) int {
		return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Cause, b.Cause), a.End.Compare(b.End))
	})
	for _, gap := range all {
		if last := len(joined) - 1; last >= 0 && joined[last].Cause == gap.Cause && !gap.Start.After(joined[last].End) {
			joined[last].End = alarms.Latest(joined[last].End, gap.End)
			joined[last].Pods, joined[last].Nodes = joined[last].Pods+gap.Pods, joined[last].Nodes+gap.Nodes
		} else if !gap.IsEmpty() {
			joined = append(joined, gap)
		}
	}
	return joined
}
