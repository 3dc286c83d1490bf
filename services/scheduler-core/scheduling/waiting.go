package scheduling

import (
	"math"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// waitingRoom holds every cohort: ready to be tried, or parked on what it lacks.
//
// Freed room does not wake all who wait for it. It becomes an opening, which wakes the first
// cohort that could use it, and the next only after that one was tried. So a pod that ends costs
// about as much with 50,000 waiting as with five, and an opening lasts until nobody can use it,
// so no wake-up is lost.
type waitingRoom struct {
	cluster *placement.Cluster
	seats   *seating
	cohorts map[cohortKey]*cohort
	byShape map[*placement.Shape][]*cohort
	// poolless maps each cohort that no pool could host to an existing node that could, or to "".
	poolless map[*cohort]string
	// reminders wake cohorts for what no opening stands for: a delay that ends, a guarantee that shifts.
	reminders alarms.Set[*cohort]
	ready     lineup

	lots      map[lotKey]*lot
	roomLots  []*lot
	quotaLots map[*quota.Meter][]*lot
	// applications holds the cohorts that wait for a slot for their application.
	applications map[string][]*cohort

	openings []opening
	// clock orders attempts and openings: an opening skips those that were tried after it arose.
	clock uint64
}

// lotKey says what the cohorts in a lot lack: quota on a meter, or room on a node of a class.
type lotKey struct {
	meter *quota.Meter
	class *placement.Class
	// displaces is the priority below which running pods count as room for them.
	displaces int32
	// The rest is the part of their load that decides how much of a meter is theirs to use.
	priority           int32
	placeholder, holds bool
}

// nobody is the displaces of cohorts that may not preempt.
const nobody = math.MinInt32

type lot struct {
	lotKey
	backlog
}

// opening is room that the cohorts of a lot have not been offered yet.
type opening struct {
	lot    *lot
	node   *placement.Node
	joiner *joiner
	arose  uint64
}

func newWaitingRoom(cluster *placement.Cluster, seats *seating) *waitingRoom {
	return &waitingRoom{
		cluster: cluster, seats: seats, ready: lineup{lanes: map[*quota.Queue]*lane{}},
		poolless: map[*cohort]string{}, byShape: map[*placement.Shape][]*cohort{}, cohorts: map[cohortKey]*cohort{}, lots: map[lotKey]*lot{},
		quotaLots: map[*quota.Meter][]*lot{}, applications: map[string][]*cohort{},
	}
}

func (w *waitingRoom) add(c *cohort) {
	w.cohorts[c.cohortKey] = c
	c.shapeSlot = len(w.byShape[c.shape])
	w.byShape[c.shape] = append(w.byShape[c.shape], c)
	w.wake(c)
}

func (w *waitingRoom) remove(c *cohort) {
	w.setAside(c)
	delete(w.cohorts, c.cohortKey)
	delete(w.poolless, c)
	if w.byShape[c.shape] = swapOut(w.byShape[c.shape], c, func(c *cohort) *int { return &c.shapeSlot }); len(w.byShape[c.shape]) == 0 {
		delete(w.byShape, c.shape)
	}
}

func (w *waitingRoom) roomFreed(node *placement.Node) {
	w.clock++
	for _, lot := range w.roomLots {
		if lot.class.Admits(node) {
			w.openings = append(w.openings, opening{lot: lot, node: node, arose: w.clock})
		}
	}
}

func (w *waitingRoom) joinerFreed(j *joiner) {
	w.clock++
	for _, lot := range w.roomLots {
		w.openings = append(w.openings, opening{lot: lot, joiner: j, arose: w.clock})
	}
}

// wakeShape wakes the cohorts of a shape for which something changed that is not tied to one node.
func (w *waitingRoom) wakeShape(shape *placement.Shape) {
	for _, c := range w.byShape[shape] {
		w.wake(c)
	}
}

// next returns the cohort to try, or nil if no waiting ask can run.
func (w *waitingRoom) next() *cohort {
	for i := 0; i < len(w.openings); i++ {
		o := w.openings[i]
		if c := w.firstFor(o); c != nil {
			w.wake(c)
			c.wokenBy = append(c.wokenBy, o)
		}
	}
	clear(w.openings)
	w.openings = w.openings[:0]

	return w.ready.first()
}

func (w *waitingRoom) firstFor(o opening) *cohort {
	lot := o.lot
	switch {
	case lot.meter != nil:
		room := lot.meter.RoomFor(quota.Load{Priority: lot.priority, Placeholder: lot.placeholder, Held: lot.holds}) + lot.meter.UsedBelow(lot.displaces)
		return lot.first(fitindex.Scalar(room), func(c *cohort) bool { return c.tried < o.arose })
	case o.joiner != nil:
		return lot.first(fitindex.SizeOf(o.joiner.free.View()), func(c *cohort) bool {
			return c.tried < o.arose && c.joiner == nil && o.joiner.willFit(w.cluster, c.shape)
		})
	}
	row := w.seats.on(o.node.Name)
	victims := row.below(lot.displaces)
	// Where pods could give way, only an attempt can tell.
	inDoubt := victims != fitindex.Size{} || row.placeholders > 0 && !lot.placeholder
	return lot.first(o.node.Room().Plus(victims), func(c *cohort) bool {
		return c.tried < o.arose && (inDoubt || w.cluster.Fits(c.shape, o.node) && w.seats.unoccupied(c.shape, o.node))
	})
}

// passOn lets the openings that woke a cohort wake another.
func (w *waitingRoom) passOn(c *cohort) {
	w.openings = append(w.openings, c.wokenBy...)
	c.wokenBy = nil
}

func (w *waitingRoom) wake(c *cohort) {
	w.setAside(c)
	w.ready.add(c)
}

// setAside takes a cohort out of the running, until something wakes it by name.
func (w *waitingRoom) setAside(c *cohort) {
	w.passOn(c)
	w.reminders.Clear(c)
	w.ready.remove(c)
	c.filing.remove()
	left := c.lot
	if c.lot = nil; left == nil {
		return
	}
	if left.meter != nil && left.meter.Resource == quota.Applications {
		removeFrom(w.applications, c.book.Account.Application, c)
	}
	if !left.empty() {
		return
	}
	delete(w.lots, left.lotKey)
	if left.meter != nil {
		removeFrom(w.quotaLots, left.meter, left)
	} else {
		w.roomLots = without(w.roomLots, left)
	}
}

func (w *waitingRoom) parkForRoom(c *cohort, displaces int32) {
	w.park(c, lotKey{class: c.shape.Class, displaces: displaces, placeholder: c.rank.placeholder}, c.shape.Size)
}

func (w *waitingRoom) parkForQuota(c *cohort, meter *quota.Meter, displaces int32) {
	application := c.book.Account.Application
	load := c.load()
	key := lotKey{meter: meter, displaces: displaces, priority: load.Priority, placeholder: load.Placeholder, holds: load.Held}
	w.park(c, key, fitindex.Scalar(meter.Demand(load, application)))
	if meter.Resource == quota.Applications && application != "" {
		w.applications[application] = append(w.applications[application], c)
	}
}

func (w *waitingRoom) park(c *cohort, key lotKey, size fitindex.Size) {
	w.setAside(c)
	if c.lot = w.lots[key]; c.lot == nil {
		c.lot = &lot{lotKey: key}
		w.lots[key] = c.lot
		if key.meter != nil {
			w.quotaLots[key.meter] = append(w.quotaLots[key.meter], c.lot)
		} else {
			w.roomLots = append(w.roomLots, c.lot)
		}
	}
	c.lot.add(c, size)
	c.tried = w.clock
}

func (w *waitingRoom) quotaFreed(book *quota.Book) {
	w.clock++
	for _, meter := range book.Meters {
		for _, lot := range w.quotaLots[meter] {
			w.openings = append(w.openings, opening{lot: lot, arose: w.clock})
		}
	}
}

// applicationStarted wakes the pods of a running application, which need no slot of their own.
func (w *waitingRoom) applicationStarted(book *quota.Book) {
	for _, c := range slices.Clone(w.applications[book.Account.Application]) {
		w.wake(c)
	}
}
