package devices

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// InventoryReads lists the kinds of record that an Inventory needs.
var InventoryReads = []state.Kind{state.KindDeviceClass, state.KindResourceSlice}

// Inventory is the devices that drivers have published, whoever uses them. Apply only notes what changed, and Settle takes it in.
type Inventory struct {
	selectors  selectors
	objects    map[string]*cluster.DeviceClass
	taintRules map[string]*cluster.DeviceTaintRule
	slices     map[string]*cluster.ResourceSlice
	published  multimap.Lists[poolID, *cluster.ResourceSlice]
	// stalePools have other slices than at the last Settle, and staleAll means other classes or rules.
	stalePools map[poolID]struct{}
	staleAll   bool

	// classes is by name, and backing has the class of each extended resource.
	classes []*class
	backing map[string]*class
	pools   map[poolID]*pool
	// onNode finds a pool by the nodes that its slices name, and by "" if one names none.
	onNode multimap.Lists[string, *pool]
}

// pool is the newest generation of a driver's pool. It is never changed: an update is a new value.
type pool struct {
	id     poolID
	slices []*slice
	// devices is empty while the pool is incomplete, since none can be allocated then.
	devices map[string]*device
}

type slice struct {
	*cluster.ResourceSlice
	devices []*device
}

func (s *slice) node() string { return ptr.Deref(s.Spec.NodeName, "") }

// NewInventory returns one without devices.
func NewInventory() *Inventory {
	return &Inventory{
		objects: map[string]*cluster.DeviceClass{}, taintRules: map[string]*cluster.DeviceTaintRule{}, slices: map[string]*cluster.ResourceSlice{},
		published: multimap.Lists[poolID, *cluster.ResourceSlice]{}, stalePools: map[poolID]struct{}{},
		pools: map[poolID]*pool{}, onNode: multimap.Lists[string, *pool]{},
	}
}

// Apply takes in a class, a slice or a taint rule, and ignores any other record.
func (x *Inventory) Apply(record state.Record) {
	switch record.Kind {
	case state.KindDeviceClass:
		state.Mirror(x.objects, record)
		x.staleAll = true
	case state.KindDeviceTaintRule:
		state.Mirror(x.taintRules, record)
		x.staleAll = true
	case state.KindResourceSlice:
		x.file(x.slices[record.Key], x.published.Remove)
		state.Mirror(x.slices, record)
		x.file(x.slices[record.Key], x.published.Add)
	}
}

func (x *Inventory) file(s *cluster.ResourceSlice, change func(poolID, *cluster.ResourceSlice)) {
	if s != nil {
		id := poolID{s.Spec.Driver, s.Spec.Pool.Name}
		change(id, s)
		x.stalePools[id] = struct{}{}
	}
}

// Settle returns the nodes whose devices may have changed since the last call, in order, or else that those of all may have.
func (x *Inventory) Settle() (nodes []string, all bool) {
	if all, x.staleAll = x.staleAll, false; all {
		x.compileClasses()
		for id := range x.published {
			x.stalePools[id] = struct{}{}
		}
	}
	if len(x.stalePools) == 0 {
		return nil, all
	}
	file := func(p *pool, change func(string, *pool)) {
		for _, name := range p.nodes() {
			change(name, p)
			nodes, all = append(nodes, name), all || name == ""
		}
	}
	for id := range x.stalePools {
		if old := x.pools[id]; old != nil {
			file(old, x.onNode.Remove)
			delete(x.pools, id)
		}
		if published := x.published[id]; len(published) > 0 {
			x.pools[id] = x.newPool(id, published)
			file(x.pools[id], x.onNode.Add)
		}
	}
	x.stalePools = map[poolID]struct{}{}
	return slices.Compact(slices.Sorted(slices.Values(nodes))), all
}

// nodes has "" for the slices that name no node.
func (p *pool) nodes() []string {
	names := make([]string, len(p.slices))
	for i, s := range p.slices {
		names[i] = s.node()
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (x *Inventory) compileClasses() {
	x.classes, x.backing = nil, map[string]*class{}
	for _, name := range slices.Sorted(maps.Keys(x.objects)) {
		c := &class{DeviceClass: x.objects[name], room: resources.ClassPrefix + name}
		for _, expression := range c.Selectors {
			c.selectors = append(c.selectors, x.selectors.compile(expression))
		}
		x.classes, x.backing[c.room] = append(x.classes, c), c
		if rival := x.backing[c.Resource]; c.Resource != "" && (rival == nil || c.Created.After(rival.Created)) {
			x.backing[c.Resource] = c
		}
	}
}

func (x *Inventory) class(name string) *class { return x.backing[resources.ClassPrefix+name] }

func (x *Inventory) device(id deviceID) *device {
	if p := x.pools[id.poolID]; p != nil {
		return p.devices[id.name]
	}
	return nil
}

func (x *Inventory) sortedPools() []*pool { return slices.SortedFunc(maps.Values(x.pools), byPoolID) }

func byPoolID(a, b *pool) int {
	return cmp.Or(strings.Compare(a.id.driver, b.id.driver), strings.Compare(a.id.pool, b.id.pool))
}

func (x *Inventory) newPool(id poolID, published []*cluster.ResourceSlice) *pool {
	newest := slices.MaxFunc(published, func(a, b *cluster.ResourceSlice) int {
		return cmp.Compare(a.Spec.Pool.Generation, b.Spec.Pool.Generation)
	})
	p := &pool{id: id, devices: map[string]*device{}}
	for _, object := range published {
		if object.Spec.Pool.Generation == newest.Spec.Pool.Generation {
			p.slices = append(p.slices, x.newSlice(id, object))
		}
	}
	slices.SortFunc(p.slices, func(a, b *slice) int { return strings.Compare(a.Name, b.Name) })
	for _, s := range p.slices {
		for _, d := range s.devices {
			if int64(len(p.slices)) == p.slices[0].Spec.Pool.ResourceSliceCount {
				p.devices[d.Name] = d
			}
		}
	}
	return p
}

func (x *Inventory) newSlice(id poolID, object *cluster.ResourceSlice) *slice {
	s := &slice{ResourceSlice: object}
	for _, listed := range object.Spec.Devices {
		d := &device{Device: listed, id: deviceID{id, listed.Name}, node: cmp.Or(s.node(), ptr.Deref(listed.NodeName, ""))}
		for _, rule := range x.taintRules {
			if picks(rule.Selector, d.id) {
				d.Taints = append(slices.Clip(d.Taints), rule.Taint)
			}
		}
		for _, c := range x.classes {
			if !slices.ContainsFunc(c.selectors, func(s *selector) bool { return !s.matches(d) }) {
				d.classes = append(d.classes, c)
				d.accelerator = d.accelerator || resources.IsAccelerator(c.room) || resources.IsAccelerator(c.Resource)
			}
		}
		s.devices = append(s.devices, d)
	}
	return s
}

func picks(selector *resourcev1.DeviceTaintSelector, id deviceID) bool {
	return selector != nil && ptr.Deref(selector.Driver, id.driver) == id.driver && ptr.Deref(selector.Pool, id.pool) == id.pool && ptr.Deref(selector.Device, id.name) == id.name
}
