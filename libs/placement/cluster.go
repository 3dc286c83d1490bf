// Package placement answers where a pod may run and where it runs best. It knows nodes and
// what occupies them, and nothing of queues.
package placement

import (
	"cmp"
	"reflect"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Cluster is the nodes with the pods that are bound to them or assumed on them.
type Cluster struct {
	nodes    map[string]*Node
	ranking  *fitindex.Index[*Node]
	capacity resources.Tally
	shapes   map[shapeKey]*Shape
	classes  map[string]*Class
	opened   []*Node
}

// Node is a node's room. It exists while the node does or while a pod names it.
type Node struct {
	Name string
	// Object is nil for a node that is gone or not seen yet.
	Object   *cluster.Node
	free     resources.Tally
	pods     int
	fullness float64
	place    *fitindex.Entry[*Node]
	opened   bool
}

// New returns an empty cluster.
func New() *Cluster {
	return &Cluster{
		nodes: map[string]*Node{}, shapes: map[shapeKey]*Shape{}, classes: map[string]*Class{},
		ranking: fitindex.New(fullestFirst),
	}
}

func fullestFirst(a, b *Node) int {
	if a.fullness != b.fullness {
		return cmp.Compare(b.fullness, a.fullness)
	}
	return cmp.Or(a.Object.Created.Compare(b.Object.Created), cmp.Compare(a.Name, b.Name))
}

// Capacity is the allocatable of all nodes together. It is valid until the next change.
func (c *Cluster) Capacity() resources.List { return c.capacity.View() }

// SetNode takes in a node, or its deletion.
func (c *Cluster) SetNode(name string, object *cluster.Node) {
	node := c.node(name)
	if object != nil && reflect.DeepEqual(object, node.Object) {
		return
	}
	if node.Object != nil {
		node.free.Subtract(node.Object.Allocatable)
		c.capacity.Subtract(node.Object.Allocatable)
	}
	if node.Object = object; object != nil {
		node.free.Add(object.Allocatable)
		c.capacity.Add(object.Allocatable)
	}
	c.rank(node)
	c.open(node)
}

// Add puts a pod on a node, whether or not it fits.
func (c *Cluster) Add(pod *cluster.Pod, name string) {
	node := c.node(name)
	node.pods++
	node.free.Subtract(pod.Requests)
	c.rank(node)
}

// Remove undoes Add, and must be given the same value.
func (c *Cluster) Remove(pod *cluster.Pod, name string) {
	node := c.nodes[name]
	node.pods--
	node.free.Add(pod.Requests)
	c.rank(node)
	c.open(node)
}

// Replace swaps a pod on a node for a newer value of it. It reports room only if some was freed.
func (c *Cluster) Replace(old, pod *cluster.Pod, name string) {
	node := c.nodes[name]
	node.free.Add(old.Requests)
	node.free.Subtract(pod.Requests)
	c.rank(node)
	if !old.Requests.FitsIn(pod.Requests) {
		c.open(node)
	}
}

// TakeOpened returns the nodes that may fit a pod that they did not fit at the last call.
func (c *Cluster) TakeOpened() []*Node {
	opened := c.opened
	c.opened = nil
	for _, node := range opened {
		node.opened = false
	}
	return opened
}

// Room is the node's free room, by size.
func (n *Node) Room() fitindex.Size { return fitindex.SizeOf(n.free.View()) }

func (c *Cluster) node(name string) *Node {
	node := c.nodes[name]
	if node == nil {
		node = &Node{Name: name}
		c.nodes[name] = node
	}
	return node
}

func (c *Cluster) open(node *Node) {
	if !node.opened && node.Object != nil {
		node.opened = true
		c.opened = append(c.opened, node)
	}
}

func (c *Cluster) rank(node *Node) {
	node.place.Remove()
	if node.Object == nil {
		if node.pods == 0 {
			delete(c.nodes, node.Name)
		}
		return
	}
	node.fullness = 0
	for _, name := range []string{resources.CPU, resources.Memory} {
		if size := node.Object.Allocatable.Get(name); size > 0 {
			node.fullness += 1 - float64(node.free.Get(name))/float64(size)
		}
	}
	node.place = c.ranking.Insert(node, node.Room().Negated())
}

// Find returns the fullest node that fits the shape, or nil.
func (c *Cluster) Find(shape *Shape) *Node {
	for node := range c.ranking.Within(shape.Size.Negated()) {
		if c.Fits(shape, node) {
			return node
		}
	}
	return nil
}

// Fits reports whether a pod of this shape may be added to the node.
func (c *Cluster) Fits(shape *Shape, node *Node) bool {
	return shape.Requests.FitsIn(node.free.View()) && shape.Class.Admits(node)
}
