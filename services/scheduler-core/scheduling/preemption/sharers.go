package preemption

import (
	"cmp"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// takeWithSharers takes a victim and, where the ask lacks the quota that its claims use, the pods that share those.
// Without them the charge would only pass on. If the ask has no right to them all, it takes nobody.
func (q *Search) takeWithSharers(v *Victim) {
	var sharers []*Resident
	for meter := range q.lacks {
		if resources.IsDevice(meter.Resource) && v.Load.Requests.Get(meter.Resource) > v.Pod.OwnRequests().Get(meter.Resource) {
			sharers = slices.DeleteFunc(q.sharers(v.Resident), func(t *Resident) bool { return t.lifted })
			break
		}
	}
	v.sharers, _ = q.candidates(sharers)
	if len(v.sharers) < len(sharers) || slices.ContainsFunc(v.sharers, func(c *Victim) bool { return c.holdsGangUp() || !q.Rights.follows(c, q.lacked) }) {
		v.sharers, v.shielded, q.Protected = nil, true, true
		return
	}
	q.take(v)
	for _, c := range v.sharers {
		c.Cause, c.follows = cmp.Or(c.Cause, v.Cause), true
		q.take(c)
	}
}
