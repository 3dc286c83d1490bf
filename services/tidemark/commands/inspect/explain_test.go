package inspect

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

func TestStateCommandsPrintNamesAsText(t *testing.T) {
	const name = "x\x1b[2J\r\t\u202e%d\nforged"
	now, pod := time.Now(), schemas.Pod{Namespace: name, Name: name}
	ask := schemas.Ask{Pod: pod, Queue: name, User: name, Gang: name, Requests: schemas.Resources{name: 1}}
	standing := state.Standing{Holders: []state.Holder{{User: name, Share: state.Share{Used: resources.FromMap(ask.Requests)}}}}
	var out bytes.Buffer
	p := cli.NewPrinter(&out)
	printExplanation(p, api.Explanation{
		Ask: ask, Summary: name, Details: []string{name}, Help: []string{name}, TraceURL: name, Incomplete: name, Claims: []api.Claim{{Summary: name}},
		Limit: &state.LimitStatus{Standing: standing, Pods: []schemas.Pod{pod}}, Timeline: []api.Moment{{Time: now, What: name}},
	}, now)
	printAsks(p, []api.Waiting{{Signal: &state.Signal{Ask: ask, Reason: name}}}, map[string]int{"": 7}, true, now)
	gangs := []api.Gang{{Namespace: name, Name: name, Phase: name, Queue: name, User: name, Pod: pod, Message: name, Domain: name, Needs: resources.FromMap(ask.Requests)}}
	printGangs(p, gangs, true, now)
	printGangStories(p, gangs, now)
	assert.Contains(t, out.String(), " (+7)")
	printQueues(p, queuesOf(state.QueueStatus{Name: name}), time.Time{})
	printPools(p, []state.PoolStatus{{PoolChanged: schemas.PoolChanged{Pool: name, Message: name}}}, now)
	printStatus(p, api.Status{View: api.View{Stale: true, Reason: name, AsOf: now}, Asks: map[string]int{name: 1}}, name)
	assert.Contains(t, out.String(), `x\x1b[2J\r\t\u202e%d\nforged`)
	for _, raw := range []string{"\x1b", "\r", "\t", "\u202e", "\nforged", "%!"} {
		assert.NotContains(t, out.String(), raw)
	}
}

func queuesOf(statuses ...state.QueueStatus) (queues []api.Queue) {
	for _, status := range statuses {
		queues = append(queues, api.Queue{QueueStatus: status})
	}
	return queues
}

func TestAViewThatWasNeverWholeIsNotTakenForAnEmptyCluster(t *testing.T) {
	starting := api.View{Stale: true, Reason: "no scheduler-core is at work"}
	require.EqualError(t, unknowable(api.List[int]{View: starting}, "gangs"), "cannot tell which gangs there are: no scheduler-core is at work")
	require.NoError(t, unknowable(api.List[int]{View: starting, Total: 1}, "gangs"), "what there is, is shown with a warning")
	var out bytes.Buffer
	printStatus(cli.NewPrinter(&out), api.Status{View: starting}, "")
	assert.NotContains(t, out.String(), "0 pods")
}

func TestQueuesSayWhichAreHeldAndWhichAreFull(t *testing.T) {
	queues := queuesOf([]state.QueueStatus{
		{Name: "root.a", HeldBy: "root.a", Hold: "disk swap"},
		{Name: "root.a.x", Parent: "root.a", HeldBy: "root.a", Hold: "disk swap", Standing: state.Standing{MaxApplications: 2, Applications: 2}},
	}...)
	queues[1].Full = []string{"applications"}
	var out bytes.Buffer
	printQueues(cli.NewPrinter(&out), queues, time.Time{})
	assert.True(t, strings.HasSuffix(strings.Join(strings.Fields(out.String()), " "), "Held └─ x 0 0 2 apps - - 2 apps Held,Full root.a is held: disk swap"), out.String())
}

func TestQueuesFormATree(t *testing.T) {
	var out bytes.Buffer
	printQueues(cli.NewPrinter(&out), queuesOf([]state.QueueStatus{
		{Name: "root"}, {Name: "root.a", Parent: "root"}, {Name: "root.a.x.y", Parent: "root.a"}, {Name: "root.b", Parent: "root"},
	}...), time.Time{})
	for i, want := range []string{"root ", "├─ a ", "│  └─ x.y ", "└─ b "} {
		assert.Regexp(t, "^"+want, strings.Split(out.String(), "\n")[i+1])
	}
}

func TestQueuesShowUsageByModelWithoutAMaximum(t *testing.T) {
	var out bytes.Buffer
	used := resources.List{{Name: resources.FlavorPrefix + "a100", Value: 2000}, {Name: resources.FlavorPrefix + "t4", Value: 250}, {Name: "nvidia.com/gpu", Value: 2250}}
	printQueues(cli.NewPrinter(&out), queuesOf(state.QueueStatus{Name: "root", Standing: state.Standing{Share: state.Share{Used: used}}}), time.Time{})
	assert.Contains(t, out.String(), " 2.25 nvidia.com/gpu (by model: 2 a100, 0.25 t4)")
}

func TestExplainRefusesWhatCannotBeAPod(t *testing.T) {
	for _, text := range []string{"ns/", "ns/../status", "ns/a?b", "../a", "ns/\x1b[2J", "ns/" + strings.Repeat("a", 300)} {
		_, _, err := new(explainFlags).parsePod(text)
		require.ErrorContains(t, err, "cannot be the name")
		assert.NotContains(t, err.Error(), "\x1b")
	}
}

func TestAPodThatTidemarkHasNotExplained(t *testing.T) {
	pulling := corev1.ContainerStatus{Name: "c", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}}
	for want, pod := range map[string]corev1.Pod{
		"has ended":             {Status: corev1.PodStatus{Phase: corev1.PodSucceeded}},
		"ImagePullBackOff":      {Spec: corev1.PodSpec{NodeName: "n"}, Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{pulling}}},
		"not given it a reason": {Spec: corev1.PodSpec{SchedulerName: "tidemark"}},
	} {
		e := explainPod(&pod)
		assert.Contains(t, e.Summary+strings.Join(e.Details, " "), want)
	}
}
