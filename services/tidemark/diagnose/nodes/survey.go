// Package nodes says what keeps each node from being removed. It is a pure function of a snapshot.
package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/scaledown"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

// Standing is the first thing that keeps a node. Scripts may rely on it.
type Standing string

// The standings, in the order in which they are checked.
const (
	Standby   Standing = "Standby"
	Joining   Standing = "Joining"
	Exempt    Standing = "Exempt"
	AtMinimum Standing = "AtMinimum"
	Pinned    Standing = "Pinned"
	Draining  Standing = "Draining"
	Busy      Standing = "Busy"
	Movable   Standing = "Movable"
	Empty     Standing = "Empty"
)

// Node is one node's prospects.
type Node struct {
	Name string `json:"name"`
	Pool string `json:"pool"`
	// Rules is whose rules were applied. Managed is false if no autoscaler is known to have the pool.
	Rules    scaledown.Autoscaler `json:"rules"`
	Managed  bool                 `json:"managed"`
	Standing Standing             `json:"standing"`
	// Why is for people, and its wording may change.
	Why string `json:"why"`
	// Unpinned is when the last pin of a Pinned node ends, if all of them have a time.
	Unpinned time.Time `json:"unpinned,omitzero"`
	Pins     []Pin     `json:"pins"`
	// Movable counts the other pods that would need a new node.
	Movable int `json:"movable"`
}

// Pin is a pod that may not be evicted.
type Pin struct {
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Cause     scaledown.Cause `json:"cause"`
	Why       string          `json:"why"`
	// Ends is when the pin lapses or the culler stops the pod, if nothing changes.
	Ends time.Time `json:"ends,omitzero"`
	// Notebook is what the culler says of the pod.
	Notebook *api.Notebook `json:"server,omitempty"`
}

// Survey returns every node, by pool and name.
func Survey(s *snapshot.Snapshot, notebooks []api.Notebook) []Node {
	v := survey{Snapshot: s, catalog: s.Catalog(), pods: map[string][]*cluster.Pod{}, notebooks: map[string]*api.Notebook{}}
	for _, pod := range s.Pods {
		v.pods[pod.Node] = append(v.pods[pod.Node], pod.Pod)
	}
	for i := range notebooks {
		v.notebooks[notebooks[i].PodUID] = &notebooks[i]
	}
	nodes := []Node{}
	for _, pool := range s.Pools() {
		for _, node := range pool.Nodes {
			nodes = append(nodes, v.judge(node, pool.Pool))
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Name, b.Name)) })
	return nodes
}

type survey struct {
	*snapshot.Snapshot
	catalog   *pools.Catalog
	pods      map[string][]*cluster.Pod
	notebooks map[string]*api.Notebook
}

func (v *survey) judge(node *cluster.Node, pool *pools.Pool) Node {
	by := scaledown.AutoscalerOf(node)
	n := Node{Name: node.Name, Pool: pool.Name, Rules: by, Managed: by == scaledown.Karpenter || pool.Source != snapshot.SourceNodes, Pins: []Pin{}}
	var rest []*cluster.Pod
	for _, pod := range v.pods[node.Name] {
		if pin := by.Pin(pod, &v.Budgets, v.Taken); pin.Cause != "" {
			n.Pins = append(n.Pins, v.describe(pod, pin))
			continue
		}
		rest = append(rest, pod)
		if by.Displaces(pod) {
			n.Movable++
		}
	}
	slices.SortFunc(n.Pins, func(a, b Pin) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })

	switch phase, _ := v.catalog.PhaseOf(node.Name); {
	case phase == pools.Standby:
		n.Standing, n.Why = Standby, "it is stopped already"
	case phase == pools.Joining:
		n.Standing, n.Why = Joining, "it is still starting"
	case by.Exemption(node) != "":
		n.Standing, n.Why = Exempt, "never, while it is annotated "+by.Exemption(node)
	case phase == pools.Usable && pool.Size <= pool.Min:
		n.Standing, n.Why = AtMinimum, fmt.Sprintf("not while its pool is at its minimum of %d", pool.Min)
	case len(n.Pins) > 0:
		n.Standing, n.Why, n.Unpinned = Pinned, "once its pins are gone", lastEnd(n.Pins)
		if by.TooBusy(node, rest) {
			n.Why += " and under half of it is requested"
		} else if n.Movable > 0 {
			n.Why += " and its other pods fit elsewhere"
		}
	case phase == pools.Draining:
		n.Standing, n.Why = Draining, "it is cordoned or being removed"
	case by.TooBusy(node, rest):
		n.Standing, n.Why = Busy, "once under half of it is requested"
	case n.Movable > 0:
		n.Standing, n.Why = Movable, "now, if its pods fit elsewhere"
	default:
		n.Standing, n.Why = Empty, "now"
	}
	return n
}

func (v *survey) describe(pod *cluster.Pod, pin scaledown.Pin) Pin {
	described := Pin{Namespace: pod.Namespace, Name: pod.Name, Cause: pin.Cause, Why: pin.String(), Ends: pin.Until, Notebook: v.notebooks[pod.UID]}
	if notebook := described.Notebook; notebook != nil && !notebook.DryRun && !notebook.Stops.IsZero() && (pin.Until.IsZero() || notebook.Stops.Before(pin.Until)) {
		described.Ends = notebook.Stops
	}
	return described
}

func lastEnd(pins []Pin) (last time.Time) {
	for _, pin := range pins {
		if pin.Ends.IsZero() {
			return time.Time{}
		}
		if pin.Ends.After(last) {
			last = pin.Ends
		}
	}
	return last
}
