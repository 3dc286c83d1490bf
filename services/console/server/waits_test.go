package server

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/budgets"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

func recordsWith(settings string, others ...state.Record) *records {
	r := newRecords()
	r.apply(state.Record{Kind: state.KindConfig, Key: state.Only, Value: &state.Config{Version: "now", Settings: []byte(settings)}})
	for _, record := range others {
		r.apply(record)
	}
	return r
}

func TestNeverIsNotSaidOfWhatPasses(t *testing.T) {
	size := func(cpu, gpus int64) resources.List {
		return resources.FromMap(map[string]int64{"cpu": cpu * 1000, "nvidia.com/gpu": gpus})
	}
	node := func(node cluster.Node) state.Record {
		return state.Record{Kind: state.KindNode, Key: "n", Value: &node}
	}
	grant := func(never bool, config string) state.Record {
		return state.Record{Kind: state.KindGrant, Key: "a", Value: &state.Grant{Decision: state.Denied, Never: never, Config: config}}
	}
	blocked := func(never bool, message string) state.Record {
		return state.Record{Kind: state.KindAttempt, Key: "a", Value: &state.Attempt{Outcome: state.Blocked, Never: never, Message: message}}
	}
	const fixed = "signal: {enabled: false}"
	pressed := []corev1.Taint{{Key: corev1.TaintNodeDiskPressure}}
	for name, test := range map[string]struct {
		reason            schemas.Reason
		message, settings string
		record            state.Record
		never             bool
	}{
		"larger than its limit":        {schemas.ReasonQuotaExceeded, "", "", grant(true, "now"), true},
		"larger than an earlier limit": {schemas.ReasonQuotaExceeded, "", "", grant(true, "before"), false},
		"a full limit":                 {schemas.ReasonQuotaExceeded, "", "", grant(false, "now"), false},
		"no queue":                     {schemas.ReasonBlocked, "no rule", "", blocked(true, "no rule"), true},
		"a missing claim":              {schemas.ReasonBlocked, "no claim", "", blocked(false, "no claim"), false},
		"a condition that lags":        {schemas.ReasonBlocked, "no claim", "", blocked(true, "no rule"), false},
		"no pool":                      {schemas.ReasonNoMatchingPool, "", "", node(cluster.Node{Allocatable: size(8, 1)}), true},
		"a small node is cordoned":     {schemas.ReasonNoMatchingPool, "", "", node(cluster.Node{Allocatable: size(2, 1), Cordoned: true}), true},
		"one with no GPU is cordoned":  {schemas.ReasonNoMatchingPool, "", "", node(cluster.Node{Allocatable: cores(8), Cordoned: true}), true},
		"its node is cordoned":         {schemas.ReasonNoMatchingPool, "", "", node(cluster.Node{Allocatable: size(8, 1), Cordoned: true}), false},
		"its node is short of disk":    {schemas.ReasonNoMatchingPool, "", "", node(cluster.Node{Allocatable: size(8, 1), Taints: pressed}), false},
		"its node boots":               {schemas.ReasonNoMatchingPool, "", "", node(cluster.Node{Allocatable: cores(8), NotReady: true}), false},
		"its device plugin restarts":   {schemas.ReasonNoMatchingPool, "", "", node(cluster.Node{Allocatable: size(8, 0)}), false},
		"too large for a fixed size":   {schemas.ReasonAutoscalingDisabled, state.NoNodeCouldHold, fixed, node(cluster.Node{Allocatable: size(2, 1)}), true},
		"a fixed size that is full":    {schemas.ReasonAutoscalingDisabled, "No room.", fixed, node(cluster.Node{Allocatable: size(8, 1)}), false},
		"a fixed size being mended":    {schemas.ReasonAutoscalingDisabled, state.NoNodeCouldHold, fixed, node(cluster.Node{Allocatable: size(8, 1), NotReady: true}), false},
		"others may ask for nodes":     {schemas.ReasonAutoscalingDisabled, state.NoNodeCouldHold, "", node(cluster.Node{Allocatable: size(2, 1)}), false},
	} {
		signal := &state.Signal{Ask: schemas.Ask{Pod: schemas.Pod{UID: "a"}, Requests: size(4, 1).Map()}, Reason: test.reason, Message: test.message}
		wait := recordsWith(test.settings, test.record).waitOf(signal, noon)
		assert.Equal(t, test.never, wait.Never, name)
		assert.Equal(t, test.never && test.message != "", wait.Message != "", name)
	}
}

func TestAWaitNamesNobodyElse(t *testing.T) {
	limit := schemas.Limit{Queue: "root.a"}
	r := recordsWith("", state.Record{Kind: state.KindQueue, Key: state.QueueKey("root.a"), Value: &state.QueueStatus{
		Name: "root.a", Standing: state.Standing{Max: cores(8), Share: state.Share{Used: cores(7)}},
	}})
	for name, priority := range map[string]int32{"mine": 0, "rival": 1} {
		r.signals[name], r.grants[name] = denied(name, limit, priority), &state.Grant{Decision: state.Denied, Limit: limit}
	}
	r.noteAttempt("rival", &state.Attempt{Reserves: &state.Reservation{Quota: []state.ReservedQuota{{Limit: limit, Resource: "cpu", Amount: 1000}}}})
	text := func(answer any) string {
		data, err := json.Marshal(answer)
		require.NoError(t, err)
		return string(data)
	}
	require.Contains(t, text(r.factsOf(r.signals["mine"]).Explain(noon)), "rival")
	wait := r.waitOf(r.signals["mine"], noon)
	assert.NotContains(t, text(wait), "rival")
	assert.Equal(t, api.Wait{Reason: schemas.ReasonQuotaExceeded, Line: &api.Line{Place: 2, Length: 2}, Limit: limit, Short: []string{"cpu"}}, wait)
}

func TestASpentBudgetHoldsUntilItRenews(t *testing.T) {
	r := recordsWith("budgets: [{name: none, queue: root, period: month, hours: {cpu: 0}}]")
	signal := &state.Signal{Reason: schemas.ReasonBudgetExhausted, Message: budgets.SpentAt(&r.config.Settings, nil, noon)[0].Message}
	assert.Equal(t, time.Date(2030, 2, 1, 0, 0, 0, 0, time.UTC), r.waitOf(signal, noon).NotBefore)
	raised := recordsWith("budgets: [{name: none, queue: root, period: month, hours: {cpu: 5}}]")
	assert.Zero(t, raised.waitOf(signal, noon).NotBefore, "the pod is about to be tried again")
}
