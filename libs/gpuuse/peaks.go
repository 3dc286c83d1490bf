package gpuuse

import (
	"github.com/prometheus/common/model"
)

// Use is what one pod's GPUs did in some time. A MIG instance counts as a GPU.
type Use struct {
	// GPUs have samples in that time. They may be fewer than the pod holds, or more if an earlier pod had its name.
	GPUs int
	// Idle are those of them whose peak was under the threshold.
	Idle int
}

// Of each list, the first label that a series has holds. Where the exporter's label meets one of the scrape's own,
// Prometheus renames it to exported_*, and the plain one names the exporter's pod.
var (
	namespaceLabels = []model.LabelName{"exported_namespace", "pod_namespace", "namespace"}
	podLabels       = []model.LabelName{"exported_pod", "pod_name", "pod"}
	gpuLabels       = []model.LabelName{"UUID", "uuid", "gpu_uuid", "gpu", "gpu_id", "device"}
	partLabels      = []model.LabelName{"GPU_I_ID", "gpu_partition_id"}
)

const (
	// blank is the least of the values by which DCGM says that it has no reading.
	blank = 0x7ffffff0
	// unread is below every peak.
	unread = -1
)

// gpu leaves out who scraped it, so that the series of two scrapers are one.
type gpu struct{ pod, id, part string }

// peaks holds each GPU's highest use, in percent.
type peaks map[gpu]float64

func (p peaks) add(series model.Vector, fullScale float64) {
	for _, sample := range series {
		namespace, name := first(sample.Metric, namespaceLabels), first(sample.Metric, podLabels)
		if namespace == "" || name == "" {
			continue
		}
		peak := float64(unread)
		if value := float64(sample.Value); value >= 0 && value < blank && sample.Histogram == nil {
			peak = value * 100 / fullScale
		}
		key := gpu{namespace + "/" + name, first(sample.Metric, gpuLabels), first(sample.Metric, partLabels)}
		if before, seen := p[key]; !seen || peak > before {
			p[key] = peak
		}
	}
}

// byPod leaves out a pod with a GPU that gave no reading, since its others would pass for all that it has.
func (p peaks) byPod(idleBelow float64) map[string]Use {
	pods := map[string]Use{}
	for key, peak := range p {
		use := pods[key.pod]
		use.GPUs++
		if peak < idleBelow {
			use.Idle++
		}
		pods[key.pod] = use
	}
	for key, peak := range p {
		if peak == unread {
			delete(pods, key.pod)
		}
	}
	return pods
}

func first(metric model.Metric, labels []model.LabelName) string {
	for _, label := range labels {
		if value := metric[label]; value != "" {
			return string(value)
		}
	}
	return ""
}
