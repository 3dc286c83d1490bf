package devices

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// maxSampleBytes is several times what the slices of eight GPUs take.
const maxSampleBytes = 32 << 10

// Sample returns the slices that the next node of a kind will have, going by those of some nodes. It leaves out the attributes
// in which they differ, and is nil if they differ in more, or if there is too much to keep.
func Sample(nodes [][]*cluster.ResourceSlice) (sample []*cluster.ResourceSlice) {
	sample = anonymous(nodes[0])
	for _, own := range nodes[1:] {
		if !slices.EqualFunc(sample, own, keepCommon) {
			return nil
		}
	}
	if text, err := json.Marshal(sample); err != nil || len(text) > maxSampleBytes {
		return nil
	}
	return sample
}

// anonymous copies slices without what names their node, or tells of its present state.
func anonymous(own []*cluster.ResourceSlice) (copies []*cluster.ResourceSlice) {
	counts, names := map[poolID]int64{}, map[poolID]string{}
	for _, s := range own {
		id := poolID{s.Spec.Driver, s.Spec.Pool.Name}
		if counts[id]++; names[id] == "" {
			names[id] = fmt.Sprint("new-node-", len(names))
		}
	}
	for i, s := range own {
		id, spec := poolID{s.Spec.Driver, s.Spec.Pool.Name}, s.Spec.DeepCopy()
		spec.NodeName, spec.Pool = nil, resourcev1.ResourcePool{Name: names[id], ResourceSliceCount: counts[id]}
		for j := range spec.Devices {
			spec.Devices[j].Taints = nil
		}
		copies = append(copies, &cluster.ResourceSlice{Name: fmt.Sprintf("slice-%03d", i), Spec: *spec})
	}
	return copies
}

// keepCommon reports whether a slice lists the same kinds of device as a sample.
func keepCommon(sample, other *cluster.ResourceSlice) bool {
	return sample.Spec.Driver == other.Spec.Driver && slices.EqualFunc(sample.Spec.Devices, other.Spec.Devices, func(kept, d resourcev1.Device) bool {
		maps.DeleteFunc(kept.Attributes, func(name resourcev1.QualifiedName, a resourcev1.DeviceAttribute) bool {
			return !reflect.DeepEqual(a, d.Attributes[name])
		})
		return equality.Semantic.DeepEqual(kept.Capacity, d.Capacity)
	})
}

// WithResources adds to the size of a node that is to come the extended resources that its classes provide.
func (x *Inventory) WithResources(size resources.List) resources.List {
	for _, c := range x.classes {
		if x.backing[c.Resource] == c && size.Get(c.room) > 0 && size.Get(c.Resource) == 0 {
			size = size.Plus(amountOf(c.Resource, size.Get(c.room)))
		}
	}
	return size
}

// WithClasses adds to the GPUs that a node is expected to advertise the classes through which it may offer them instead.
func (x *Inventory) WithClasses(expected resources.List, rules []config.DeviceRule) resources.List {
	for _, c := range x.classes {
		resource, listed := c.Resource, config.WithDefaultRule(rules)
		if at := slices.IndexFunc(listed, func(rule config.DeviceRule) bool { return rule.Class == c.Name && rule.Charge == whole }); at >= 0 {
			resource = listed[at].Resource
		}
		if expected.Get(c.room) == 0 && expected.Get(resource) > 0 {
			expected = expected.Plus(amountOf(c.room, thousandthsOf(resources.Amount{Name: resource, Value: expected.Get(resource)})))
		}
	}
	return x.WithResources(expected)
}
