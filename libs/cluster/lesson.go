package cluster

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Where lessons are stored: a ConfigMap in Tidemark's namespace, its key, and the version of its format.
const (
	LessonsName   = "tidemark-lessons"
	LessonsKey    = "pools.json"
	LessonsFormat = "1"
)

// Lessons holds each pool's lesson, by the pool's name.
type Lessons struct {
	Pools map[string]*Lesson `json:"pools,omitempty"`
}

// Lesson is what a pool's nodes have shown of it. It outlives them.
type Lesson struct {
	Origin Origin `json:"origin,omitzero"`
	// Labels are those that every node had, and Varying the sorted keys of the others.
	Labels  map[string]string `json:"labels,omitempty"`
	Varying []string          `json:"varying,omitempty"`
	// Taints are those that the last nodes all had from their start.
	Taints []corev1.Taint `json:"taints,omitempty"`
	// Types is by instance type. It is empty until a node has been seen.
	Types map[string]InstanceType `json:"types,omitempty"`
}

// Origin tells what was behind a pool when its lesson was learned. A part that is empty was not known.
type Origin struct {
	// Selector is the declared one, Revision that of the pool's object, and Groups the names in Cluster Autoscaler's status.
	Selector string   `json:"selector,omitempty"`
	Revision string   `json:"revision,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	// After is when the newest node of the replaced group was created, in Unix seconds. Only later nodes teach.
	After int64 `json:"after,omitempty"`
}

// InstanceType is the most that a node of one type offers.
type InstanceType struct {
	Allocatable resources.List `json:"allocatable,omitempty"`
	// AttachLimits is by CSI driver.
	AttachLimits map[string]int32 `json:"attachLimits,omitempty"`
	// Slices is those of one such node, if they are small enough to keep.
	Slices []*ResourceSlice `json:"slices,omitempty"`
	// MayHaveGPUs is true if the nodes hinted at GPUs and advertised none.
	MayHaveGPUs bool `json:"mayHaveGPUs,omitempty"`
	// Settled is true if a node stayed long enough for its drivers to come, so that what it lacked counts as absent.
	// Lapses is when that ends, in Unix seconds. It is zero while such a node is there.
	Settled bool  `json:"settled,omitempty"`
	Lapses  int64 `json:"lapses,omitempty"`
}
