// Package pressure knows when stopping idle servers would achieve something: admit an ask that
// waits, or empty a node that the autoscaler may remove.
//
// It is pure. Apply only keeps a copy of the cluster. Choose plays out on that copy what is going
// to happen anyway, looks for what a few stops would add, and puts everything back.
package pressure

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/disruption"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Reads lists the kinds of record that a Gauge needs.
var Reads = slices.Compact(slices.Sorted(slices.Values(slices.Concat(placement.Reads, pools.Reads, []state.Kind{
	state.KindPod, state.KindConfig, state.KindDisruptionBudget, state.KindAttempt, state.KindProgress, state.KindGrant, state.KindBufferStatus, state.KindGang,
	state.KindCharge, state.KindSpending, state.KindRecentUse,
}))))

// The causes of a Relief.
const (
	// CauseQuota admits an ask whose quota is full.
	CauseQuota = "quota"
	// CauseRoom admits an ask for which no node will be added.
	CauseRoom = "room"
	// CauseNode empties a node.
	CauseNode = "node"
)

// A pod is no longer expected to go once it has outstayed its stop, or its grace, by this much.
const (
	stopPatience  = 5 * time.Minute
	gracePatience = time.Minute
)

// Candidate is a server that may be stopped if that achieves something.
type Candidate struct {
	PodUID  string
	IdleFor time.Duration
	// Warned servers are chosen first, so that one need does not alarm one user after another.
	Warned bool
}

// Relief is servers that achieve something only if all of them are stopped.
type Relief struct {
	// PodUIDs is ordered warned first, and then longest idle first.
	PodUIDs []string
	Cause   string
	// Message is a clause on why their going is wanted.
	Message string
}

// Gauge follows the cluster. It is not safe for concurrent use.
type Gauge struct {
	policy  quota.Policy
	cluster *placement.Cluster
	devices *devices.Registry
	catalog *pools.Catalog
	budgets disruption.Budgets
	// spending is nil until some budget of hours is nearly spent.
	spending *cluster.Spending

	nodes    map[string]*cluster.Node
	pods     map[string]*tracked
	attempts map[string]*state.Attempt
	grants   map[string]*state.Grant
	buffers  map[string]*state.BufferStatus
	gangs    map[string]*state.Gang
	charges  map[string]*state.Charge
	// These index pods: the bound ones by node, the unbound ones, those that were told to go, and those to count again.
	onNode                  map[string]podSet
	pending, leaving, stale podSet

	// progress is how far the core has decided. Its verdicts are void until that reaches gate.
	progress, gate uint64
}

type podSet map[*tracked]struct{}

// tracked is a pod. Placeholders take no room and no quota here, since they give way.
type tracked struct {
	// pod has its devices counted.
	pod *cluster.Pod
	// book is the quota that a bound pod is charged to, if any.
	book *quota.Book
	// chosen is set once the pod has been in a relief, and stopped once it was told to stop.
	chosen  bool
	stopped time.Time
}

// New returns a gauge that has seen nothing.
func New() *Gauge {
	nodes := placement.New()
	return &Gauge{
		cluster: nodes, devices: nodes.Devices(), catalog: pools.New(), nodes: map[string]*cluster.Node{}, pods: map[string]*tracked{},
		attempts: map[string]*state.Attempt{}, grants: map[string]*state.Grant{}, buffers: map[string]*state.BufferStatus{},
		onNode: map[string]podSet{}, pending: podSet{}, leaving: podSet{}, gangs: map[string]*state.Gang{},
		charges: map[string]*state.Charge{}, stale: podSet{},
	}
}

// Apply takes in a record, and ignores kinds that are not in Reads.
func (g *Gauge) Apply(record state.Record) {
	g.cluster.Apply(record)
	g.catalog.Apply(record)
	switch record.Kind {
	case state.KindPod:
		g.setPod(record.Key, state.ValueOf[cluster.Pod](record), record.Sequence)
	case state.KindNode:
		state.Mirror(g.nodes, record)
	case state.KindAttempt:
		state.Mirror(g.attempts, record)
	case state.KindGrant:
		state.Mirror(g.grants, record)
	case state.KindBufferStatus:
		state.Mirror(g.buffers, record)
	case state.KindGang:
		state.Mirror(g.gangs, record)
	case state.KindCharge:
		state.Mirror(g.charges, record)
	case state.KindSpending:
		g.spending = state.ValueOf[cluster.Spending](record)
	case state.KindRecentUse:
		g.policy.SetRecentUse(record.Key, state.ValueOf[state.RecentUse](record))
	case state.KindDisruptionBudget:
		g.budgets.Set(record.Key, state.ValueOf[cluster.DisruptionBudget](record))
	case state.KindNamespace:
		g.policy.SetNamespace(record.Key, state.ValueOf[cluster.Namespace](record))
		g.devices.NoteLimits(state.ValueOf[cluster.Namespace](record))
	case state.KindConfig:
		// The other services cannot read such a configuration either, and keep the last one too.
		if before := g.policy.Config; g.policy.SetConfig(state.ValueOf[state.Config](record)) == nil && g.policy.Config != before {
			g.catalog.SetSettings(g.policy.Config.Settings)
			g.devices.Configure(g.policy.Config)
			g.gate = max(g.gate, record.Sequence)
		}
	case state.KindProgress:
		if progress := state.ValueOf[state.Progress](record); progress != nil {
			g.progress = progress.Sequence
		}
	}
	g.noteStale()
	// Nobody here waits to be woken.
	g.cluster.TakeOpened()
}

