package lab

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// NodeBuilder describes a node. Fields without a method can be set directly.
type NodeBuilder struct{ corev1.Node }

// Node starts a ready node with four CPUs, 64 GiB of memory and room for 110 pods.
func Node(name string) *NodeBuilder {
	n := &NodeBuilder{corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status: corev1.NodeStatus{
			Capacity: corev1.ResourceList{}, Allocatable: corev1.ResourceList{},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}}
	return n.Label(corev1.LabelHostname, name).CPU(4).Offer(corev1.ResourceMemory, "64Gi").Offer(corev1.ResourcePods, "110")
}

// CPU sets the node's cores.
func (n *NodeBuilder) CPU(cores int) *NodeBuilder {
	return n.Offer(corev1.ResourceCPU, fmt.Sprint(cores))
}

// Offer sets how much of a resource the node has.
func (n *NodeBuilder) Offer(name corev1.ResourceName, quantity string) *NodeBuilder {
	n.Status.Capacity[name], n.Status.Allocatable[name] = resource.MustParse(quantity), resource.MustParse(quantity)
	return n
}

// Label sets a label.
func (n *NodeBuilder) Label(key, value string) *NodeBuilder {
	metav1.SetMetaDataLabel(&n.ObjectMeta, key, value)
	return n
}

// Taint adds a NoSchedule taint.
func (n *NodeBuilder) Taint(key string) *NodeBuilder {
	n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	return n
}

// Pool describes a pool of up to maximum nodes like this one, named after it.
func (n *NodeBuilder) Pool(maximum int, bootTime time.Duration) cloudmodel.Pool {
	labels := maps.Clone(n.Labels)
	delete(labels, corev1.LabelHostname)
	return cloudmodel.Pool{
		Name: n.Name, Labels: labels, Taints: n.Spec.Taints, Allocatable: resources.FromKubernetes(n.Status.Allocatable),
		Max: maximum, BootTime: bootTime,
	}
}

func (n *NodeBuilder) create(ctx context.Context, plane *ControlPlane) error {
	_, err := plane.Client.CoreV1().Nodes().Create(ctx, &n.Node, metav1.CreateOptions{})
	return err
}
