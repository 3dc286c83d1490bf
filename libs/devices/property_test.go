package devices

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Some of these read a device in ways that no list of fields describes.
var expressions = []string{
	`device.attributes["gpu.example.com"].model == "a100"`,
	`device.attributes['gpu.example.com']['socket'] == 1 && device.driver.startsWith("gpu")`,
	`device.attributes["gpu.example.com"].uuid.endsWith("2")`,
	`device.attributes["gpu.example.com"].exists(name, name == "model" && device.attributes["gpu.example.com"][name] != "t4")`,
	`device.attributes["gpu.example.com"]["mo" + "del"] == "t4"`,
	`cel.bind(d, device, d.attributes["gpu.example.com"].socket == 0)`,
	`has(device.capacity["gpu.example.com"].memory) && device.capacity["gpu.example.com"].memory.compareTo(quantity("20Gi")) > 0`,
	`device.capacity["gpu.example.com"].size() == 0`,
	`device.allowMultipleAllocations`,
}

func randomDevice(random *rand.Rand) resourcev1.Device {
	d := gpu([]string{"a100", "t4"}[random.IntN(2)], random.Int64N(2))
	if random.IntN(3) == 0 {
		d = shared(d, 16<<random.IntN(2))
	}
	return d
}

func randomClaim(random *rand.Rand) (wanted resourcev1.DeviceClaim) {
	for i := range 1 + random.IntN(2) {
		r := request([]string{"any", "a100"}[random.IntN(2)], 1+random.Int64N(2), expressions[random.IntN(len(expressions)):][:random.IntN(2)]...)
		switch r.Name = fmt.Sprint("r", i); random.IntN(6) {
		case 0, 1:
			r.Exactly.Capacity = &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{"memory": *resource.NewQuantity((1+random.Int64N(12))<<30, resource.BinarySI)}}
		case 2:
			r.FirstAvailable, r.Exactly = []resourcev1.DeviceSubRequest{
				{Name: "first", DeviceClassName: r.Exactly.DeviceClassName, AllocationMode: r.Exactly.AllocationMode, Count: 3, Selectors: r.Exactly.Selectors},
				{Name: "second", DeviceClassName: "any", AllocationMode: r.Exactly.AllocationMode, Count: 1},
			}, nil
		}
		wanted.Requests = append(wanted.Requests, r)
	}
	if random.IntN(4) == 0 {
		wanted.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName(driver + "/socket"))}}
	}
	return wanted
}

// wholeClasses gives the allocator classes with their selectors.
type wholeClasses struct {
	classLister
	classes map[string]*cluster.DeviceClass
}

func (l wholeClasses) Get(name string) (*resourcev1.DeviceClass, error) {
	class := &resourcev1.DeviceClass{}
	class.Spec.Selectors = request("", 0, l.classes[name].Selectors...).Exactly.Selectors
	return class, nil
}

// The answers that are remembered, and the counts that rule nodes out, must change nothing that the allocator would say by itself.
func TestFitsAsTheAllocatorAloneSays(t *testing.T) {
	compiled, verdicts := cel.NewCache(64, celFeatures), map[bool]int{}
	for seed := range uint64(30) {
		random, r := rand.New(rand.NewPCG(seed, 1)), newRig()
		r.addClass("a100", expressions[0])
		listed := make([]resourcev1.Device, 6)
		for i := range listed {
			listed[i] = randomDevice(random)
		}
		slice := sliceOf("n", listed...)
		node, taken := r.addNode(slice), offer{}
		free := node.Allocatable
		for range 10 {
			wanted := randomClaim(random)
			plain, err := structured.NewAllocator(t.Context(), features, taken.allocated(), wholeClasses{classes: r.classes}, []*resourcev1.ResourceSlice{{Spec: slice.Spec}}, compiled)
			require.NoError(t, err)
			object := &corev1.Node{}
			object.Name = "n"
			results, err := plain.Allocate(t.Context(), object, []*resourcev1.ResourceClaim{{Spec: resourcev1.ResourceClaimSpec{Devices: wanted}}})
			require.NoError(t, err)

			pod := r.addPod(wanted)
			fits, _ := r.decide(r.DemandOf(pod), node)
			require.Equal(t, results != nil, fits, "seed %d: %v", seed, wanted)
			if verdicts[fits]++; !fits {
				continue
			}
			waiting := r.Count(pod, "", AnyModel)
			require.True(t, waiting.Requests.FitsIn(free), "seed %d: %s rules out a node with %s", seed, waiting.Requests, free)
			r.Enter(pod, "n")
			assumption, assumed := r.Assume(pod, "n")
			require.True(t, assumed)
			placed := r.Count(pod, "n", AnyModel)
			require.True(t, placed.Charges().FitsIn(waiting.Charges()), "seed %d: %s is more than the worst case, %s", seed, placed.Charges(), waiting.Charges())
			free = free.Minus(placed.Requests)
			require.True(t, resources.List(nil).Minus(free).Positive().FitsIn(nil), "seed %d: the node has %s", seed, free)
			for _, result := range r.Sending(assumption)[0].Allocation.Devices.Results {
				taken.uses = append(taken.uses, use{result: &result})
			}
		}
	}
	assert.Greater(t, verdicts[true], 50)
	assert.Greater(t, verdicts[false], 50)
}
