package observing

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
)

var (
	// publicLabels keep their keys and values. They name what a vendor sells, which a price depends on.
	publicLabels = append([]string{
		corev1.LabelArchStable, corev1.LabelOSStable, "nvidia.com/gpu.product", "cloud.google.com/gke-accelerator", "k8s.amazonaws.com/accelerator",
	}, journal.PriceLabels...)
	// publicKeys keep only their keys.
	publicKeys = []string{corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion, cluster.KarpenterPoolLabel, cluster.DefaultGPU}
	// vendors are the domains whose resources keep their names.
	vendors = []string{"nvidia.com", "amd.com", "gpu.intel.com", "habana.ai", "google.com", "aws.amazon.com", "vpc.amazonaws.com"}
)

// Pseudonyms replaces each name with a keyed digest of it, so that nobody without the key can test a guess. A nil one keeps names.
type Pseudonyms struct{ key []byte }

// NewPseudonyms takes a secret key, and the salt of one recording.
func NewPseudonyms(key []byte, salt string) *Pseudonyms {
	return &Pseudonyms{key: append([]byte(salt), key...)}
}

// Proof shows later whether the key is the same, and nothing else of it.
func (n *Pseudonyms) Proof() string { return n.digest("proof", "", 16) }

func (n *Pseudonyms) digest(kind, name string, size int) string {
	mac := hmac.New(sha256.New, n.key)
	mac.Write([]byte(kind + "\x00" + name))
	return hex.EncodeToString(mac.Sum(nil)[:size])
}

func (n *Pseudonyms) name(kind, name string) string {
	if name == "" {
		return ""
	}
	return kind + "-" + n.digest(kind, name, 6)
}

func (n *Pseudonyms) uid(uid string) string {
	if n == nil {
		return uid
	}
	return n.digest("uid", uid, 12)
}

// label replaces the key and a value of a label or a taint.
func (n *Pseudonyms) label(key, value string) (string, string) {
	switch {
	case slices.Contains(publicLabels, key):
		return key, value
	case slices.Contains(publicKeys, key):
		return key, n.name("value", value)
	default:
		return n.name("key", key), n.name("value", value)
	}
}

func (n *Pseudonyms) labels(labels map[string]string) map[string]string {
	if len(labels) == 0 {
		return nil
	}
	replaced := make(map[string]string, len(labels))
	for key, value := range labels {
		key, value = n.label(key, value)
		replaced[key] = value
	}
	return replaced
}

func (n *Pseudonyms) resources(list resources.List) resources.List {
	counts := make(map[string]int64, len(list))
	for name, count := range list.Map() {
		if domain, _, extended := strings.Cut(name, "/"); extended && !slices.Contains(vendors, domain) {
			// Only its name says that a resource is an accelerator.
			name = n.name("resource", name) + map[bool]string{true: ".example/gpu", false: ".example/device"}[resources.IsAccelerator(name)]
		}
		counts[name] = count
	}
	return resources.FromMap(counts)
}

func (n *Pseudonyms) replaceInNode(node *journal.Node) {
	if n == nil {
		return
	}
	node.UID, node.Name, node.Group.Name = n.uid(node.UID), n.name("node", node.Name), n.name("pool", node.Group.Name)
	node.Labels, node.Allocatable = cluster.LabelsOf(n.labels(node.Labels.Map())), n.resources(node.Allocatable)
	for i := range node.Taints {
		taint := &node.Taints[i]
		taint.Key, taint.Value = n.label(taint.Key, taint.Value)
	}
}

func (n *Pseudonyms) replaceInPod(p *journal.Pod) {
	if n == nil {
		return
	}
	p.UID, p.Name, p.Namespace = n.uid(p.UID), n.name("pod", p.Name), n.name("namespace", p.Namespace)
	p.Node, p.Gang, p.Account = n.name("node", p.Node), n.name("gang", p.Gang), n.account(p.Account)
	p.Requests, p.NodeSelector = n.resources(p.Requests), n.labels(p.NodeSelector)
	for i := range p.Tolerations {
		t := &p.Tolerations[i]
		t.Key, t.Value = n.label(t.Key, t.Value)
		// A digest has no order.
		if t.Operator == corev1.TolerationOpLt || t.Operator == corev1.TolerationOpGt {
			t.Operator, t.Value, p.Simplified = corev1.TolerationOpExists, "", true
		}
	}
	if p.NodeAffinity = p.NodeAffinity.DeepCopy(); p.NodeAffinity == nil {
		return
	}
	for _, term := range p.NodeAffinity.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			for i, name := range field.Values {
				field.Values[i] = n.name("node", name)
			}
		}
		for i := range term.MatchExpressions {
			e := &term.MatchExpressions[i]
			for j, value := range e.Values {
				_, e.Values[j] = n.label(e.Key, value)
			}
			e.Key, _ = n.label(e.Key, "")
			if e.Operator == corev1.NodeSelectorOpLt || e.Operator == corev1.NodeSelectorOpGt {
				e.Operator, e.Values, p.Simplified = corev1.NodeSelectorOpExists, nil, true
			}
		}
	}
}

func (n *Pseudonyms) account(account cluster.Account) cluster.Account {
	replaced := cluster.Account{User: n.name("user", account.User), Application: n.name("application", account.Application)}
	for _, group := range account.Groups {
		replaced.Groups = append(replaced.Groups, n.name("group", group))
	}
	if account.Queue != "" {
		replaced.Queue = queuepath.Root
		for _, level := range strings.Split(account.Queue, ".")[1:] {
			replaced.Queue += "." + n.name("queue", level)
		}
	}
	return replaced
}
