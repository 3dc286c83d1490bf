package main

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

var ledgerZone = lab.ZoneFarFromMidnight()

var monthSettings = `signal: {enabled: false}
ledger: {timezone: ` + ledgerZone + `}
pools:
- {name: a100, nodeSelector: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-40GB}}
- {name: t4, nodeSelector: {nvidia.com/gpu.product: Tesla-T4}}
prices: [{pool: a100, pricePerHour: 10}, {pool: t4, pricePerHour: 2}]
`

var theMonth = story{
	title: "The end of the month",
	premise: `Physics, biology and the students are each guaranteed four of twelve GPUs, and share the bill. Here Tidemark counts
each scene for two seconds, and the script enters that in last month's ledger as two weeks (tests/lab/timelapse.go).`,
	fixedSize: true,
	settings:  monthSettings,
	nodes:     lab.ResearchNodes(),
	play: func(s *stage) {
		var hub *lab.Hub
		s.do(func() (err error) {
			hub, err = s.cluster.StartHub()
			return err
		})
		if s.err != nil {
			return
		}
		var groups []lab.QueueBuilder
		for _, name := range []string{"physics", "biology", "students"} {
			groups = append(groups, lab.Queue(name).Set("resources", map[string]any{"guaranteed": map[string]int{gpu: 4}}))
		}
		s.create(lab.Config(groups...).Settings(monthSettings + hub.Settings("timeout: 1h, every: 250ms, dryRun: true")))
		s.awaitPool("t4")
		work := func(pod *lab.PodBuilder, group, product string) *lab.PodBuilder {
			return pod.Queue("root."+group).CPU(4).Request("memory", "32Gi").Request(gpu, "1").Select(gpu+".product", product).Tolerate(gpu)
		}
		const a100 = "NVIDIA-A100-SXM4-40GB"
		lapse := lab.NewTimeLapse(s.dataDir)
		twoWeeksPass := func() error { return lapse.Pass(s.ctx, 14) }

		s.say("For two weeks biology runs nothing, and physics borrows its GPUs. Of two students, one works and one has left a notebook on.")
		sweep := work(lab.Pod("sweep"), "physics", a100).Copies(8)
		s.create(sweep...)
		s.do(func() error { return hub.Spawn(s.ctx, work(lab.Server("ada"), "students", "Tesla-T4")) })
		s.do(func() error {
			return hub.SpawnForgotten(s.ctx, work(lab.Server("bo"), "students", "Tesla-T4"), 2*time.Hour)
		})
		s.await(lab.Tally{lab.Bound: 10})
		awaitEvent(s, "Bo's notebook is idle", func(idle schemas.NotebookIdle) bool { return idle.User == "bo" })
		s.do(twoWeeksPass)

		s.say("Then half of the sweep ends, and biology trains with a gang of four.")
		s.create(work(lab.Pod("fold"), "biology", a100).Label(cluster.GangLabel, "fold").Annotate(cluster.GangSizeAnnotation, "4").Copies(4)...)
		for _, pod := range sweep[4:] {
			s.delete(pod.(*lab.PodBuilder))
		}
		s.awaitPlaced("fold-4")
		s.await(lab.Tally{lab.Bound: 10})
		s.do(twoWeeksPass)

		s.say("The month is over.")
		s.do(func() error { return lapse.EndMonth(s.ctx, ledgerZone) })
		// GPU-hours, those borrowed and those idle. Two weeks have 336 hours.
		s.tidemark(0, "report --month last", "root.physics 4,032.0 1,344.0 0 ", "root.biology 1,344.0 0 0 ", "root.students 1,344.0 0 672.0 ")
	},
}
