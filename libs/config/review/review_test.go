package review

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func verdictOn(queue, settings string) config.Verdict {
	data := map[string]string{config.SettingsFile: settings}
	if queue != "" {
		data[config.QueuesFile] = "partitions: [{queues: [{name: students, " + queue + "}]}]"
	}
	return config.Judge(&corev1.ConfigMap{Data: data}, &corev1.ConfigMap{})
}

func requireOne(t *testing.T, problems []state.Problem, code string, failing bool, words string) {
	t.Helper()
	require.Len(t, problems, 1)
	assert.Equal(t, code, problems[0].Code)
	assert.Equal(t, failing, problems[0].Failing)
	assert.Contains(t, problems[0].String(), words)
}

func TestARefusalFailsWithItsPlaceAndCause(t *testing.T) {
	requireOne(t, Problems(verdictOn("resources: {max: {cpu: lots}}", ""), nil), state.ProblemConfigRefused, true, `queues.yaml:1:64: "cpu" cannot be "lots"`)
	assert.Len(t, Problems(verdictOn("", "pools: ["+strings.Repeat("a, ", 400)+"]"), nil), maxOfAKind+1)
}

func TestAResourceThatNothingHasIsNamedWhereverItIsWritten(t *testing.T) {
	const amount = "{nvidia.com/gpus: 1}"
	for _, verdict := range []config.Verdict{
		verdictOn("resources: {max: "+amount+"}", ""),
		verdictOn("resources: {guaranteed: "+amount+"}", ""),
		verdictOn("parent: true, childtemplate: {resources: {max: "+amount+"}}", ""),
		verdictOn("limits: [{users: [ada], maxresources: "+amount+"}]", ""),
		verdictOn("", "buffers: [{name: b, requests: "+amount+"}]"),
	} {
		requireOne(t, Problems(verdict, &Cluster{}), state.ProblemUnknownResource, false, "did you mean nvidia.com/gpu?")
		assert.Empty(t, Problems(verdict, &Cluster{Resources: []string{"nvidia.com/gpus"}}))
	}
	assert.Empty(t, Problems(verdictOn("resources: {max: {cpu: 1, pods: 1, a.io/b: 1}}", "pools: [{name: p, allocatable: {a.io/b: 1}}]"), &Cluster{}))
}

func TestAQueueThatDoesNotExistIsNamedWhereverItIsWritten(t *testing.T) {
	for _, settings := range []string{
		"signal: {disabledQueues: [%s]}",
		"buffers: [{name: b, requests: {cpu: 1}, queue: %s}]",
		"culling: {hubs: [{url: 'http://h', namespace: h, overrides: [{queue: %s, timeout: 9h}]}]}",
		"culling: {notebooks: {overrides: [{queue: %s, timeout: 9h}]}}",
	} {
		wrong := fmt.Sprintf(settings, "root.studnets")
		requireOne(t, Problems(verdictOn("parent: false", wrong), &Cluster{}), state.ProblemUnknownQueue, false, "did you mean root.students?")
		assert.Empty(t, Problems(verdictOn("parent: false", fmt.Sprintf(settings, "root.Students")), &Cluster{}))

		requireOne(t, Problems(verdictOn("", wrong), &Cluster{}), state.ProblemUnknownQueue, false, "root.studnets")
		assert.Empty(t, Problems(verdictOn("", wrong), &Cluster{Namespaces: []*cluster.Namespace{{Name: "studnets"}}}))
	}
}

func TestAnUnreadableQuotaFailsWhereItStopsPods(t *testing.T) {
	seen := &Cluster{Namespaces: []*cluster.Namespace{{Name: "a", Annotations: map[string]string{"yunikorn.apache.org/namespace.quota": "8"}}}}
	requireOne(t, Problems(verdictOn("", ""), seen), state.ProblemNamespaceQuota, true, "namespace a")
	requireOne(t, Problems(verdictOn("parent: false", ""), seen), state.ProblemNamespaceQuota, false, "namespace a")
}

func TestAResourceThatNothingHasIsNamedInANamespacesQuota(t *testing.T) {
	for name, annotation := range map[string][2]string{
		"nvidia.com/gpus": {"namespace.quota", `{"cpu": "8", "nvidia.com/gpus": "1"}`},
		"amd.com/gpus":    {"namespace.guaranteed", `{"amd.com/gpus": "1"}`},
		"hugepages-2mi":   {"namespace.max.hugepages-2mi", "1Gi"},
	} {
		seen := &Cluster{Namespaces: []*cluster.Namespace{{Name: "a", Annotations: map[string]string{"yunikorn.apache.org/" + annotation[0]: annotation[1]}}}}
		requireOne(t, Problems(verdictOn("", ""), seen), state.ProblemUnknownResource, false, `In the namespace a, a quota annotation names the resource "`+name)
		seen.Resources = []string{name}
		assert.Empty(t, Problems(verdictOn("", ""), seen))
	}
}
