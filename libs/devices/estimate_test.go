package devices

import (
	"testing"

	"github.com/stretchr/testify/assert"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestAllIsChargedForEveryPoolOfANode(t *testing.T) {
	r := newRig()
	second := sliceOf("n", gpu("t4", 1), gpu("t4", 1))
	second.Name, second.Spec.Pool.Name = "second", "second"
	r.Apply(state.Record{Kind: state.KindResourceSlice, Key: second.Name, Value: second})
	r.addNode(sliceOf("n", gpu("t4", 0)))
	r.addNode(sliceOf("other", gpu("t4", 0)))
	all := request("any", 0)
	all.Exactly.AllocationMode = resourcev1.DeviceAllocationModeAll
	pod := r.addPod(resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{all}})
	assert.Equal(t, resources.List{resources.Whole(resources.ClassPrefix+"any", 3)}, r.Count(pod, "", AnyModel).Charges())
}
