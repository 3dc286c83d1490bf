package world

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

// samples is about how many points a chart has.
const samples = 672

// Result is what a play came to, after its warm-up.
type Result struct {
	Name  string `json:"name"`
	About string `json:"about"`
	Model bool   `json:"model"`

	// NodesBought is by pool.
	NodesBought map[string]int `json:"nodesBought"`
	NodeHours   float64        `json:"nodeHours"`
	Cost        float64        `json:"cost"`
	// NeverUsed is the hours of nodes on which no job ever ran. Idle counts each node by the share
	// of it that jobs leave, in their fullest resource.
	NeverUsed float64 `json:"neverUsedNodeHours"`
	Idle      float64 `json:"idleNodeHours"`

	// A wait runs from a pod's arrival to its start. One that is not over counts as far as it has come.
	// Pods includes those that were RunningAtStart, which have no wait.
	Pods           int     `json:"pods"`
	RunningAtStart int     `json:"runningAtStart,omitempty"`
	WaitMedian     float64 `json:"waitMedianSeconds"`
	WaitP95        float64 `json:"waitP95Seconds"`
	WaitWorst      float64 `json:"waitWorstSeconds"`
	// WaitsByDevices is keyed by how many GPUs or other accelerators a pod asks for.
	WaitsByDevices map[int64]Waits `json:"waitsByDevices,omitempty"`
	// OnTime is the share that started within the target's time. With a Refusal, no share meets the target.
	OnTime      float64 `json:"onTime"`
	MeetsTarget bool    `json:"meetsTarget"`
	// Unserved counts the pods that still wait at the end, and Refusal says why one never could have started.
	Unserved int    `json:"unserved"`
	Refusal  string `json:"refusal,omitempty"`
	// Misplaced tells of the first pod that the placement rules did not give the queue that it named.
	Misplaced string `json:"misplaced,omitempty"`

	// Marks and Resets leave out placeholders, as Preempted does.
	Marks     int `json:"marks"`
	Resets    int `json:"resets"`
	Preempted int `json:"preempted"`
	// Evicted counts the times that the autoscaler moved a pod, which it does only to recorded ones.
	Evicted       int `json:"evicted,omitempty"`
	Culls         int `json:"culls"`
	CulledWorking int `json:"culledWorking"`

	// Gangs is absent for a workload that has none.
	Gangs GangResult `json:"gangs,omitzero"`

	Samples []Sample `json:"samples"`
}

// Waits sums up the waits of some pods, in seconds.
type Waits struct {
	Pods  int     `json:"pods"`
	Total float64 `json:"totalSeconds"`
	Worst float64 `json:"worstSeconds"`
}

// Sample is the people at work and the cores paid for, at a time.
type Sample struct {
	At    time.Time `json:"at"`
	Users int       `json:"users"`
	Cores float64   `json:"cores"`
}

// meter adds up a Result.
type meter struct {
	Result
	from     time.Time
	interval time.Duration
	waits    []time.Duration
	users    map[string]int
	// bought and requested are in millicores.
	bought, requested int64
}

func newMeter(s *scenario.Scenario) meter {
	return meter{
		Result: Result{NodesBought: map[string]int{}, WaitsByDevices: map[int64]Waits{}}, users: map[string]int{},
		from: s.Measured(), interval: max(time.Second, (s.Duration / samples).Truncate(time.Second)),
	}
}

func (m *meter) count(now time.Time, counter *int) {
	if !now.Before(m.from) {
		*counter++
	}
}

// hours is the measured part of a span.
func (m *meter) hours(from, until time.Time) float64 {
	return max(0, min(until.Sub(from), until.Sub(m.from)).Hours())
}

func (m *meter) waited(p *pod, until time.Time) {
	if p.job.Arrives.Before(m.from) {
		return
	}
	wait, devices := until.Sub(p.job.Arrives), int64(math.Ceil(p.Requests.AcceleratorCount()))
	m.gangWaited(p, wait)
	seconds, so := wait.Round(time.Second).Seconds(), m.WaitsByDevices[devices]
	m.waits, m.WaitsByDevices[devices] = append(m.waits, wait), Waits{so.Pods + 1, so.Total + seconds, max(so.Worst, seconds)}
}

