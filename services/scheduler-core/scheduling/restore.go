package scheduling

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// restoredMisses is all that is taken from an attempt that STATE has lost. Its node, victims and reservation may be long over.
type restoredMisses struct {
	misses []state.Miss
	// gaveUp is true if they had ended the ask's marks.
	gaveUp bool
}

// RestoreMisses takes in the last stored attempt of an ask. Its misses are reviewed as any others are.
func (s *Scheduler) RestoreMisses(uid string, past *state.Attempt) {
	if len(past.Misses) == 0 || slices.ContainsFunc(past.Misses, func(miss state.Miss) bool { return miss.Node == nil }) {
		return
	}
	if s.restored == nil {
		s.restored = map[string]restoredMisses{}
	}
	s.restored[uid] = restoredMisses{past.Misses, past.Outcome == state.Blocked}
}

// recallMisses returns none if the pod shows that they have stopped blocking it.
func (s *Scheduler) recallMisses(pod *cluster.Pod) []state.Miss {
	past := s.restored[pod.UID]
	delete(s.restored, pod.UID)
	if past.gaveUp && pod.Condition.Reason != string(schemas.ReasonBlocked) {
		return nil
	}
	return past.misses
}
