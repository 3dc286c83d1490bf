package drafting

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
)

const (
	// maxPools keeps a scenario readable, and within its limits.
	maxPools = 300
	// sizeTolerance is how far the sizes of like nodes differ. Their memory does by a few pages.
	sizeTolerance = 0.03
)

// outOfService keeps pods off the nodes that were there all along, and never usable.
var outOfService = corev1.Taint{Key: "tidemark.dev/out-of-service", Effect: corev1.TaintEffectNoSchedule}

// Pool is the nodes of one group that no recorded pod could tell apart, and that have the same price.
type Pool struct {
	Name   string
	Labels map[string]string
	Taints []corev1.Taint
	// Allocatable is what Overhead leaves.
	Allocatable, Overhead resources.List
	// Nodes is how many it starts with. Min and Max are the least and the most that it had, unless Stated says that they are its autoscaler's.
	Nodes, Min, Max int
	Stated          bool
	// BootTime is zero if it is not known, and borrowed from the other pools if Boots is zero.
	BootTime time.Duration
	Boots    int

	members []*node
}

// sortIntoPools gives up the labels with the most values, as that of a rack, for as long as they make too many pools.
func (s *survey) sortIntoPools() (all []*Pool) {
	delete(s.selected, corev1.LabelHostname)
	for _, key := range journal.PriceLabels {
		s.selected[key] = true
	}
	for all = s.group(); len(all) > maxPools && len(s.selected) > 0; all = s.group() {
		delete(s.selected, mostVaried(all, slices.Sorted(maps.Keys(s.selected))))
	}
	slices.SortStableFunc(all, func(a, b *Pool) int { return cmp.Compare(a.group().Name, b.group().Name) })
	taken := map[string]bool{}
	for _, p := range all {
		parts := slices.DeleteFunc(slices.Clone(all), func(other *Pool) bool { return other.group().Name != p.group().Name })
		p.name(len(parts) > 1, taken)
		s.size(p)
		s.count(p)
		if parts[len(parts)-1] == p {
			stateLimits(parts)
		}
	}
	return all
}

func mostVaried(all []*Pool, keys []string) string {
	counts := map[string]int{}
	for _, key := range keys {
		values := map[string]bool{}
		for _, p := range all {
			values[p.Labels[key]] = true
		}
		counts[key] = len(values)
	}
	return slices.MaxFunc(keys, func(a, b string) int { return cmp.Compare(counts[a], counts[b]) })
}

// group lets the nodes that had pods found the pools. One that was bought and never used may not have shown its final form.
func (s *survey) group() (all []*Pool) {
	alike, ofType := map[string][]*Pool{}, map[[2]string]*Pool{}
	unproven := func(n *node) bool { return n.served.IsZero() && !s.isFirst(n) }
	for _, late := range []bool{false, true} {
		for _, n := range s.nodes {
			if unproven(n) != late {
				continue
			}
			labels, taints, size := s.formOf(n)
			form, kind := fmt.Sprint(n.Group.Name, labels, taints), [2]string{n.Group.Name, n.Labels.Get(corev1.LabelInstanceTypeStable)}
			switch at := slices.IndexFunc(alike[form], func(p *Pool) bool { return isNear(size, p.Allocatable) }); {
			case at >= 0:
				n.pool = alike[form][at]
			case late && ofType[kind] != nil && (kind != [2]string{} || !n.Usable):
				n.pool = ofType[kind]
			case size.Get(resources.CPU) == 0:
				n.pool = nil
				continue
			default:
				n.pool = &Pool{Labels: labels, Taints: taints, Allocatable: size}
				all, alike[form], ofType[kind] = append(all, n.pool), append(alike[form], n.pool), cmp.Or(ofType[kind], n.pool)
			}
			n.pool.members = append(n.pool.members, n)
		}
	}
	return all
}

