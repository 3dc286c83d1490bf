package quota

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
)

// Patience is how long a pod is still expected to go after its grace, and a node to turn up that pods name.
const Patience = time.Minute

// Phase is how far a pod on a node is from being gone.
type Phase uint8

// The phases.
const (
	Staying Phase = iota
	// A Leaving pod still uses quota, but no longer counts toward its queue's share or guarantee.
	Leaving
	// A Stuck pod should have gone by now, so nobody may count on its quota.
	Stuck
	// A Lost pod uses no quota. It is stuck on a node that does not answer, or its node does not exist.
	Lost
)

// Departures tells the phases of the pods on nodes as time passes. The zero value is empty.
type Departures[K comparable] struct {
	// Lag makes it come to each conclusion so much later.
	Lag time.Duration

	hosts     map[string]*host[K]
	leaving   map[K]time.Time
	deadlines alarms.Set[K]
	// missing has an alarm for each node that does not exist, once it has been in changed.
	missing alarms.Set[*host[K]]
	changed []*host[K]
	now     time.Time
}

type host[K comparable] struct {
	name string
	pods []K
	// named is when the newest pod came to it.
	named time.Time
	// gone is set once the node has been missing for long enough.
	exists, notReady, gone bool
}

func (d *Departures[K]) host(name string) *host[K] {
	if d.hosts == nil {
		d.hosts, d.leaving = map[string]*host[K]{}, map[K]time.Time{}
	}
	h := d.hosts[name]
	if h == nil {
		h = &host[K]{name: name}
		d.hosts[name], d.changed = h, append(d.changed, h)
	}
	return h
}

func (d *Departures[K]) forgetIfUnused(h *host[K]) {
	if !h.exists && len(h.pods) == 0 {
		d.missing.Clear(h)
		delete(d.hosts, h.name)
	}
}

// SetNode takes in a node, or its deletion.
func (d *Departures[K]) SetNode(name string, node *cluster.Node) {
	h := d.host(name)
	if exists, notReady := node != nil, node == nil || node.NotReady; exists != h.exists || notReady != h.notReady {
		h.exists, h.notReady, h.gone = exists, notReady, false
		d.missing.Clear(h)
		d.changed = append(d.changed, h)
	}
	d.forgetIfUnused(h)
}

// Add puts a pod on a node.
func (d *Departures[K]) Add(key K, pod *cluster.Pod, node string) {
	h := d.host(node)
	h.pods, h.named = append(h.pods, key), alarms.Latest(h.named, alarms.Latest(pod.Created, pod.Scheduled))
	d.Update(key, pod)
}

// Remove undoes Add.
func (d *Departures[K]) Remove(pod K, node string) {
	h := d.hosts[node]
	h.pods = multimap.Without(h.pods, pod)
	delete(d.leaving, pod)
	d.deadlines.Clear(pod)
	d.forgetIfUnused(h)
}

// Update takes in a newer value of a pod that was added.
func (d *Departures[K]) Update(key K, pod *cluster.Pod) {
	if pod.Terminating {
		d.leaving[key] = pod.Deadline.Add(Patience + d.Lag)
		d.deadlines.Set(key, d.leaving[key])
	} else {
		delete(d.leaving, key)
		d.deadlines.Clear(key)
	}
}

// Phase is that of a pod that was added, as of the last Advance.
func (d *Departures[K]) Phase(pod K, node string) Phase {
	h := d.hosts[node]
	switch overdue, leaving := d.leaving[pod]; {
	case h.gone:
		return Lost
	case !leaving:
		return Staying
	case d.now.Before(overdue):
		return Leaving
	case h.notReady || !h.exists:
		return Lost
	default:
		return Stuck
	}
}

// Advance returns the pods whose phase time or their node may have changed.
func (d *Departures[K]) Advance(now time.Time) (pods []K) {
	first := d.now.IsZero()
	d.now = now
	for _, h := range d.changed {
		if since := now; !h.exists && len(h.pods) > 0 {
			if first { // a restart must not charge the lost pods again
				since = alarms.Earliest(now, h.named)
			}
			d.missing.Set(h, since.Add(Patience+d.Lag))
		}
		pods = append(pods, h.pods...)
	}
	d.changed = nil
	for h := range d.missing.Due(now) {
		h.gone, pods = true, append(pods, h.pods...)
	}
	for pod := range d.deadlines.Due(now) {
		pods = append(pods, pod)
	}
	return pods
}

// Next is when Advance has news though nothing arrives, or the zero time.
func (d *Departures[K]) Next() time.Time {
	return alarms.Earliest(d.deadlines.Next(), d.missing.Next())
}
