package main

import (
	"time"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

var theStorm = story{
	title: "The storm",
	premise: `An autoscaler buys nodes for pods that are marked Unschedulable, so a burst must not be marked wholesale.
The cluster has two nodes of 8 cores, and the queue root.batch may use 24 cores.`,
	quotas:   map[string]int{"batch": 24},
	settings: "signal: {enabled: false}",
	nodes:    []lab.Builder{lab.Node("node-a").CPU(8), lab.Node("node-b").CPU(8)},
	play: func(s *stage) {
		s.say("40 pods of 2 cores arrive at once. The cluster is of a fixed size, so signalling is off.")
		s.create(lab.Pod("job").CPU(2).Queue("root.batch").Copies(40)...)
		s.await(lab.Tally{lab.Bound: 8, lab.AutoscalingDisabled: 32})

		s.say("The cluster gets an autoscaler and signalling is switched on. The quota has room for 4 more pods.")
		s.configure("signal: {enabled: true}")
		s.await(lab.Tally{lab.Bound: 8, lab.Marked: 4, lab.QuotaExceeded: 28})
		s.startCloud(lab.Node("bought").CPU(8).Pool(20, 2*time.Second))
		s.awaitNodes()
		s.await(lab.Tally{lab.Bound: 12, lab.QuotaExceeded: 28})
	},
}
