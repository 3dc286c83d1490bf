// Package devices knows the devices of dynamic resource allocation: which there are, which claims hold them, what they count
// toward, and whether a pod's claims can be satisfied on a node.
//
// It answers twice. Equip and Count put devices into a node's Allocatable and a pod's Requests, as amounts of each class. That is
// coarse, but all that goes by amounts can use it: reservations, gangs, pools and the search for victims. Fits is then exact,
// and leaves the answer to Kubernetes' own allocator.
//
// It is pure.
package devices

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/packing"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Reads lists the kinds of record that a Registry needs. One that allocates also takes in its predecessor's of KindAllocation.
var Reads = slices.Concat(InventoryReads, []state.Kind{state.KindDeviceTaintRule, state.KindResourceClaim})

// Registry is the devices with the claims and the pods that use them.
type Registry struct {
	inventory *Inventory
	nodes     map[string]*node
	// allocatable is that of all nodes, without their devices.
	allocatable  resources.Tally
	rates        rates
	ratesVersion int
	staleRates   bool
	survey       survey
	gauge        *packing.Gauge

	specs   map[string]*spec
	claims  map[string]*claim
	users   map[string]*user
	onNode  multimap.Lists[string, *user]
	holds   multimap.Lists[deviceID, use]
	serial  uint64
	plugins plugins

	// adopted is the claims of a predecessor's promises, until the clock is known.
	adopted     []*claim
	expiries    alarms.Set[*claim]
	unpublished map[string]struct{}

	pacing   pacing
	searches map[searchID]outcome
	// failures is by demand.
	failures map[string]string

	// stale has the UIDs of pods to count again, and opened the nodes on which devices were freed, with "" for those of no one node.
	stale, opened map[string]struct{}
	changed       []*Assumption
	trying        bool
	now           time.Time
}

type node struct {
	watched, equipped *cluster.Node
	stock             *stock
}

// NewRegistry returns an empty one.
func NewRegistry() *Registry {
	return &Registry{
		inventory: NewInventory(), nodes: map[string]*node{}, rates: ratesOf(nil, map[string]bool{}), ratesVersion: 1,
		specs: map[string]*spec{}, claims: map[string]*claim{}, users: map[string]*user{},
		onNode: multimap.Lists[string, *user]{}, holds: multimap.Lists[deviceID, use]{}, unpublished: map[string]struct{}{},
		pacing: newPacing(), searches: map[searchID]outcome{}, failures: map[string]string{},
		stale: map[string]struct{}{}, opened: map[string]struct{}{},
	}
}

// Configure takes in the rules for devices, and the flavors. Every pod must then be counted again, after Advance.
func (r *Registry) Configure(configured *config.Config) {
	r.rates, r.ratesVersion, r.staleRates = ratesOf(configured, r.rates.annotated), r.ratesVersion+1, true
	if r.rates.bearOnRequests() {
		r.followPlugins()
	}
}

// Apply takes in a record, and ignores kinds that it does not need.
func (r *Registry) Apply(record state.Record) {
	if isForExtended(record) {
		r.extend()
	}
	switch record.Kind {
	case state.KindResourceClaim:
		r.setClaim(record.Key, state.ValueOf[cluster.ResourceClaim](record))
	case state.KindAllocation:
		r.adopt(record.Key, state.ValueOf[cluster.ClaimWrite](record))
	default:
		r.inventory.Apply(record)
	}
}

