package world

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

// Present stands for the scheduler that a scenario was recorded under. Nothing that the scenario configures for Tidemark applies to it.
var Present = Policy{
	Name: "present", About: "the scheduler that was recorded: no quotas, and every waiting pod is marked", Model: true,
	marking: everyWaiting, recorded: true, adjust: asRecorded,
}

func asRecorded(s *scenario.Scenario) {
	var buffers []any
	for i, seats := range s.Observed.Placeholders {
		buffers = append(buffers, map[string]any{
			"name": "observed-" + strconv.Itoa(i), "pool": seats.Pool, "requests": seats.Requests.Kubernetes(), "replicas": seats.Replicas,
		})
	}
	clear(s.Settings())
	// No pod collects room in the length of any scenario.
	s.Settings()["buffers"], s.Settings()["reservation"] = buffers, map[string]any{"after": workload.Forever.String()}
	sorting := "fair"
	if s.Observed.Packs {
		sorting = "binpacking"
	}
	s.Queues.Tree = map[string]any{"partitions": []scenario.Tree{{
		"name":           "default",
		"nodesortpolicy": scenario.Tree{"type": sorting, "resourceweights": scenario.Tree{"vcore": 1, "memory": 1}},
		"placementrules": []scenario.Tree{{"name": "fixed", "value": "root.default", "create": true}},
		"queues":         []scenario.Tree{{"name": "root", "submitacl": "*"}},
	}}}
}

// constraintsOf is where a job may run, or nil for anywhere.
func (w *world) constraintsOf(job *workload.Job) *cluster.Constraints {
	if r := job.Recorded; r != nil && job.Pool == "" {
		c := &cluster.Constraints{NodeSelector: r.NodeSelector, Tolerations: r.Tolerations}
		if r.NodeAffinity != nil {
			c.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: r.NodeAffinity}
		}
		return c
	}
	return w.Constraints(job.Pool, job.Requests)
}

// createRecorded puts a pod that ran at the start on its node. Where a sweep or an edit has left no room there, it waits like any other.
func (w *world) createRecorded(p *pod) {
	r := p.job.Recorded
	p.NeverPreempts, p.Wanted.Groups, p.Wanted.Application = r.NeverPreempts, r.Groups, r.Application
	if !r.Withdrawn.IsZero() {
		w.later(p, r.Withdrawn, w.remove)
	}
	var n *node
	if r.On != nil && p.gang == nil && w.now.Equal(w.Start) {
		n = w.nodes[firstNodeName(r.On.Pool, r.On.Node)]
	}
	if n == nil || !n.used.Plus(p.Requests).FitsIn(n.pool.Allocatable) {
		w.create(p)
		return
	}
	p.Node, p.Scheduled, p.Mobility, p.waits = firstNodeName(r.On.Pool, r.On.Node), w.now, cluster.DoNotDisrupt, false
	w.create(p)
	w.meter.count(w.now, &w.meter.RunningAtStart)
	w.meter.occupy(w.now, n, p.Requests, 1)
	w.start(p)
}

// workLeft is the job of the pod that replaces one. A recording already has the work that real evictions
// made pods do again, so a recorded pod goes on where it was, unless its whole gang starts over.
func (w *world) workLeft(p *pod) *workload.Job {
	if p.job.Recorded == nil || p.started.IsZero() {
		return p.job
	}
	job, recorded := *p.job, *p.job.Recorded
	job.Runs, job.Recorded, recorded.On = job.Runs-w.now.Sub(p.started), &recorded, nil
	return &job
}

// mobility says which autoscalers may move a pod. Of a job, only a recording tells.
func (p *pod) mobility() (evictable, disruptable bool) {
	if p.job == nil {
		return true, true
	}
	if r := p.job.Recorded; r != nil && p.gang == nil {
		return r.Evictable, r.Disruptable
	}
	return false, false
}
