package accounting

import (
	"fmt"
	"hash/fnv"
	"time"

	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// headroomEvery is the least time between two reports, which bounds the events of a busy queue.
const headroomEvery = time.Second

// headroomReport gathers the limits whose standing may have changed since the last report.
type headroomReport struct {
	scopes  []*quota.Scope
	touched map[schemas.Limit]int
	last    time.Time
}

func (r *headroomReport) touch(scope *quota.Scope) {
	if at, known := r.touched[scope.Limit]; known {
		r.scopes[at] = scope
		return
	}
	r.touched[scope.Limit] = len(r.scopes)
	r.scopes = append(r.scopes, scope)
}

func (r *headroomReport) reset() { r.scopes, r.touched = nil, map[schemas.Limit]int{} }

func (a *Accountant) reportHeadroom(now time.Time) (events []state.Announcement, next time.Time) {
	report := &a.headroom
	if len(report.scopes) == 0 {
		return nil, time.Time{}
	}
	if due := report.last.Add(headroomEvery); now.Before(due) {
		return nil, due
	}
	for _, scope := range report.scopes {
		digest := fnv.New64a()
		fmt.Fprint(digest, scope.Limit)
		id := fmt.Sprintf("headroom.%x.%d", digest.Sum64(), now.UnixMilli())
		events = append(events, state.Announcement{ID: id, Time: now, Data: a.standing(scope)})
	}
	report.reset()
	report.last = now
	return events, time.Time{}
}

func (a *Accountant) standing(scope *quota.Scope) schemas.HeadroomChanged {
	standing := schemas.HeadroomChanged{
		Limit: scope.Limit, Max: schemas.Resources{}, Used: schemas.Resources{}, Granted: schemas.Resources{}, Headroom: schemas.Resources{},
	}
	for _, meter := range scope.Meters {
		var granted int64
		if l := a.lines[meter]; l != nil {
			for _, t := range l.tiers {
				granted += t.total
			}
		}
		standing.Max[meter.Resource] = meter.Max
		standing.Used[meter.Resource] = meter.Used
		standing.Granted[meter.Resource] = granted
		standing.Headroom[meter.Resource] = max(0, meter.Room()-granted)
	}
	return standing
}
