package warming

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// charge plays the core, for pods of one core.
func (w *world) charge(thousandths int64, names ...string) {
	amounts := cores(1).Plus(resources.List{{Name: resources.FlavorPrefix + "a100", Value: thousandths}, {Name: cluster.DefaultGPU, Value: thousandths}, {Name: resources.Pods, Value: 1}})
	for _, name := range names {
		w.publish(state.KindCharge, string(w.pods[name].UID), &state.Charge{Amounts: amounts})
	}
	w.settle()
}

func TestANodeHasAsManySeatsAsItsDevicesAllow(t *testing.T) {
	for class, c := range map[string]struct {
		rules  string
		charge int64
		seats  int
	}{
		"gpu.nvidia.com":  {"[]", 2000, 4},
		"gpu.example.com": {"[{class: gpu.example.com, resource: nvidia.com/gpu}]", 500, 16},
		"mig.nvidia.com":  {"[{class: mig.nvidia.com, resource: nvidia.com/gpu, charge: 1/7}]", 142, 8},
	} {
		w := newWorld(t, "devices: "+c.rules+"\nbuffers: [{name: b, pool: lab, nodes: 1, requests: {cpu: 1}, resourceClaimTemplates: [gpu]}]")
		w.pools[0].Room = cores(30).Plus(resources.List{resources.Whole(resources.ClassPrefix+class, 8)})
		w.settle()
		require.Len(t, w.seats(), 1, "thirty fit by CPU, and would buy several nodes")
		assert.Empty(t, w.status("b").Problem)
		spec := w.pods[w.seats()[0]].Spec
		assert.Equal(t, []corev1.PodResourceClaim{{Name: "claim-0", ResourceClaimTemplateName: new("gpu")}}, spec.ResourceClaims)
		assert.Equal(t, []corev1.ResourceClaim{{Name: "claim-0"}}, spec.Containers[0].Resources.Claims)

		w.charge(c.charge, w.seats()...)
		assert.Len(t, w.seats(), c.seats, class)
		assert.Equal(t, c.charge, w.status("b").Seat.Get(cluster.DefaultGPU))
		w.restart(false)
		w.settle()
		assert.Equal(t, c.seats, w.creates, "a successor replaces none")
		assert.Len(t, w.seats(), c.seats)
	}
}

func TestSeatsCountDownByCharges(t *testing.T) {
	claiming := func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("theirs")}}
	}
	plugin := func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests = resources.List{resources.Whole(cluster.DefaultGPU, 1)}.Kubernetes()
	}
	for _, seat := range []string{
		"requests: {cpu: 1}, resourceClaimTemplates: [gpu]", "requests: {cpu: 1, deviceclass.resource.kubernetes.io/gpu.nvidia.com: 1}", "requests: {cpu: 1, nvidia.com/gpu: 1}",
	} {
		w := newWorld(t, `buffers: [{name: b, `+seat+`, schedule: [{cron: "0 7 * * *", for: 1h, seats: 3}]}]`)
		w.node("n")
		w.settle()
		w.charge(1000, w.seats()...)
		taken := func() int { return w.status("b").Open[0].Taken }

		w.user("without", "n")
		w.user("claims", "n", claiming)
		w.settle()
		assert.Zero(t, taken(), seat)
		w.charge(1000, "claims")
		assert.Equal(t, 1, taken(), seat)
		w.user("plugin", "n", plugin)
		w.settle()
		assert.Equal(t, 2, taken(), seat)
		assert.Len(t, w.seats(), 1, seat)
	}
}
