package reporting

import (
	"fmt"
	"hash/fnv"
	"time"

	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/accounting"
)

// headroomEvery is the least time between two reports, which bounds the events of a busy queue.
const headroomEvery = time.Second

// headroomReport gathers the limits whose standing may have changed since the last report.
type headroomReport struct {
	scopes  []*quota.Scope
	indexes map[schemas.Limit]int
	last    time.Time
}

// LimitChanged implements accounting.Observer.
func (r *headroomReport) LimitChanged(scope *quota.Scope) {
	if at, known := r.indexes[scope.Limit]; known {
		r.scopes[at] = scope
		return
	}
	r.indexes[scope.Limit] = len(r.scopes)
	r.scopes = append(r.scopes, scope)
}

func (r *headroomReport) forgetHeadroom() { r.scopes, r.indexes = nil, map[schemas.Limit]int{} }

func (r *headroomReport) announceHeadroom(now time.Time, accountant *accounting.Accountant) (events []state.Announcement, next time.Time) {
	if len(r.scopes) == 0 {
		return nil, time.Time{}
	}
	if due := r.last.Add(headroomEvery); now.Before(due) {
		return nil, due
	}
	for _, scope := range r.scopes {
		digest := fnv.New64a()
		fmt.Fprint(digest, scope.Limit)
		id := fmt.Sprintf("headroom.%x.%d", digest.Sum64(), now.UnixMilli())
		events = append(events, state.Announcement{ID: id, Time: now, Data: standingOf(scope, accountant)})
	}
	r.forgetHeadroom()
	r.last = now
	return events, time.Time{}
}

func standingOf(scope *quota.Scope, accountant *accounting.Accountant) schemas.HeadroomChanged {
	standing := schemas.HeadroomChanged{
		Limit: scope.Limit, Max: schemas.Resources{}, Used: schemas.Resources{}, Granted: schemas.Resources{}, Headroom: schemas.Resources{},
	}
	limited, meters := make(resources.List, len(scope.Meters)), make(map[string]*quota.Meter, len(scope.Meters))
	for i, meter := range scope.Meters {
		limited[i].Name, meters[meter.Resource] = meter.Resource, meter
	}
	kept := abridged(limited, func(name string) bool { return meters[name].Used+accountant.Granted(meters[name]) > 0 })
	standing.Omitted = len(limited) - len(kept)
	for _, amount := range kept {
		meter := meters[amount.Name]
		granted := accountant.Granted(meter)
		of := func(value int64) resources.Amount { return resources.Amount{Name: meter.Resource, Value: value} }
		standing.Max[meter.Resource] = of(meter.Max).RoundedDown()
		standing.Used[meter.Resource] = of(meter.Used).RoundedUp()
		standing.Granted[meter.Resource] = of(granted).RoundedUp()
		standing.Headroom[meter.Resource] = of(max(0, meter.Room()-granted)).RoundedDown()
	}
	return standing
}
