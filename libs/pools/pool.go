// Package pools knows the groups of nodes that an autoscaler can grow: what a new node of each
// would be like, whether one can be added, and which nodes are still on their way to being usable.
//
// It is pure. Whatever it does not know counts in a pod's favour, since a missing mark starves a
// person and a spare one costs minutes of a node.
package pools

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Pool is what is known of one pool. It is never changed once returned: an update is a new value.
type Pool struct {
	Name   string
	Source cluster.PoolSource
	// Selector is labels that pick out the pool's nodes. It is empty where none are known to.
	Selector map[string]string
	Template Template
	// Min and Max are the autoscaler's where it reports them, else the declared ones. Max is nil if unknown.
	Min int
	Max *int
	// Exhausted names the resources of which the pool's nodes have used up Karpenter's limit.
	Exhausted []string

	// Size counts the nodes that are initialised and not being drained, and Total is their allocatable.
	Size    int
	Total   resources.List
	Joining int
	Standby int

	// Backoff is a sentence on why the autoscaler has paused the pool, or empty.
	Backoff string

	// Declared, Object and Reported are what the pool was put together from. Any may be absent.
	Declared *config.Pool
	Object   *cluster.NodeGroup
	Reported []cluster.GroupStatus
}

// Full reports whether the pool can add no node at all.
func (p *Pool) Full() bool {
	return p.Max != nil && p.Size >= *p.Max || slices.Contains(p.Exhausted, resources.CPU) || slices.Contains(p.Exhausted, resources.Memory)
}

// fullFor reports whether the pool can add no node with what a pod requests.
func (p *Pool) fullFor(requests resources.List) bool {
	return p.Full() || slices.ContainsFunc(p.Exhausted, func(name string) bool { return requests.Get(name) > 0 })
}

// Template is what a new node of a pool would be like.
type Template struct {
	// Labels are those whose values are known.
	Labels map[string]string
	// Varying bounds labels whose values differ from node to node. With no requirement, a key may have any value or none.
	Varying map[string][]corev1.NodeSelectorRequirement
	// Unlisted says which other labels the node may turn out to have.
	Unlisted Unlisted
	Taints   []corev1.Taint
	// Allocatable is what DaemonSets leave of the resources whose amounts are known. See Offers.
	Allocatable resources.List
	// DevicesKnown is true if the node has no device that Allocatable leaves out.
	DevicesKnown bool
	// AttachLimits is how many volumes the node can attach, for the drivers of which that is known.
	AttachLimits map[string]int32
}

// Unlisted is a class of labels that a template does not name.
type Unlisted int

// The classes.
const (
	NoLabels Unlisted = iota
	// SystemLabels are those that the kubelet, a cloud or a driver sets.
	SystemLabels
	AnyLabels
)

// Offers returns how much of a resource a new node has for pods, and whether that is known.
func (t *Template) Offers(name string) (amount int64, known bool) {
	amount, known = t.Allocatable.Lookup(name)
	return amount, known || t.DevicesKnown && resources.IsDevice(name)
}

// Varies reports whether it is uncertain which value of a label a new node has, if any.
func (t *Template) Varies(key string) bool {
	if _, fixed := t.Labels[key]; fixed {
		return false
	}
	_, listed := t.Varying[key]
	return listed || isLocation(key) || t.Unlisted == AnyLabels || t.Unlisted == SystemLabels && isSystemLabel(key)
}

var systemDomains = []string{
	"kubernetes.io", "k8s.io", "x-k8s.io", "k8s.aws", "amazonaws.com", "aws.com", "eksctl.io", "google.com", "gke.io",
	"azure.com", "openshift.io", "karpenter.sh", "kwok.sh", "nvidia.com", "amd.com",
}

func isSystemLabel(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	// Every pool that Karpenter runs has its name among its known labels.
	return qualified && key != cluster.KarpenterPoolLabel && slices.ContainsFunc(systemDomains, func(system string) bool {
		return domain == system || strings.HasSuffix(domain, "."+system)
	})
}

// isLocation reports whether a label says where a node is. Today's nodes do not show where the next may be.
func isLocation(key string) bool {
	return key == corev1.LabelHostname || strings.HasPrefix(key, "topology.") || strings.HasPrefix(key, "failure-domain.")
}
