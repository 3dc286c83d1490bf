package placement

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/multimap"
)

// wakeups tells the caller whom to try again.
//
// What helps on one node opens that node. For the rest, a shape that is refused starts to watch
// what refused it, and the first change there wakes it and ends all its watches. So a shape that
// only lacks room is not disturbed by its peers, and a change costs nothing when nobody waits for it.
type wakeups struct {
	opened   []*Node
	woken    []*Shape
	watchers multimap.Sets[topic, *Shape]
	// muted is set during Lift and Restore, and trying during a Trial. Neither makes real changes.
	muted, trying bool
}

// topic is an event on one tally, or on one thing with a name.
type topic struct {
	event event
	name  string
	tally *tally
}

type event uint8

const (
	countFell event = iota
	countRose
	floorRose
	domainEntered
	domainEmptied
	tallyEmptied
	domainsChanged
	namespacesChanged
	claimChanged
	volumeChanged
	storageClassChanged
	driverChanged
	disksChanged
	diskUsed
	nodeLeft
	sharedDeviceFreed
	demandResumed
)

// TakeOpened returns the nodes that may fit a pod that they did not fit at the last call.
func (c *Cluster) TakeOpened() []*Node {
	c.openFreedDevices()
	opened := c.opened
	c.opened = nil
	for _, node := range opened {
		node.opened = false
	}
	return opened
}

// TakeWoken returns, oldest first, the shapes in use for which the last answer of Find, Fits or
// Obstacle may have changed through something other than an opened node. A shape is not returned
// again until it has been asked about again.
func (c *Cluster) TakeWoken() []*Shape {
	c.openFreedDevices()
	woken := slices.DeleteFunc(c.woken, func(shape *Shape) bool {
		shape.woken = false
		return shape.users == 0
	})
	c.woken = nil
	slices.SortFunc(woken, oldestFirst)
	return woken
}

// Open has TakeOpened return a node on which the caller has stopped keeping room.
func (c *Cluster) Open(node *Node) { c.open(node) }

func (w *wakeups) open(node *Node) {
	if !node.opened && node.Object != nil && !w.muted && !w.trying {
		node.opened = true
		w.opened = append(w.opened, node)
	}
}

func (w *wakeups) watch(shape *Shape, t topic) {
	if w.watchers.Add(t, shape) {
		shape.watching = append(shape.watching, t)
	}
}

func (w *wakeups) unwatch(shape *Shape) {
	for _, t := range shape.watching {
		w.watchers.Remove(t, shape)
	}
	shape.watching, shape.plan = nil, nil
}

func (w *wakeups) fire(t topic) {
	if w.muted || w.trying || len(w.watchers) == 0 {
		return
	}
	for shape := range w.watchers[t] {
		w.wake(shape)
	}
}

func (w *wakeups) wake(shape *Shape) {
	w.unwatch(shape)
	if !shape.woken {
		shape.woken = true
		w.woken = append(w.woken, shape)
	}
}
