package timekeeping

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// tally adds up stints over time. It keeps the rate of each figure, in whole numbers so that it returns to zero,
// and enters rate times duration when a rate changes or a cut is made. So a cut costs a step for each row, not each pod.
type tally struct {
	// from is the start of the cut that is being made, and now how far it has got.
	from, now  time.Time
	rows       map[ledger.Key]*row
	guarantees guarantees

	// These go into that cut.
	table       *ledger.Table
	gaps        []ledger.Gap
	runs        map[string]*ledger.Run
	opening     *Opening
	podsVersion string

	cuts []Cut
}

type row struct {
	key   ledger.Key
	rates []rate
	// entered is how far the rates are in the table.
	entered time.Time
}

type rate struct {
	ledger.Column
	value int64
	// A rate of Guaranteed has a guarantee, and that guarantee's coveredFor as of the row's entered.
	guarantee *guarantee
	mark      float64
}

func newTally(at time.Time) *tally {
	return &tally{from: at, now: at, rows: map[ledger.Key]*row{}, guarantees: guarantees{}, table: &ledger.Table{}, runs: map[string]*ledger.Run{}}
}

// play goes through a window that starts now.
func (t *tally) play(w *window) {
	slices.SortStableFunc(w.changes, func(a, b change) int { return a.at.Compare(b.at) })
	t.gaps = append(t.gaps, w.gaps()...)
	t.playUntil(w.End, w.changes)
}

// playUntil is given changes in order, and returns those that come later.
func (t *tally) playUntil(end time.Time, changes []change) (later []change) {
	for ; len(changes) > 0 && !changes[0].at.After(end); changes = changes[1:] {
		t.advance(changes[0].at)
		t.apply(changes[0])
	}
	t.advance(end)
	return changes
}

func (t *tally) advance(to time.Time) {
	for end := quarterAfter(t.from); end.Before(to); end = quarterAfter(t.from) {
		t.now = end
		t.cut()
	}
	t.now = to
}

func quarterAfter(at time.Time) time.Time { return at.Truncate(ledger.Quarter).Add(ledger.Quarter) }

func (t *tally) apply(c change) {
	// What an earlier quarter has is left as it is, so that no stored figure is negative.
	late := min(c.late, t.now.Sub(t.from.Truncate(ledger.Quarter))).Seconds()
	t.amend(c.from, -late)
	t.count(c.from, -1)
	t.count(c.to, 1)
	t.amend(c.to, late)
	if c.to != nil && c.to.kept {
		t.runs[c.id] = &c.to.Run
	} else if c.from != nil && c.from.kept {
		t.runs[c.id] = nil
	}
	if c.starts {
		t.table.Row(c.to.Key).Add(ledger.Column{Measure: ledger.Starts}, 1)
	}
	if c.lost >= 0 {
		entry := t.table.Row(c.from.Key)
		entry.Add(ledger.Column{Measure: ledger.Preemptions}, 1)
		for _, amount := range c.from.Amounts {
			entry.Add(ledger.Column{Measure: ledger.Lost, Name: amount.Name}, amount.Count()*c.lost.Seconds())
		}
	}
}

// count adds a stint to the rates, or takes it off.
func (t *tally) count(s *stint, sign int64) {
	if s == nil {
		return
	}
	t.edit(s.Key, func(r *row) {
		r.take(s, sign)
		for _, amount := range s.Amounts {
			if g := t.guarantees.use(s.guarantor, amount.Name, sign*amount.Value, t.now); g != nil {
				r.add(rate{ledger.Column{Measure: ledger.Guaranteed, Name: amount.Name}, sign * amount.Value, g, g.coveredFor(t.now)})
			}
		}
	})
	if s.host != nil {
		t.edit(s.host.Key, func(r *row) { r.take(s.ofHost(), -sign) })
	}
}