// Stopping notes that a server was told to stop, for whatever reason.
func (g *Gauge) Stopping(podUID string, now time.Time) {
	if t := g.pods[podUID]; t != nil && t.pod.Node != "" {
		t.stopped, g.leaving[t] = now, struct{}{}
	}
}

// Choose returns what stopping some of the idle servers would achieve. No server is in two reliefs.
//
// No new round starts while a server of the last is leaving, nor until the core has seen it go.
// Asking again about servers that were chosen already is no new round, and checks the need afresh.
func (g *Gauge) Choose(idle []Candidate, now time.Time) []Relief {
	g.catalog.Advance(now)
	if g.policy.Reopen() {
		for _, t := range g.pods {
			g.charge(t)
		}
	}
	g.followDevices(now)
	isNew := func(c Candidate) bool { return g.pods[c.PodUID] != nil && !g.pods[c.PodUID].chosen }
	if len(idle) == 0 || g.policy.Books == nil || slices.ContainsFunc(idle, isNew) && !g.Settled(now) {
		return nil
	}
	r := g.newRound(idle, now)
	defer r.end()
	r.admitAsks()
	if len(r.reliefs) == 0 {
		r.emptyNodes()
	}
	return r.reliefs
}

// Settled reports whether the last round has taken effect, so that a new one can start.
func (g *Gauge) Settled(now time.Time) bool {
	for t := range g.leaving {
		if t.chosen && !t.stopped.IsZero() && t.isLeaving(now) {
			return false
		}
	}
	return g.progress >= g.gate
}

func (g *Gauge) setPod(uid string, pod *cluster.Pod, sequence uint64) {
	t := g.pods[uid]
	if t != nil {
		g.unindex(t)
	} else {
		t = &tracked{}
	}
	g.devices.SetPod(uid, pod)
	if pod == nil {
		delete(g.pods, uid)
		delete(g.stale, t)
		if t.chosen {
			g.gate = max(g.gate, sequence)
		}
		return
	}
	pod = g.devices.Count(pod, pod.Node, devices.AnyModel)
	t.pod, g.pods[uid] = pod, t
	if pod.Node == "" {
		g.pending[t] = struct{}{}
		if pod.IsForeignNominee() {
			g.cluster.Nominate(pod)
		}
		return
	}
	if g.onNode[pod.Node] == nil {
		g.onNode[pod.Node] = podSet{}
	}
	g.onNode[pod.Node][t] = struct{}{}
	if pod.Terminating || !t.stopped.IsZero() {
		g.leaving[t] = struct{}{}
	}
	// It stays entered when a round takes it away, since the claim of a pod that is on no node is never taken for free.
	g.devices.Enter(pod, pod.Node)
	g.devices.SetLifted(pod, pod.Placeholder)
	if !pod.Placeholder {
		g.cluster.Add(pod, pod.Node)
	}
	g.charge(t)
}

func (g *Gauge) charge(t *tracked) {
	t.book = nil
	if t.pod.Managed && t.pod.Node != "" && !t.pod.Placeholder && g.policy.Books != nil {
		t.book = g.policy.Books.Open(g.policy.Tree.AccountOf(t.pod))
		t.book.Charge(quota.LoadOf(t.pod))
	}
}

func (g *Gauge) unindex(t *tracked) {
	pod := t.pod
	if pod.Node == "" {
		delete(g.pending, t)
		if pod.IsForeignNominee() {
			g.cluster.Unnominate(pod)
		}
		return
	}
	delete(g.leaving, t)
	delete(g.onNode[pod.Node], t)
	if len(g.onNode[pod.Node]) == 0 {
		delete(g.onNode, pod.Node)
	}
	if !pod.Placeholder {
		g.cluster.Remove(pod, pod.Node)
	}
	g.devices.Leave(pod)
	if t.book != nil && g.policy.Books != nil {
		t.book.Refund(quota.LoadOf(pod))
		g.policy.Books.Close(t.book)
	}
}

func (t *tracked) isLeaving(now time.Time) bool {
	if t.pod.Terminating {
		return now.Before(t.pod.Deadline.Add(gracePatience))
	}
	return !t.stopped.IsZero() && now.Before(t.stopped.Add(stopPatience))
}

// oldestFirst gives a set an order that the map does not sway.
func (s podSet) oldestFirst() []*tracked {
	list := make([]*tracked, 0, len(s))
	for t := range s {
		list = append(list, t)
	}
	slices.SortFunc(list, func(a, b *tracked) int { return cluster.CompareAge(a.pod, b.pod) })
	return list
}
