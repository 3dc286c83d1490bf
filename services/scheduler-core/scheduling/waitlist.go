package scheduling

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/waiting"
)

// waitlist is every askGroup.
type waitlist struct {
	*waiting.List
	groups  map[groupKey]*askGroup
	byShape multimap.Lists[*placement.Shape, *askGroup]
	// poolless maps each group that can get no new node to an existing node that could, or to "".
	poolless map[*askGroup]string
	// daemons is the groups of DaemonSets' pods, granted those of granted pods in no party, and grantedParties the parties that are.
	daemons, granted, grantedParties map[*askGroup]struct{}
	// moved says when each ask was aimed at a model for its quota, until the accountant answers.
	moved  map[*tracked]time.Time
	misses missWatch
	fronts fronts
	// shielding is the queues in which a promoted pod has just got a node.
	shielding map[*quota.Queue]struct{}
	failures  preemption.Failures
}

func (s *Scheduler) newWaitlist() *waitlist {
	return &waitlist{
		List: waiting.New(s.cluster, s.onNodes, s.reserved), groups: map[groupKey]*askGroup{}, byShape: multimap.Lists[*placement.Shape, *askGroup]{},
		poolless: map[*askGroup]string{}, daemons: map[*askGroup]struct{}{}, granted: map[*askGroup]struct{}{}, grantedParties: map[*askGroup]struct{}{},
		moved: map[*tracked]time.Time{}, misses: missWatch{groups: map[*askGroup]struct{}{}}, failures: preemption.Failures{},
		fronts: fronts{byQueue: map[*quota.Queue]*front{}}, shielding: map[*quota.Queue]struct{}{},
	}
}

// askGroupOf returns nil for nil.
func askGroupOf(g *waiting.Group) *askGroup {
	if g == nil {
		return nil
	}
	return g.Owner.(*askGroup)
}

func (w *waitlist) add(key groupKey) *askGroup {
	g := &askGroup{groupKey: key, asks: fitindex.New(oldestFirst), shapeSlot: len(w.byShape[key.shape])}
	g.Group = &waiting.Group{Owner: g, Shape: key.shape, Book: key.book, Granted: key.granted, Held: key.held, Promised: key.joining != nil}
	if key.reservation != nil {
		g.Reservation = &key.reservation.Reservation
	}
	if n := key.gang; n != nil {
		g.Party = &waiting.Party{Late: n.party.late, GrantedAt: n.purchase.grantedAt}
		for _, q := range n.party.squads {
			g.Party.Shapes = append(g.Party.Shapes, q.shape())
		}
	}
	w.groups[key] = g
	w.byShape.Add(g.shape, g)
	if g.daemon {
		w.daemons[g] = struct{}{}
	}
	if g.granted && g.gang == nil && !g.placeholder {
		w.granted[g] = struct{}{}
	} else if g.granted && g.gang != nil {
		w.grantedParties[g] = struct{}{}
	}
	return g
}

func (w *waitlist) remove(g *askGroup) {
	w.SetAside(g.Group)
	delete(w.groups, g.groupKey)
	w.fronts.count(g)
	delete(w.poolless, g)
	delete(w.daemons, g)
	delete(w.grantedParties, g)
	if delete(w.granted, g); g.granted {
		w.Searches.NoteChange()
	}
	w.misses.remove(g)
	w.byShape.Set(g.shape, multimap.SwapOut(w.byShape[g.shape], g, func(g *askGroup) *int { return &g.shapeSlot }))
}

// noteChange is called when a pod or a node has come, gone or changed.
func (w *waitlist) noteChange() {
	w.Searches.NoteChange()
	clear(w.failures)
}