// amend enters so many more seconds of a stint that is among the rates.
func (t *tally) amend(s *stint, seconds float64) {
	if s == nil || seconds == 0 {
		return
	}
	enter := func(key ledger.Key, s *stint, sign int64) {
		var alone row
		alone.take(s, sign)
		for _, each := range alone.rates {
			t.table.Row(key).Add(each.Column, float64(each.value)/unitOf(each.Column)*seconds)
		}
	}
	if enter(s.Key, s, 1); s.host != nil {
		enter(s.host.Key, s.ofHost(), -1)
	}
	for _, amount := range s.Amounts {
		if g := t.guarantees.find(s.guarantor, amount.Name); g != nil {
			t.table.Row(s.Key).Add(ledger.Column{Measure: ledger.Guaranteed, Name: amount.Name}, amount.Count()*g.fraction()*seconds)
		}
	}
}

func (t *tally) edit(key ledger.Key, change func(*row)) {
	r := t.rows[key]
	if r == nil {
		r = &row{key: key, entered: t.now}
		t.rows[key] = r
	}
	t.enter(r)
	if change(r); len(r.rates) == 0 {
		delete(t.rows, key)
	}
}

// take adds all of a stint's rates but those of Guaranteed.
func (r *row) take(s *stint, sign int64) {
	if s.waiting {
		r.add(rate{Column: ledger.Column{Measure: ledger.Waiting}, value: sign})
	}
	r.add(rate{Column: ledger.Column{Measure: ledger.NodeTime, Name: s.InstanceType}, value: sign * s.Share})
	for _, amount := range s.Amounts {
		r.add(rate{Column: ledger.Column{Measure: ledger.Used, Name: amount.Name}, value: sign * amount.Value})
		if s.idle {
			r.add(rate{Column: ledger.Column{Measure: ledger.Idle, Name: amount.Name}, value: sign * amount.Value})
		}
	}
	measured, idle := gaugedParts(s.Amounts, s.use)
	for at, amount := range measured {
		r.add(rate{Column: ledger.Column{Measure: ledger.GPUMeasured, Name: amount.Name}, value: sign * amount.Value})
		r.add(rate{Column: ledger.Column{Measure: ledger.GPUIdle, Name: amount.Name}, value: sign * idle[at].Value})
	}
}

func (r *row) add(more rate) {
	at := slices.IndexFunc(r.rates, func(has rate) bool { return has.Column == more.Column && has.guarantee == more.guarantee })
	switch {
	case more.value == 0:
	case at < 0:
		r.rates = append(r.rates, more)
	case r.rates[at].value == -more.value:
		r.rates = slices.Delete(r.rates, at, at+1)
	default:
		r.rates[at].value += more.value
	}
}

// enter brings a row's figures up to now.
func (t *tally) enter(r *row) {
	elapsed := t.now.Sub(r.entered).Seconds()
	if r.entered = t.now; elapsed == 0 {
		return
	}
	entry := t.table.Row(r.key)
	for at := range r.rates {
		each, seconds := &r.rates[at], elapsed
		if each.guarantee != nil {
			covered := each.guarantee.coveredFor(t.now)
			seconds, each.mark = covered-each.mark, covered
		}
		entry.Add(each.Column, float64(each.value)/unitOf(each.Column)*seconds)
	}
}

func unitOf(column ledger.Column) float64 {
	if column.Measure == ledger.NodeTime {
		return ledger.WholeNode
	}
	return float64(resources.Unit(column.Name))
}

// cut ends the entry that is being made, unless no time has passed in it.
func (t *tally) cut() {
	if !t.now.After(t.from) {
		return
	}
	for _, r := range slices.SortedFunc(maps.Values(t.rows), byKey) {
		t.enter(r)
	}
	t.cuts = append(t.cuts, Cut{Period: ledger.Period{Start: t.from, End: t.now}, Table: t.table, Gaps: t.gaps, Runs: t.runs, PodsVersion: t.podsVersion, Opening: t.opening})
	t.from, t.table, t.gaps, t.runs, t.opening = t.now, &ledger.Table{}, nil, map[string]*ledger.Run{}, nil
}

func byKey(x, y *row) int {
	a, b := &x.key, &y.key
	if order := cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.User, b.User)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Model, b.Model))
}
