package pooling

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/pools"
)

// markSlack allows for timestamps that are cut to the second, and for clocks that differ.
const markSlack = 2 * time.Second

// arrival is the last start of a node.
type arrival struct {
	pool    string
	started time.Time
	// mark is when the pod that the node answers was marked, or zero if none was or the node is usable.
	mark time.Time
}

// reviewNode follows a node from its start to its being usable. Only a change that the node itself
// made during this term, unlike a timeout or a new configuration, gives a measurement.
func (t *Tracker) reviewNode(name string, witnessed bool) {
	phase, started := t.catalog.PhaseOf(name)
	pool := t.catalog.PoolOf(name)
	a, seen := t.arrivals[name]
	if d := t.demands[a.pool]; seen && d != nil {
		d.coming.Clear(name)
	}
	if pool == nil || phase == pools.Absent || phase == pools.Standby {
		delete(t.arrivals, name)
		return
	}
	// A node that has failed to join keeps its mark, though its start moves when it turns ready at last.
	fresh := !seen || a.pool != pool.Name || a.mark.IsZero() && !a.started.Equal(started)
	if fresh {
		a = arrival{pool: pool.Name, started: started}
		if phase == pools.Joining || phase == pools.Usable && witnessed && !started.Before(t.began.Add(-markSlack)) {
			a.mark = t.answer(pool.Name, started)
		}
	}
	switch phase {
	case pools.Joining:
		since := a.mark
		if since.IsZero() {
			since = started
		}
		t.demandOf(pool.Name).coming.Set(name, since)
	case pools.Usable:
		if took := t.now.Sub(a.mark); witnessed && !a.mark.IsZero() && took > 0 && took <= pools.MaxBoot {
			t.Remember(pools.History{pool.Name: {{At: t.now.UTC(), Seconds: took.Round(time.Millisecond).Seconds()}}})
			t.effects.Measured = true
		}
		if witnessed && !a.mark.IsZero() {
			t.demandOf(pool.Name).arrived = t.now
		}
		a.mark, a.started = time.Time{}, started
	}
	t.arrivals[name] = a
}

// answer takes the oldest mark that could have brought a node, so that no other node is counted from it.
func (t *Tracker) answer(pool string, started time.Time) (mark time.Time) {
	for a := range t.demandOf(pool).unanswered.Due(started.Add(markSlack)) {
		a.answered = true
		for _, other := range a.countedIn {
			t.demands[other].unanswered.Clear(a)
		}
		return a.since
	}
	return time.Time{}
}
