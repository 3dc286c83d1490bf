package drafting

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
)

// together is how far apart the members of a gang may come or go, and still be played as doing so at once.
const together = time.Minute

// gangs holds the members of each gang back until the last has ended, since only then is it known whether they kept together.
// A name may be used again, so each such run gets a number.
type gangs struct {
	*survey
	write func(p *journal.Pod, gang string)
	// runs is keyed by namespace and name, and runOf by a member's UID.
	runs   map[[2]string]*run
	runOf  map[string]*run
	serial int
}

type run struct {
	key      [2]string
	open     int
	finished []*journal.Pod
	// tooLarge is true once the run is known to be no gang, and its pods are no longer held back.
	tooLarge bool
}

func newGangs(s *survey, write func(p *journal.Pod, gang string)) *gangs {
	return &gangs{survey: s, write: write, runs: map[[2]string]*run{}, runOf: map[string]*run{}}
}

func (g *gangs) follow(_, p *journal.Pod) {
	if p.Gang == "" || p.Arrived.IsZero() || g.runOf[p.UID] != nil {
		return
	}
	key := [2]string{p.Namespace, p.Gang}
	g.runs[key] = cmp.Or(g.runs[key], &run{key: key})
	g.runOf[p.UID] = g.runs[key]
	g.runs[key].open++
}

func (g *gangs) finish(p *journal.Pod) {
	r := g.runOf[p.UID]
	if r == nil {
		g.write(p, "")
		return
	}
	delete(g.runOf, p.UID)
	r.open, r.finished = r.open-1, append(r.finished, p)
	r.tooLarge = r.tooLarge || r.open+len(r.finished) > cluster.MaxGangSize
	if r.open == 0 {
		delete(g.runs, r.key)
	} else if !r.tooLarge {
		return
	}
	name := ""
	if !r.tooLarge && g.keptTogether(r.finished) {
		g.serial++
		name = fmt.Sprint(r.key[1], "-", g.serial)
	}
	for _, member := range r.finished {
		g.write(member, name)
	}
	r.finished = nil
}

// keptTogether reports whether pods did what a simulated gang does: come together, then all wait or all run at once, and end together.
func (g *gangs) keptTogether(members []*journal.Pod) bool {
	span := func(of func(*journal.Pod) time.Time) (first, last time.Time) {
		compare := func(a, b *journal.Pod) int { return of(a).Compare(of(b)) }
		return of(slices.MinFunc(members, compare)), of(slices.MaxFunc(members, compare))
	}
	firstCame, lastCame := span(func(p *journal.Pod) time.Time { return g.clamp(p.Arrived) })
	firstBound, lastBound := span(func(p *journal.Pod) time.Time { return p.Bound })
	firstEnded, lastEnded := span(func(p *journal.Pod) time.Time { return cmp.Or(p.Ended, g.until) })
	switch {
	case len(members) < 2 || lastCame.Sub(firstCame) > together || slices.ContainsFunc(members, func(p *journal.Pod) bool { return p.Notebook }):
		return false
	case lastBound.IsZero():
		return firstEnded.Equal(g.until)
	default:
		return firstBound.After(g.from) && lastBound.Before(firstEnded) && lastEnded.Sub(firstEnded) <= max(together, lastEnded.Sub(lastBound)/10)
	}
}
