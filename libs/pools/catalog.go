package pools

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Reads lists the kinds of record that a Catalog needs.
var Reads = slices.Concat(devices.InventoryReads, []state.Kind{
	state.KindNode, state.KindPod, state.KindCSINode, state.KindDaemonSet, state.KindAutoscalerStatus, state.KindLessons,
	state.KindNodePool, state.KindMachineDeployment, state.KindMachineSet, state.KindOpenShiftMachineSet,
})

// maxStrayNodes bounds the nodes that only their pods tell of.
const maxStrayNodes = 10_000

// Catalog is the pools and their nodes. Apply only notes what changed; the work is done once, by
// the next question. Answers that depend on time are as of the last Advance.
type Catalog struct {
	signal       config.Signal
	declared     []config.Pool
	objects      map[string]*cluster.NodeGroup
	status       cluster.AutoscalerStatus
	daemons      map[string]*daemon
	daemonPods   daemonPods
	attachLimits map[string]map[string]int32
	nodes        map[string]*node
	// watched has the nodes without their devices.
	watched     map[string]*cluster.Node
	inventory   *devices.Inventory
	deviceRules []config.DeviceRule
	// occupied names the nodes that have had a pod other than a DaemonSet's.
	occupied map[string]bool
	demand   demand

	// entries is sorted by name, and pools holds their current values.
	entries []*entry
	byName  map[string]*entry
	pools   []*Pool
	// byKey finds the entry of a node that no declared selector picks.
	byKey map[string]*entry
	// lessons outlive a pool's nodes, and a spell in which the autoscaler does not report it. storable is nil once they have changed.
	lessons   map[string]*cluster.Lesson
	storable  *cluster.Lessons
	ownLabels map[string]bool
	// lapses has, by pool, when a part of its lesson next runs out.
	lapses alarms.Set[string]

	// regroup is set when the pools must be put together afresh.
	regroup    bool
	stalePools bool
	staleNodes map[string]bool
	changed    map[string]bool
	restarted  []*node
	timeouts   alarms.Set[string]
	now        time.Time

	revision uint64
	basis    outlookBasis
}

// New returns a catalog with default settings and no pools.
func New() *Catalog {
	c := &Catalog{
		objects: map[string]*cluster.NodeGroup{}, daemons: map[string]*daemon{}, daemonPods: newDaemonPods(),
		attachLimits: map[string]map[string]int32{}, nodes: map[string]*node{}, occupied: map[string]bool{},
		lessons: map[string]*cluster.Lesson{}, staleNodes: map[string]bool{}, changed: map[string]bool{},
		watched: map[string]*cluster.Node{}, inventory: devices.NewInventory(), demand: demand{waiting: map[string]*cluster.Pod{}},
	}
	defaults, _ := config.Parse(nil, nil) // no configuration is a valid one
	c.SetSettings(defaults.Settings)
	return c
}

// SetSettings takes in the declared pools and the signal settings.
func (c *Catalog) SetSettings(settings config.Settings) {
	c.signal, c.declared, c.deviceRules, c.regroup = settings.Signal, settings.Pools, settings.Devices, true
}

// Apply takes in a record. It ignores kinds that are not in Reads.
func (c *Catalog) Apply(record state.Record) {
	switch record.Kind {
	case state.KindPod:
		pod := state.ValueOf[cluster.Pod](record)
		for _, name := range c.daemonPods.set(record.Key, pod) {
			c.staleNodes[name] = true
		}
		c.demand.set(record.Key, pod)
		if pod != nil && pod.Node != "" && !pod.PerNode {
			c.occupy(pod.Node)
		}
	case state.KindNode:
		c.setWatched(record.Key, state.ValueOf[cluster.Node](record))
	case state.KindCSINode:
		delete(c.attachLimits, record.Key)
		if drivers := state.ValueOf[cluster.CSINode](record); drivers != nil {
			c.attachLimits[record.Key] = drivers.Limits
		}
		if n := c.nodes[record.Key]; n != nil {
			c.touch(n.pool)
		}
	case state.KindDaemonSet:
		delete(c.daemons, record.Key)
		if set := state.ValueOf[cluster.DaemonSet](record); set != nil {
			c.daemons[record.Key] = newDaemon(set)
		}
		c.regroup = true
	case state.KindAutoscalerStatus:
		c.status, c.regroup = cluster.AutoscalerStatus{}, true
		if status := state.ValueOf[cluster.AutoscalerStatus](record); status != nil {
			c.status = *status
		}
	case state.KindNodePool, state.KindMachineDeployment, state.KindMachineSet, state.KindOpenShiftMachineSet:
		c.setObject(string(record.Kind)+"/"+record.Key, state.ValueOf[cluster.NodeGroup](record))
	case state.KindDeviceClass, state.KindResourceSlice:
		c.inventory.Apply(record)
	case state.KindLessons:
		c.setLessons(state.ValueOf[cluster.Lessons](record))
	}
}

