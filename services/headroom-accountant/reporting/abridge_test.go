package reporting

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// longName is as long as a resource's name can be.
func longName(i int) string {
	return strings.Repeat(strings.Repeat("d", 62)+".", 4) + "x/" + fmt.Sprintf("%063d", i)
}

func runPod(r *rig, uid, user string, requests map[string]int64) {
	r.send(state.KindPod, uid, &cluster.Pod{
		UID: uid, Name: uid, Managed: true, Node: "node", Requests: resources.FromMap(requests), ChargedTo: &cluster.Account{Queue: "root.a", User: user},
	})
}

// reportWithin returns what is said of root.a, and requires that all of the report could be published.
func reportWithin(r *rig) (event schemas.HeadroomChanged, status *state.QueueStatus) {
	report := r.after(time.Second)
	var values []any
	for _, record := range report.Records {
		values = append(values, record.Value)
	}
	for _, announcement := range report.Announcements {
		values = append(values, announcement.Data)
		if changed, is := announcement.Data.(schemas.HeadroomChanged); is {
			event = changed
		}
	}
	for _, value := range values {
		data, err := json.Marshal(value)
		require.NoError(r.t, err)
		require.LessOrEqual(r.t, len(data), bus.MaxValueBytes, "%T", value)
	}
	return event, r.stream[subject{state.KindQueue, "root.a"}].(*state.QueueStatus)
}

func limitResources(r *rig, count int, name func(int) string) []byte {
	var amounts strings.Builder
	for i := range count {
		fmt.Fprintf(&amounts, "%s: 1E, ", name(i))
	}
	text := []byte("partitions: [{queues: [{name: a, resources: {guaranteed: &all {" + amounts.String() + "vcore: 8}, max: *all}}]}]")
	r.send(state.KindConfig, state.Only, &state.Config{Version: "2", Queues: text})
	return text
}

func TestAStoredLimitWithTooManyResourcesIsStillReported(t *testing.T) {
	const count = 1000
	for _, name := range []func(int) string{longName, func(i int) string { return fmt.Sprint(strings.Repeat("<", 100), i) }} {
		r := newRig(t)
		limitResources(r, count, name)
		runPod(r, "pod", "ada", map[string]int64{name(count - 1): 3})
		event, status := reportWithin(r)
		assert.Equal(t, count+1, len(event.Max)+event.Omitted)
		assert.Equal(t, []int64{8000, 3, 1e18 - 3}, []int64{event.Headroom["cpu"], event.Used[name(count-1)], event.Headroom[name(count-1)]})
		assert.True(t, status.Abridged)
		assert.Equal(t, []int64{8000, 1e18}, []int64{status.Max.Get("cpu"), status.Max.Get(name(count - 1))})
	}
}

func TestWhatAnEditMayLimitIsReportedWholeWhateverPodsRequest(t *testing.T) {
	r := newRig(t)
	edit, problems := config.ParseEdit(limitResources(r, config.MaxResources-1, longName), nil)
	require.NotNil(t, edit, "%s", problems)
	for pod := range 20 {
		requests := map[string]int64{longName(0): 1}
		for i := range 127 {
			requests[longName(1000*(pod+1)+i)] = 1
		}
		runPod(r, fmt.Sprint("pod", pod), fmt.Sprint("user", pod%state.MaxHolders), requests)
	}
	event, status := reportWithin(r)
	assert.Equal(t, []int{config.MaxResources, 0, config.MaxResources}, []int{len(event.Max), event.Omitted, len(status.Max)})
	assert.Equal(t, []any{true, int64(20)}, []any{status.Abridged, status.Used.Get(longName(0))})
}
