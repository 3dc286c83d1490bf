package preemption

import "slices"

// Gang is a gang that has nodes. One that falls below its minimum is of no use, so whoever takes a member
// that it cannot spare takes them all.
type Gang struct {
	// Residents is its members and its vacancies.
	Residents []*Resident
	// Spare is how many members it could lose, and SpareOf the same for each role that it needs.
	Spare   int
	SpareOf map[string]int
}

// holdsGangUp reports whether the victim's gang would fall below its minimum without it, and without those already taken.
func (v *Victim) holdsGangUp() bool {
	if !v.countsInGang() {
		return false
	}
	spare, inRole := v.Owner.Gang().SpareOf[v.Pod.Member.Role]
	return v.Owner.Gang().Spare <= 0 || inRole && spare <= 0
}

func (v *Victim) countsInGang() bool { return v.Pod.Member != nil && v.Stays() }

// countInGang moves its gang's spares.
func (v *Victim) countInGang(delta int) {
	if !v.countsInGang() {
		return
	}
	call := v.Owner.Gang()
	call.Spare += delta
	if _, inRole := call.SpareOf[v.Pod.Member.Role]; inRole {
		call.SpareOf[v.Pod.Member.Role] += delta
	}
}

// takeWhole takes the rest of a victim's gang after it. If the ask has no right to one of them, it
// puts them all back and reports false.
func (q *Search) takeWhole(v *Victim) bool {
	n, from := v.Owner.Gang(), len(q.taken)
	q.take(v)
	rest := slices.DeleteFunc(slices.Clone(n.Residents), func(t *Resident) bool { return t.lifted || !t.Stays() })
	companions, _ := q.candidates(rest)
	whole := len(companions) == len(rest)
	for _, c := range companions {
		if whole = whole && q.Rights.follows(c, q.lacked); whole {
			c.Cause = v.Cause
			q.take(c)
		}
	}
	if !whole {
		for len(q.taken) > from {
			q.putBack(q.taken[len(q.taken)-1])
		}
		q.Protected, q.spared = true, append(q.spared, n)
		return false
	}
	for _, taken := range q.taken {
		taken.Whole = taken.Whole || taken.Owner.Gang() == n
	}
	return true
}
