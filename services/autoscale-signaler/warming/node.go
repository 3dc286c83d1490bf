package warming

import (
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
)

// node outlives its object while pods are bound to it.
type node struct {
	object *cluster.Node
	// occupants counts the pods that keep the node from being given back, and seats has those of each buffer.
	occupants int
	seats     multimap.Sets[string, *placeholder]
}

// nodeState is all that a node's object means to the placeholders on it.
type nodeState int

const (
	unusable nodeState = iota
	cordoned
	usable
)

func (n *node) state() nodeState {
	switch {
	case n == nil || n.object == nil:
		return unusable
	case n.object.Cordoned:
		return cordoned
	case n.object.NotReady:
		return unusable
	}
	return usable
}

func (w *Warmer) node(name string) *node {
	if w.nodes[name] == nil {
		w.nodes[name] = &node{seats: multimap.Sets[string, *placeholder]{}}
	}
	return w.nodes[name]
}

func (w *Warmer) setNode(name string, object *cluster.Node) {
	n := w.node(name)
	before := n.state()
	n.object = object
	if n.state() != before {
		for buffer, seats := range n.seats {
			for p := range seats {
				w.refile(w.touch(buffer), p)
			}
		}
	}
	w.dropIfUnused(name)
}

// occupy counts a pod in or out of a node. For a real pod, p is nil.
func (w *Warmer) occupy(name string, p *placeholder, change int) {
	if name == "" {
		return
	}
	n := w.node(name)
	n.occupants += change
	if p != nil && change > 0 {
		n.seats.Add(p.Buffer, p)
	} else if p != nil {
		n.seats.Remove(p.Buffer, p)
	}
	for buffer := range n.seats {
		w.buffers[buffer].census.bound.occupantsChanged(name, n, buffer)
	}
	w.dropIfUnused(name)
}

func (w *Warmer) dropIfUnused(name string) {
	if n := w.nodes[name]; n.object == nil && n.occupants == 0 {
		delete(w.nodes, name)
	}
}
