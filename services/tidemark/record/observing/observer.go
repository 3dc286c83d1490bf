// Package observing turns what the API server says of pods and nodes into the entries of a journal.
// It is pure, and holds only the objects that exist.
package observing

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
)

// Options is what an Observer needs besides the objects.
type Options struct {
	// Home is the namespace of Tidemark's own placeholders.
	Home string
	// GroupOf names a node's group.
	GroupOf func(*cluster.Node) journal.Group
	// Names is nil where names are kept.
	Names *Pseudonyms
}

// Observer changes its state only through Apply, so one that is given a journal is like the one that wrote it.
type Observer struct {
	Options
	from, last time.Time
	// blindSince is zero while it sees.
	blindSince time.Time
	// opening is true during the recording's first lists.
	opening bool

	// pods has nil for one that has ended, until its object is deleted.
	pods  map[string]*journal.Pod
	nodes map[string]*journal.Node
	// used names the nodes that have had a pod other than overhead.
	used map[string]bool
	// unlisted has the UIDs that the list under way has not shown yet.
	unlisted map[string]bool

	entries []journal.Entry
}

// New returns an observer that has seen nothing.
func New(options Options) *Observer {
	return &Observer{Options: options, pods: map[string]*journal.Pod{}, nodes: map[string]*journal.Node{}, used: map[string]bool{}}
}

// Apply takes in an entry of an earlier run.
func (o *Observer) Apply(entry journal.Entry) {
	if o.from.IsZero() {
		o.from = entry.At
	}
	o.last = alarms.Latest(o.last, entry.At)
	switch entry.Sight {
	case journal.Lost:
		o.blindSince = entry.At
	case journal.CaughtUp, journal.Relisted:
		o.blindSince = time.Time{}
	}
	switch p := entry.Pod; {
	case p == nil:
	case !p.Ended.IsZero():
		o.pods[p.UID] = nil
	default:
		o.pods[p.UID] = p
		if p.Node != "" && p.Role != journal.Overhead {
			o.used[p.Node] = true
		}
	}
	delete(o.pods, entry.Deleted)
	switch n := entry.Node; {
	case n == nil:
	case !n.Ended.IsZero():
		delete(o.nodes, n.UID)
		delete(o.used, n.Name)
	default:
		o.nodes[n.UID] = n
	}
}

func (o *Observer) note(entry journal.Entry) {
	entry.At = rounded(entry.At)
	o.Apply(entry)
	o.entries = append(o.entries, entry)
}

// Take returns the entries since the last call.
func (o *Observer) Take() (entries []journal.Entry) {
	entries, o.entries = o.entries, nil
	return entries
}

// Start begins a run. The time since an earlier one is a gap.
func (o *Observer) Start(now time.Time) {
	if o.opening = o.from.IsZero(); o.opening {
		o.note(journal.Entry{At: now})
	} else {
		o.Lose(o.last)
	}
}

// Lose begins a gap, unless one is open.
func (o *Observer) Lose(since time.Time) {
	if o.opening = false; !o.Blind() {
		o.note(journal.Entry{At: alarms.Latest(since, o.from), Sight: journal.Lost})
	}
}

// Regain ends the gap, if one is open.
func (o *Observer) Regain(how journal.Sight, now time.Time) {
	if o.Blind() {
		o.note(journal.Entry{At: now, Sight: how})
	}
}

// Blind reports whether a gap is open.
func (o *Observer) Blind() bool { return !o.blindSince.IsZero() }

// Tick lets the recording last until now, unless it is blind.
func (o *Observer) Tick(now time.Time) {
	if !o.Blind() {
		o.note(journal.Entry{At: now})
	}
}

// BeginList is followed by all nodes, then all pods, and then EndList.
func (o *Observer) BeginList() {
	o.unlisted = map[string]bool{}
	for uid := range o.pods {
		o.unlisted[uid] = true
	}
	for uid := range o.nodes {
		o.unlisted[uid] = true
	}
}

// EndList ends whatever the lists did not show.
func (o *Observer) EndList(now time.Time) {
	for _, uid := range slices.Sorted(maps.Keys(o.unlisted)) {
		if n := o.nodes[uid]; n != nil {
			o.endNode(*n, now)
			continue
		}
		entry := journal.Entry{At: now, Deleted: uid}
		if p := o.pods[uid]; p != nil {
			entry.Pod = new(*p)
			entry.Pod.End = o.untoldEnd(lastOf(p), now)
		}
		o.note(entry)
	}
	o.unlisted, o.opening = nil, false
}

// untoldEnd is the end of something that was there at a time. In a gap, the middle of what is possible errs least.
func (o *Observer) untoldEnd(there, now time.Time) journal.End {
	if !o.Blind() {
		return journal.End{Ended: alarms.Latest(there, rounded(now))}
	}
	there = alarms.Latest(there, o.blindSince)
	return journal.End{Ended: rounded(there.Add(max(0, now.Sub(there)) / 2)), Assumed: true}
}

// timeOf refines a time that Kubernetes has cut to a whole second, by how soon the news of it came.
// Whatever the first lists show happened by the start, and whatever they might have shown but did not, after it.
func (o *Observer) timeOf(told, now time.Time) time.Time {
	at, over := now, told.Add(time.Second)
	if late := now.Sub(over); !told.IsZero() && late > 0 {
		at = over.Add(-min(late, cluster.HalfSecond))
	}
	switch at = rounded(at); {
	case o.opening:
		return alarms.Earliest(at, o.from)
	case told.IsZero() || over.After(o.from):
		return alarms.Latest(at, o.from.Add(time.Millisecond))
	default:
		return at
	}
}

func rounded(at time.Time) time.Time { return at.UTC().Truncate(time.Millisecond) }
