package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

const notebookPool = `pools:
- {name: notebooks, nodeSelector: {pool: notebooks}, taints: [{key: notebooksonly, effect: NoSchedule}], allocatable: {cpu: 4}, max: 5}
`

var theNotebooks = story{
	title: "The notebooks that never sleep",
	premise: `Notebooks of 2 cores run on a tainted pool of 4-core nodes, and no autoscaler removes a node that has one.
The hub here is a stand-in for JupyterHub's API (tests/lab/hub.go), and 3 s of silence count as an idle hour.`,
	settings: notebookPool,
	play: func(s *stage) {
		var hub *lab.Hub
		s.do(func() (err error) {
			hub, err = s.cluster.StartHub()
			return err
		})
		if s.err != nil {
			return
		}
		s.configure(notebookPool + hub.Settings("timeout: 3s, every: 250ms"))
		s.startLiveCloud(lab.Node("notebooks").CPU(4).Label("pool", "notebooks").Taint("notebooksonly").Pool(5, time.Second))
		logIn := func(users ...string) {
			for _, user := range users {
				s.do(func() error {
					return hub.Spawn(s.ctx, lab.Server(user).CPU(2).Select("pool", "notebooks").Tolerate("notebooksonly"))
				})
			}
			for _, user := range users {
				s.awaitPlaced(lab.Server(user).Name)
			}
		}
		awaitStops := func(users ...string) {
			for _, user := range users {
				awaitEvent(s, user+"'s server was stopped", func(culled schemas.NotebookCulled) bool { return culled.User == user })
			}
		}

		s.say("Morning: six people log in.")
		leavers := []string{"bo", "cy", "dee", "eli", "fay"}
		logIn("ada", leavers[0])
		logIn(leavers[1:]...)

		s.say("Evening: all go home and leave their servers running. Ada's kernel is training a model, which the hub cannot see.")
		hub.Set(lab.Computing, "ada")
		hub.Set(lab.Away, leavers...)
		awaitStops(leavers...)
		s.awaitNodeCount(1)
		s.requireHistory("jupyter-ada", lab.Marked, lab.Bound)
		s.tidemark(0, "nodes", "a kernel is busy")

		s.say("Night: the training ends.")
		hub.Set(lab.Away, "ada")
		awaitStops("ada")
		s.awaitNodeCount(0)
		s.until(func() error {
			if pools := eventsOf[schemas.PoolChanged](s.timeline); len(pools) == 0 || pools[len(pools)-1].data.Cores > 0 {
				return fmt.Errorf("the pool is not announced as empty: %v", pools)
			}
			return nil
		})
		s.say("The pool is empty. From the public events, second by second:")
		s.narrate(s.timeline.chart)
	},
}

// chart draws the pool's cores and the running servers, with a column for each second.
func (t *timeline) chart() error {
	pools, placed, culled := eventsOf[schemas.PoolChanged](t), eventsOf[schemas.AskPlaced](t), eventsOf[schemas.NotebookCulled](t)
	var cores, users []int
	for at, end := t.began, pools[len(pools)-1].at.Add(time.Second); at.Before(end); at = at.Add(time.Second) {
		cores, users = append(cores, 0), append(users, countUntil(placed, at)-countUntil(culled, at))
		if known := countUntil(pools, at); known > 0 {
			cores[len(cores)-1] = int(pools[known-1].data.Cores)
		}
	}
	t.plot("users", users, 2)
	t.plot("cores", cores, 4)
	t.printf("  %8s 0 s%*d s\n", "", 2*len(cores)-5, len(cores)-1)
	return nil
}

func countUntil[T schemas.Data](events []dated[T], at time.Time) int {
	return len(slices.DeleteFunc(slices.Clone(events), func(event dated[T]) bool { return event.at.After(at) }))
}

// plot draws a row for each step. A value between two steps gets half a block.
func (t *timeline) plot(name string, values []int, step int) {
	t.printf("\n  %s\n", name)
	for level := (slices.Max(values) + step - 1) / step * step; level > 0; level -= step {
		var row strings.Builder
		for _, value := range values {
			switch {
			case value >= level:
				row.WriteString("██")
			case value > level-step:
				row.WriteString("▄▄")
			default:
				row.WriteString("  ")
			}
		}
		t.printf("  %6d │%s\n", level, strings.TrimRight(row.String(), " "))
	}
	t.printf("  %6d └%s\n", 0, strings.Repeat("──", len(values)))
}
