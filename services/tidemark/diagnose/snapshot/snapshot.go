// Package snapshot reads a cluster once, for commands that work without Tidemark running.
// It only lists and gets, and never asks for a Secret.
package snapshot

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/calendarfeed"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/disruption"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// Part is something that is read whole or not at all.
type Part string

// The parts.
const (
	Nodes           Part = "nodes"
	Namespaces      Part = "namespaces"
	Pods            Part = "pods"
	Workloads       Part = "workloads"
	DaemonSets      Part = "DaemonSets"
	PriorityClasses Part = "priority classes"
	Budgets         Part = "PodDisruptionBudgets"
	// Devices is left unread only where something shows that the cluster uses them.
	Devices Part = "DeviceClasses, ResourceSlices and ResourceClaims"
	// OtherNamespaces is unread where pods and workloads were asked for in one namespace only.
	OtherNamespaces  Part = "other namespaces"
	Configuration    Part = "Tidemark's configuration"
	QueueObjects     Part = "Queue objects"
	Feeds            Part = "the copies of calendar feeds"
	BootTimes        Part = "measured boot times"
	AutoscalerStatus Part = "Cluster Autoscaler's status"
	PoolObjects      Part = "NodePools and MachineSets"
	CullerReport     Part = "the running culler's report"
	GPUReport        Part = "the running Tidemark's sample of GPU use"
	LedgerReport     Part = "the running Tidemark's report on its ledger"
	Version          Part = "the version of Kubernetes"
)

// Snapshot is a cluster at about one moment. An object that does not exist is nil or left out.
type Snapshot struct {
	Taken time.Time
	// Home is the namespace that Tidemark runs in, or would.
	Home string
	// Unread says why a part could not be read. Its fields are then empty or incomplete.
	Unread map[Part]string

	// Kubernetes is the API server's version, such as "v1.34.3-eks-1".
	Kubernetes string

	Nodes      []*cluster.Node
	Namespaces []*cluster.Namespace
	// Pods leaves out those that have finished.
	Pods       []*Pod
	Workloads  []*Workload
	DaemonSets []*cluster.DaemonSet
	Classes    []PriorityClass
	Budgets    disruption.Budgets

	DeviceClasses []*cluster.DeviceClass
	Slices        []*cluster.ResourceSlice
	// Claims has only those that are allocated.
	Claims []*cluster.ResourceClaim

	// Config is the configuration in force: the ConfigMap's, else the last good one, else the default.
	Config *config.Config
	// ConfigProblems are those of the ConfigMap, and LastGood is true if its last good copy stands in.
	ConfigProblems yamlfile.Problems
	LastGood       bool
	// NoLastGood says why none does, if the ConfigMap is refused.
	NoLastGood error
	// Queues has the Queue objects, judged as the watcher would. Config has those that are in force.
	Queues []state.QueueObject
	// Feeds is read only if the configuration names one.
	Feeds calendarfeed.Copies
	// Reported has the problems of the running Tidemark. Read leaves it nil, which means not asked.
	Reported []state.Problem
	// IdleGPUs is its last sample of GPU use, or nil.
	IdleGPUs *state.IdleGPUs

	Boots      pools.History
	Lessons    *cluster.Lessons
	Autoscaler *cluster.AutoscalerStatus
	Groups     []Group
}

// PriorityClass is a PriorityClass.
type PriorityClass struct {
	Name          string
	Labels        map[string]string
	Value         int32
	GlobalDefault bool
	// ReleaseNamespace is that of the Helm release which made it, or empty.
	ReleaseNamespace string
}

// Group is a pool's object, with where it was found.
type Group struct {
	*cluster.NodeGroup
	Record state.Kind
	// Resource is as kubectl takes it, such as "nodepools.karpenter.sh".
	Resource string
}

// New returns the snapshot of an empty cluster.
func New(home string, taken time.Time) *Snapshot {
	defaults, _ := config.Parse(nil, nil) // no configuration is a valid one
	return &Snapshot{Taken: taken, Home: home, Unread: map[Part]string{}, Config: defaults}
}
