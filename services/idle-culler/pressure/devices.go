package pressure

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// noteStale keeps the pods to count again until the next round, which may never come. So it keeps none that is gone.
func (g *Gauge) noteStale() {
	for _, uid := range g.devices.TakeStale() {
		if t := g.pods[uid]; t != nil {
			g.stale[t] = struct{}{}
		}
	}
}

// followDevices takes in the slices and the classes that have changed, and counts the pods again that they or a claim bear on.
func (g *Gauge) followDevices(now time.Time) {
	for _, node := range g.cluster.AdvanceDevices(now) {
		g.cluster.SetNode(node.Name, node)
	}
	g.noteStale()
	for _, t := range g.stale.oldestFirst() {
		if g.devices.Count(t.pod, t.pod.Node, devices.AnyModel) != t.pod {
			g.setPod(t.pod.UID, t.pod, 0)
		}
	}
	clear(g.stale)
}

// moveClaims follows a pod that has come to a node or gone from it. A bound pod's devices are free once all that share them have gone.
func (r *round) moveClaims(c change) {
	switch {
	case c.pod.Node != "":
		r.devices.SetLifted(c.pod, !c.comes)
	case c.comes:
		r.assumed[c.pod.UID], _ = r.devices.Assume(c.pod, c.node)
	default:
		r.devices.Forget(r.assumed[c.pod.UID])
	}
}

// sharing is a pod that is charged for claims which others have too. If it goes, that charge only passes to one of them.
type sharing struct {
	carrier *tracked
	// heirs is in the order in which they would be charged.
	heirs []*tracked
	// passed is what is charged to heir meanwhile.
	passed resources.List
	heir   *tracked
}

// noteSharing is called for a pod that the round may take away, before it does.
func (r *round) noteSharing(t *tracked) {
	uids := r.devices.Sharers(t.pod)
	if t.book == nil || len(uids) == 0 {
		return
	}
	s := &sharing{carrier: t}
	for _, uid := range uids {
		if heir := r.pods[uid]; heir.book != nil {
			s.heirs = append(s.heirs, heir)
			r.sharings.Add(uid, s)
		}
	}
	slices.SortFunc(s.heirs, func(a, b *tracked) int {
		return cmp.Or(a.pod.Scheduled.Compare(b.pod.Scheduled), cluster.CompareAge(a.pod, b.pod))
	})
	r.sharings.Add(t.pod.UID, s)
}

// passCharges follows a pod that has come to its quota or gone from it.
func (r *round) passCharges(c change) {
	if c.pod.Devices == nil {
		return
	}
	r.gone[c.pod.UID] = !c.comes
	for _, s := range r.sharings[c.pod.UID] {
		if s.heir != nil {
			s.heir.book.Refund(s.load())
		}
		s.heir = nil
		var left []*cluster.Pod
		for _, heir := range s.heirs {
			if r.gone[s.carrier.pod.UID] && !r.gone[heir.pod.UID] {
				s.heir, left = cmp.Or(s.heir, heir), append(left, heir.pod)
			}
		}
		if s.heir != nil {
			charges := s.carrier.pod.Charges()
			counted := r.devices.CountTogether(append(left, s.carrier.pod), func(*cluster.Pod) devices.Model { return devices.ModelIn(charges) })
			s.passed = charges.Minus(counted[len(left)].Charges()).Positive()
			s.heir.book.Charge(s.load())
		}
	}
}

// mayInherit is the most of a resource that could pass to a pod.
func (r *round) mayInherit(t *tracked, resource string) (most int64) {
	for _, s := range r.sharings[t.pod.UID] {
		if s.carrier != t && resources.IsDevice(resource) {
			most += s.carrier.pod.Charges().Get(resource)
		}
	}
	return most
}

func (s *sharing) load() quota.Load {
	load := quota.LoadOf(s.heir.pod)
	load.Requests = s.passed
	return load
}

// aim counts an ask as the round now stands. Where its quota depends on the model of its GPUs, it is the ask for the model that the
// core has chosen, and has an option for each other. The core takes one of those as soon as it fits a node, but asks for none.
func (r *round) aim(a *ask) {
	pod := r.pods[a.pod.UID].pod
	count := func(model devices.Model) (*cluster.Pod, kin) {
		counted := r.devices.Count(pod, "", model)
		return counted, kin{r.shapeOf(r.devices.Confine(counted, model)), a.book}
	}
	models, chosen := r.devices.ModelsFor(pod, a.book, r.spent), devices.AnyModel
	if models != nil {
		if chosen = devices.NoModel; r.charges[pod.UID] != nil {
			chosen = cmp.Or(devices.ModelIn(r.charges[pod.UID].Amounts), chosen)
		}
	}
	a.pod, a.kin = count(chosen)
	a.options = []*ask{a}
	for _, model := range models {
		if model != chosen {
			option := *a
			option.pod, option.kin = count(model)
			option.served, option.options = false, []*ask{&option}
			if !r.isOutOfBudget(&option) {
				a.options = append(a.options, &option)
			}
		}
	}
}
