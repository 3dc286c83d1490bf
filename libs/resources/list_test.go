package resources

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestQuantitiesRoundUpAndNeverWrap(t *testing.T) {
	list := FromKubernetes(corev1.ResourceList{
		"cpu": resource.MustParse("0.0001"), "memory": resource.MustParse("1500m"), "example.com/huge": resource.MustParse("900E"),
	})
	assert.Equal(t, List{{CPU, 1}, {"example.com/huge", MaxValue}, {Memory, 2}}, list)
	assert.Equal(t, MaxValue, FromKubernetes(corev1.ResourceList{"cpu": resource.MustParse("9E")}).Get(CPU))
}

func TestListsReadAsKubernetesWritesThem(t *testing.T) {
	list := FromMap(map[string]int64{CPU: 1500, Memory: 4 << 30, "ephemeral-storage": 1e9, "nvidia.com/gpu": 2})
	assert.Equal(t, "1500m cpu, 1G ephemeral-storage, 4Gi memory, 2 nvidia.com/gpu", list.String())
	assert.EqualValues(t, 2000, list.Devices())

	parts := List{{ClassPrefix + "gpu.nvidia.com", 1000}, {ClassPrefix + "nic", 2000}, {FlavorPrefix + "a100", 1250}, {"nvidia.com/gpu", 250}, {"nvidia.com/mig-1g.5gb", 2}}
	assert.Equal(t, "1 gpu.nvidia.com device, 2 nic devices, 1.25 flavor.tidemark.dev/a100, 0.25 nvidia.com/gpu, 2 nvidia.com/mig-1g.5gb", parts.String())
	assert.Equal(t, "1 gpu.nvidia.com device, 2 nic devices, 0.25 nvidia.com/gpu, 2 nvidia.com/mig-1g.5gb (by model: 1.25 a100)", parts.Plus(List{{Pods, 1}}).Summary())
	assert.Equal(t, parts, FromKubernetes(parts.Kubernetes()))
	assert.InDelta(t, 3.25, parts.AcceleratorCount(), 0, "a model repeats its GPUs, and a network card is none")
	assert.EqualValues(t, 5250, parts.Devices())
}

func TestOutsideAGPUCountsAsOne(t *testing.T) {
	for text, value := range map[string]int64{"0": 0, "1": 1000, "0.25": 250, "-0.001": -1, "-2.5": -2500, "1152921504606846.976": MaxValue} {
		list, written := List{{CPU, 1500}, {"nvidia.com/gpu", value}}, `{"cpu":1500,"nvidia.com/gpu":`+text+"}"
		encoded, err := json.Marshal(list)
		require.NoError(t, err)
		assert.Equal(t, written, string(encoded))
		var back List
		require.NoError(t, json.Unmarshal(encoded, &back))
		assert.Equal(t, list, back)
	}
	var list List
	for _, refused := range []string{`{"cpu":0.5}`, `{"a.io/gpu":0.0001}`, `{"a.io/gpu":1.5e3}`, `{"a.io/gpu":"1"}`} {
		assert.Error(t, json.Unmarshal([]byte(refused), &list), refused)
	}
	require.NoError(t, json.Unmarshal([]byte(`{"a.io/gpu":1152921504606846976}`), &list))
	assert.Equal(t, List{{"a.io/gpu", MaxValue}}, list)

	part := Amount{"a.io/gpu", 1250}
	assert.Equal(t, map[string]int64{CPU: 1500, part.Name: 2}, List{part, {CPU, 1500}}.Map())
	assert.EqualValues(t, 1, part.RoundedDown())
}

func TestCoveringAndOverlaidKeepParts(t *testing.T) {
	a, b := List{{"a.io/gpu", 500}, {CPU, 1}}, List{{"a.io/gpu", 250}, {Memory, 2}}
	assert.Equal(t, List{{"a.io/gpu", 500}, {CPU, 1}, {Memory, 2}}, a.Covering(b))
	assert.Equal(t, List{{"a.io/gpu", 250}, {CPU, 1}, {Memory, 2}}, a.Overlaid(b))
}

func TestArithmeticAgreesWithMaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	anyMap := func() map[string]int64 {
		values := map[string]int64{}
		for _, name := range []string{CPU, Memory, Pods, "a.io/x", `z"z`} {
			if random.IntN(2) == 0 {
				values[name] = random.Int64N(5)
			}
		}
		return values
	}
	for range 500 {
		a, b := anyMap(), anyMap()
		x, y := FromMap(a), FromMap(b)
		sum, fits := x.Map(), true
		for name, value := range b {
			sum[name] += value
		}
		for name, value := range a {
			fits = fits && value <= b[name]
		}
		require.Equal(t, FromMap(sum), x.Plus(y))
		require.Equal(t, fits, x.FitsIn(y))
		require.Equal(t, FromMap(a), x, "a list was changed in place")

		var tally Tally
		tally.Add(x)
		tally.Add(y)
		tally.Subtract(x)
		require.Equal(t, x.Plus(y).Minus(x), tally.View())

		text, err := json.Marshal(x)
		require.NoError(t, err)
		var back List
		require.NoError(t, json.Unmarshal(text, &back))
		require.Equal(t, x, back)
	}
}
