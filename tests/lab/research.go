package lab

import "context"

// ResearchNodes are the cluster of docs/guides/research-groups.md: eight A100s and four T4s, on tainted nodes.
func ResearchNodes() []Builder {
	const gpu = "nvidia.com/gpu"
	node := func(name, product string) Builder {
		return Node(name).CPU(32).Offer("memory", "256Gi").Offer(gpu, "4").Label(gpu+".product", product).Taint(gpu)
	}
	return []Builder{node("a100-1", "NVIDIA-A100-SXM4-40GB"), node("a100-2", "NVIDIA-A100-SXM4-40GB"), node("t4-1", "Tesla-T4")}
}

// StartWorkloadControllers starts kube-controller-manager, so that Deployments and Jobs make their pods and take them along
// when they are deleted. The caller kills it, before any Reset.
func (c *ControlPlane) StartWorkloadControllers(ctx context.Context, dir string) (*Process, error) {
	return c.StartClaimController(ctx, dir, "deployment-controller", "replicaset-controller", "job-controller", "garbage-collector-controller")
}
