package scheduling

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/muster"
)

// aimParty gives each squad the model that looks best for all of it, and reports whether that changed any. The party is then formed again.
func (s *Scheduler) aimParty(n *gang) (changed bool) {
	g := n.ask.group
	s.dropOptions(g)
	// The squads that are still to be weighed count for nothing, so that each choice rests only on those before it.
	var chosen resources.List
	kept, _ := n.vacancies.kept()
	for _, q := range n.party.squads {
		first := q.places[0]
		options := s.squadOptions(n, q, chosen.Minus(kept))
		if options == nil {
			if q.model != devices.AnyModel { // under another configuration
				changed = true
				s.setSquadModel(n, q, devices.AnyModel)
			}
			chosen = chosen.Plus(first.pod.Charges().Times(int64(len(q.places))))
			continue
		}
		a := aimer{Scheduler: s, group: g, count: len(q.places), fits: func(o *option) bool { return s.slotsFor(n, o.shape) >= len(q.places) }}
		best := a.choose(options, q.model)
		if best.promise > poolCanGrow && g.reservation != nil {
			best = options[max(0, slices.IndexFunc(options, func(o *option) bool { return o.model == q.model }))]
		}
		chosen, g.options = chosen.Plus(best.pod.Charges().Times(int64(len(q.places)))), append(g.options, options...)
		for _, o := range options {
			o.chosen = o == best
		}
		if best.model != q.model {
			changed = true
			s.setSquadModel(n, q, best.model)
		}
	}
	if changed {
		n.party.split = true
		s.gangs.touch(n)
	}
	return changed
}

func (s *Scheduler) squadOptions(n *gang, q *squad, beside resources.List) (options []*option) {
	g, pod := n.ask.group, q.places[0].pod
	for _, model := range s.modelsFor(pod, g.book) {
		o := s.newOption(pod, n, model)
		o.ask, options = g.Ask(), append(options, o)
		o.ask.Requests = beside.Plus(o.pod.Charges().Times(int64(len(q.places)))).Positive()
		o.spent = s.spentFor(&n.ask, g.book.Account, o.ask.Requests) != ""
	}
	return options
}

func (s *Scheduler) setSquadModel(n *gang, q *squad, model devices.Model) {
	if q.absent != nil {
		if n.absentModels == nil {
			n.absentModels = map[string]devices.Model{}
		}
		n.absentModels[q.absent.Requests.String()] = model
		return
	}
	for _, place := range q.places {
		t := place.member
		t.model = model
		t.Pod = s.counted(t, t.Pod, "")
	}
}

// slotsFor is how many pods of a shape the free room holds, in the best domain if the gang must lie in one.
func (s *Scheduler) slotsFor(n *gang, shape *placement.Shape) int {
	var levels []string
	if n.spec.Topology != "" {
		levels = append(levels, n.spec.Topology)
	}
	domains := s.cluster.Domains(levels, func(node *placement.Node) int {
		if s.work++; !s.cluster.Fits(shape, node) {
			return 0
		}
		return shape.SlotsIn(node.Room())
	}).At(len(levels))
	if len(domains) == 0 {
		return 0
	}
	return domains[len(domains)-1].Slots
}

// absentMember returns a pod that stands for one of the absent members, and the model that it is meant for.
func (s *Scheduler) absentMember(n *gang, absence *muster.Absence, member *cluster.Pod) (*cluster.Pod, devices.Model) {
	model := n.absentModels[absence.Requests.String()]
	return s.devices.Count(n.vacancyFor(absence, member), "", model), model
}
