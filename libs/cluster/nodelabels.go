package cluster

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Taints with which autoscalers say that they are removing a node, or would like to.
const (
	DeletionCandidateTaint = "DeletionCandidateOfClusterAutoscaler"
	ToBeDeletedTaint       = "ToBeDeletedByClusterAutoscaler"
	DisruptedTaint         = "karpenter.sh/disrupted"
)

// HasTaint reports whether the node has a taint with one of the keys.
func (n *Node) HasTaint(keys ...string) bool {
	return slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return slices.Contains(keys, taint.Key) })
}

// HasLabels reports whether the node matches a nodeSelector.
func (n *Node) HasLabels(selector map[string]string) bool {
	for key, wanted := range selector {
		if value, has := n.Labels[key]; !has || value != wanted {
			return false
		}
	}
	return true
}

// Clouds, autoscalers and GPU operators set these labels before a node advertises its GPUs.
var (
	gpuModelLabels = []string{
		"k8s.amazonaws.com/accelerator", "cloud.google.com/gke-accelerator", "kubernetes.azure.com/accelerator", "cluster-api/accelerator",
	}
	gpuCountLabels = []string{
		"nvidia.com/gpu.count", "karpenter.k8s.aws/instance-gpu-count", "eks.amazonaws.com/instance-gpu-count", "karpenter.azure.com/sku-gpu-count",
	}
	gpuNameLabels = slices.Concat(gpuModelLabels, []string{
		"karpenter.k8s.aws/instance-gpu-name", "eks.amazonaws.com/instance-gpu-name", "karpenter.azure.com/sku-gpu-name", "nvidia.com/gpu.product", "amd.com/gpu.product-name",
	})
	gpuHintLabels = slices.Concat([]string{"nvidia.com/gpu.present"}, gpuCountLabels, gpuModelLabels)
)

// GPUModel is what the node's labels call its GPUs, or empty. The cloud's name comes first, since a node has it from the start.
func (n *Node) GPUModel() string {
	for _, key := range gpuNameLabels {
		// AKS gives only the maker.
		if name := n.Labels[key]; name != "" && name != "nvidia" {
			return name
		}
	}
	return ""
}

// HasAcceleratorLabel reports whether Cluster Autoscaler holds the node unready while it advertises no GPU.
func (n *Node) HasAcceleratorLabel() bool {
	return slices.ContainsFunc(gpuModelLabels, func(key string) bool { return n.Labels[key] != "" })
}

// MayHaveGPUs reports whether the node's labels or taints hint at GPUs, advertised or not.
func (n *Node) MayHaveGPUs() bool {
	return n.HasTaint(DefaultGPU) || slices.ContainsFunc(gpuHintLabels, func(key string) bool {
		value, has := n.Labels[key]
		return has && value != "false" && value != "0"
	})
}

// LabelledGPUs returns the GPUs that the node's labels promise: one card, unless they give the number, each with its replicas.
func (n *Node) LabelledGPUs() resources.List {
	replicas := GPUReplicas(n.Labels)
	for _, key := range gpuCountLabels {
		if count, err := strconv.ParseInt(n.Labels[key], 10, 16); err == nil && count > 0 {
			return resources.List{resources.Whole(DefaultGPU, count*replicas)}
		}
	}
	if n.HasAcceleratorLabel() {
		return resources.List{resources.Whole(DefaultGPU, replicas)}
	}
	return nil
}

// GPUReplicas is how many units a node with these labels advertises for each card. It is above one where the cards are shared.
func GPUReplicas(labels map[string]string) int64 {
	if replicas, err := strconv.ParseInt(labels["nvidia.com/gpu.replicas"], 10, 16); err == nil {
		return max(1, replicas)
	}
	return 1
}