// SetNode takes in a node as the watcher gives it, or its deletion, and returns it with its devices.
func (r *Registry) SetNode(name string, object *cluster.Node) *cluster.Node {
	old := r.nodes[name]
	if old != nil {
		r.allocatable.Subtract(old.watched.Allocatable)
		delete(r.nodes, name)
	}
	if object == nil {
		return nil
	}
	n := &node{watched: object, stock: r.inventory.stockOf(object)}
	n.equipped, r.nodes[name] = r.inventory.equip(object, n.stock), n
	r.allocatable.Add(object.Allocatable)
	if old != nil && slices.Equal(old.stock.pools, n.stock.pools) && maps.Equal(old.watched.Labels, object.Labels) && slices.Equal(old.equipped.ByClaims, n.equipped.ByClaims) {
		n.stock.serial = old.stock.serial
		return n.equipped
	}
	r.serial++
	n.stock.serial = r.serial
	if old != nil && len(n.stock.devices) > 0 {
		r.opened[name] = struct{}{}
	}
	for _, u := range r.onNode[name] {
		r.stale[u.pod.UID] = struct{}{}
	}
	return n.equipped
}

func (r *Registry) equipped(name string) *cluster.Node {
	if n := r.nodes[name]; n != nil {
		return n.equipped
	}
	return nil
}

// Advance begins a step. It returns, in order, the nodes that must be set again since their devices may have changed,
// and the key of the demand that was Undecided and may now be asked about again, if any.
func (r *Registry) Advance(now time.Time) (nodes []*cluster.Node, resumed string) {
	r.now = now
	adopted := r.adopted
	r.adopted = nil
	for _, c := range adopted {
		if c.promise != nil {
			c.promise.noteResult(state.Unknown, now)
		}
	}
	for _, c := range slices.AppendSeq(adopted, r.expiries.Due(now)) {
		r.reviewPromise(c)
		r.forgetIfUnused(c)
	}
	names, all := r.inventory.Settle()
	if all {
		names = slices.Sorted(maps.Keys(r.nodes))
	}
	if all || len(names) > 0 || r.staleRates {
		r.resurvey(all || r.staleRates)
	}
	for _, name := range names {
		if n := r.nodes[name]; n != nil {
			nodes = append(nodes, n.watched)
		}
	}
	return nodes, r.pacing.step(now)
}

// resurvey has those pods counted again whose estimates have changed, or all.
func (r *Registry) resurvey(all bool) {
	old := r.survey
	r.survey, r.staleRates = r.takeSurvey(), false
	clear(r.failures)
	for _, s := range r.specs {
		if now := r.estimateOf(s); !now.equal(&s.estimate) {
			s.estimate = now
			for c := range s.claims {
				r.touch(c)
			}
		}
	}
	// A request of an extended resource is charged by the kinds of its class.
	sameKinds := func(a, b []*kind) bool {
		return slices.EqualFunc(a, b, func(x, y *kind) bool { return slices.Equal(x.rate, y.rate) })
	}
	if all || !maps.EqualFunc(old.kinds, r.survey.kinds, sameKinds) {
		for uid := range r.users {
			r.stale[uid] = struct{}{}
		}
	}
}

// Next is when to Advance though nothing arrives, or the zero time.
func (r *Registry) Next() time.Time { return alarms.Earliest(r.expiries.Next(), r.pacing.next(r.now)) }

// TakeStale returns, in order, the UIDs of the pods for which Count or Abandon may give something else than at the last call.
func (r *Registry) TakeStale() []string { return take(&r.stale) }

// TakeOpened returns, in order, the nodes on which devices have come free. It has "" if any has that is no one node's.
func (r *Registry) TakeOpened() []string { return take(&r.opened) }

func take(set *map[string]struct{}) (members []string) {
	if len(*set) > 0 {
		members, *set = slices.Sorted(maps.Keys(*set)), map[string]struct{}{}
	}
	return members
}

// SetTrying begins or ends a trial, which must undo all that it does. Nothing is noted as changed meanwhile.
func (r *Registry) SetTrying(trying bool) { r.trying = trying }

// DeviceCapacity is what all the devices would be charged, and Capacity that with what the nodes advertise.
func (r *Registry) DeviceCapacity() resources.List { return r.survey.capacity }

// Capacity is valid until the next change.
func (r *Registry) Capacity() resources.List {
	if len(r.survey.capacity) == 0 {
		return r.allocatable.View()
	}
	return r.allocatable.View().Plus(r.survey.capacity)
}
