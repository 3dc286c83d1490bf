package chart

import (
	"net/http"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// checkFlowControl asks the API server where it queues each kind of call. Levels share no queue.
func (r *release) checkFlowControl() {
	const leases = "/apis/coordination.k8s.io/v1/namespaces/" + lab.Namespace + "/leases"
	want := map[string]string{
		"watcher GET /api/v1/pods":                                          "workload-high",
		"watcher GET /api/v1/nodes?watch=true":                              "workload-high",
		"scheduler-core POST /api/v1/namespaces/default/pods/any/binding":   "tidemark-writes",
		"scheduler-core PATCH /api/v1/persistentvolumes/any":                "tidemark-writes",
		"autoscale-signaler PATCH /api/v1/namespaces/other/pods/any/status": "tidemark-writes",
		"idle-culler POST /api/v1/namespaces/default/events":                "tidemark-writes",
		"stranger GET /api/v1/pods":                                         "workload-low",
		"stranger POST " + leases:                                           "workload-low",
	}
	for _, service := range services {
		want[service+" POST "+leases] = "leader-election"
		want[service+" GET "+leases+"/tidemark-"+service] = "leader-election"
		want[service+" PUT "+leases+"/tidemark-"+service] = "leader-election"
	}
	levels, err := r.Client.FlowcontrolV1().PriorityLevelConfigurations().List(r.t.Context(), metav1.ListOptions{})
	require.NoError(r.t, err)
	names := map[string]string{}
	for _, level := range levels.Items {
		names[string(level.UID)] = level.Name
		if level.Name == "tidemark-writes" {
			assert.Equal(r.t, new(int32(0)), level.Spec.Limited.BorrowingLimitPercent, "writes could take other clients' seats")
		}
	}
	for call, level := range want {
		words := strings.Fields(call)
		config := rest.CopyConfig(r.Config)
		config.Impersonate = rest.ImpersonationConfig{UserName: userOf(words[0])}
		client, err := rest.HTTPClientFor(config)
		require.NoError(r.t, err)
		// With no body a write changes nothing, but it is classified first.
		request, err := http.NewRequestWithContext(r.t.Context(), words[1], config.Host+words[2], nil)
		require.NoError(r.t, err)
		response, err := client.Do(request)
		require.NoError(r.t, err)
		require.NoError(r.t, response.Body.Close())
		assert.Equal(r.t, level, names[response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID)], call)
	}
}
