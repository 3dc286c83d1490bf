package scheduling

import (
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	// lastBinds is how far before its newest bind a predecessor may have left one unannounced.
	lastBinds = 30 * time.Second
	// staleNews is the age past which a bind is not announced again at every restart.
	staleNews = time.Hour
)

func (s *Scheduler) announcePlaced(pod *cluster.Pod, node string, account cluster.Account, at time.Time) {
	s.effects.Announcements = append(s.effects.Announcements, state.Announcement{
		ID: pod.UID + ".placed", Time: at,
		Data: schemas.AskPlaced{Ask: state.DescribeAsk(pod, account), Node: node, WaitedSeconds: max(0, at.Sub(pod.Created).Seconds())},
	})
}

func (s *Scheduler) announcePreempted(event schemas.AskPreempted) {
	s.effects.Announcements = append(s.effects.Announcements, state.Announcement{ID: event.Pod.UID + ".preempted", Time: s.now, Data: event})
}

// noteEnd keeps a pod's end for the next step, which knows the time.
func (s *Scheduler) noteEnd(t *tracked) {
	hasNode := t.pod != nil && (t.pod.Node != "" || t.binding != nil && t.binding.confirmed)
	if hasNode && t.book != nil && !t.pod.Placeholder {
		s.ended = append(s.ended, schemas.AskEnded{Ask: state.DescribeAsk(t.pod, t.account()), Node: t.node})
	}
}

func (s *Scheduler) announceEnded() {
	for _, event := range s.ended {
		s.effects.Announcements = append(s.effects.Announcements, state.Announcement{ID: event.Pod.UID + ".ended", Time: s.now, Data: event})
	}
	s.ended = nil
}

// announceInherited repeats, under the same ids, what a predecessor may have done and died before telling.
func (s *Scheduler) announceInherited() {
	var placed, preempting []*tracked
	var newest time.Time
	for _, t := range s.pods {
		if t.pod != nil && t.pod.ChargedTo != nil && s.now.Sub(t.pod.Scheduled) < staleNews {
			if placed = append(placed, t); t.pod.Scheduled.After(newest) {
				newest = t.pod.Scheduled
			}
		}
		if t.attempt != nil && len(t.attempt.Victims) > 0 {
			preempting = append(preempting, t)
		}
	}
	placed = slices.DeleteFunc(placed, func(t *tracked) bool { return newest.Sub(t.pod.Scheduled) > lastBinds })
	for _, t := range slices.SortedFunc(slices.Values(placed), oldestFirst) {
		s.announcePlaced(t.pod, t.node, *t.pod.ChargedTo, t.pod.Scheduled)
	}
	for _, t := range slices.SortedFunc(slices.Values(preempting), func(a, b *tracked) int { return strings.Compare(a.uid, b.uid) }) {
		for _, event := range t.attempt.Victims {
			if victim := s.pods[event.Pod.UID]; victim == nil || victim.pod == nil || victim.pod.Terminating {
				s.announcePreempted(event)
			}
		}
	}
}
