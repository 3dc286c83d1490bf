package review

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// QueueObjects returns the problems of compiled objects. None fails, so that no tenant can make `tidemark status` fail.
func QueueObjects(objects []state.QueueObject) []state.Problem {
	var refused, deleted []state.Problem
	for _, o := range objects {
		switch {
		case o.Live != nil && o.Reason != state.QueueAccepted:
			refused = append(refused, state.Problem{Code: state.ProblemQueueRefused, Message: "The Queue " + o.Name + " is refused: " + o.Message})
		case o.Live == nil && o.InForce:
			deleted = append(deleted, state.Problem{
				Code: state.ProblemQueueDeleted, Message: "The Queue " + o.Name + " was deleted, and " + o.Path() + " stays in force while it has pods or children",
				Fix: "let them end, or create the Queue again",
			})
		}
	}
	return slices.Concat(bounded(refused), bounded(deleted))
}
