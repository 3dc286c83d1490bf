package devices

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
)

// Work is counted in about microseconds. In each step a demand has freeWork for selectors that are new to a device, and
// for backtracking. Those that need more take turns, one to a step, and each turn is followed by a rest several times as long.
const (
	freeWork, turnWork = 1000, 10_000
	restPerWork        = 4 * time.Microsecond
	// An evaluation cannot be cut short. A namespace whose turn overran rests far longer, so that few other pods meet such a turn.
	restPerOverrun = 30 * time.Microsecond
)

// pacing keeps costly demands from holding up other pods. It knows them by key.
type pacing struct {
	spent      map[string]int
	turn       *contender
	restsUntil time.Time
	// overran has the namespaces that rest longer, and until when.
	overran map[string]time.Time
	// contenders is those that wait, and the one whose turn it is.
	contenders map[string]*contender
	waiting    []*contender
}

type contender struct {
	key, namespace string
	waits          bool
	// had is the work of its turns so far.
	had int
}

func newPacing() pacing {
	return pacing{spent: map[string]int{}, overran: map[string]time.Time{}, contenders: map[string]*contender{}}
}

// allows reports whether a demand may do something that could take so much work. If not, it gets a turn later.
func (p *pacing) allows(d *Demand, work int, now time.Time) bool {
	if p.spent[d.Key]+work <= freeWork {
		return true
	}
	c := p.contenders[d.Key]
	if c == nil {
		c = &contender{key: d.Key, namespace: d.namespace}
		p.contenders[d.Key] = c
	}
	if p.turn == nil && len(p.waiting) == 0 && !now.Before(p.dueOf(c)) {
		p.turn = c
	}
	if p.turn == c && p.spent[d.Key] < turnWork {
		return true
	}
	if !c.waits {
		c.waits, p.waiting = true, append(p.waiting, c)
	}
	return false
}

func (p *pacing) spend(key string, work int) { p.spent[key] += work }

// step returns the demand whose turn begins, or "".
func (p *pacing) step(now time.Time) string {
	if c := p.turn; c != nil {
		p.turn, p.restsUntil = nil, now.Add(time.Duration(p.spent[c.key])*restPerWork)
		if overrun := p.spent[c.key] - turnWork; overrun > 0 {
			p.overran[c.namespace] = now.Add(time.Duration(overrun) * restPerOverrun)
		}
		if c.had += p.spent[c.key]; !c.waits {
			delete(p.contenders, c.key)
		}
	}
	clear(p.spent)
	maps.DeleteFunc(p.overran, func(_ string, until time.Time) bool { return !now.Before(until) })
	due := slices.DeleteFunc(slices.Clone(p.waiting), func(c *contender) bool { return now.Before(p.dueOf(c)) })
	if len(due) == 0 {
		return ""
	}
	// The turn goes to the namespace that has had the least, and in that to the demand that has.
	had := map[string]int{}
	for _, c := range p.waiting {
		had[c.namespace] += c.had
	}
	p.turn = slices.MinFunc(due, func(a, b *contender) int { return cmp.Or(had[a.namespace]-had[b.namespace], a.had-b.had) })
	p.turn.waits, p.waiting = false, slices.DeleteFunc(p.waiting, func(c *contender) bool { return c == p.turn })
	return p.turn.key
}

// dueOf is when a contender may have a turn.
func (p *pacing) dueOf(c *contender) time.Time {
	return alarms.Latest(p.restsUntil, p.overran[c.namespace])
}

// next is when to step again, or the zero time.
func (p *pacing) next(now time.Time) (next time.Time) {
	if p.turn != nil && len(p.waiting) > 0 {
		return now
	}
	for _, c := range p.waiting {
		next = alarms.Earliest(next, alarms.Latest(now, p.dueOf(c)))
	}
	return next
}

// Undecided reports whether Fits has turned a node down for lack of time. Advance says when to ask again. The demand may be nil.
func (r *Registry) Undecided(d *Demand) bool {
	return d != nil && r.pacing.contenders[d.Key] != nil && r.pacing.contenders[d.Key].waits
}

// Failure says, in a sentence, that one of the demand's selectors has failed on a device, or is empty. The demand may be nil.
func (r *Registry) Failure(d *Demand) string { return r.failures[d.key()] }
