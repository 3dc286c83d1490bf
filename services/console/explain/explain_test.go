package explain

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

func cores(count int64) resources.List { return resources.List{{Name: "cpu", Value: count * 1000}} }

func denied(count int64) *state.Signal {
	return &state.Signal{Ask: schemas.Ask{Requests: cores(count).Map()}, Reason: schemas.ReasonQuotaExceeded}
}

func TestAMarkedPodIsToldWhenItsNodeIsDue(t *testing.T) {
	for want, pool := range map[string]schemas.PoolChanged{
		"due in 4m: pool p usually takes 5m": {BootMedianSeconds: 300},
		"was due 30s ago":                    {BootMedianSeconds: 30},
		"no boot of pool p":                  {},
		"Pool p is in trouble":               {BootMedianSeconds: 300, Condition: schemas.PoolBackedOff},
	} {
		pool.Pool = "p"
		signal := &state.Signal{Reason: schemas.ReasonUnschedulable, Since: noon, Pools: []string{"p"}}
		e := Facts{Signal: signal, Line: &api.Line{Place: 1, Length: 1}, Pools: []*state.PoolStatus{{PoolChanged: pool}}}.Explain(noon.Add(time.Minute))
		assert.Contains(t, e.Details[0], want)
		assert.Equal(t, strings.Contains(want, "due"), !e.Due.IsZero(), want)
	}
}

func TestAPodLargerThanItsLimitIsNotToldToWait(t *testing.T) {
	limit := &state.LimitStatus{Limit: schemas.Limit{Queue: "root.a"}, Standing: state.Standing{Max: cores(2)}}
	e := Facts{Signal: denied(3), Limit: limit, Line: &api.Line{Place: 1, Length: 1}}.Explain(noon)
	assert.Contains(t, e.Summary, "can never run")
	assert.Nil(t, e.Line)
}

func TestAPodShortOfApplicationsIsToldSo(t *testing.T) {
	limit := &state.LimitStatus{Standing: state.Standing{Max: cores(2), MaxApplications: 3}}
	e := Facts{Signal: denied(1), Limit: limit, Object: "lab", Resource: quota.Applications, Line: &api.Line{Place: 1, Length: 1}}.Explain(noon)
	assert.Contains(t, e.Details[0], "3 applications at a time")
	assert.Contains(t, e.Help[0], "in the Queue object lab.")
}

func TestAPodIsToldWhoHoldsAndWhoReservesItsQuota(t *testing.T) {
	shared := schemas.Limit{Queue: "root.org"}
	using := func(name string, count int64) *state.QueueStatus {
		return &state.QueueStatus{Name: name, Standing: state.Standing{Share: state.Share{Used: cores(count)}}}
	}
	e := Facts{
		Signal: denied(2), Line: &api.Line{Place: 1, Length: 1},
		Limit:    &state.LimitStatus{Limit: shared, Standing: state.Standing{Max: cores(8), Share: state.Share{Used: cores(7)}}},
		Children: []*state.QueueStatus{using("root.org.a", 2), using("root.org.b", 5), using("root.org.idle", 0)},
		Reservations: []api.Reservation{{Pod: schemas.Pod{Namespace: "ml", Name: "large", UID: "large"}, Reservation: state.Reservation{
			Since: noon.Add(-time.Minute), Until: noon.Add(time.Hour), Quota: []state.ReservedQuota{{Limit: shared, Resource: "cpu", Amount: 8000}},
		}}},
	}.Explain(noon)
	assert.Contains(t, e.Details, "Of that, root.org.b has 5 cpu, and root.org.a has 2 cpu.")
	assert.Contains(t, e.Details, "The pod ml/large was first in line, and for 60s has reserved 8 cpu of the quota of queue root.org. That is kept for it as it frees up.")
}

func TestAPodIsToldWhenItsGuaranteeReclaims(t *testing.T) {
	explained := func(limit string, wanted int64, waited time.Duration) string {
		signal := denied(wanted)
		signal.Created = noon
		return strings.Join(Facts{
			Signal: signal, Line: &api.Line{Place: 1, Length: 1},
			Limit:     &state.LimitStatus{Limit: schemas.Limit{Queue: limit}, Standing: state.Standing{Max: cores(8), Share: state.Share{Used: cores(8)}}},
			Guarantee: &Guarantee{Queue: &state.QueueStatus{Name: "root.org.a", Guaranteed: cores(4)}, Delay: 30 * time.Second},
		}.Explain(noon.Add(waited)).Details, " ")
	}
	assert.Contains(t, explained("root.org", 4, 10*time.Second), "guarantee of queue root.org.a (4 cpu). In 20s it reclaims")
	assert.Contains(t, explained("root.org", 4, time.Minute), "reclaims that as soon as")
	assert.NotContains(t, explained("root.org", 5, 0), "guarantee")
	assert.NotContains(t, explained("root.org.a", 4, 0), "guarantee")
}

func TestABrokenGangSaysWhatItKeepsAndWhenItStops(t *testing.T) {
	now := time.Unix(1e9, 0)
	gang := &api.Gang{Name: "train", Phase: schemas.GangBroken, Since: now, Size: 3, Members: 2, Running: 2, Kept: cores(2), Domain: "rack=7", StopsAt: now.Add(time.Hour)}
	assert.Equal(t, []string{
		"The gang train has been Broken for 0s. Its minimum is 3, and it has 2 members: 2 running, 0 waiting.",
		"It keeps 2 cpu of quota for members that have no node yet.", "Its nodes are in rack=7.", "Unless it is whole again, its members are stopped in 60m.",
	}, Gang(gang, now))
}

func TestAGistHasWhatTellsOneWaitFromAnother(t *testing.T) {
	limit := func(standing state.Standing) *state.LimitStatus {
		return &state.LimitStatus{Limit: schemas.Limit{Queue: "root.a"}, Standing: standing}
	}
	marked := &state.Signal{Reason: schemas.ReasonUnschedulable, Since: noon, Message: "No node has room. A new one would."}
	pool := func(pool schemas.PoolChanged) []*state.PoolStatus { return []*state.PoolStatus{{PoolChanged: pool}} }
	for want, facts := range map[string]Facts{
		"It can never run: queue root.a allows 2 cpu in all.": {Signal: denied(3), Limit: limit(state.Standing{Max: cores(2)})},
		"Queue root.a is at its limit of 1 application; ada holds it.": {
			Signal: denied(1), Resource: quota.Applications, Limit: limit(state.Standing{MaxApplications: 1, Users: 1, Holders: []state.Holder{{User: "ada"}}}),
		},
		"Queue root.a has 0 of 2 cpu left. It reserves what frees up.": {
			Signal: denied(2), Attempt: &state.Attempt{Reserves: new(state.Reservation)}, Limit: limit(state.Standing{Max: cores(2), Share: state.Share{Used: cores(3)}}),
		},
		"A node of pool p is due in 5m.":            {Signal: marked, Pools: pool(schemas.PoolChanged{Pool: "p", BootMedianSeconds: 300})},
		"Pool p is in trouble (Stuck). It is late.": {Signal: marked, Pools: pool(schemas.PoolChanged{Pool: "p", Condition: schemas.PoolStuck, Message: "It is late."})},
		"No node has room.":                         {Signal: marked},
	} {
		assert.Equal(t, want, facts.Gist(noon))
	}
}
