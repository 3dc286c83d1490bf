package config

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Pool is a declared group of like nodes that an autoscaler can grow.
type Pool struct {
	Name         string            `key:"name" required:"true" is:"word" doc:"The pool's name."`
	NodeSelector map[string]string `key:"nodeSelector" is:"labelValue" doc:"The labels that pick out the pool's nodes. New nodes carry them."`
	Labels       map[string]string `key:"labels" is:"labelValue" doc:"Further labels of a new node."`
	Taints       []corev1.Taint    `key:"taints" doc:"The taints of a new node."`
	Allocatable  resources.List    `key:"allocatable" doc:"What a new node offers. If absent, it is learned from the pool's nodes."`
	Min          int               `key:"min" default:"0" doc:"The least number of nodes, as set at the autoscaler."`
	// Max is nil where the pool has no known maximum.
	Max *int `key:"max" doc:"The greatest number of nodes, as set at the autoscaler."`
}

func (p *Pool) check(d *decoder) {
	if p.Max != nil && p.Min > *p.Max && d.Sound(&p.Max) {
		d.ErrorAt(d.At(&p.Min), "min %d is above max %d", p.Min, *p.Max).Advise("use the values that the autoscaler has")
	}
	for _, key := range slices.Sorted(maps.Keys(p.Labels)) {
		if selected, both := p.NodeSelector[key]; both && selected != p.Labels[key] {
			d.ErrorAt(d.AtEntry(&p.Labels, key), "label %s has another value in nodeSelector", wording.Quote(key)).Advise("remove it from labels")
		}
	}
}

func checkPools(d *decoder, pools []Pool) {
	seen := names{}
	for i := range pools {
		pool := &pools[i]
		seen.checkUnique(d, "pool", &pool.Name)
		d.Spend(d.At(&pool.Name), "bytes in the names of pools", len(pool.Name), maxPoolNameBytes)
		if len(pools) > 1 && len(pool.NodeSelector) == 0 && d.Sound(pool) {
			d.WarnAt(d.At(pool), "pool %s has no nodeSelector, so it matches the other pools' nodes too", wording.Quote(pool.Name)).
				Advise("add a label that only its nodes carry")
		}
	}
}

// taint declares the keys of a corev1.Taint.
type taint struct {
	Key    string             `key:"key" required:"true" is:"labelKey" doc:"The taint's key."`
	Value  string             `key:"value" is:"labelValue" doc:"The taint's value."`
	Effect corev1.TaintEffect `key:"effect" required:"true" oneOf:"NoSchedule PreferNoSchedule NoExecute" doc:"What it does to pods that do not tolerate it."`
}
