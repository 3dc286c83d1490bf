package timekeeping

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

var poolReads = []state.Kind{
	state.KindNode, state.KindAutoscalerStatus, state.KindLessons,
	state.KindNodePool, state.KindMachineDeployment, state.KindMachineSet, state.KindOpenShiftMachineSet,
}

var nodeReads = slices.Concat(poolReads, devices.InventoryReads)

// nodes knows each node's pool, model and size.
type nodes struct {
	catalog *pools.Catalog
	devices *devices.Registry
	// configured and revision are the configuration, and the catalog's, at the last review.
	configured *config.Config
	revision   uint64

	byName map[string]*node
	stale  map[string]bool
	gone   []string
	// names has every resource that a node has had.
	names map[string]bool
}

type node struct {
	name string
	// object is nil once the node is deleted.
	object *cluster.Node
	// wanted is how it is to be counted, or nil. It differs from stint only during a review.
	wanted, stint *stint
	notReady      bool
	// size is what a pod would be charged that took all of it.
	size resources.List
}

func newNodes() nodes {
	return nodes{catalog: pools.New(), devices: devices.NewRegistry(), byName: map[string]*node{}, stale: map[string]bool{}, names: map[string]bool{}}
}

func (all *nodes) apply(record state.Record) {
	if record.Kind == state.KindNode {
		object := state.ValueOf[cluster.Node](record)
		if object != nil {
			object = new(*object)
			object.Images, record.Value = nil, object
		}
		all.set(record.Key, object)
	}
	if slices.Contains(poolReads, record.Kind) {
		all.catalog.Apply(record)
	} else if slices.Contains(devices.InventoryReads, record.Kind) {
		all.devices.Apply(record)
	}
}

func (all *nodes) set(name string, object *cluster.Node) {
	all.devices.SetNode(name, object)
	n := all.byName[name]
	if n == nil {
		n = &node{name: name}
	}
	n.object, all.byName[name], all.stale[name] = object, n, true
	if object == nil && n.stint == nil {
		delete(all.byName, name)
		delete(all.stale, name)
	}
}

// review returns, in order, the nodes that are to be counted otherwise than they were, or every one.
func (all *nodes) review(configured *config.Config, now time.Time, every bool) (changed []*node) {
	if configured != all.configured {
		all.configured = configured
		all.catalog.SetSettings(configured.Settings)
		all.devices.Configure(configured)
	}
	equipped, _ := all.devices.Advance(now)
	for _, object := range equipped {
		all.set(object.Name, object)
	}
	all.devices.TakeOpened()
	phased, _ := all.catalog.Advance(now)
	names := slices.AppendSeq(phased, maps.Keys(all.stale))
	if revision := all.catalog.Revision(); every || revision != all.revision {
		all.revision, names = revision, slices.Collect(maps.Keys(all.byName))
	}
	clear(all.stale)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		n := all.byName[name]
		if n == nil {
			continue
		}
		notReady := n.object != nil && n.object.NotReady
		if n.wanted = all.stintOf(n); every || notReady != n.notReady || !n.wanted.equal(n.stint) {
			n.notReady, changed = notReady, append(changed, n)
		}
		if n.object == nil {
			all.gone = append(all.gone, name)
		}
	}
	return changed
}

func (all *nodes) forgetGone() {
	for _, name := range all.gone {
		delete(all.byName, name)
	}
	all.gone = nil
}

// stintOf returns nil for a node that is deleted, or that its autoscaler has stopped.
func (all *nodes) stintOf(n *node) *stint {
	if phase, _ := all.catalog.PhaseOf(n.name); n.object == nil || phase == pools.Standby {
		return nil
	}
	n.size = all.devices.SizeOf(n.name)
	for _, amount := range n.size {
		all.names[amount.Name] = true
	}
	s := &stint{kept: true, Run: ledger.Run{
		Key: ledger.Key{Kind: ledger.Unrequested}, InstanceType: n.object.Labels[corev1.LabelInstanceTypeStable], Share: ledger.WholeNode,
		Amounts: slices.DeleteFunc(slices.Clone(n.size), func(a resources.Amount) bool {
			return a.Name != resources.CPU && a.Name != resources.Memory && !resources.IsDevice(a.Name)
		}),
	}}
	if pool := all.catalog.PoolOf(n.name); pool != nil {
		s.Key.Pool = pool.Name
	}
	s.Key.Model = cmp.Or(string(devices.ModelIn(n.size)), n.object.GPUModel())
	return s
}

// limit keeps a request that no kubelet would grant from spending a whole queue's budget in a second. A pod that Tidemark
// did not admit can ask for anything, and any pod can be resized. The node is nil if it is gone.
func (n *node) limit(amounts, requests resources.List, admitted bool) resources.List {
	var size resources.List
	if n != nil && n.object != nil {
		if size = n.size; requests.FitsIn(n.object.Allocatable) {
			return amounts
		}
	}
	limited := slices.Clone(amounts)
	for at, amount := range amounts {
		// An admitted pod keeps its devices, which may be on the network, or missing from the node while their plugin restarts.
		if has := size.Get(amount.Name); !admitted || has > 0 && (amount.Name == resources.CPU || amount.Name == resources.Memory) {
			limited[at].Value = min(amount.Value, has)
		}
	}
	return limited.Positive()
}

func (n *node) course() course {
	c := course{id: ledger.NodeID(n.name), stint: n.wanted, gone: n.wanted == nil}
	if n.object != nil {
		c.started = n.object.Created
	}
	return c
}
