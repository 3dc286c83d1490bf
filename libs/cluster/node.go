package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Node is a node without its heartbeats, so that it changes only when a decision could.
type Node struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels,omitempty"`
	Created     time.Time         `json:"created"`
	Allocatable resources.List    `json:"allocatable"`
	Taints      []corev1.Taint    `json:"taints,omitempty"`
	Cordoned    bool              `json:"cordoned,omitempty"`
	// NotReady is true if the node has a Ready condition and it is not True.
	NotReady bool `json:"notReady,omitempty"`
	// ReadySince is when the node last became ready.
	ReadySince time.Time `json:"readySince,omitzero"`
	// Machine is the "namespace/name" of the node's Machine in Cluster API or OpenShift.
	Machine string `json:"machine,omitempty"`
	// ScaleDownDisabled keeps the node from Cluster Autoscaler, and DoNotDisrupt from Karpenter.
	ScaleDownDisabled bool `json:"scaleDownDisabled,omitempty"`
	DoNotDisrupt      bool `json:"doNotDisrupt,omitempty"`
	// Features is status.declaredFeatures.
	Features []string `json:"features,omitempty"`
	// Images is the images that the node has pulled, sorted.
	Images []Image `json:"images,omitempty"`

	// Slices has the devices that are the node's alone, and ByClaims names the extended resources that only claims provide on it.
	// The watcher publishes neither. A service that works them out also adds the devices to Allocatable.
	Slices   []*ResourceSlice `json:"-"`
	ByClaims []string         `json:"-"`
}

// Namespace is a namespace with the annotations that placement rules and quotas read.
type Namespace struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations holds only the keys under yunikorn.apache.org/.
	Annotations map[string]string `json:"annotations,omitempty"`
	// AssignsUsers is true where OpenShift chooses the user of each pod, and refuses any other.
	AssignsUsers bool `json:"assignsUsers,omitempty"`
}
