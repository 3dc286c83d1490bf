package cloudmodel

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Pod is what the autoscaler reads of a pod that has not finished.
type Pod struct {
	// Key identifies the pod.
	Key      string
	Created  time.Time
	Priority int32
	Requests resources.List

	NodeSelector map[string]string
	NodeAffinity *corev1.NodeAffinity
	Tolerations  []corev1.Toleration

	// Node is spec.nodeName and Nominated is status.nominatedNodeName.
	Node, Nominated string
	// Marked is true if PodScheduled is False with the reason Unschedulable.
	Marked      bool
	Terminating bool
	// PerNode is true for DaemonSet and mirror pods, which come and go with their node.
	PerNode bool
	// Pinned is true if the pod may not be evicted, which keeps its node.
	Pinned bool
}

type pod struct {
	Pod
	affinity nodeaffinity.RequiredNodeAffinity
	// shape is equal for wanting pods that fit the same places.
	shape string
}

// load is what is bound or nominated to one node name.
type load struct {
	// pods is sorted by key.
	pods []*pod
	// used leaves out expendable pods.
	used   resources.List
	pinned int
}

// SetPod adds or replaces a pod.
func (a *Autoscaler) SetPod(spec Pod) {
	a.RemovePod(spec.Key)
	p := &pod{Pod: spec, affinity: nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, &corev1.Affinity{NodeAffinity: spec.NodeAffinity})}
	a.pods[p.Key] = p
	if a.wants(p) {
		// These types always encode.
		shape, _ := json.Marshal([]any{p.Requests, p.NodeSelector, p.NodeAffinity, p.Tolerations})
		p.shape = string(shape)
		at, _ := slices.BinarySearchFunc(a.wanting, p, byAge)
		a.wanting = slices.Insert(a.wanting, at, p)
		a.changed = true
	}
	if p.host() == "" {
		return
	}
	l := a.loads[p.host()]
	if l == nil {
		l = &load{}
		a.loads[p.host()] = l
	}
	at, _ := slices.BinarySearchFunc(l.pods, p, byKey)
	l.pods = slices.Insert(l.pods, at, p)
	if !a.expendable(p) {
		l.used = l.used.Plus(p.Requests)
	}
	if a.pins(p) {
		l.pinned++
	}
	a.changed = true
}

// RemovePod forgets a pod that has finished or was deleted, if it is known.
func (a *Autoscaler) RemovePod(key string) {
	p := a.pods[key]
	if p == nil {
		return
	}
	delete(a.pods, key)
	if at, found := slices.BinarySearchFunc(a.wanting, p, byAge); found {
		a.wanting = slices.Delete(a.wanting, at, at+1)
		a.changed = true
	}
	l := a.loads[p.host()]
	if l == nil {
		return
	}
	at, _ := slices.BinarySearchFunc(l.pods, p, byKey)
	l.pods = slices.Delete(l.pods, at, at+1)
	if !a.expendable(p) {
		l.used = l.used.Minus(p.Requests)
	}
	if a.pins(p) {
		l.pinned--
	}
	if len(l.pods) == 0 {
		delete(a.loads, p.host())
	}
	a.changed = true
}

func (a *Autoscaler) expendable(p *pod) bool { return p.Priority < a.options.PriorityCutoff }

// wants leaves out the nomination, which counts only while its node exists.
func (a *Autoscaler) wants(p *pod) bool {
	return p.Marked && p.Node == "" && !p.Terminating && !p.PerNode && !a.expendable(p)
}

// mustMove reports whether the pod must go elsewhere if its node is removed.
func (a *Autoscaler) mustMove(p *pod) bool { return !p.PerNode && !p.Terminating && !a.expendable(p) }

func (a *Autoscaler) pins(p *pod) bool { return p.Pinned && a.mustMove(p) }

func (p *pod) host() string { return cmp.Or(p.Node, p.Nominated) }

// accepts reports whether the pod could run on the node if there were room.
func (p *pod) accepts(n *node) bool {
	_, repelled := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), n.Taints, p.Tolerations, isHard, true)
	// An affinity that does not parse matches nothing.
	matches, _ := p.affinity.Match(n.object)
	return matches && !repelled && !n.Unavailable
}

func isHard(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }

func byKey(a, b *pod) int { return cmp.Compare(a.Key, b.Key) }
