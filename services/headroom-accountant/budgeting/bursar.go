// Package budgeting keeps the sums of usage that scheduling rests on: what each budget has spent, and who used how much lately.
//
// It starts from the ledger and goes on by the timekeeper's cuts, so the figures still grow while the ledger is away.
// It is pure: records, cuts and what was read go in, and what to store and to tell comes out.
package budgeting

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/budgets"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Reads lists the kinds of record that a Bursar needs.
var Reads = []state.Kind{state.KindSpending, state.KindRecentUse}

// Effects is what a step wants done.
type Effects struct {
	Records []state.Record
	// Reached is to be announced before Spending is stored, or a successor would take it for told.
	Reached []schemas.BudgetReached
	// Spending is nil unless what is stored is out of date. It comes again with each cut until it is not.
	Spending *cluster.Spending
}

// Bursar has the figures for the configuration in force.
type Bursar struct {
	// figures is nil until the first cut, and holds until expires, unless that is zero.
	figures *Figures
	expires time.Time
	// unread is true until the ledger has been read for these figures, and unseen from a cut until the next Step.
	unread, unseen bool
	// now is the end of the last cut, and began when the ledger did, as last seen.
	now, began time.Time

	stored *cluster.Spending
	told   map[string]levels
	// pages is the recent use that stands on STATE, and published when that was written.
	pages     map[string]*state.RecentUse
	published time.Time
}

// New returns one that has seen nothing.
func New() *Bursar { return &Bursar{pages: map[string]*state.RecentUse{}} }

// Apply takes in a record, and ignores kinds that are not in Reads.
func (b *Bursar) Apply(record state.Record) {
	switch record.Kind {
	case state.KindSpending:
		b.stored = state.ValueOf[cluster.Spending](record)
		b.raiseToStored()
	case state.KindRecentUse:
		state.Mirror(b.pages, record)
	}
}

func (b *Bursar) raiseToStored() {
	for i := 0; b.stored != nil && b.figures != nil && i < len(b.stored.Budgets); i++ {
		if own := b.figures.sums.Seconds[scopeOfStored(&b.stored.Budgets[i])]; own != nil {
			spent(own).raise(b.stored.Budgets[i].Seconds)
		}
	}
}

// Add takes in a cut, under the settings in force.
func (b *Bursar) Add(settings *config.Settings, period ledger.Period, table *ledger.Table) {
	// The time between two cuts that do not touch is only in the ledger.
	apart := !period.Start.Equal(b.now)
	if old := b.figures; apart || old.settings != settings || !b.expires.IsZero() && !period.Start.Before(b.expires) {
		b.figures, b.expires = newFigures(settings, period.Start), budgets.NextChange(settings, period.Start)
		b.unread = old == nil || !b.figures.raise(old) || apart || b.unread
		b.raiseToStored()
		for _, page := range b.pages {
			if old == nil && b.figures.recent.halfLife > 0 {
				b.figures.recent.adopt(page)
			}
		}
	}
	b.figures.Add(period, table)
	b.now, b.unseen = period.End, true
}

// NoteLedger takes in when the ledger began. If that is earlier than it was, a backup has been restored, which must be read.
func (b *Bursar) NoteLedger(began time.Time) {
	b.unread, b.began = b.unread || began.Before(b.began), began
}

// ToRead returns empty figures to be filled from the ledger and then given to Read, or nil if there is no need.
func (b *Bursar) ToRead() *Figures {
	if !b.unread || b.figures.Query().IsEmpty() {
		return nil
	}
	return newFigures(b.figures.settings, b.figures.at)
}

// Read takes in figures from ToRead, with the cuts since. They are asked for again if its own were begun afresh meanwhile.
func (b *Bursar) Read(read *Figures) {
	b.unread, b.unseen = !b.figures.raise(read) || !read.at.Equal(b.figures.at), true
	b.published = time.Time{}
}

// Step returns what follows from the cuts since the last.
func (b *Bursar) Step() (effects Effects) {
	if !b.unseen {
		return effects
	}
	b.unseen = false
	effects.Reached, effects.Spending = b.review()
	if recent := &b.figures.recent; b.now.Sub(b.published).Abs() >= recent.step() {
		b.published = b.now
		effects.Records = b.replacePages(recent.pages())
	}
	return effects
}

func (b *Bursar) replacePages(pages map[string]*state.RecentUse) (records []state.Record) {
	for _, key := range slices.Sorted(maps.Keys(b.pages)) {
		if pages[key] == nil {
			records = append(records, state.Record{Kind: state.KindRecentUse, Key: key})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(pages)) {
		records = append(records, state.Record{Kind: state.KindRecentUse, Key: key, Value: pages[key]})
	}
	b.pages = pages
	return records
}

// Ratios returns how much is used of each resource of each budget that has hours: for one per user, by the user who has used most.
func (b *Bursar) Ratios() map[string]map[string]float64 {
	ratios := map[string]map[string]float64{}
	for _, a := range b.figures.allowances {
		if a.hours() == 0 {
			continue
		}
		if ratios[a.budget.Name] == nil {
			ratios[a.budget.Name] = map[string]float64{}
		}
		most := 0.0
		for _, seconds := range b.figures.sums.Seconds[a.Scope] {
			most = max(most, seconds)
		}
		ratios[a.budget.Name][a.Resource] = most / time.Hour.Seconds() / a.hours()
	}
	return ratios
}
