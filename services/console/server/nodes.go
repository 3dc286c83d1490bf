package server

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// passingTaints start the keys of taints that Kubernetes and the autoscalers set and take away by themselves.
var passingTaints = []string{
	"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "startup-taint.cluster-autoscaler.kubernetes.io/", "karpenter.sh/", "ToBeDeletedByClusterAutoscaler",
}

// nodes keeps enough of each node, by name, to tell a cluster that is too small from one that is being mended.
type nodes map[string]nodeSize

type nodeSize struct {
	allocatable      resources.List
	closed, notReady bool
}

func (n nodes) set(name string, node *cluster.Node) {
	if node == nil {
		delete(n, name)
		return
	}
	tainted := slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool {
		return slices.ContainsFunc(passingTaints, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) })
	})
	n[name] = nodeSize{node.Allocatable, node.Cordoned || node.NotReady || tainted, node.NotReady}
}

// mayRecoverFor reports whether a node that is closed, or has lost its devices, could be large enough once it is back.
func (n nodes) mayRecoverFor(wanted resources.List) bool {
	for _, node := range n {
		if node.mayRecoverFor(wanted) {
			return true
		}
	}
	return false
}

func (n nodeSize) mayRecoverFor(wanted resources.List) bool {
	recovers := n.closed
	for _, amount := range wanted {
		switch offered, listed := n.allocatable.Lookup(amount.Name); {
		case offered >= amount.Value || resources.IsFlavor(amount.Name) || resources.IsClass(amount.Name):
		// A kubelet lists 0 of a device while its plugin is away.
		case resources.IsDevice(amount.Name) && offered == 0 && (listed || n.notReady):
			recovers = true
		default:
			return false
		}
	}
	return recovers
}
