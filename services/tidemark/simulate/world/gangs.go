package world

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

// gang is one try of a job whose pods work only together, whether or not the scheduler is told so.
type gang struct {
	name    string
	size    int
	members []*pod
	// bound counts the members that have a node, and ready those that also have their images.
	bound, ready int
}

// join makes a new pod a member of the present try of its job.
func (w *world) join(p *pod) {
	g := w.gangs[p.job.Gang]
	if g == nil {
		g = &gang{name: "gang-" + p.UID, size: p.job.Gang.Size}
		w.gangs[p.job.Gang] = g
	}
	p.gang, g.members = g, append(g.members, p)
	if !w.policy.splitsGangs {
		p.InGang, p.Withheld = true, true
		p.Member = &cluster.Member{Form: cluster.FormTidemark, Gang: g.name, Spec: &cluster.GangSpec{Size: g.size}}
	}
}

// noteBound begins the job's patience with its first bind, and ends its being partial with the last.
func (w *world) noteBound(g *gang) {
	if g.bound++; g.bound == g.size {
		for _, p := range g.members {
			w.meter.holdPartial(p, w.now)
		}
	} else if patience := w.Workload.Gangs.GiveUpAfter; g.bound == 1 && patience > 0 {
		w.at(w.now.Add(patience), func() {
			if g.isPartial() && !g.members[0].gone {
				w.meter.count(w.now, &w.meter.Gangs.GaveUp)
				w.restart(g)
			}
		})
	}
}

func (g *gang) isPartial() bool { return g.bound < g.size }

// awaitOthers starts every member once the last is ready.
func (w *world) awaitOthers(p *pod) {
	g := p.gang
	if g.ready++; g.ready < g.size {
		return
	}
	for _, member := range g.members {
		w.start(member)
	}
}

// restart replaces all of a job's pods, as its controller does when one is lost.
func (w *world) restart(g *gang) {
	delete(w.gangs, g.members[0].job.Gang)
	waited := g.members[0].waits
	for _, p := range g.members {
		p.waits = false
		w.remove(p)
	}
	for _, p := range g.members {
		w.arrive(p.job, waited)
	}
}

// GangResult is what became of the jobs whose pods work only together. Its hours are those of GPUs or other accelerators.
type GangResult struct {
	// Gangs counts the jobs, and the waits run from a job's first pod to the start of its work.
	Gangs     int     `json:"gangs"`
	WaitMean  float64 `json:"waitMeanSeconds"`
	WaitWorst float64 `json:"waitWorstSeconds"`
	Unserved  int     `json:"unserved"`
	// GaveUp counts the times that a job ended its pods because only some had a node.
	GaveUp int `json:"gaveUp"`
	// Partial is held by the bound members of jobs that have others without a node.
	Partial float64 `json:"partialDeviceHours"`
	// Paid is that of all nodes, and Worked the part of it on which any pod did work.
	Paid   float64 `json:"paidDeviceHours"`
	Worked float64 `json:"workedDeviceHours"`
}

func (m *meter) holdPartial(p *pod, until time.Time) {
	m.Gangs.Partial += p.Requests.AcceleratorCount() * m.hours(p.Scheduled, until)
}

// countDevices adds up what a bound pod has held, at its end.
func (m *meter) countDevices(p *pod, until time.Time) {
	if p.gang != nil && p.gang.isPartial() {
		m.holdPartial(p, until)
	}
	if !p.started.IsZero() {
		m.Gangs.Worked += p.Requests.AcceleratorCount() * m.hours(p.started, until)
	}
}

// gangWaited counts a job's wait as that of its first pod.
func (m *meter) gangWaited(p *pod, wait time.Duration) {
	if p.gang == nil || p != p.gang.members[0] {
		return
	}
	g := &m.Gangs
	g.Gangs++
	g.WaitMean, g.WaitWorst = g.WaitMean+(wait.Seconds()-g.WaitMean)/float64(g.Gangs), max(g.WaitWorst, wait.Seconds())
	if p.started.IsZero() {
		g.Unserved++
	}
}

func runsOf(job *workload.Job) time.Duration {
	if job.Gang != nil {
		return job.Gang.Runs
	}
	return job.Runs
}
