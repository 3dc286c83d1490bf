package waiting

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/lineup"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
)

// List is the groups that are active, and so about to be tried, and those that are blocked on what they lack.
type List struct {
	// Delays wakes the groups that will then have more rights.
	Delays   alarms.Set[*Group]
	Searches Searches
	// MarksFirst is to be set once a node has arrived. The granted groups are then tried ahead of their turn,
	// so that the node goes to a pod that it was bought for.
	MarksFirst bool

	cluster  *placement.Cluster
	onNodes  *preemption.Index
	reserved Reservations

	late, granted, others lineup.Ready[*Group]

	blocked                       map[blockedKey]*blockedSet
	blockedOnRoom, blockedOnSlots []*blockedSet
	blockedOnQuota                multimap.Lists[*quota.Meter, *blockedSet]
	alert                         []*Group
	// applications lists the groups that wait for a slot for their application.
	applications multimap.Lists[string, *Group]

	wakeups []wakeup
	// clock orders attempts and wakeups: a wakeup skips the groups that were tried after it arose.
	clock uint64
}

// Reservations knows the room that is reserved.
type Reservations interface {
	// On reports whether any is on the node, and From returns that which a group may not use.
	On(*placement.Node) bool
	From(*Group, *placement.Node) resources.List
}

// blockedKey says what the groups in a blockedSet lack: quota on a meter, or room on a node of a class.
type blockedKey struct {
	meter *quota.Meter
	class *placement.Class
	// Parties lack room on several nodes. Those with a census lack slots in it.
	parties, dozing bool
	census          *placement.Census
	// displaces is the priority below which running pods count as room for them.
	displaces int32
	// With the rest the same, no group has more room than the one ahead of it in its queue.
	priority                         int32
	placeholder, held, granted, late bool
	reservation                      *quota.Reservation
}

// blockedSet is the groups that lack the same thing.
type blockedSet struct {
	blockedKey
	groups lineup.Waiting[*Group]
}

// New returns an empty list.
func New(c *placement.Cluster, onNodes *preemption.Index, reserved Reservations) *List {
	return &List{
		cluster: c, onNodes: onNodes, reserved: reserved, Searches: newSearches(), MarksFirst: true, blocked: map[blockedKey]*blockedSet{},
		blockedOnQuota: multimap.Lists[*quota.Meter, *blockedSet]{}, applications: multimap.Lists[string, *Group]{},
	}
}

// Next returns the group to try, or nil if no waiting ask can run.
func (w *List) Next() *Group {
	w.deliver()
	if late := w.late.First(); late != nil {
		return late
	}
	granted, other := w.granted.First(), w.others.First()
	w.MarksFirst = w.MarksFirst && granted != nil
	if granted != nil && (w.MarksFirst || other == nil || quota.Compare(&granted.Turn, &other.Turn) < 0) {
		return granted
	}
	return other
}

// Reweigh is called when the usage of a queue, and so of its ancestors, has changed.
func (w *List) Reweigh(queue *quota.Queue) {
	w.late.Reweigh(queue)
	w.granted.Reweigh(queue)
	w.others.Reweigh(queue)
}

// ReweighAll is called when the size of the cluster has changed.
func (w *List) ReweighAll() {
	w.late.ReweighAll()
	w.granted.ReweighAll()
	w.others.ReweighAll()
}

// Reorder is called when the group's turn has changed.
func (w *List) Reorder(g *Group) {
	if g.active != nil {
		g.active.Move(g.Turn)
	} else if g.blocked != nil {
		g.position.Move(g.Turn)
	}
}

// Wake makes a group active.
func (w *List) Wake(g *Group) {
	w.SetAside(g)
	switch {
	case g.Late():
		g.active = w.late.Add(g, g.Turn)
	case g.Granted:
		g.active = w.granted.Add(g, g.Turn)
	default:
		g.active = w.others.Add(g, g.Turn)
	}
}

// SetAside takes a group out of the list, until something wakes it by name.
func (w *List) SetAside(g *Group) {
	w.PassOn(g)
	for _, variant := range g.variants {
		w.SetAside(variant)
	}
	g.variants = nil
	w.Delays.Clear(g)
	w.Searches.remove(g)
	g.active.Remove()
	g.position.Remove()
	left := g.blocked
	g.active, g.position, g.blocked = nil, nil, nil
	if left == nil {
		return
	}
	if left.parties {
		w.alert = multimap.Without(w.alert, g)
	}
	if left.meter != nil && left.meter.Resource == quota.Applications {
		w.applications.Remove(g.Book.Account.Application, g)
	}
	if !left.groups.Empty() {
		return
	}
	delete(w.blocked, left.blockedKey)
	switch {
	case left.meter != nil:
		w.blockedOnQuota.Remove(left.meter, left)
	case left.parties:
		w.blockedOnSlots = multimap.Without(w.blockedOnSlots, left)
	default:
		w.blockedOnRoom = multimap.Without(w.blockedOnRoom, left)
	}
}

// BlockOnRoom has a group woken by room on a node of its class. Pods whose priority is below displaces count as room.
func (w *List) BlockOnRoom(g *Group, displaces int32) {
	w.block(g, blockedKey{class: g.Shape.Class, displaces: displaces}, g.Shape.Size)
}

// BlockOnQuota is BlockOnRoom for a meter.
func (w *List) BlockOnQuota(g *Group, meter *quota.Meter, displaces int32) {
	application := g.Book.Account.Application
	w.block(g, blockedKey{meter: meter, displaces: displaces, held: g.Held}, fitindex.Scalar(g.Book.Demand(meter, g.Ask().Load)))
	if meter.Resource == quota.Applications && application != "" {
		w.applications.Add(application, g)
	}
}

// BlockAlso has a blocked group woken by the quota, or else the room, that a Variant of it lacks.
func (w *List) BlockAlso(g, variant *Group) {
	g.variants = append(g.variants, variant)
	for meter := range g.Book.Short(variant.Ask()) {
		w.block(variant, blockedKey{meter: meter, displaces: preemption.Nobody, held: g.Held}, fitindex.Scalar(g.Book.Demand(meter, variant.Ask().Load)))
		return
	}
	w.BlockOnRoom(variant, preemption.Nobody)
}

func (w *List) block(g *Group, key blockedKey, size fitindex.Size) {
	w.SetAside(g)
	key.priority, key.placeholder, key.granted, key.late, key.reservation = g.Turn.Pod.Priority, g.Turn.Pod.Placeholder, g.Granted, g.Late(), g.Reservation
	g.blocked = w.blocked[key]
	if g.blocked == nil {
		g.blocked = &blockedSet{blockedKey: key}
		w.blocked[key] = g.blocked
		switch {
		case key.meter != nil:
			w.blockedOnQuota.Add(key.meter, g.blocked)
		case key.parties:
			w.blockedOnSlots = append(w.blockedOnSlots, g.blocked)
		default:
			w.blockedOnRoom = append(w.blockedOnRoom, g.blocked)
		}
	}
	g.position, g.tried = g.blocked.groups.Add(g, g.Turn, size), w.clock
}

// ApplicationStarted wakes the pods of a running application, which need no slot of their own.
func (w *List) ApplicationStarted(book *quota.Book) {
	for _, g := range slices.Clone(w.applications[book.Account.Application]) {
		w.Wake(g)
	}
}
