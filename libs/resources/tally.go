package resources

import "slices"

// Tally is a running total, changed in place. The zero value is empty.
type Tally struct{ amounts List }

// Add counts a list in.
func (t *Tally) Add(list List) { t.amounts = t.amounts.accumulate(list, 1) }

// Subtract counts a list out.
func (t *Tally) Subtract(list List) { t.amounts = t.amounts.accumulate(list, -1) }

// Get returns the total of a resource.
func (t *Tally) Get(name string) int64 { return t.amounts.Get(name) }

// View returns the totals without copying them. It is valid until the next change.
func (t *Tally) View() List { return t.amounts }

// Clone returns an independent tally with the same totals.
func (t *Tally) Clone() Tally { return Tally{slices.Clone(t.amounts)} }
