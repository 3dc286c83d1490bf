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
	assert.EqualValues(t, 2, list.Devices())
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
