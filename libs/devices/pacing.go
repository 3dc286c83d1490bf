package devices

import (
	"slices"
	"time"
)

// Work is counted in about microseconds. In each step a demand has freeWork for selectors that are new to a device, and
// for backtracking. Those that need more take turns, one to a step, and each turn is followed by a rest several times as long.
const (
	freeWork, turnWork = 1000, 10_000
	restPerWork        = 4 * time.Microsecond
)

// pacing keeps costly demands from holding up other pods. It knows them by key.
type pacing struct {
	spent      map[string]int
	turn       string
	restsUntil time.Time
	waiting    []string
}

// allows reports whether a demand may do something that could take so much work. If not, it gets a turn later.
func (p *pacing) allows(key string, work int, now time.Time) bool {
	if p.spent[key]+work <= freeWork {
		return true
	}
	if p.turn == "" && len(p.waiting) == 0 && !now.Before(p.restsUntil) {
		p.turn = key
	}
	if p.turn == key && p.spent[key] < turnWork {
		return true
	}
	if !slices.Contains(p.waiting, key) {
		p.waiting = append(p.waiting, key)
	}
	return false
}

func (p *pacing) spend(key string, work int) { p.spent[key] += work }

// step returns the demand whose turn begins, or "".
func (p *pacing) step(now time.Time) string {
	if p.turn != "" {
		p.turn, p.restsUntil = "", now.Add(time.Duration(p.spent[p.turn])*restPerWork)
	}
	if clear(p.spent); len(p.waiting) > 0 && !now.Before(p.restsUntil) {
		p.turn, p.waiting = p.waiting[0], p.waiting[1:]
	}
	return p.turn
}

// next is when to step again, or the zero time.
func (p *pacing) next(now time.Time) time.Time {
	switch {
	case len(p.waiting) == 0:
		return time.Time{}
	case p.turn != "" || p.restsUntil.Before(now):
		return now
	default:
		return p.restsUntil
	}
}

// Undecided reports whether Fits has turned a node down for lack of time. Advance says when to ask again. The demand may be nil.
func (r *Registry) Undecided(d *Demand) bool {
	return d != nil && slices.Contains(r.pacing.waiting, d.Key)
}

// Failure says, in a sentence, that one of the demand's selectors has failed on a device, or is empty. The demand may be nil.
func (r *Registry) Failure(d *Demand) string { return r.failures[d.key()] }
