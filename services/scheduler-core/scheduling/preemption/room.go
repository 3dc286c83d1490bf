package preemption

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Fits reports whether the shape fits the node beside what is reserved, with no pod giving way.
func (x *Index) Fits(shape *placement.Shape, node *placement.Node, reserved resources.List) bool {
	return x.cluster.Fits(shape, node) && FitsBeside(shape, node, reserved) && x.FitsBesidePlaceholders(shape, node)
}

// FitsBeside reports whether the node has room for the shape and for more that it does not count itself.
func FitsBeside(shape *placement.Shape, node *placement.Node, more resources.List) bool {
	return len(more) == 0 || !slices.ContainsFunc(shape.Requests, func(wanted resources.Amount) bool {
		return wanted.Value > node.Free().Get(wanted.Name)-more.Get(wanted.Name)
	})
}

// FitsBesidePlaceholders reports whether the shape fits beside the node's placeholders.
func (x *Index) FitsBesidePlaceholders(shape *placement.Shape, node *placement.Node) bool {
	pods := x.on(node.Name)
	return pods.placeholders == 0 || FitsBeside(shape, node, pods.placeholderRequests.View()) && x.cluster.HasDevicesBesidePlaceholders(shape, node)
}

// FitsWithout reports whether a shape would fit a node if those pods were gone.
func (x *Index) FitsWithout(lifted []*Resident, shape *placement.Shape, node *placement.Node, reserved resources.List) bool {
	for _, other := range lifted {
		x.cluster.Lift(other.Footprint, other.Node)
	}
	fits := x.Fits(shape, node, reserved)
	for _, other := range lifted {
		x.cluster.Restore(other.Footprint, other.Node)
	}
	return fits
}

// RoomWithin is the node's room with that of the pods that are leaving, or whose priority is below the reach.
func (x *Index) RoomWithin(node *placement.Node, reach int32) fitindex.Size {
	here := x.on(node.Name)
	room := node.Room().Plus(here.below(reach))
	for _, t := range here.pods {
		if here.leaving > 0 && t.Pod.Terminating && t.Pod.Priority >= reach {
			room = room.Plus(fitindex.SizeOf(t.Pod.Requests))
		}
	}
	return room
}