func (m *meter) use(user string, begins bool) {
	if begins {
		m.users[user]++
		return
	}
	m.users[user]--
	if m.users[user] == 0 {
		delete(m.users, user)
	}
}

func (m *meter) sample(now time.Time, onlyRequested bool) {
	millicores := m.bought
	if onlyRequested {
		millicores = m.requested
	}
	if !now.Before(m.from) {
		m.Samples = append(m.Samples, Sample{now.In(m.from.Location()), len(m.users), float64(millicores) / 1000})
	}
}

func (m *meter) buy(now time.Time, n *node) {
	if !now.Before(m.from) {
		m.NodesBought[n.pool.Name]++
	}
	m.bought += n.pool.Allocatable.Get(resources.CPU)
}

// occupy adds a job's requests to a node, or with a negative sign takes them off.
func (m *meter) occupy(now time.Time, n *node, requests resources.List, sign int) {
	var fullest float64
	for _, amount := range n.used {
		fullest = max(fullest, float64(amount.Value)/float64(max(1, n.pool.Allocatable.Get(amount.Name))))
	}
	n.busy, n.changed = n.busy+fullest*m.hours(n.changed, now), now
	m.requested += int64(sign) * requests.Get(resources.CPU)
	if sign > 0 {
		n.used, n.everUsed = n.used.Plus(requests), true
	} else {
		n.used = n.used.Minus(requests)
	}
}

func (m *meter) giveBack(now time.Time, n *node) {
	m.occupy(now, n, n.used, -1)
	hours := m.hours(n.ordered, now)
	m.NodeHours, m.Cost, m.Idle = m.NodeHours+hours, m.Cost+hours*n.pool.Price, m.Idle+hours-n.busy
	m.Gangs.Paid += hours * n.pool.Allocatable.AcceleratorCount()
	if !n.everUsed {
		m.NeverUsed += hours
	}
	m.bought -= n.pool.Allocatable.Get(resources.CPU)
}

func (w *world) result() Result {
	m := &w.meter
	for _, name := range slices.Sorted(maps.Keys(w.nodes)) {
		m.giveBack(w.now, w.nodes[name])
	}
	late := 0
	for _, uid := range slices.Sorted(maps.Keys(w.pods)) {
		p := w.pods[uid]
		if p.job != nil && p.Node != "" {
			w.chargeLowerBound(p)
			m.countDevices(p, w.now)
		}
		if p.waits {
			m.waited(p, w.now)
			m.Unserved, m.Refusal = m.Unserved+1, cmp.Or(m.Refusal, p.refusal)
			if !p.job.Arrives.Before(m.from) && w.now.Sub(p.job.Arrives) <= w.Target.Within {
				late++
			}
		}
	}
	slices.Sort(m.waits)
	m.Name, m.About, m.Model, m.Pods = w.policy.Name, w.policy.About, w.policy.Model, len(m.waits)
	if m.Pods > 0 {
		quantile := func(q float64) float64 { return m.waits[int(math.Ceil(q*float64(m.Pods)))-1].Seconds() }
		onTime, _ := slices.BinarySearch(m.waits, w.Target.Within+1)
		m.WaitMedian, m.WaitP95, m.WaitWorst, m.OnTime = quantile(.5), quantile(.95), quantile(1), float64(onTime-late)/float64(m.Pods)
	} else if m.RunningAtStart > 0 {
		m.OnTime = 1
	}
	m.Pods += m.RunningAtStart
	m.MeetsTarget = m.OnTime >= w.Target.Share && m.Refusal == ""
	if w.policy.foresees {
		w.lowerBound.replace(&m.Result)
	}
	if m.Gangs.Gangs == 0 {
		m.Gangs = GangResult{}
	}
	for _, sum := range []*float64{&m.NodeHours, &m.Cost, &m.NeverUsed, &m.Idle, &m.Gangs.Partial, &m.Gangs.Paid, &m.Gangs.Worked, &m.Gangs.WaitMean} {
		*sum = Rounded(*sum)
	}
	return m.Result
}

// Rounded drops the last digits of a sum, which differ between processors.
func Rounded(sum float64) float64 { return max(0, math.Round(sum*1000)/1000) }
