package world

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

// node is paid for from its order to its removal.
type node struct {
	pool    *scenario.Pool
	ordered time.Time
	// pulled is when it has the workload's images, or zero until a pod asks for them.
	pulled time.Time

	// used is what jobs have requested of it since changed, and busy its hours so far, weighted by that.
	used     resources.List
	changed  time.Time
	busy     float64
	everUsed bool
}

// pull returns when a pod that is bound now can start.
func (n *node) pull(now time.Time) time.Time {
	if n.pulled.IsZero() {
		n.pulled = now.Add(n.pool.PullTime)
	}
	if n.pulled.Before(now) {
		return now
	}
	return n.pulled
}

func (w *world) startCloud() {
	options := cloudmodel.DefaultsOf(w.Autoscaler.Kind)
	options.ScanInterval, options.UtilizationThreshold = w.Autoscaler.ScanInterval, w.Autoscaler.Utilization
	// A boot never fails, however long the scenario makes it.
	options.ProvisionTimeout = cloudmodel.Never
	if options.Kind == cloudmodel.Karpenter {
		options.ConsolidateAfter = w.Autoscaler.ScaleDownDelay
	} else {
		options.UnneededTime, options.DelayAfterScaleUp = w.Autoscaler.ScaleDownDelay, w.Autoscaler.ScaleDownDelay
	}
	var pools []cloudmodel.Pool
	for i, pool := range w.Pools {
		modelled := cloudmodel.Pool{
			Name: pool.Name, Labels: pool.Labels(), Taints: pool.Taints, Allocatable: pool.Allocatable,
			Min: pool.Min, Max: pool.Max, BootTime: pool.BootTime, RestartTime: pool.RestartTime,
		}
		if options.Kind == cloudmodel.Karpenter {
			// A limit on nodes alone would not hold within one scan.
			modelled.Limits, modelled.Weight = modelled.Resources(pool.Max), len(w.Pools)-i
			modelled.Labels[cluster.KarpenterPoolLabel] = cmp.Or(modelled.Labels[cluster.KarpenterPoolLabel], pool.Name)
		}
		if !w.isFixed(&pool) {
			pools = append(pools, modelled)
		}
	}
	w.cloud = cloudmodel.New(options, pools...)
	for i := range w.Pools {
		w.addFirstNodes(&w.Pools[i], pools)
	}
	if options.ScanInterval > 0 {
		w.every(options.ScanInterval, func() {})
	}
}

// isFixed reports whether a pool is one that Karpenter does not manage.
func (w *world) isFixed(pool *scenario.Pool) bool {
	return w.Autoscaler.Kind == cloudmodel.Karpenter && pool.Min > 0
}

// firstNodeName is none that the autoscaler gives.
func firstNodeName(pool string, number int) string { return pool + "." + strconv.Itoa(number) }

// addFirstNodes adds the nodes that a pool starts with, which were bought earlier and have their images.
func (w *world) addFirstNodes(pool *scenario.Pool, managed []cloudmodel.Pool) {
	form, count := cloudmodel.Node{Taints: pool.Taints, Allocatable: pool.Allocatable, Created: w.now.Add(-24 * time.Hour)}, pool.Nodes
	labels := pool.Labels()
	if at := slices.IndexFunc(managed, func(p cloudmodel.Pool) bool { return p.Name == pool.Name }); at >= 0 {
		form.Pool, labels = pool.Name, maps.Clone(managed[at].Labels)
	} else {
		count = pool.Min
	}
	if form.Pool != "" && w.Autoscaler.Kind == cloudmodel.Karpenter {
		labels[cloudmodel.RegisteredLabel], labels[cloudmodel.InitializedLabel] = "true", "true"
	}
	for number := range count {
		form.Name, form.Labels = firstNodeName(pool.Name, number), maps.Clone(labels)
		form.Labels[corev1.LabelHostname] = form.Name
		w.nodes[form.Name] = &node{pool: pool, ordered: w.now, pulled: w.now}
		w.meter.bought += pool.Allocatable.Get(resources.CPU)
		w.cloud.SetNode(form)
		w.publishNode(form)
	}
}

func (w *world) publishNode(n cloudmodel.Node) {
	w.publish(nil, state.Record{Kind: state.KindNode, Key: n.Name, Value: &cluster.Node{
		Name: n.Name, Labels: n.Labels, Taints: n.Taints, Allocatable: n.Allocatable, Created: n.Created, ReadySince: n.Created,
	}})
}

func (w *world) stepCloud() (acted bool) {
	actions := w.cloud.Step(w.now)
	for _, ordered := range actions.Ordered {
		n := &node{pool: &w.Pools[slices.Index(w.PoolNames(), ordered.Pool)], ordered: w.now}
		boot := n.pool.BootTime
		if ordered.Restarted {
			boot, n.pulled = n.pool.RestartTime, w.now
		}
		w.nodes[ordered.Name] = n
		w.meter.buy(w.now, n)
		w.at(w.now.Add(boot), func() {})
	}
	for _, booted := range actions.Booted {
		w.publishNode(booted)
	}
	for _, removal := range actions.Removed {
		w.publish(nil, state.Record{Kind: state.KindNode, Key: removal.Node.Name})
		for _, uid := range removal.Pods {
			w.displace(w.pods[uid], &w.meter.Evicted)
		}
		w.meter.giveBack(w.now, w.nodes[removal.Node.Name])
		delete(w.nodes, removal.Node.Name)
	}
	return len(actions.Ordered)+len(actions.Booted)+len(actions.Removed) > 0
}
