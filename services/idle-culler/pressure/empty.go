package pressure

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/scaledown"
)

// host is a usable node of a pool.
type host struct {
	*cluster.Node
	// servers is its candidates, and movers the pods that the autoscaler would have to move.
	servers []*server
	movers  []*cluster.Pod
	// kept is true if it stays whatever is stopped, and gone once the round has emptied it.
	kept, gone bool
}

// emptyNodes finds the nodes that only idle servers keep from being removed.
func (r *round) emptyNodes() {
	// With signalling off the cluster is of a fixed size.
	if !r.policy.Config.Settings.Signal.Enabled {
		return
	}
	members := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(r.nodes)) {
		if phase, _ := r.catalog.PhaseOf(name); phase == pools.Usable && r.catalog.PoolOf(name) != nil {
			pool := r.catalog.PoolOf(name).Name
			members[pool] = append(members[pool], name)
		}
	}
	for _, pool := range r.catalog.Pools() {
		hopeful := slices.ContainsFunc(members[pool.Name], func(name string) bool { return len(r.byNode[name]) > 0 && !r.servesSomeone(name) })
		if hopeful && pool.Size > pool.Min && !r.warmsSoon(pool) {
			r.shrink(pool, members[pool.Name])
		}
	}
}

// servesSomeone reports whether a node has a notebook in use, which must not be moved because its neighbours were stopped.
func (r *round) servesSomeone(node string) bool {
	for t := range r.onNode[node] {
		if t.pod.Jupyter != nil && !t.pod.Terminating && r.idle[t] == nil && !t.isLeaving(r.now) {
			return true
		}
	}
	return false
}

// warmsSoon reports whether a schedule wants seats in the pool before an emptied node would be gone.
func (r *round) warmsSoon(pool *pools.Pool) bool {
	for _, buffer := range r.buffers {
		if (buffer.Pool == "" || buffer.Pool == pool.Name) && buffer.Next != nil && buffer.Next.WarmFrom.Before(r.now.Add(scaledown.UnneededTime)) {
			return true
		}
	}
	return false
}

func (r *round) shrink(pool *pools.Pool, names []string) {
	hosts := make([]*host, len(names))
	for i, name := range names {
		hosts[i] = r.survey(r.nodes[name])
	}
	// Nodes that go anyway come first, since they too count against the pool's minimum, and then those with the fewest users yet to warn.
	unwarned := func(h *host) int { return len(h.servers) - len(warnedOf(h.servers)) }
	slices.SortStableFunc(hosts, func(a, b *host) int {
		if order := cmp.Or(cmp.Compare(unwarned(a), unwarned(b)), cmp.Compare(len(a.servers), len(b.servers))); order != 0 || len(a.servers) == 0 {
			return cmp.Or(order, cmp.Compare(len(a.movers), len(b.movers)))
		}
		return byPlace(a.servers[len(a.servers)-1], b.servers[len(b.servers)-1])
	})
	spare := pool.Size - pool.Min
	for _, h := range hosts {
		if spare == 0 || len(r.reliefs) == maxReliefs || r.steps >= maxSteps {
			return
		}
		h.gone = !h.kept && r.evacuate(h, hosts)
		if !h.gone {
			continue
		}
		spare--
		if len(h.servers) > 0 {
			r.offer(h.servers, CauseNode, fmt.Sprintf("only idle servers keep node %s of pool %s from being removed", h.Name, pool.Name))
		}
	}
}

