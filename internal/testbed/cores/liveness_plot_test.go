package cores

import (
	"fmt"
	"strings"
	"time"
)

const (
	// never is a setting so long that no history reaches it.
	never = 999 * time.Hour
	// scanInterval is the autoscaler's. A node that has registered takes joinTime to be ready, and as long again to show its GPUs.
	scanInterval = 10 * time.Second
	joinTime     = 10 * time.Second
	// provisionTime is the longest that a volume takes.
	provisionTime = 10 * time.Second
	// guaranteeDelay is a queue's default preemption.delay.
	guaranteeDelay = 30 * time.Second
	// urgent is above every pod of the stream, before and after offsets and fences.
	urgent = 9
)

// plot is the parameters of one history. Its queue p has the children a, b and tiny.
//
// A plot avoids the exceptions to the promise. Every pod ends, and no stream is ahead of anyone for good:
// all lanes have one priority after offsets and fences, no subject has less, each pod is its own
// application, and two lanes that share a limit can share it evenly.
type plot struct {
	h *history

	// quota is the cpu that is contended, at limit: "p", "a" or "user".
	quota int
	limit string
	fair  bool
	// levelling is how a's pods of priority 5 come to rank with b's of 0: "offset" or "fence". If it is empty, both have 0.
	levelling string
	// guaranteed names the queue that is guaranteed the whole quota, if any.
	guaranteed string

	// signal is the key that turns signalling off, if any.
	signal                      string
	poolsComplete               bool
	grantTimeout, holdHeadroom  time.Duration
	after, timeout, preemptWait time.Duration

	cpu, gpu poolSize
	// singleUse nodes of the pool cpu go with their pod, so that each pod of the stream needs a grant.
	singleUse      bool
	boot, unneeded time.Duration
	// stockOut is how long there are no GPU nodes to be had, from when one is first wanted.
	stockOut time.Duration

	// lifetime is the longest that a pod runs.
	lifetime time.Duration
	volumes  bool
	lanes    []lane
	// backlog is how many pods of each lane are kept waiting.
	backlog int
	// subjects are the pods that the story is about, and misfits can never run. Both are options of the command pod.
	subjects, misfits []string
	// preempts means that the one subject can have its quota by preemption.
	preempts bool
	// setbacks are commands: restarts, and writes that fail.
	setbacks []string
}

// poolSize has a max of 0 for none.
type poolSize struct{ cpu, gpus, min, max int }

// lane is one endless stream. Each of its pods has one of the sizes.
type lane struct {
	owner string
	sizes []string
}

// anyPlot chooses all that a story leaves to chance.
func anyPlot(h *history) *plot {
	p := &plot{
		h: h, quota: pick(h, 3, 4), limit: pick(h, "p", "a"), fair: pick(h, false, true), levelling: pick(h, "", "offset", "fence"),
		poolsComplete: pick(h, false, true), grantTimeout: pick(h, 2*time.Minute, 3*time.Minute, 15*time.Minute), holdHeadroom: pick(h, 0, 0, 2*time.Minute),
		after: pick(h, 30*time.Second, 2*time.Minute), timeout: pick(h, never, never, 90*time.Second), preemptWait: pick(h, 0, 20*time.Second),
		cpu: poolSize{cpu: 8, min: pick(h, 0, 1), max: pick(h, 0, 1, 2)}, gpu: poolSize{cpu: 8, gpus: 4, max: pick(h, 0, 1, 2)},
		boot: pick(h, 20*time.Second, time.Minute), unneeded: pick(h, time.Minute, 5*time.Minute),
		lifetime: pick(h, 2*time.Minute, 3*time.Minute), volumes: pick(h, false, true), backlog: 3,
	}
	p.lanes = []lane{p.smallPods("a", "ada")}
	for range pick(h, 0, 0, 1, 3) {
		p.setbacks = append(p.setbacks, p.anySetback())
	}
	return p
}

func (p *plot) anySetback() string {
	switch kind := pick(p.h, "restart", "restart", "bind", "patch", "evict", "volume"); kind {
	case "restart":
		return fmt.Sprint("restart ", pick(p.h, services...))
	case "evict":
		// A victim whose delete is refused is a pod in the way that does not end, for a while.
		return fmt.Sprint("fail evict ", pick(p.h, dropped, replyLost, throttled))
	default:
		p.volumes = p.volumes || kind == "volume"
		return fmt.Sprint("fail ", kind, " ", pick(p.h, dropped, replyLost, throttled, refused))
	}
}

