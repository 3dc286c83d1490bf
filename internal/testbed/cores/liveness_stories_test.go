package cores

import (
	"fmt"
	"time"
)

// stories are the ways to starve. Each but the last leaves its subject one way to run, so that the loss
// of one mechanism is not hidden by another.
var stories = []struct {
	name  string
	write func(*plot)
}{
	{"whole_quota", wholeQuota},
	{"whole_node", wholeNode},
	{"quota_by_preemption", quotaByPreemption},
	{"stock_out", stockOut},
	{"quota_and_node", quotaAndNode},
	{"rival_streams", rivalStreams},
	{"everything", everything},
}

// There is always room, so only a reservation of quota helps.
func wholeQuota(p *plot) {
	if p.limit = pick(p.h, "p", "a", "user"); p.limit == "user" {
		p.lanes = append(p.lanes, p.smallPods("a", "bo"))
	}
	if p.h.random.IntN(3) == 0 {
		p.signal, p.cpu.min = "enabled: false", 1
	}
	size := fmt.Sprintf("cpu=%d pool=cpu", p.quota)
	p.addPowerless(size)
	p.addMisfits(size)
}

// There is always quota, and the pool cannot grow, so only a reservation of room helps.
func wholeNode(p *plot) {
	p.quota, p.limit = 32, "p"
	nodes, size := pick(p.h, 1, 2), "cpu=3 pool=cpu"
	pool := &p.cpu
	*pool = poolSize{cpu: 3, max: nodes}
	if pick(p.h, false, true) {
		pool, size = &p.gpu, "cpu=1 gpu=3 pool=gpu"
		*pool = poolSize{cpu: 8, gpus: 3, max: nodes}
		p.lanes[0].sizes = []string{"cpu=1 gpu=1 pool=gpu"}
	}
	if p.h.random.IntN(3) == 0 {
		p.signal, pool.min, pool.max = "enabled: false", nodes, pick(p.h, 0, nodes)
	}
	p.addPowerless(size)
	p.addMisfits(size)
}

// The GPU pool is at zero and nothing is reserved, so the subject must be marked for the quota that it may preempt.
func quotaByPreemption(p *plot) {
	p.after, p.preempts = never, true
	size := fmt.Sprintf("cpu=%d gpu=1 pool=gpu", pick(p.h, 1, 2, p.quota))
	queue, user := p.anyTenant()
	owner := p.owner(queue, user, urgent)
	if pick(p.h, false, true) {
		queue, p.limit, p.guaranteed = "b", "p", "b"
		owner = p.peer(queue, user)
	}
	if queue == "b" && p.h.random.IntN(3) == 0 {
		p.signal, p.cpu.min = "disabledQueues: [root.p.a]", 1
	}
	p.subjects = []string{size + " " + owner}
	p.addMisfits(size)
}

// The subject's first node never comes. Nothing is reserved or preempted, and all quota that frees is
// granted, since every pod needs a new node. So the subject runs if and only if it rejoins the line.
func stockOut(p *plot) {
	p.after, p.singleUse, p.cpu = never, true, poolSize{cpu: 1}
	// Even with the whole quota granted, someone is left to take the subject's grant.
	p.backlog = p.quota + 1
	p.runOutOfStock()
	p.addPowerless("cpu=1 gpu=1 pool=gpu")
	p.addMisfits("cpu=1 pool=cpu")
}

// The GPU pool is at zero and the subject cannot preempt, so it must collect its quota and keep it while its node boots.
func quotaAndNode(p *plot) {
	p.limit = pick(p.h, "p", "a", "user")
	if p.h.random.IntN(3) == 0 {
		p.runOutOfStock()
	}
	size := fmt.Sprintf("cpu=%d gpu=1 pool=gpu", pick(p.h, 1, p.quota))
	p.addPowerless(size)
	p.addMisfits(size)
}

// Two queues or users take turns at having the lower share, and the subject is behind the stream of one.
func rivalStreams(p *plot) {
	p.quota, p.limit = 4, "p"
	rival := p.smallPods("b", "bo")
	if pick(p.h, false, true) {
		p.fair, rival = true, p.smallPods("a", "bo")
	}
	p.lanes = append(p.lanes, rival)
	size := pick(p.h, "cpu=4 pool=cpu", "cpu=2 gpu=1 pool=gpu")
	p.subjects = []string{size + " " + p.peer("a", "ada")}
	p.addMisfits(size)
}

// Quota and room are both short, and several subjects want them.
func everything(p *plot) {
	p.quota, p.limit, p.cpu = 6, pick(p.h, "p", "p", "a", "user"), poolSize{cpu: 4, max: pick(p.h, 1, 2)}
	p.lanes[0].sizes = []string{"cpu=1 pool=cpu", "cpu=1 pool=cpu", "cpu=2 pool=cpu"}
	p.guaranteed = pick(p.h, "", "b")
	if p.h.random.IntN(3) == 0 {
		p.runOutOfStock()
	}
	for range 3 {
		queue, user := p.anyTenant()
		size := pick(p.h, "cpu=4 pool=cpu", "cpu=6 gpu=1 pool=gpu", "cpu=1 gpu=4 pool=gpu")
		owner := pick(p.h, p.peer(queue, user), p.owner(queue, user, urgent))
		p.subjects = append(p.subjects, size+" "+owner+pick(p.h, "", " {neverPreempts: true}"))
	}
	p.addMisfits("cpu=4 pool=cpu")
}

// runOutOfStock outlasts one grant or several.
func (p *plot) runOutOfStock() {
	p.grantTimeout = pick(p.h, 2*time.Minute, 3*time.Minute)
	p.stockOut = pick[time.Duration](p.h, 2, 4, 6) * p.grantTimeout
}
