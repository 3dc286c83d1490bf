package signaling

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Restore takes in what was last stored of an ask that STATE has lost. It must come before the pods.
// No patch rests on it, and it does not count as announced.
func (s *Signaler) Restore(uid string, past *state.Signal) {
	if past.Ask.Pod.UID == uid && past.Reason != "" {
		s.restored[uid] = past
	}
}

// recall gives each restored signal to its pod, now that all are known.
func (s *Signaler) recall() {
	for _, uid := range slices.Sorted(maps.Keys(s.restored)) {
		if a, past := s.asks[uid], s.restored[uid]; a == nil || a.pod == nil {
			s.tell(state.RecalledChapter, past.Story(time.Time{}))
		} else if a.signal == nil && a.follows(past) {
			a.adopt(past)
		}
	}
	clear(s.restored)
}

// recallBound closes the story of a pod that was bound while STATE was lost.
func (s *Signaler) recallBound(pod *cluster.Pod) {
	past := s.restored[pod.UID]
	if past == nil {
		return
	}
	delete(s.restored, pod.UID)
	story := past.Story(pod.Scheduled)
	if pod.Reasons > past.Reasons {
		story = past.Story(time.Time{})
	}
	story.Placed, story.Node, story.Marks = pod.Scheduled, pod.Node, cmp.Or(pod.Marks, past.Marks)
	s.tell(state.RecalledChapter, story)
}

// follows reports whether the pod is as a signal left it, or has moved on from there. If not, the pod wins.
func (a *ask) follows(past *state.Signal) bool {
	pod := a.pod
	return a.shows(past) || pod.Condition.Reason != "" && past.Since.Unix() <= pod.Condition.Since.Unix() && (pod.Reasons == 0 || past.Reasons < pod.Reasons)
}

func (a *ask) adopt(past *state.Signal) {
	a.past = past
	// Only a pod that refuses Tidemark's annotations has no count of its own.
	if a.pod.Marks == 0 && a.pod.Reasons == 0 {
		if a.markLanded = past.Marks; a.pod.Marked() && !a.shows(past) {
			a.markLanded++
		}
	}
}

// noteGates keeps the time behind them for a pod that is placed before it has a signal.
func (a *ask) noteGates() {
	if condition := a.pod.Condition; condition.Reason == string(gated) {
		a.gatedSince = condition.Since
	}
}

// tellWait closes the wait of an ask, which is described by last. The core tells of one that is placed without a reason.
func (s *Signaler) tellWait(a *ask, last *state.Signal, node string, ended time.Time) {
	signal := cmp.Or(a.signal, a.past)
	if a.pod == nil {
		if signal != nil {
			// The pod went while no signaler was at work.
			s.tell(state.RecalledChapter, signal.Story(time.Time{}))
		}
		return
	}
	var story state.Story
	switch {
	case a.signal == nil && a.past != nil && a.pod.Reasons > a.past.Reasons:
		story = a.past.Story(time.Time{})
	case signal != nil:
		story = signal.Story(ended)
	case !a.gatedSince.IsZero():
		story = (&state.Signal{Reason: gated, Since: a.gatedSince}).Story(ended)
	case node != "":
		return
	}
	story.Ask, story.Created, story.Marks, story.Node = last.Ask, a.pod.Created, last.Marks, node
	if node != "" {
		story.Placed = ended
	} else {
		story.Ended = ended
	}
	s.tell(state.WaitChapter, story)
}

func (s *Signaler) tell(kind state.ChapterKind, story state.Story) {
	if story.Ask.Pod != (schemas.Pod{}) {
		s.effects.Chapters = append(s.effects.Chapters, state.Chapter{Kind: kind, Story: story})
	}
}
