package main

import (
	"time"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

const stormPools = `
signal: {poolsComplete: true}
pools:
- {name: bought, nodeSelector: {` + lab.PoolLabel + `: bought}, labels: {pool: general}, max: 20}
- {name: gpu, nodeSelector: {pool: gpu}, taints: [{key: gpu, effect: NoSchedule}], allocatable: {cpu: 8}, max: 4}`

var theStorm = story{
	title: "The storm",
	premise: `An autoscaler buys nodes for pods that are marked Unschedulable, so a burst must not be marked wholesale.
The cluster has two nodes of 8 cores, and the queue root.batch may use 24 cores.`,
	compared: true,
	quotas:   map[string]int{"batch": 24, "ml": 16},
	settings: "signal: {enabled: false}",
	nodes:    []lab.Builder{lab.Node("node-a").CPU(8), lab.Node("node-b").CPU(8)},
	play: func(s *stage) {
		s.say("40 pods of 2 cores arrive at once. The cluster is of a fixed size, so signalling is off.")
		s.create(lab.Pod("job").CPU(2).Queue("root.batch").Copies(40)...)
		s.await(lab.Tally{lab.Bound: 8, lab.AutoscalingDisabled: 32})

		s.say("The cluster gets an autoscaler and signalling is switched on. The quota has room for 4 more pods.")
		s.configure("signal: {enabled: true}")
		s.await(lab.Tally{lab.Bound: 8, lab.Marked: 4, lab.QuotaExceeded: 28})
		s.startCloud(lab.Node("bought").CPU(8).Label("pool", "general").Pool(20, time.Second))
		s.awaitNodes()
		s.await(lab.Tally{lab.Bound: 12, lab.QuotaExceeded: 28})

		s.say("The pools are declared complete. 5 pods with quota to spare select the GPU pool, and forget to tolerate its taint.")
		s.configure(stormPools)
		s.awaitPool("gpu")
		s.create(lab.Pod("stray").CPU(2).Queue("root.ml").Select("pool", "gpu").Copies(5)...)
		s.await(lab.Tally{lab.Bound: 12, lab.QuotaExceeded: 28, lab.State(schemas.ReasonNoMatchingPool): 5})
		s.showCondition("stray-1")
		for _, name := range []string{"stray-1", "stray-2", "stray-3", "stray-4", "stray-5"} {
			s.requireHistory(name, lab.State(schemas.ReasonNoMatchingPool))
		}
	},
}
