package drafting

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
	"unique"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

// joinTime is how long after it registers a node may take the pods that it was bought for. It is Cluster Autoscaler's own limit.
const joinTime = 15 * time.Minute

// survey is what the first pass through a journal finds.
type survey struct {
	from, until time.Time
	gaps        []gap

	// nodes is in the order in which they were seen, and so is each list of byName. open has those that have not ended, by UID.
	nodes        []*node
	byName       map[string][]*node
	open         map[string]*node
	assumedNodes int

	// selected has the keys of the node labels that pods select on, and requested the resources that they request.
	selected, requested map[string]bool
	// packed is the pods whose scheduler packs, less the others.
	packed int
	seats  map[string]*seats
}

type gap struct {
	from, until time.Time
	caughtUp    bool
}

func (g gap) length() time.Duration { return max(0, g.until.Sub(g.from)) }

// node is one life of a node, with what its pods show of it.
type node struct {
	journal.Node
	// wanted is when the first of the pods that waited for it began to, and served when it had its first pod.
	wanted, served time.Time
	// emptied is when its last pod ended, and drained is true if that was an eviction, or is not known.
	emptied time.Time
	drained bool
	// daemons is what its DaemonSet and static pods request now, and overhead the most that they did.
	daemons, overhead resources.List
	// largest covers each of its other pods.
	largest resources.List

	pool *Pool
	// seat is its number among the nodes that its pool starts with.
	seat int
}

// seats is the placeholders of one size.
type seats struct {
	requests resources.List
	held     float64
	// on is the node of one of them.
	on *node
}

func newSurvey(entries Journal) (*survey, error) {
	s := &survey{
		byName: map[string][]*node{}, open: map[string]*node{}, selected: map[string]bool{}, requested: map[string]bool{}, seats: map[string]*seats{},
	}
	err := eachPod(entries, s.take, s.followPod, s.countPod)
	if last := len(s.gaps) - 1; last >= 0 && s.gaps[last].until.IsZero() {
		s.gaps[last].until = s.until
	}
	s.gaps = slices.DeleteFunc(s.gaps, func(g gap) bool { return g.length() == 0 })
	// The simulator plays what comes before the end, so that lies just past the last entry.
	s.until = s.from.Add(s.until.Sub(s.from).Truncate(time.Second) + time.Second)
	return s, err
}

func (s *survey) take(entry journal.Entry) {
	s.from, s.until = cmp.Or(s.from, entry.At), alarms.Latest(s.until, entry.At)
	if entry.Pod != nil {
		s.until = alarms.Latest(s.until, entry.Pod.Arrived)
	}
	switch last := len(s.gaps) - 1; {
	case entry.Sight == "":
	case last >= 0 && s.gaps[last].until.IsZero() && entry.Sight != journal.Lost:
		s.gaps[last].until, s.gaps[last].caughtUp = entry.At, entry.Sight == journal.CaughtUp
	case entry.Sight == journal.Lost && (last < 0 || !s.gaps[last].until.IsZero()):
		s.gaps = append(s.gaps, gap{from: entry.At})
	}
	if entry.Node == nil {
		return
	}
	n := s.open[entry.Node.UID]
	if lives := s.byName[entry.Node.Name]; n == nil && len(lives) == 1 && lives[0].UID == "" {
		n = lives[0]
	} else if n == nil {
		n = s.add(entry.Node.Name)
	}
	n.Node, s.open[entry.Node.UID] = *entry.Node, n
	n.Labels = unique.Make(n.Labels).Value()
	if !n.Ended.IsZero() {
		delete(s.open, n.UID)
	}
	if n.Assumed {
		s.assumedNodes++
	}
}

func (s *survey) add(name string) *node {
	n := &node{}
	s.nodes, s.byName[name] = append(s.nodes, n), append(s.byName[name], n)
	return n
}

// nodeOf returns the life of a bound pod's node. A pod may be seen before its node, which is blank until then.
func (s *survey) nodeOf(p *journal.Pod) *node {
	lives := s.byName[p.Node]
	for i, n := range slices.Backward(lives) {
		if i == 0 || !n.Created.After(p.Bound.Add(time.Second)) {
			return n
		}
	}
	return s.add(p.Node)
}

func (s *survey) followPod(old, p *journal.Pod) {
	if p.Bound.IsZero() {
		return
	}
	n := s.nodeOf(p)
	if p.Role == journal.Overhead {
		if !old.Bound.IsZero() {
			n.daemons = n.daemons.Minus(old.Requests.Plus(podSlot))
		}
		n.overhead = n.overhead.Covering(n.daemons.Plus(p.Requests).Plus(podSlot))
		if p.Ended.IsZero() {
			n.daemons = n.daemons.Plus(p.Requests).Plus(podSlot)
		}
		return
	}
	n.served, n.largest = alarms.Earliest(n.served, p.Bound), n.largest.Covering(p.Requests.Plus(podSlot))
	if asked := cmp.Or(p.Marked, p.Arrived); asked.Before(n.Created) && p.Bound.Sub(n.Created) < joinTime && p.Bound.Sub(asked) <= pools.MaxBoot {
		n.wanted = alarms.Earliest(n.wanted, asked)
	}
	if p.Ended.After(n.emptied) {
		n.emptied, n.drained = p.Ended, p.Evicted || p.Assumed
	}
}

var podSlot = resources.List{{Name: resources.Pods, Value: 1}}

func (s *survey) countPod(p *journal.Pod) {
	if p.Role == journal.Overhead {
		return
	}
	for _, amount := range p.Requests {
		s.requested[amount.Name] = true
	}
	for _, key := range keysOf(p.Placement) {
		s.selected[key] = true
	}
	switch {
	case p.Role == journal.Placeholder:
		s.countPlaceholder(p)
	case p.Packed:
		s.packed++
	default:
		s.packed--
	}
}

func (s *survey) countPlaceholder(p *journal.Pod) {
	size := p.Requests.String()
	if size == "" || p.Arrived.IsZero() {
		return
	}
	if s.seats[size] == nil {
		s.seats[size] = &seats{requests: p.Requests}
	}
	s.seats[size].held += max(0, cmp.Or(p.Ended, s.until).Sub(alarms.Latest(p.Arrived, s.from)).Seconds())
	if !p.Bound.IsZero() {
		s.seats[size].on = s.nodeOf(p)
	}
}

// maxPlaceholderSizes is what a scenario may list.
const maxPlaceholderSizes = 100

// placeholders returns how many there were of each size, on average.
func (s *survey) placeholders() (all []scenario.Placeholders) {
	for _, size := range slices.Sorted(maps.Keys(s.seats)) {
		seats := s.seats[size]
		replicas := int(math.Round(seats.held / s.until.Sub(s.from).Seconds()))
		if replicas > 0 && seats.on != nil && seats.on.pool != nil && seats.requests.FitsIn(seats.on.pool.Allocatable) {
			all = append(all, scenario.Placeholders{Pool: seats.on.pool.Name, Requests: seats.requests, Replicas: replicas})
		}
	}
	return all[:min(len(all), maxPlaceholderSizes)]
}

// isFirst reports whether a node was there at the start.
func (s *survey) isFirst(n *node) bool { return !n.Created.After(s.from) }

// endOf is when a node went, or the recording's end. An end that is only assumed comes no sooner than that of its pods.
func (s *survey) endOf(n *node) time.Time {
	if n.Assumed {
		return alarms.Latest(n.Ended, n.emptied)
	}
	return cmp.Or(n.Ended, s.until)
}
