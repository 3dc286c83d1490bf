package scheduling

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const claimTaken = "Another pod uses a ReadWriteOncePod claim of this pod, and has to end first."

// poolView is what the pools mean for the asks that cannot run now.
type poolView struct {
	cluster *placement.Cluster
	catalog *pools.Catalog
	drivers map[string]*cluster.CSINode
	// due is when to advance the catalog though nothing arrives, or zero.
	due time.Time
	// The verdicts are as of this revision of the catalog, and from before these nodes changed.
	revision     uint64
	changedNodes []string
	// arrivals has where on STATE each node first showed.
	arrivals map[string]uint64
	// daemons has, for each young node, a stand-in for the DaemonSet pods that have not reached it.
	daemons map[string]*cluster.Pod
}

func newPoolView(c *placement.Cluster) poolView {
	return poolView{cluster: c, catalog: pools.New(), drivers: map[string]*cluster.CSINode{}, daemons: map[string]*cluster.Pod{}, arrivals: map[string]uint64{}}
}

func (p *poolView) apply(record state.Record) {
	p.catalog.Apply(record)
	if record.Kind == state.KindCSINode {
		state.Mirror(p.drivers, record)
	}
	if record.Kind == state.KindNode && record.Value == nil {
		delete(p.arrivals, record.Key)
	} else if record.Kind == state.KindNode && p.arrivals[record.Key] == 0 {
		p.arrivals[record.Key] = record.Sequence
	}
	if record.Kind == state.KindNode || record.Kind == state.KindCSINode {
		p.changedNodes = append(p.changedNodes, record.Key)
	}
}

// takeStale returns the groups whose verdict may have changed since the last call.
func (p *poolView) takeStale(w *waitlist) (stale []*askGroup) {
	if p.catalog.Revision() != p.revision {
		p.revision = p.catalog.Revision()
		stale = slices.Collect(maps.Values(w.groups))
	} else if len(p.changedNodes) > 0 {
		for g, host := range w.poolless {
			if slices.ContainsFunc(p.changedNodes, func(name string) bool {
				return name == host || host == "" && p.couldHost(p.cluster.Node(name), g.shape)
			}) {
				stale = append(stale, g)
			}
		}
	}
	p.changedNodes = nil
	return stale
}

// outlookFor is part 3 of the rule, for a group that cannot run now. It keeps the group's entry in poolless up to date.
func (p *poolView) outlookFor(g *askGroup, signals bool, poolless map[*askGroup]string) verdict {
	delete(poolless, g)
	if j := g.joining; j != nil {
		return j.verdictFor(g, p.catalog.PoolOf(j.expected.Name))
	}
	if p.cluster.ClaimTaken(g.shape) {
		return verdict{outcome: state.Blocked, message: claimTaken}
	}
	if node := g.shape.Demand.Node(); node != "" {
		return verdict{outcome: state.Waiting, prospect: state.AtMaximum, message: g.shape.Need() + " One of those is allocated on node " + node + ", so it can run nowhere else."}
	}
	if failure := p.cluster.Devices().Failure(g.shape.Demand); failure != "" {
		return verdict{outcome: state.Blocked, message: failure}
	}
	outlook := p.catalog.Outlook(p.cluster, g.shape)
	hopeless := verdict{outcome: state.NoMatchingPool, message: outlook.Message + " It can never run until the pod or the pools change."}
	switch missed := p.givesUp(g, outlook.Pools); {
	case outlook.Prospect == state.AtMaximum:
		return verdict{outcome: state.Waiting, prospect: state.AtMaximum, message: outlook.Message, pools: outlook.Pools}
	case outlook.Prospect == state.NoPoolMatches:
	case missed != "":
		hopeless = verdict{outcome: state.Blocked, message: missed}
	default:
		v := verdict{outcome: state.Waiting, prospect: outlook.Prospect, message: g.shape.Need(), pools: outlook.Pools}
		if outlook.Prospect == state.Paused {
			// It comes first, since a condition that starts with the right words is not rewritten.
			v.message = outlook.Message + " " + v.message
		}
		if !signals {
			if poolless[g] = p.anyHost(g.shape); poolless[g] == "" {
				v.message = state.NoNodeCouldHold + " " + v.message
			}
		}
		return v
	}
	if poolless[g] = p.anyHost(g.shape); poolless[g] != "" {
		return verdict{outcome: state.Waiting, prospect: state.AtMaximum, message: g.shape.Need() + " No pool can add such a node, so it waits for room on those that exist."}
	}
	return hopeless
}

// anyHost names a node that would fit the shape if it were empty, or returns "".
func (p *poolView) anyHost(shape *placement.Shape) string {
	for node := range p.cluster.Nodes() {
		if p.couldHost(node, shape) {
			return node.Name
		}
	}
	return ""
}

// couldHost reports whether the node would fit the shape if it were empty.
func (p *poolView) couldHost(node *placement.Node, shape *placement.Shape) bool {
	return node != nil && shape.Requests.FitsIn(node.Object.Allocatable) && shape.Class.Admits(node) && p.cluster.FitsEmpty(shape, node.Object)
}

// followPools takes in what the catalog has learned since the last step.
func (s *Scheduler) followPools() {
	var changed []string
	changed, s.pools.due = s.pools.catalog.Advance(s.now)
	for _, name := range changed {
		arrival := s.pools.catalog.ArrivalOf(name)
		s.pools.keepRoomForDaemons(name, arrival.Reserved)
		s.cluster.ExpectAttachLimits(name, arrival.AttachLimits)
		s.setJoiningNode(name, arrival)
	}
	stale := s.findMisses(slices.Concat(changed, s.pools.changedNodes))
	stale = append(stale, s.pools.takeStale(s.waiting)...)
	slices.SortFunc(stale, func(a, b *askGroup) int { return oldestFirst(a.asks.First(), b.asks.First()) })
	for _, g := range slices.Compact(stale) {
		switch {
		case g.spent != "" && g.options != nil:
			s.waiting.Wake(g.Group)
		case !g.Blocked() || g.verdict.outcome == "":
		case g.gang != nil || g.options != nil:
			s.waiting.Wake(g.Group)
		default:
			s.judge(g)
		}
	}
}

// judge gives a blocked group its verdict.
func (s *Scheduler) judge(g *askGroup) {
	s.reviewMisses(g)
	v := s.pools.outlookFor(g, s.policy.Config.Settings.Signal.OnFor(g.book.Account.Queue), s.waiting.poolless)
	if t := g.asks.First(); t.gang != nil && v.asksForNodes() && !v.prospect.HasNode() && !s.pools.canGrowFor(t, g.shape) {
		v = verdict{outcome: state.Waiting, prospect: state.AtMaximum, message: g.shape.Need() + " It must run in the " + t.gang.spec.Topology + " of its gang, and no pool is sure to add a node there."}
	}
	v = g.withinModels(v)
	v.rights, v.misses = g.rights, g.misses
	s.setVerdict(g, v)
}