// formOf is what matters of a node to the recorded pods, and to its price.
func (s *survey) formOf(n *node) (labels map[string]string, taints []corev1.Taint, size resources.List) {
	labels = map[string]string{}
	for key, value := range n.Labels.All() {
		if s.selected[key] {
			labels[key] = value
		}
	}
	taints = slices.SortedFunc(slices.Values(n.Taints), func(a, b corev1.Taint) int { return cmp.Compare(a.ToString(), b.ToString()) })
	if !n.Usable && s.isFirst(n) && n.Ended.IsZero() {
		taints = append(taints, outOfService)
	}
	return labels, taints, slices.DeleteFunc(slices.Clone(n.Allocatable), func(a resources.Amount) bool {
		return !s.requested[a.Name] && !resources.IsAccelerator(a.Name) && !slices.Contains([]string{resources.CPU, resources.Memory, resources.Pods}, a.Name)
	})
}

func isNear(a, b resources.List) bool {
	return !slices.ContainsFunc(a.Covering(b), func(most resources.Amount) bool {
		return float64(min(a.Get(most.Name), b.Get(most.Name))) < (1-sizeTolerance)*float64(most.Value)
	})
}

func (p *Pool) group() journal.Group { return p.members[0].Group }

func (p *Pool) byKarpenter() bool { return p.members[0].Labels.Has(cluster.KarpenterPoolLabel) }

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// name takes the group's name, with the instance type where the group has several pools.
func (p *Pool) name(isPart bool, taken map[string]bool) {
	base := cmp.Or(p.group().Name, "nodes")
	if isPart {
		base += "-" + p.Labels[corev1.LabelInstanceTypeStable]
	}
	base = notInName.ReplaceAllString(strings.ToLower(base), "-")
	base = cmp.Or(strings.Trim(base[:min(len(base), 56)], "-"), "nodes")
	p.Name = base
	for i := 2; taken[p.Name]; i++ {
		p.Name = fmt.Sprint(base, "-", i)
	}
	taken[p.Name] = true
}

// size takes off the overhead of the pool's usual node, but never so much that a pod which ran there could not.
func (s *survey) size(p *Pool) {
	var largest resources.List
	for _, n := range p.members {
		if _, _, size := s.formOf(n); isNear(size, p.Allocatable) {
			p.Allocatable = p.Allocatable.Covering(size)
		}
		largest = largest.Covering(n.largest)
	}
	overhead := map[string]int64{}
	for _, amount := range p.Allocatable {
		var taken []int64
		for _, n := range p.members {
			if n.Usable {
				taken = append(taken, n.overhead.Get(amount.Name))
			}
		}
		overhead[amount.Name] = min(median(taken), amount.Value-max(1, largest.Get(amount.Name)))
	}
	p.Overhead = resources.FromValues(overhead).Positive()
	p.Allocatable = p.Allocatable.Minus(p.Overhead)
}

// count finds the nodes that a pool had at the start, at least and at most.
func (s *survey) count(p *Pool) {
	type change struct {
		at time.Time
		by int
	}
	var changes []change
	for _, n := range p.members {
		if s.isFirst(n) {
			n.seat = p.Nodes
			p.Nodes++
		} else {
			changes = append(changes, change{n.Created, 1})
		}
		if !n.Ended.IsZero() {
			changes = append(changes, change{s.endOf(n), -1})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(a.at.Compare(b.at), b.by-a.by) })
	size := p.Nodes
	p.Min, p.Max = size, size
	for _, c := range changes {
		size += c.by
		p.Min, p.Max = max(0, min(p.Min, size)), max(p.Max, size)
	}
}

// maxNodes is the most that a scenario's pool may have.
const maxNodes = 5000

// stateLimits gives the pools of one group the autoscaler's limits, if they were read and what was seen does not pass them.
// The pools share the room between the most that they had and the group's maximum.
func stateLimits(parts []*Pool) {
	stated := parts[0].group()
	if stated.Max == nil {
		return
	}
	spare := *stated.Max
	for _, p := range parts {
		spare -= p.Max
	}
	for i, p := range parts {
		p.Stated, p.Min, p.Max = true, min(p.Min, stated.Min), min(p.Max+(max(0, spare)+i)/len(parts), maxNodes)
	}
}
