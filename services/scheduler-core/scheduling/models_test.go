package scheduling_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestANamespaceLimitsARequestThatARuleChargesOtherwise(t *testing.T) {
	r := newRig(t, 0)
	r.apply(state.KindConfig, state.Only, &state.Config{
		Version:  "2",
		Queues:   []byte(`partitions: [{name: default, placementrules: [{name: tag, value: namespace, create: true}], queues: [{name: root, submitacl: "*"}]}]`),
		Settings: []byte(`devices: [{request: example.com/mig, resource: nvidia.com/gpu, charge: 1/7}]`),
	})
	r.apply(state.KindNode, "n", &cluster.Node{Name: "n", Allocatable: resources.FromMap(map[string]int64{"example.com/mig": 7, "pods": 110})})
	mig := resources.FromMap(map[string]int64{"example.com/mig": 1, "pods": 1})
	r.pod("running", "", 0, func(pod *cluster.Pod) { pod.Requests, pod.Node = mig, "n" })
	r.settle()
	r.apply(state.KindNamespace, "default", &cluster.Namespace{
		Name: "default", Annotations: map[string]string{"yunikorn.apache.org/namespace.quota": `{"example.com/mig": "2"}`},
	})
	for _, name := range []string{"second", "third"} {
		r.pod(name, "", 0, func(pod *cluster.Pod) { pod.Requests = mig })
	}
	require.Len(t, r.Step(r.now).Binds, 1)
}
