package resources

import (
	"maps"
	"math/big"
	"slices"
)

// maxIdleNames is the length past which a tally forgets the totals that are back at zero.
// Users choose the names, so there is no end to them.
const maxIdleNames = 64

// Tally is a running total, changed in place. The zero value is empty.
// It shows no total beyond MaxValue, but keeps count there, so that Subtract always undoes Add.
type Tally struct {
	amounts List
	// beyond has the true totals of the amounts that stand at a bound. Its values are never changed.
	beyond map[string]*big.Int
}

// Add counts a list in.
func (t *Tally) Add(list List) { t.count(list, 1) }

// Subtract counts a list out.
func (t *Tally) Subtract(list List) { t.count(list, -1) }

func (t *Tally) count(list List, sign int64) {
	t.amounts = t.amounts.accumulate(list, sign, t.sum)
	isZero := func(a Amount) bool { return a.Value == 0 }
	if len(t.amounts) > maxIdleNames && slices.ContainsFunc(list, func(a Amount) bool { return t.Get(a.Name) == 0 }) {
		t.amounts = slices.DeleteFunc(t.amounts, isZero)
	}
}

func (t *Tally) sum(total Amount, delta int64) int64 {
	exact := t.beyond[total.Name]
	if exact == nil {
		if sum := total.Value + delta; sum == bounded(sum) {
			return sum
		}
		exact = big.NewInt(total.Value)
	}
	exact = new(big.Int).Add(exact, big.NewInt(delta))
	if exact.CmpAbs(big.NewInt(MaxValue)) <= 0 {
		delete(t.beyond, total.Name)
		return exact.Int64()
	}
	if t.beyond == nil {
		t.beyond = map[string]*big.Int{}
	}
	t.beyond[total.Name] = exact
	return int64(exact.Sign()) * MaxValue
}

// Get returns the total of a resource.
func (t *Tally) Get(name string) int64 { return t.amounts.Get(name) }

// View returns the totals without copying them. It is valid until the next change.
func (t *Tally) View() List { return t.amounts }

// Clone returns an independent tally with the same totals.
func (t *Tally) Clone() Tally { return Tally{slices.Clone(t.amounts), maps.Clone(t.beyond)} }
