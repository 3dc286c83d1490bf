package cloudmodel

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/scaledown"
)

// scaleDown works out which nodes are unneeded and removes those that have been so for long enough.
func (a *Autoscaler) scaleDown(scan plan, now time.Time) (removed []Removal) {
	a.nextRemoval = time.Time{}
	for i := range scan.joined {
		b := &scan.joined[i]
		if !a.mayLeave(b) || !a.relocate(b, scan.joined) {
			b.unneededSince = time.Time{}
			continue
		}
		if b.unneededSince.IsZero() {
			b.unneededSince = now
		}
		due := b.unneededSince.Add(a.options.UnneededTime)
		if due.Before(a.quietUntil) {
			due = a.quietUntil
		}
		if !now.Before(due) {
			removed = append(removed, a.remove(b.node))
		} else if a.nextRemoval.IsZero() || due.Before(a.nextRemoval) {
			a.nextRemoval = due
		}
	}
	return removed
}

func (a *Autoscaler) mayLeave(b *bin) bool {
	if l := a.loads[b.Name]; l != nil && l.pinned > 0 {
		return false
	}
	p := a.pool(b.Pool)
	return p != nil && p.size > p.Min && !b.ScaleDownDisabled && !b.awaited && scaledown.Utilization(b.used, b.Allocatable) < a.options.UtilizationThreshold
}

// relocate finds room elsewhere for all of a node's pods, or for none. The room stays taken,
// so that two nodes never count on the same.
func (a *Autoscaler) relocate(from *bin, bins []bin) bool {
	from.leaving = true
	l := a.loads[from.Name]
	if l == nil {
		return true
	}
	before := map[int]bin{}
	for _, p := range l.pods {
		if !a.mustMove(p) {
			continue
		}
		at := slices.IndexFunc(bins, func(b bin) bool { return b.fits(p) })
		if at < 0 {
			for i, b := range before {
				bins[i] = b
			}
			from.leaving = false
			return false
		}
		if _, saved := before[at]; !saved {
			before[at] = bins[at]
		}
		bins[at].take(p)
	}
	return true
}

func (a *Autoscaler) remove(n *node) Removal {
	removal := Removal{Node: n.Node}
	if l := a.loads[n.Name]; l != nil {
		for _, p := range l.pods {
			if p.Node != "" {
				removal.Pods = append(removal.Pods, p.Key)
			}
		}
	}
	for _, key := range removal.Pods {
		a.RemovePod(key)
	}
	a.RemoveNode(n.Name)
	if p := a.pool(n.Pool); p.RestartTime > 0 {
		p.stopped++
	}
	return removal
}
