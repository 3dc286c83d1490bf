package main

import (
	"time"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

var theNodeNobodyMayUse = story{
	title: "The node nobody may use",
	premise: `A pod can lose its quota while its node is booting. Its mark must then go, and come back with the headroom.
The cluster has one node of 4 cores, and the queue root.research may use 8 cores.`,
	compared: true,
	quotas:   map[string]int{"research": 8},
	nodes:    []lab.Builder{lab.Node("small").CPU(4)},
	play: func(s *stage) {
		s.say("Three training pods of 6 cores arrive. None fits the node, and the quota has room for one.")
		s.create(lab.Pod("training").CPU(6).Queue("root.research").Copies(3)...)
		s.await(lab.Tally{lab.Marked: 1, lab.QuotaExceeded: 2})
		s.startCloud(lab.Node("bought").CPU(8).Pool(20, time.Second))
		s.awaitOrder()

		s.say("While the node boots, a notebook of 4 cores starts in the same queue.")
		notebook := lab.Pod("notebook").CPU(4).Queue("root.research")
		s.create(notebook)
		s.await(lab.Tally{lab.Bound: 1, lab.QuotaExceeded: 3})

		s.say("The notebook is closed.")
		s.delete(notebook)
		s.await(lab.Tally{lab.Marked: 1, lab.QuotaExceeded: 2})
		s.awaitNodes()
		s.await(lab.Tally{lab.Bound: 1, lab.QuotaExceeded: 2})
	},
}
