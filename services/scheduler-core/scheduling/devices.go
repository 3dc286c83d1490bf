package scheduling

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// A pod is told nothing for templateGrace while its claims are made, since that takes moments. While the controller
// is seen to work through a backlog, that goes on for up to templateBacklog.
const templateGrace, templateBacklog = 5 * time.Second, 2 * time.Minute

// counted returns the pod, which is on the node or else pending, with its devices and its charges. Every Pod of a tracked is such a value.
func (s *Scheduler) counted(t *tracked, pod *cluster.Pod, node string) *cluster.Pod {
	if pod == nil || t.state == vacant {
		return pod
	}
	counted := s.devices.Count(pod, node, t.model)
	if counted.Counted != nil || t.charge != nil {
		s.charges.touch(t)
	}
	return counted
}

// acquireSeated returns the shape of an assumed pod, with no more requests than it was given its node for.
// There its devices count under other classes too, and a check of those could undo each time what the search had found.
func (s *Scheduler) acquireSeated(t *tracked) *placement.Shape {
	pod := s.placeable(t)
	if pod.Counted != nil {
		pod = new(*pod)
		pod.Requests = pod.Requests.CappedBy(t.binding.shape.Requests)
	}
	return s.cluster.Acquire(pod)
}

// realPods yields, in order, the pods that are no vacant seats, each with the node that it is counted on, if any.
func (s *Scheduler) realPods(yield func(*cluster.Pod, string) bool) {
	for _, uid := range slices.Sorted(maps.Keys(s.pods)) {
		t, node := s.pods[uid], ""
		if t.isOnNode() {
			node = t.Node
		}
		if t.Pod != nil && t.state != vacant && !yield(t.Pod, node) {
			return
		}
	}
}

// followDevices takes in the slices and the classes that have changed.
func (s *Scheduler) followDevices() {
	for _, node := range s.cluster.AdvanceDevices(s.now) {
		s.setNode(node.Name, node)
		s.pools.changedNodes = append(s.pools.changedNodes, node.Name)
	}
	s.recountStale()
}

// recountStale counts the pods again whose claims or devices have changed, and reports whether there were any.
func (s *Scheduler) recountStale() bool {
	stale := s.devices.TakeStale()
	for _, uid := range stale {
		if t := s.pods[uid]; t != nil && t.Pod != nil {
			s.recountPod(t)
		}
	}
	return len(stale) > 0
}

func (s *Scheduler) recountPod(t *tracked) {
	if t.Pod.IsAsk() && !t.isOnNode() {
		// Its claims may have to be abandoned.
		s.attempts.touch(t)
	}
	switch counted := s.counted(t, t.Pod, t.Node); {
	case counted == t.Pod:
	case t.isOnNode():
		s.updateOnNode(t, counted, t.account())
	case t.state == inGroup || t.state == withGang || t.state == awaitingTemplate:
		s.requeue(t)
	default:
		t.Pod = counted
	}
}

// awaitTemplate has an ask wait for the claims that are made for it, and reports whether it does.
func (s *Scheduler) awaitTemplate(t *tracked) bool {
	if t.Pod.Devices == nil {
		return false
	}
	demand := s.devices.DemandOf(t.Pod)
	if demand == nil || !strings.HasPrefix(demand.Obstacle, devices.NotMade) {
		s.claimMade = s.now
		return false
	}
	until := alarms.Earliest(alarms.Latest(t.Pod.Created, s.claimMade).Add(templateGrace), t.Pod.Created.Add(templateBacklog))
	if until.After(s.now) {
		t.state = awaitingTemplate
		s.retries.Set(t, until)
	}
	return until.After(s.now)
}

// charges keeps the records of what pods are charged in line with them.
type charges struct{ stale []*tracked }

func (c *charges) touch(t *tracked) {
	if !t.chargeStale {
		t.chargeStale, c.stale = true, append(c.stale, t)
	}
}

// forget is for a standby, whose first step looks at every pod.
func (c *charges) forget() {
	for _, t := range c.stale {
		t.chargeStale = false
	}
	c.stale = nil
}

func (c *charges) flush(pods podSet) (records []state.Record) {
	for _, t := range c.stale {
		pod := t.Pod
		switch differs := pod != nil && pod.Managed && !slices.Equal(pod.Charges(), pod.OwnRequests()); {
		case differs && (t.charge == nil || !slices.Equal(t.charge.Amounts, pod.Charges())):
			t.charge = &state.Charge{Amounts: pod.Charges()}
			records = append(records, state.Record{Kind: state.KindCharge, Key: t.uid, Value: t.charge})
		case !differs && t.charge != nil:
			t.charge = nil
			records = append(records, state.Record{Kind: state.KindCharge, Key: t.uid})
			pods.forgetIfUnused(t)
		}
	}
	c.forget()
	return records
}

func (s *Scheduler) isUndecided(p *party) bool {
	return slices.ContainsFunc(p.squads, func(q *squad) bool { return s.cluster.Undecided(q.shape()) })
}

// awaitTurn sets a group aside whose claims take long to check. Whatever it has been told stands meanwhile.
func (s *Scheduler) awaitTurn(g *askGroup) {
	s.waiting.SetAside(g.Group)
	if g.verdict.outcome == "" && g.undecidedSince.IsZero() {
		g.undecidedSince = s.now
	}
	if g.verdict.outcome == "" && s.now.Sub(g.undecidedSince) >= templateGrace {
		s.setVerdict(g, verdict{outcome: state.Blocked, message: "The selectors or constraints of its resource claims are costly to check, so the nodes are tried a few at a time."})
	}
}

// inheritCharges has a predecessor's records checked, and aims each ask at the model that it was.
func (s *Scheduler) inheritCharges(asks []*tracked) {
	for _, t := range s.pods {
		if t.charge != nil || t.Pod != nil && t.Pod.Counted != nil {
			s.charges.touch(t)
		}
	}
	slices.SortFunc(s.charges.stale, func(a, b *tracked) int { return strings.Compare(a.uid, b.uid) })
	for _, t := range asks {
		if t.charge != nil && devices.ModelIn(t.charge.Amounts) != t.model {
			t.model = devices.ModelIn(t.charge.Amounts)
			s.recountPod(t)
		}
	}
}
