package devices

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestCountersMayBeListedWithTheirDevices(t *testing.T) {
	one := map[string]resourcev1.Counter{"memory": {Value: resource.MustParse("1")}}
	drawing := []resourcev1.DeviceCounterConsumption{{CounterSet: "card", Counters: one}}
	r := NewRegistry()
	r.Apply(state.Record{Kind: state.KindDeviceClass, Key: "parts", Value: &cluster.DeviceClass{Name: "parts"}})
	r.Apply(state.Record{Kind: state.KindResourceSlice, Key: "n", Value: &cluster.ResourceSlice{Name: "n", Spec: resourcev1.ResourceSliceSpec{
		Driver: "example.com", NodeName: new("n"), Pool: resourcev1.ResourcePool{Name: "n", ResourceSliceCount: 1},
		SharedCounters: []resourcev1.CounterSet{{Name: "card", Counters: one}},
		Devices:        []resourcev1.Device{{Name: "a", ConsumesCounters: drawing}, {Name: "b", ConsumesCounters: drawing}},
	}}})
	r.Advance(time.Unix(1, 0))
	node := r.SetNode("n", &cluster.Node{Name: "n"})
	fits := func(count int64) bool {
		pod := &cluster.Pod{Requests: resources.List{{Name: resources.ClassPrefix + "parts", Value: count * whole}}}
		return r.Fits(r.DemandOf(pod), node, BesidePlaceholders)
	}
	assert.True(t, fits(1))
	assert.False(t, fits(2), "the counter has room for one")
}
