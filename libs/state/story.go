package state

import (
	"cmp"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/schemas"
)

// StoryLifetime is how long a chapter is kept.
const StoryLifetime = 24 * time.Hour

// Story is what became of an ask. It is no record: it lies in the store of asks, in chapters, and outlives the pod.
type Story struct {
	Ask     schemas.Ask `json:"ask"`
	Created time.Time   `json:"created,omitzero"`
	// Reasons holds the last that the pod was given, oldest first, and Message is that of the very last.
	Reasons []EarlierReason `json:"reasons,omitempty"`
	Message string          `json:"message,omitempty"`
	// Seconds is the time spent in each reason, also in those that Reasons has no room for.
	Seconds map[schemas.Reason]float64 `json:"seconds,omitempty"`
	Marks   int                        `json:"marks,omitempty"`
	// Placed is when the pod was bound to Node.
	Placed     time.Time   `json:"placed,omitzero"`
	Node       string      `json:"node,omitempty"`
	Preemption *Preemption `json:"preemption,omitempty"`
	// Ended is when the pod finished or was deleted, if that is known.
	Ended time.Time `json:"ended,omitzero"`
}

// Preemption says that a pod was told to stop. It is empty where only Kubernetes told of it.
type Preemption struct {
	At    time.Time               `json:"at,omitzero"`
	Cause schemas.PreemptionCause `json:"cause,omitempty"`
	// By is the UID of the pod that got the room. Its name could not be erased with its user's stories.
	By string `json:"by,omitempty"`
}

// ChapterKind says which part of a story one service has seen.
type ChapterKind string

// The kinds of chapter.
const (
	// WaitChapter is for a pod that had a reason, or that was deleted before it was placed.
	WaitChapter ChapterKind = "wait"
	// RecalledChapter is a wait whose end nobody saw.
	RecalledChapter   ChapterKind = "recalled"
	PlacementChapter  ChapterKind = "placement"
	PreemptionChapter ChapterKind = "preemption"
	EndChapter        ChapterKind = "end"
)

// ChapterKinds is in the order in which they are believed.
var ChapterKinds = []ChapterKind{PreemptionChapter, WaitChapter, PlacementChapter, EndChapter, RecalledChapter}

// Chapter is a part of a story. Each can stand alone, since a pod may run for longer than its first is kept.
type Chapter struct {
	Kind ChapterKind
	Story
}

// Join makes a story of its chapters, or returns nil if there are none.
func Join(chapters map[ChapterKind]*Story) (story *Story) {
	for _, kind := range ChapterKinds {
		chapter := chapters[kind]
		if chapter == nil {
			continue
		}
		story = cmp.Or(story, &Story{Ask: chapter.Ask})
		if story.Reasons == nil {
			story.Reasons, story.Message, story.Seconds, story.Marks = chapter.Reasons, chapter.Message, chapter.Seconds, chapter.Marks
		}
		story.Created, story.Placed = cmp.Or(story.Created, chapter.Created), cmp.Or(story.Placed, chapter.Placed)
		story.Node, story.Preemption = cmp.Or(story.Node, chapter.Node), cmp.Or(story.Preemption, chapter.Preemption)
		// A reader that is behind may see a pod go without having seen it bound.
		if kind == EndChapter || story.Ended.IsZero() {
			story.Ended = chapter.Ended
		}
	}
	return story
}

// Story returns the wait of a signal's ask up to a time. With the zero time, the last reason is given no length.
func (s *Signal) Story(until time.Time) Story {
	return Story{Ask: s.Ask, Created: s.Created, Reasons: s.Spells(), Message: s.Message, Seconds: s.Spent(cmp.Or(until, s.Since)), Marks: s.Marks}
}

// Chapter returns what the event adds to a pod's story, if anything.
func (a Announcement) Chapter() (Chapter, bool) {
	switch data := a.Data.(type) {
	case schemas.AskPlaced:
		created := a.Time.Add(-time.Duration(data.WaitedSeconds * float64(time.Second)))
		return Chapter{PlacementChapter, Story{Ask: data.Ask, Created: created, Placed: a.Time, Node: data.Node}}, true
	case schemas.AskPreempted:
		return Chapter{PreemptionChapter, Story{Ask: data.Ask, Node: data.Node, Preemption: &Preemption{a.Time, data.Cause, data.By.UID}}}, true
	default:
		return Chapter{}, false
	}
}

// ChapterOfEnding tells of the end of a pod that had a node.
func ChapterOfEnding(ending *cluster.Ending) Chapter {
	pod := ending.Pod
	story := Story{Ask: DescribeAsk(pod, *cmp.Or(pod.ChargedTo, &pod.Wanted)), Created: pod.Created, Placed: pod.Scheduled, Node: pod.Node, Ended: ending.Ended}
	if ending.Preempted {
		story.Preemption = &Preemption{}
	}
	return Chapter{EndChapter, story}
}