// Pools returns every pool, sorted by name. The slice must not be changed.
func (c *Catalog) Pools() []*Pool {
	c.refresh()
	return c.pools
}

// Pool returns the pool of that name, or nil.
func (c *Catalog) Pool(name string) *Pool {
	c.refresh()
	if e := c.byName[name]; e != nil {
		return e.current
	}
	return nil
}

// PoolOf returns the pool that a node belongs to, or nil.
func (c *Catalog) PoolOf(nodeName string) *Pool {
	c.refresh()
	if n := c.nodes[nodeName]; n != nil && n.pool != nil {
		return n.pool.current
	}
	return nil
}

// Revision changes when the pools change in a way that could change an Outlook.
func (c *Catalog) Revision() uint64 {
	c.refresh()
	return c.revision
}

// Advance moves the clock. It returns the nodes, sorted, for which ArrivalOf, PhaseOf or Occupied
// has changed since the last call, and when to call again though nothing arrives, or the zero time.
// A node that comes or goes is among them only if it is young.
func (c *Catalog) Advance(now time.Time) (changed []string, next time.Time) {
	if c.now.IsZero() { // lessons could not be dated until now
		for _, e := range c.entries {
			c.touch(e)
		}
	}
	c.now = now
	c.demand.advance(now)
	for name := range c.lapses.Due(now) {
		c.touch(c.byName[name])
	}
	for _, n := range c.restarted {
		n.started, c.staleNodes[n.object.Name] = now, true
	}
	c.restarted = nil
	if len(c.occupied) > 2*len(c.nodes)+maxStrayNodes {
		maps.DeleteFunc(c.occupied, func(name string, _ bool) bool { return c.nodes[name] == nil })
	}
	for name := range c.timeouts.Due(now) {
		c.staleNodes[name] = true
	}
	c.refresh()
	if len(c.changed) > 0 {
		changed, c.changed = slices.Sorted(maps.Keys(c.changed)), map[string]bool{}
	}
	return changed, alarms.Earliest(c.timeouts.Next(), c.lapses.Next())
}

func (c *Catalog) touch(e *entry) {
	if e != nil {
		e.stale, c.stalePools = true, true
	}
}

func (c *Catalog) refresh() {
	c.settleDevices()
	if len(c.staleNodes) > 0 && !c.regroup {
		c.assignStale()
	}
	if c.regroup {
		c.regroup, c.stalePools = false, true
		c.group()
	}
	// What one node shows tells what another of its type still lacks, so nodes are looked at again after a lesson.
	for range 2 {
		c.reviewStale()
		if !c.stalePools {
			break
		}
		for _, e := range c.entries {
			if e.stale {
				c.setLesson(e, c.learn(e))
			}
		}
		if len(c.staleNodes) == 0 {
			break
		}
	}
	if !c.stalePools {
		return
	}
	c.stalePools, c.pools = false, make([]*Pool, len(c.entries))
	for i, e := range c.entries {
		if e.stale {
			e.stale, e.current = false, c.describe(e)
		}
		c.pools[i] = e.current
	}
	if basis := c.outlookBasis(); !reflect.DeepEqual(basis, c.basis) {
		c.basis = basis
		c.revision++
	}
}

// outlookBasis is all that an Outlook reads of the catalog.
type outlookBasis struct {
	complete  bool
	options   [][]option
	revisions []string
}

func (c *Catalog) outlookBasis() outlookBasis {
	basis := outlookBasis{complete: c.signal.PoolsComplete && c.status.Problem == ""}
	for _, pool := range c.pools {
		basis.options, basis.revisions = append(basis.options, pool.options), append(basis.revisions, pool.Revision)
	}
	return basis
}
