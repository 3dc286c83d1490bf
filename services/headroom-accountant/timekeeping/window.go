package timekeeping

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/ledger"
)

// startLag is how long a bind may take to be seen.
const startLag = 2 * time.Second

// longestSilentWatch is more than a dead connection takes to be noticed.
const longestSilentWatch = time.Minute

// course is what is known of a pod or a node at a heartbeat.
type course struct {
	id string
	// stint is how it is counted, or was until it ended. It may be nil.
	stint *stint
	// started is zero for a pod without a node. Like created it may have whole seconds.
	created, started, ended, idleSince time.Time
	// since is from when, at the latest, it has been counted as it is. It is zero if that is not known.
	since time.Time
	// gone is true if it is over, and nothing says since when.
	preempted, gone bool
}

// inherited is since for a pod that another term has counted up to some time. That term's watch may have been silent at the end.
func (c course) inherited(at time.Time) time.Time {
	return alarms.Earliest(at, alarms.Latest(c.started.Add(time.Second), at.Add(-longestSilentWatch)))
}

// window is the time from one heartbeat to the next, and what happened in it. A time outside it counts as its nearer end,
// so nothing is entered again for time that has been counted.
type window struct {
	ledger.Period
	// unwatched is true if nobody was looking.
	unwatched bool
	changes   []change
	vanished  ledger.Gap
}

// change replaces one stint by another. Either may be nil.
type change struct {
	id       string
	at       time.Time
	from, to *stint
	// late is how long before that it happened, as when a watch was silent. That time was counted for from, and is moved.
	late time.Duration
	// starts is true if a pod does. lost is how long a pod had run that is preempted, which is otherwise negative.
	starts bool
	lost   time.Duration
}

func (w *window) clamp(at time.Time) time.Time {
	return alarms.Latest(w.Start, alarms.Earliest(at, w.End))
}

// place returns the likeliest moment of something that Kubernetes dates to a second, and that was not there at the window's start.
func (w *window) place(second time.Time) time.Time {
	if both := (ledger.Period{Start: second, End: second.Add(time.Second)}).Within(w.Period); !both.IsEmpty() {
		return both.Middle()
	}
	return w.clamp(second)
}

func (w *window) replace(id string, from, to *stint, at time.Time) *stint {
	if from.equal(to) {
		return from
	}
	w.changes = append(w.changes, change{id: id, at: at, from: from, to: to, lost: -1})
	return to
}

func (w *window) lateness(c course, happened time.Time) time.Duration {
	if c.since.IsZero() {
		return 0
	}
	return max(0, w.Start.Sub(alarms.Latest(happened, c.since)))
}

func (w *window) last() *change { return &w.changes[len(w.changes)-1] }

// follow takes in a course, given how it was counted at the window's start. It returns how it is counted from the end on.
func (w *window) follow(c course, old *stint) *stint {
	running := old != nil && !old.waiting
	switch {
	case c.gone || c.stint == nil:
		return w.replace(c.id, old, nil, w.endOfGone(old))
	case c.stint.waiting && old == nil:
		return w.replace(c.id, nil, c.stint, w.clamp(c.created))
	case !running && !c.stint.waiting:
		if old == nil && !c.ended.IsZero() && !c.ended.After(w.Start) {
			return nil
		}
		return w.end(c, c.stint, w.start(c, old))
	case !c.ended.IsZero():
		return w.end(c, old, w.Start)
	case c.stint.idle && !old.idle:
		return w.replace(c.id, old, c.stint, w.clamp(c.idleSince))
	default:
		return w.replace(c.id, old, c.stint, w.End)
	}
}

// start returns when the pod or the node did.
func (w *window) start(c course, old *stint) time.Time {
	at := w.place(c.started)
	if !c.ended.IsZero() {
		at = alarms.Earliest(at, w.clamp(c.ended))
	}
	isPod, waited := c.stint.Key.Kind == ledger.Pods, old != nil
	// A wait that no heartbeat saw counts only if whole seconds show it.
	if old == nil && isPod && c.started.Sub(c.created) > time.Second {
		key := c.stint.Key
		key.Pool, key.Model = "", ""
		old = w.replace(c.id, nil, &stint{Run: ledger.Run{Key: key}, waiting: true}, alarms.Earliest(at, w.place(c.created)))
	}
	w.replace(c.id, old, c.stint, at)
	w.last().starts = isPod && (waited || c.started.Add(startLag).After(w.Start))
	if waited && !c.started.Add(time.Second).After(w.Start) {
		w.last().late = w.lateness(c, c.started.Add(cluster.HalfSecond))
	}
	return at
}

// end returns the stint as it is unless the pod has ended.
func (w *window) end(c course, s *stint, earliest time.Time) *stint {
	if c.ended.IsZero() {
		return s
	}
	w.replace(c.id, s, nil, alarms.Latest(earliest, w.clamp(c.ended)))
	w.last().late = w.lateness(c, c.ended)
	if c.preempted && s.Key.Kind == ledger.Pods {
		w.last().lost = max(0, c.ended.Sub(c.started.Add(cluster.HalfSecond)))
	}
	return nil
}

// endOfGone charges nobody for time that nobody saw, and notes that it is missing.
func (w *window) endOfGone(old *stint) time.Time {
	switch {
	case old == nil || !w.unwatched:
		return w.End
	case old.isNode():
		w.vanished.Nodes++
	case old.kept && !old.Deadline.IsZero():
		return w.clamp(old.Deadline)
	case old.kept:
		w.vanished.Pods++
	}
	return w.Start
}

func (w *window) gaps() []ledger.Gap {
	if w.vanished.Pods+w.vanished.Nodes == 0 {
		return nil
	}
	return []ledger.Gap{{Period: w.Period, Cause: ledger.Vanished, Pods: w.vanished.Pods, Nodes: w.vanished.Nodes}}
}
