package cores

import (
	"fmt"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

// role is why a pod is in a history, and starts its name.
type role string

const (
	asStream  role = "s"
	asSubject role = "subject"
	asMisfit  role = "misfit"
)

// workload stands for the controllers that make pods, the kubelets that end them, and the provisioner.
type workload struct {
	*timeline
	judge *judge
	jobs  map[string]job
	// waiting counts each lane's pods that are not bound.
	waiting []int
}

// job is what a pod was made from, so that a victim can come back.
type job struct {
	role    role
	lane    int
	options string
}

func startWorkload(l *timeline, judge *judge) *workload {
	p := l.plot
	w := &workload{timeline: l, judge: judge, jobs: map[string]job{}, waiting: make([]int, len(p.lanes))}
	l.beforeBind, l.afterSelection = w.start, w.provide
	l.beforeEviction = func(victim *cluster.Pod, _ scheduling.Eviction) {
		l.after(victimGrace, func() { w.end(victim.Name) })
	}
	// By then the stream has filled its nodes, one after another if need be.
	busy := 2 * p.nodeTime()
	for _, options := range p.misfits {
		l.after(w.between(0, busy), func() { w.submit(job{role: asMisfit, options: options}) })
	}
	for _, options := range p.subjects {
		l.after(w.between(busy, busy+p.lifetime), func() { w.submit(job{role: asSubject, options: options}) })
	}
	for _, setback := range p.setbacks {
		l.after(w.between(busy, busy+2*p.lifetime+p.stockOut), func() { l.command("%s", setback) })
	}
	return w
}

// between has a grain fine enough that two pods seldom end together.
func (w *workload) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.random.Int64N(int64(most-least))).Truncate(time.Millisecond)
}

func (w *workload) topUp() {
	for i, lane := range w.plot.lanes {
		for w.waiting[i] < w.plot.backlog {
			w.submit(job{asStream, i, pick(w.history, lane.sizes...) + " " + lane.owner})
		}
	}
}

func (w *workload) submit(j job) {
	w.names++
	name, options := fmt.Sprint(j.role, w.names), j.options
	if w.plot.volumes && w.random.IntN(map[role]int{asStream: 4, asSubject: 2, asMisfit: 2}[j.role]) == 0 {
		w.command("claim %s delayed", name)
		options = "claim=" + name + " " + options
	}
	w.command("pod %s %s", name, options)
	w.jobs[name] = j
	if j.role == asStream {
		w.waiting[j.lane]++
	}
	w.judge.arrived(w.api.pod(name), j.role)
}

func (w *workload) start(pod *cluster.Pod) {
	w.judge.placed(pod)
	if j := w.jobs[pod.Name]; j.role == asStream {
		w.waiting[j.lane]--
	}
	w.after(w.between(w.plot.lifetime/3, w.plot.lifetime), func() { w.end(pod.Name) })
}

func (w *workload) end(name string) {
	pod, j := w.api.pod(name), w.jobs[name]
	if pod == nil {
		return
	}
	if w.plot.singleUse && j.role == asStream && w.api.node(pod.Node) != nil {
		w.command("remove %s", pod.Node)
	}
	w.command("end %s", name)
	delete(w.jobs, name)
	if pod.Terminating {
		w.submit(j)
	} else if j.role == asSubject {
		w.judge.subjectEnded()
	}
}

func (w *workload) provide(claim string) {
	w.after(w.between(time.Second, provisionTime), func() {
		if w.api.claim(claim).SelectedNode != "" {
			w.command("provision %s", claim)
		}
	})
}
