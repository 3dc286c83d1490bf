// Package cloudmodel is a pure, deterministic model of Cluster Autoscaler and the cloud behind it.
// It reads only what the real one reads, so it treats every scheduler alike.
//
// Feed it changes with SetPod, RemovePod, SetNode and RemoveNode, and call Step as time passes.
// A scan that follows no change does no work.
package cloudmodel

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Options are the autoscaler's settings. Start from Defaults.
type Options struct {
	ScanInterval time.Duration
	// PriorityCutoff makes pods of a lower priority expendable: they neither buy nor keep a node.
	PriorityCutoff int32
	// UtilizationThreshold is the share of a node below which it may be unneeded.
	UtilizationThreshold float64
	// UnneededTime is how long a node must stay unneeded before it is removed.
	UnneededTime time.Duration
	// DelayAfterScaleUp is how long any order holds off every removal.
	DelayAfterScaleUp time.Duration
}

// Defaults returns Cluster Autoscaler's default settings.
func Defaults() Options {
	return Options{
		ScanInterval: 10 * time.Second, PriorityCutoff: -10, UtilizationThreshold: 0.5,
		UnneededTime: 10 * time.Minute, DelayAfterScaleUp: 10 * time.Minute,
	}
}

// Pool is a group of identical nodes. The cloud keeps it at Min or above.
type Pool struct {
	Name        string
	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable resources.List
	Min, Max    int
	BootTime    time.Duration
	// RestartTime, if set, has removed nodes stopped and not deleted. They are started again before any is made.
	RestartTime time.Duration
}

// Actions is what happened in one step. The model already counts all of it;
// the caller makes the cluster follow.
type Actions struct {
	// Ordered nodes start to boot. An order is never cancelled.
	Ordered []Node
	// Booted nodes join the cluster.
	Booted  []Node
	Removed []Removal
}

// Removal is a node that was scaled down, with the keys of the pods that were on it.
type Removal struct {
	Node Node
	Pods []string
}

// Autoscaler is the model's state. It is not safe for concurrent use.
type Autoscaler struct {
	options Options
	pools   []*pool
	pods    map[string]*pod
	// wanting holds the pods that ask for a node, oldest first.
	wanting []*pod
	// nodes is sorted by name, and booting by when each node was ordered.
	nodes, booting []*node
	// loads is keyed by node name, apart from nodes because a pod may be seen before its node.
	loads map[string]*load

	changed              bool
	nextScan, quietUntil time.Time
	// nextRemoval is when a scan could remove a node even if nothing changes; zero for never.
	nextRemoval time.Time
}

type pool struct {
	Pool
	// size counts booting nodes too.
	size, ordered, stopped int
}

// New returns a model of an empty cluster.
func New(options Options, pools ...Pool) *Autoscaler {
	a := &Autoscaler{options: options, pods: map[string]*pod{}, loads: map[string]*load{}, changed: true}
	for _, spec := range pools {
		a.pools = append(a.pools, &pool{Pool: spec})
	}
	return a
}

// Step moves the model to now, which never goes back. It scans if a scan is due.
func (a *Autoscaler) Step(now time.Time) Actions {
	actions := Actions{Booted: a.finishBoots(now)}
	if now.Before(a.nextScan) {
		return actions
	}
	a.nextScan = now.Add(a.options.ScanInterval)
	if !a.changed && (a.nextRemoval.IsZero() || now.Before(a.nextRemoval)) {
		return actions
	}
	a.changed = false
	plan := a.newPlan()
	actions.Ordered = a.scaleUp(plan, now)
	actions.Removed = a.scaleDown(plan, now)
	return actions
}

// Settled reports whether every change has been scanned and no node is booting.
// A settled model may still remove nodes as time passes.
func (a *Autoscaler) Settled() bool { return !a.changed && len(a.booting) == 0 }

func (a *Autoscaler) finishBoots(now time.Time) (booted []Node) {
	a.booting = slices.DeleteFunc(a.booting, func(n *node) bool {
		if now.Before(n.due) {
			return false
		}
		booted = append(booted, n.Node)
		return true
	})
	for _, joined := range booted {
		a.resize(joined.Pool, -1)
		a.SetNode(joined)
	}
	return booted
}

func (a *Autoscaler) pool(name string) *pool {
	if at := slices.IndexFunc(a.pools, func(p *pool) bool { return p.Name == name }); at >= 0 {
		return a.pools[at]
	}
	return nil
}

func (a *Autoscaler) resize(poolName string, by int) {
	if p := a.pool(poolName); p != nil {
		p.size += by
	}
}

func byAge(a, b *pod) int {
	if order := a.Created.Compare(b.Created); order != 0 {
		return order
	}
	return cmp.Compare(a.Key, b.Key)
}
