package gpuuse

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
)

// spellings are the labels that name a pod, as exporters and scrapers have them.
var spellings = []func(pod model.LabelValue) model.Metric{
	func(pod model.LabelValue) model.Metric { return model.Metric{"namespace": "a", "pod": pod} },
	func(pod model.LabelValue) model.Metric {
		return model.Metric{"exported_namespace": "a", "exported_pod": pod, "namespace": "gpu-operator", "pod": "exporter"}
	},
	func(pod model.LabelValue) model.Metric {
		return model.Metric{"exported_namespace": "a", "pod": pod, "namespace": "gpu-operator"}
	},
	func(pod model.LabelValue) model.Metric {
		return model.Metric{"pod_namespace": "a", "pod_name": pod, "namespace": "gpu-operator", "pod": "exporter"}
	},
}

func TestAGPUIsIdleOnlyIfEverySeriesOfItSaysSo(t *testing.T) {
	for seed := range uint64(200) {
		random, want := rand.New(rand.NewPCG(seed, 0)), map[string]Use{}
		series := model.Vector{{Metric: model.Metric{"UUID": "free"}}}
		for pod := range 5 {
			use, readable := Use{GPUs: 1 + random.IntN(3)}, true
			for gpu := range use.GPUs {
				busy, read := false, false
				for scraper := range 1 + random.IntN(3) {
					at := random.IntN(8)
					value := []float64{0, 0, 0, 0.009, 0.01, 1, math.NaN(), 1 << 47}[at]
					busy, read = busy || at == 4 || at == 5, read || at < 6
					metric := spellings[random.IntN(len(spellings))](model.LabelValue(fmt.Sprint(pod)))
					metric["UUID"], metric["GPU_I_ID"], metric["job"] = "card", model.LabelValue(fmt.Sprint(gpu)), model.LabelValue(fmt.Sprint(scraper))
					series = append(series, &model.Sample{Metric: metric, Value: model.SampleValue(value)})
				}
				if readable = readable && read; !busy {
					use.Idle++
				}
			}
			if readable {
				want[fmt.Sprint("a/", pod)] = use
			}
		}
		random.Shuffle(len(series), series.Swap)
		found := peaks{}
		found.add(series, 1)
		require.Equal(t, want, found.byPod(1), "seed %d", seed)
	}
}
