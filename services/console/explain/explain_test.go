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
	e := Facts{Signal: denied(1), Limit: limit, Resource: quota.Applications, Line: &api.Line{Place: 1, Length: 1}}.Explain(noon)
	assert.Contains(t, e.Details[0], "3 applications at a time")
}