// survey sorts a node's pods. From here on its placeholders take room, as the autoscaler sees it.
func (r *round) survey(node *cluster.Node) *host {
	by := scaledown.AutoscalerOf(node)
	h := &host{Node: node, servers: slices.Clone(r.byNode[node.Name]), kept: r.awaited[node.Name] || by.Exemption(node) != "" || r.servesSomeone(node.Name)}
	var rest []*cluster.Pod
	for _, t := range r.onNode[node.Name].oldestFirst() {
		pod := t.pod
		if r.idle[t] != nil || t.isLeaving(r.now) {
			continue
		}
		h.kept = h.kept || by.Pin(pod, &r.budgets, r.now).Cause != ""
		rest = append(rest, pod)
		if by.Displaces(pod) {
			h.movers = append(h.movers, pod)
			if pod.Placeholder {
				r.play(change{pod: pod, node: node.Name, comes: true})
			}
		}
	}
	h.kept = h.kept || by.TooBusy(node, rest)
	return h
}

// evacuate stops a node's servers and finds other nodes for whatever would stay or come, or changes nothing.
func (r *round) evacuate(h *host, hosts []*host) bool {
	from := len(r.changes)
	for _, s := range h.servers {
		r.play(s.departure())
	}
	for _, pod := range h.movers {
		r.play(change{pod: pod, node: h.Name})
	}
	comers, refilled := r.comersTo(h)
	var targets []*host
	movers := slices.Concat(h.movers, comers)
	for _, pod := range movers {
		var target *host
		if !refilled {
			target = r.homeFor(pod, h, hosts)
		}
		refilled = target == nil
		if refilled {
			break
		}
		targets = append(targets, target)
		r.play(change{pod: pod, node: target.Name, comes: true})
	}
	if refilled {
		r.rewind(from)
		return false
	}
	for i, target := range targets {
		target.movers = append(target.movers, movers[i])
	}
	r.waiting = slices.DeleteFunc(r.waiting, func(a *ask) bool { return slices.Contains(comers, a.pod) })
	return true
}

// comersTo returns the pending placeholders that could take an emptied node, and whether a real pod could.
func (r *round) comersTo(h *host) (placeholders []*cluster.Pod, refilled bool) {
	defer r.rewind(len(r.changes))
	node := r.cluster.Node(h.Name)
	for _, a := range r.waiting {
		r.steps++
		if !a.charged && !a.hasQuota() || !r.cluster.Fits(a.shape, node) {
			continue
		}
		if !a.pod.Placeholder {
			return nil, true
		}
		placeholders = append(placeholders, a.pod)
		r.play(change{pod: a.pod, book: a.book, comes: true})
	}
	// Where another scheduler's pod may run is not known, so one that only the stops make room for is expected.
	before := node.Free()
	for _, s := range h.servers {
		before = before.Minus(s.pod.Requests)
	}
	for _, pod := range h.movers {
		before = before.Minus(pod.Requests)
	}
	r.steps += len(r.pending)
	for t := range r.pending {
		if pod := t.pod; !pod.Managed && !pod.Gated() && !pod.Terminating && pod.Nominated == "" &&
			(pod.Placeholder || len(hardTaints(h.Node)) == 0) && pod.Requests.FitsIn(node.Free()) && !pod.Requests.FitsIn(before) {
			return nil, true
		}
	}
	return placeholders, false
}

// homeFor returns a node like the one that a pod must leave, and that has room for it.
func (r *round) homeFor(pod *cluster.Pod, from *host, hosts []*host) *host {
	// A bound pod's record no longer says what it tolerates, but it did tolerate its node.
	taints, probe := hardTaints(from.Node), *pod
	var constraints cluster.Constraints
	if pod.Constraints != nil {
		constraints = *pod.Constraints
	}
	constraints.Tolerations, probe.Constraints = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, &constraints
	shape := r.shapeOf(&probe)
	for _, kept := range []bool{true, false} {
		for _, h := range slices.Backward(hosts) {
			r.steps++
			if h.kept == kept && h != from && !h.gone && r.cluster.Fits(shape, r.cluster.Node(h.Name)) && reflect.DeepEqual(hardTaints(h.Node), taints) {
				return h
			}
		}
	}
	return nil
}

func hardTaints(node *cluster.Node) (taints []corev1.Taint) {
	for _, taint := range node.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule {
			taints = append(taints, taint)
		}
	}
	return taints
}
