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

// announcer gathers the core's public events.
type announcer struct {
	announcements []state.Announcement
	ended         []schemas.AskEnded
}

func (a *announcer) add(id string, at time.Time, data schemas.Data) {
	a.announcements = append(a.announcements, state.Announcement{ID: id, Time: at, Data: data})
}

// placed announces a bind at the first word of it, from the API server or from the watcher.
func (a *announcer) placed(t *tracked, now time.Time) {
	if !t.binding.confirmed {
		t.binding.confirmed = true
		a.addPlaced(t, t.binding.account, now)
	}
}

func (a *announcer) addPlaced(t *tracked, account cluster.Account, at time.Time) {
	a.add(t.pod.UID+".placed", at, schemas.AskPlaced{Ask: state.DescribeAsk(t.pod, account), Node: t.node, WaitedSeconds: max(0, at.Sub(t.pod.Created).Seconds())})
}

// evicted does the same for an eviction.
func (a *announcer) evicted(e *eviction, now time.Time) {
	if !e.announced {
		e.announced = true
		a.add(e.Pod.UID+".preempted", now, e.event())
	}
}

// noteEnd keeps a pod's end for the next step, which knows the time.
func (a *announcer) noteEnd(t *tracked) {
	hasNode := t.pod != nil && (t.pod.Node != "" || t.state.assumed() && t.binding.confirmed)
	if hasNode && t.book != nil && !t.pod.Placeholder {
		a.ended = append(a.ended, schemas.AskEnded{Ask: state.DescribeAsk(t.pod, t.account()), Node: t.node})
	}
}

func (a *announcer) announceEnded(now time.Time) {
	for _, event := range a.ended {
		a.add(event.Pod.UID+".ended", now, event)
	}
	a.ended = nil
}

// inherited repeats, under the same ids, what a predecessor may have done and died before telling.
func (a *announcer) inherited(pods podSet, now time.Time) {
	var placed, preempting []*tracked
	var newest time.Time
	for _, t := range pods {
		if t.pod != nil && t.pod.ChargedTo != nil && now.Sub(t.pod.Scheduled) < staleNews {
			placed = append(placed, t)
			if t.pod.Scheduled.After(newest) {
				newest = t.pod.Scheduled
			}
		}
		if t.attempt != nil && len(t.attempt.Victims) > 0 {
			preempting = append(preempting, t)
		}
	}
	placed = slices.DeleteFunc(placed, func(t *tracked) bool { return newest.Sub(t.pod.Scheduled) > lastBinds })
	for _, t := range slices.SortedFunc(slices.Values(placed), oldestFirst) {
		a.addPlaced(t, *t.pod.ChargedTo, t.pod.Scheduled)
	}
	for _, t := range slices.SortedFunc(slices.Values(preempting), func(x, y *tracked) int { return strings.Compare(x.uid, y.uid) }) {
		for _, event := range t.attempt.Victims {
			if victim := pods[event.Pod.UID]; victim == nil || victim.pod == nil || victim.pod.Terminating {
				a.add(event.Pod.UID+".preempted", now, event)
			}
		}
	}
}
