package drafting

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

// measureAutoscaler finds the boot times and the autoscaler's settings, and adds up the nodes' hours.
func (d *Draft) measureAutoscaler(s *survey) {
	kind := cloudmodel.ClusterAutoscaler
	if slices.ContainsFunc(d.Pools, (*Pool).byKarpenter) {
		kind = cloudmodel.Karpenter
	}
	usual := cloudmodel.DefaultsOf(kind)
	var everyBoot, delays []time.Duration
	for _, p := range d.Pools {
		everyBoot, delays = append(everyBoot, p.boots()...), append(delays, p.delays()...)
	}
	d.Autoscaler = scenario.Autoscaler{Kind: kind, ScanInterval: usual.ScanInterval, ScaleDownDelay: cmp.Or(usual.ConsolidateAfter, usual.UnneededTime)}
	if len(everyBoot) > 0 {
		// No scan can be seen. Where nodes come within seconds, it cannot be the usual one.
		least := max(100*time.Millisecond, d.Observed.Duration/1_000_000)
		d.Autoscaler.ScanInterval = min(usual.ScanInterval, max(least, median(everyBoot)/10).Round(100*time.Millisecond))
	}
	// The model waits half a scan on average before it acts, as the real one did within the times that were seen.
	notice := d.Autoscaler.ScanInterval / 2
	if d.Removals = len(delays); d.Removals > 0 {
		d.Autoscaler.ScaleDownDelay = median(delays) - notice
	}
	if kind == cloudmodel.Karpenter {
		d.Autoscaler.ScaleDownDelay -= usual.UnneededTime
	}
	d.Autoscaler.ScaleDownDelay = readable(max(0, d.Autoscaler.ScaleDownDelay))

	for _, p := range d.Pools {
		boots := p.boots()
		if p.Boots = len(boots); len(everyBoot) > 0 {
			p.BootTime = readable(max(100*time.Millisecond, cmp.Or(median(boots), median(everyBoot))-notice))
		}
		if kind == cloudmodel.Karpenter && p.byKarpenter() {
			p.Min = 0
		} else if kind == cloudmodel.Karpenter {
			// The model has one autoscaler, so a pool that is not Karpenter's keeps its size.
			p.Nodes = max(p.Nodes, 1)
			p.Min, p.Max, p.Stated = p.Nodes, p.Nodes, false
		}
		d.Observed.Pools = append(d.Observed.Pools, s.observed(p, notice))
	}
}

func readable(span time.Duration) time.Duration {
	if span >= time.Minute {
		return span.Round(time.Second)
	}
	return span.Round(100 * time.Millisecond)
}

// boots has, for each node that pods waited for, the time from the first one's asking until the node served.
func (p *Pool) boots() (boots []time.Duration) {
	for _, n := range p.members {
		if !n.wanted.IsZero() && n.served.After(n.wanted) {
			boots = append(boots, n.served.Sub(n.wanted))
		}
	}
	return boots
}

// delays has how long each node that emptied by itself stayed empty.
func (p *Pool) delays() (delays []time.Duration) {
	for _, n := range p.members {
		if !n.emptied.IsZero() && n.Ended.After(n.emptied) && !n.drained && !n.Assumed {
			delays = append(delays, n.Ended.Sub(n.emptied))
		}
	}
	return delays
}

// observed counts a node from its order, as the simulator does. No object shows that, so it is put the pool's usual time before the node registered.
func (s *survey) observed(p *Pool, notice time.Duration) scenario.ObservedPool {
	var leads []time.Duration
	for _, n := range p.members {
		if !n.wanted.IsZero() {
			leads = append(leads, n.Created.Sub(n.wanted))
		}
	}
	lead, sum := max(0, median(leads)-notice), scenario.ObservedPool{Name: p.Name}
	for _, n := range p.members {
		sum.NodeHours += max(0, s.endOf(n).Sub(alarms.Latest(n.Created.Add(-lead), s.from)).Hours())
		if !s.isFirst(n) {
			sum.NodesBought++
		}
	}
	sum.NodeHours = math.Round(1e4*sum.NodeHours) / 1e4
	return sum
}
