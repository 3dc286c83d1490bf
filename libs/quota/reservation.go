package quota

import (
	"iter"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Reservation is the right of one unit of work to what frees up, ahead of the asks behind it.
// The unit may be several pods: the reservation has one turn, and amounts that are their sums.
type Reservation struct {
	Turn  Turn
	Since time.Time
}

type reserved struct {
	by     *Reservation
	amount int64
}

// Stops reports whether what is reserved is kept from an ask. It is not from a higher priority, from an older
// application in the same line, from a queue under its guarantee if the reservation's is not, or from a placeholder.
// Nor is it from an earlier reservation, whatever their priorities, so that no two wait for each other.
func (r *Reservation) Stops(ask Ask) bool {
	if own := ask.Reservation; ask.Placeholder || own == r || own != nil && own.precedes(r) {
		return false
	}
	m := meet(ask.Turn, &r.Turn)
	if sign := m.queue.compareRanks(m.a, m.b); sign != 0 {
		return sign > 0
	}
	if m.underA == nil || m.underB == nil {
		return !ask.Turn.Since.Before(r.Turn.Since)
	}
	return !m.underA.isOwed(ask.Requests) || m.underB.isOwed(r.Turn.Pod.Charges())
}

// isOwed reports whether the queue runs less than its guarantee of any of these resources.
func (q *Queue) isOwed(requests resources.List) bool {
	return slices.ContainsFunc(requests, func(wanted resources.Amount) bool {
		return q.staying.Get(wanted.Name) < q.Settings.Guaranteed.Get(wanted.Name)
	})
}

func (r *Reservation) precedes(other *Reservation) bool {
	if r.Since.Equal(other.Since) {
		return r.Turn.Pod.UID < other.Turn.Pod.UID
	}
	return r.Since.Before(other.Since)
}

// Reserve keeps an amount for a reservation, whether or not it is free yet.
func (m *Meter) Reserve(r *Reservation, amount int64) {
	m.reserved = append(m.reserved, reserved{r, amount})
}

// Unreserve undoes Reserve.
func (m *Meter) Unreserve(r *Reservation) {
	m.reserved = slices.DeleteFunc(m.reserved, func(kept reserved) bool { return kept.by == r })
}

// ReservedFrom yields the reservations that keep some of the meter from an ask, with their amounts.
func (m *Meter) ReservedFrom(ask Ask) iter.Seq2[*Reservation, int64] {
	return func(yield func(*Reservation, int64) bool) {
		for _, kept := range m.reserved {
			if !ask.Granted && kept.by.Stops(ask) && !yield(kept.by, kept.amount) {
				return
			}
		}
	}
}