// peer is the options of a pod that ranks with the stream.
func (p *plot) peer(queue, user string) string {
	if queue == "a" && p.levelling != "" {
		return p.owner(queue, user, 5)
	}
	return p.owner(queue, user, 0)
}

func (p *plot) owner(queue, user string, priority int) string {
	return fmt.Sprintf("queue=p.%s user=%s priority=%d", queue, user, priority)
}

func (p *plot) smallPods(queue, user string) lane {
	return lane{p.peer(queue, user), []string{"cpu=1 pool=cpu"}}
}

// anyTenant picks a queue and a user that come under the contended limit.
func (p *plot) anyTenant() (queue, user string) {
	switch p.limit {
	case "a":
		return "a", pick(p.h, "ada", "cy")
	case "user":
		return pick(p.h, "a", "b"), "ada"
	default:
		return pick(p.h, "a", "b"), pick(p.h, "ada", "cy")
	}
}

// addPowerless adds a subject that cannot preempt the stream, whatever its priority.
func (p *plot) addPowerless(size string) {
	queue, user := p.anyTenant()
	if queue == "a" && p.limit != "user" {
		p.guaranteed = pick(p.h, "", "", "a")
	}
	owners := []string{p.peer(queue, user), p.peer(queue, user), p.owner(queue, user, urgent) + " {neverPreempts: true}"}
	if p.limit == "user" {
		owners = append(owners, p.owner(queue, user, urgent))
	}
	p.subjects = append(p.subjects, size+" "+pick(p.h, owners...))
}

// addMisfits adds, by chance, pods that would stop everyone if they collected the size that is contended.
func (p *plot) addMisfits(size string) {
	owner := pick(p.h, p.peer("a", "ada"), p.owner("a", "ada", urgent))
	misfits := []string{
		fmt.Sprintf("cpu=%d %s", p.quota+1, owner),
		fmt.Sprintf("%s memory=1Ti %s", size, owner),
		fmt.Sprintf("%s %s", size, p.owner("tiny", "ada", pick(p.h, 0, urgent))),
	}
	if p.signal == "enabled: false" && p.gpu.min == 0 {
		misfits = append(misfits, fmt.Sprintf("cpu=%d gpu=1 pool=gpu %s", p.quota, owner))
	}
	for _, misfit := range misfits {
		if p.h.random.IntN(3) == 0 {
			p.misfits = append(p.misfits, misfit)
		}
	}
}

func (p *plot) queues() string {
	keys, resources := map[string]string{}, map[string]string{}
	properties := "application.sort.policy: " + map[bool]string{false: "fifo", true: "fair"}[p.fair]
	if p.limit == "user" {
		keys["p"] = fmt.Sprintf(`limits: [{users: ["*"], maxresources: {vcore: %d}}], `, p.quota)
	} else {
		resources[p.limit] = fmt.Sprintf("max: {vcore: %d}, ", p.quota)
	}
	resources[p.guaranteed] += fmt.Sprintf("guaranteed: {vcore: %d, nvidia.com/gpu: 4}", p.quota)
	keys["a"] = map[string]string{"offset": `properties: {priority.offset: "-5"}, `, "fence": "properties: {priority.policy: fence}, "}[p.levelling]
	queue := func(name string) string {
		return fmt.Sprintf("name: %s, %sresources: {%s}", name, keys[name], strings.TrimSuffix(resources[name], ", "))
	}
	return fmt.Sprintf("[{%s, properties: {%s}, queues: [{%s}, {%s}, {name: tiny, resources: {max: {vcore: 500m}}}]}]", queue("p"), properties, queue("a"), queue("b"))
}

func (p *plot) settings() string {
	signal := fmt.Sprintf("grantTimeout: %s, holdHeadroom: %s, poolsComplete: %t, %s", p.grantTimeout, p.holdHeadroom, p.poolsComplete, p.signal)
	return fmt.Sprintf("{signal: {%s}, reservation: {after: %s, timeout: %s}, preemption: {delay: %s}, pools: [%s, %s]}",
		strings.TrimSuffix(signal, ", "), p.after, p.timeout, p.preemptWait, p.cpu.declare("cpu"), p.gpu.declare("gpu"))
}

func (s poolSize) declare(name string) string {
	gpus, most := "", ""
	if s.gpus > 0 {
		gpus = fmt.Sprint(", nvidia.com/gpu: ", s.gpus)
	}
	if s.max > 0 {
		most = fmt.Sprint(", max: ", s.max)
	}
	return fmt.Sprintf("{name: %s, nodeSelector: {pool: %[1]s}, allocatable: {cpu: %d, memory: 64Gi, pods: 110%s}, min: %d%s}", name, s.cpu, gpus, s.min, most)
}
