// Package reporting tells people how the limits stand: the status of each queue and limit, changes of
// headroom, and samples of usage. It observes an accountant, and no decision rests on it.
//
// It is pure: records and the time go in, records and events come out.
package reporting

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/accounting"
)

// Reads lists the kinds of record that a Reporter needs.
var Reads = []state.Kind{
	state.KindQueue, state.KindLimit, state.KindNode, state.KindAutoscalerStatus, state.KindLessons,
	state.KindNodePool, state.KindMachineDeployment, state.KindMachineSet, state.KindOpenShiftMachineSet,
}

// Effects is what a step wants published.
type Effects struct {
	Records       []state.Record
	Announcements []state.Announcement
	// Next is when to step again though nothing arrives, or the zero time.
	Next time.Time
}

// Reporter is all that is kept for people to read. It is the accountant's Observer.
type Reporter struct {
	accountant *accounting.Accountant
	policy     *quota.Policy

	census
	headroomReport
	statuses statusReport
	sampler  sampler
}

// New returns a reporter that observes an accountant, which must not have taken a step yet.
func New(accountant *accounting.Accountant) *Reporter {
	r := &Reporter{
		accountant: accountant, policy: accountant.Policy(), census: newCensus(),
		statuses: statusReport{published: map[schemas.Limit]any{}},
		sampler:  sampler{catalog: pools.New(), nodes: map[string]machine{}},
	}
	accountant.Observe(r)
	return r
}

// Apply takes in a record, and ignores kinds that are not in Reads.
func (r *Reporter) Apply(record state.Record) {
	switch status := record.Value.(type) {
	case *state.QueueStatus:
		r.adopt(schemas.Limit{Queue: status.Name}, status)
	case *state.LimitStatus:
		r.adopt(status.Limit, status)
	default:
		if slices.Contains(Reads, record.Kind) {
			r.sampler.apply(record)
		}
	}
}

// Recounting empties the census, and has every status looked at again.
func (r *Reporter) Recounting() {
	r.forgetHeadroom()
	r.census = newCensus()
	r.restartStatuses()
	r.sampler.configure(r.policy.Config.Settings)
}

// Follow follows the accountant's. It forgets the limits that came and went, of which the leader has told.
func (r *Reporter) Follow(now time.Time) {
	if r.policy.Books == nil {
		return
	}
	r.sampler.catalog.Advance(now)
	maps.DeleteFunc(r.touched, func(limit schemas.Limit, _ struct{}) bool {
		return r.shareOf(limit) == nil && (limit != schemas.Limit{Queue: limit.Queue} || !r.statuses.configured[limit.Queue])
	})
	scopes := r.scopes
	r.forgetHeadroom()
	for _, scope := range scopes {
		if r.shareOf(scope.Limit) != nil {
			r.LimitChanged(scope)
		}
	}
}

// Step follows the accountant's. It returns what has changed and is due.
func (r *Reporter) Step(now time.Time) Effects {
	if r.policy.Books == nil {
		return Effects{}
	}
	changes, changesDue := r.announceHeadroom(now, r.accountant)
	samples, sampleDue := r.sampler.step(now, r.activeUsers())
	statuses, statusesDue := r.publishStatuses(now)
	return Effects{Records: statuses, Announcements: append(changes, samples...), Next: alarms.Earliest(changesDue, sampleDue, statusesDue)}
}
