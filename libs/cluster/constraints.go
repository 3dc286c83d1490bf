package cluster

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Constraints is where a pod may run and where it would rather.
type Constraints struct {
	Ports        []Port     `json:"ports,omitempty"`
	Affinity     []PodTerm  `json:"affinity,omitempty"`
	AntiAffinity []PodTerm  `json:"antiAffinity,omitempty"`
	Claims       []ClaimUse `json:"claims,omitempty"`
	Disks        []Disk     `json:"disks,omitempty"`

	// Unsupported names a hard constraint that Tidemark cannot check, or a limit that the pod is past.
	// It blocks an ask. Of any other pod it says only that Tidemark cannot tell where else it could run.
	Unsupported string `json:"unsupported,omitempty"`

	// The rest has no bearing on other pods, so it is kept only while Tidemark has to place this one.

	NodeSelector map[string]string    `json:"nodeSelector,omitempty"`
	NodeAffinity *corev1.NodeAffinity `json:"nodeAffinity,omitempty"`
	Tolerations  []corev1.Toleration  `json:"tolerations,omitempty"`
	Spread       []Spread             `json:"spread,omitempty"`
	// Outside has node selectors that a node must not match. It is never published: the core adds it to keep a pod to one model.
	Outside []map[string]string `json:"-"`
	// Features is what a node must have in status.declaredFeatures.
	Features []string `json:"features,omitempty"`
	// Images is the pod's first few images, those of init containers last.
	Images []Image `json:"images,omitempty"`
}

// Within returns a copy of the constraints, which may be nil, that also selects one value of a label.
func (c *Constraints) Within(key, value string) *Constraints {
	within := new(*cmp.Or(c, &Constraints{}))
	if selected, has := within.NodeSelector[key]; has && selected != value {
		// No node has both values.
		within.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{}}
	}
	within.NodeSelector = labels.Merge(within.NodeSelector, labels.Set{key: value})
	return within
}

// Selects returns the one value of a label that the constraints, which may be nil, allow, or "".
func (c *Constraints) Selects(key string) string {
	if c == nil || c.NodeSelector[key] != "" || c.NodeAffinity == nil || c.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return cmp.Or(c, &Constraints{}).NodeSelector[key]
	}
	terms := c.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	if len(terms) != 1 {
		return ""
	}
	for _, e := range terms[0].MatchExpressions {
		if e.Key == key && e.Operator == corev1.NodeSelectorOpIn && len(e.Values) == 1 {
			return e.Values[0]
		}
	}
	return ""
}

// Port is a host port.
type Port struct {
	Number int32 `json:"number"`
	// Protocol is empty for TCP, and IP is empty for every address.
	Protocol string `json:"protocol,omitempty"`
	IP       string `json:"ip,omitempty"`
}

// PodTerm is a term of inter-pod affinity or anti-affinity.
type PodTerm struct {
	// Selector includes matchLabelKeys and mismatchLabelKeys, which the API server merges into it.
	// A nil one selects nothing.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// With neither Namespaces nor NamespaceSelector, the term means the pod's own namespace.
	Namespaces        []string              `json:"namespaces,omitempty"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	TopologyKey       string                `json:"topologyKey"`
	// Weight is zero for a required term.
	Weight int32 `json:"weight,omitempty"`
}

// Spread is a topology spread constraint.
type Spread struct {
	// Selector includes matchLabelKeys. A nil one selects nothing.
	Selector    *metav1.LabelSelector `json:"selector,omitempty"`
	TopologyKey string                `json:"topologyKey"`
	MaxSkew     int32                 `json:"maxSkew"`
	MinDomains  int32                 `json:"minDomains,omitempty"`
	// Preferred is true for ScheduleAnyway.
	Preferred      bool `json:"preferred,omitempty"`
	IgnoreAffinity bool `json:"ignoreAffinity,omitempty"`
	HonorTaints    bool `json:"honorTaints,omitempty"`
}

// ClaimUse names a claim in the pod's namespace.
type ClaimUse struct {
	Name string `json:"name"`
	// Ephemeral is true if the claim is made for the pod, which must then own it.
	Ephemeral bool `json:"ephemeral,omitempty"`
}

// Disk is a device that is attached to a node.
type Disk struct {
	// Driver is the CSI driver, also for an in-tree volume that has been migrated to one.
	Driver string `json:"driver"`
	Handle string `json:"handle"`
	// Exclusive is true if no other pod on the node may name the disk in line.
	Exclusive bool `json:"exclusive,omitempty"`
}

// SelectsNodes reports whether the constraints, which may be nil, rule nodes out by their labels.
func (c *Constraints) SelectsNodes() bool {
	return c != nil && (len(c.NodeSelector) > 0 || c.NodeAffinity != nil && c.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil)
}
