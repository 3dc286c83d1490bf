package warming

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
)

// A template's name does not say which devices a seat holds. The core does, by what it charges the placeholders.

// chargeCensus counts placeholders by their charges, of which a buffer has only a few kinds.
type chargeCensus map[string]chargeCount

type chargeCount struct {
	charges resources.List
	pods    int
}

func (c chargeCensus) count(charges resources.List, sign int) {
	if charges == nil {
		return
	}
	key := charges.String()
	if c[key] = (chargeCount{charges, c[key].pods + sign}); c[key].pods == 0 {
		delete(c, key)
	}
}

// largest leaves out the pod's slot, and the model, which only repeats the devices and which a pending pod may lack.
func (c chargeCensus) largest() (all resources.List) {
	for _, kind := range c {
		all = all.Covering(kind.charges)
	}
	return slices.DeleteFunc(all, func(a resources.Amount) bool { return a.Name == resources.Pods || resources.IsFlavor(a.Name) })
}

func (w *Warmer) setCharge(record state.Record) {
	state.Mirror(w.charges, record)
	if p := w.placeholders[record.Key]; p != nil {
		w.refile(w.touch(p.Buffer), p)
	} else if w.realPods[record.Key] != nil {
		w.noteMove(record.Key)
	}
}

func (w *Warmer) chargesOf(uid string, otherwise resources.List) resources.List {
	if charge := w.charges[uid]; charge != nil {
		return charge.Amounts
	}
	return otherwise
}

// learnCharges follows the placeholders. What it has learned outlasts them, for as long as the seat stays the same.
func (w *Warmer) learnCharges(b *buffer) {
	if b.seat == nil || !b.seat.claims() {
		return
	}
	if charges := b.census.charges.largest(); len(charges) > 0 && !slices.Equal(charges, b.seat.charges) {
		b.seat.charges = charges
		for _, win := range b.open {
			win.counted = false
		}
		w.replan(b)
	}
}

func (s *seat) claims() bool { return len(s.claimTemplates) > 0 || s.requests.NamesClass() }

func (s *seat) awaitsCharges() bool { return len(s.claimTemplates) > 0 && s.charges == nil }

// size is the seat's requests with the devices of its claims.
func (s *seat) size() resources.List {
	if s.charges != nil {
		return s.charges
	}
	return s.requests
}

// isFilledBy compares by charges where either has claims, since only those put a claim's GPU and a plugin's on one scale.
func (s *seat) isFilledBy(r *realPod, charges resources.List) bool {
	switch {
	case s.awaitsCharges():
		return false
	case s.claims() || r.claims:
		return fillsSeat(charges, s.size())
	default:
		return fillsSeat(r.requests, s.requests)
	}
}

// perNode is 0 until the seat's devices are known. Going by CPU alone, far too many would be asked for.
func (s *seat) perNode(room resources.List, rules []config.DeviceRule) int {
	seats := timetable.SeatsPerNode(s.requests, room)
	if len(s.claimTemplates) == 0 {
		return seats
	}
	if s.awaitsCharges() {
		return 0
	}
	devices := slices.DeleteFunc(slices.Clone(s.charges), func(a resources.Amount) bool { return !resources.IsDevice(a.Name) })
	return min(seats, timetable.SeatsPerNode(devices, asCharged(room, rules)))
}

// asCharged adds to a node's room what the devices of its classes count for.
func asCharged(room resources.List, rules []config.DeviceRule) resources.List {
	charged, ruled := room, map[string]bool{}
	for _, rule := range config.WithDefaultRule(rules) {
		if rule.Class == "" || ruled[rule.Class] {
			continue
		}
		ruled[rule.Class] = len(rule.Attributes) == 0
		each := resources.List{{Name: rule.Resource, Value: int64(rule.Charge) * resources.Unit(rule.Resource) / resources.Thousandths}}
		charged = charged.Covering(each.Times(room.Get(resources.ClassPrefix+rule.Class) / resources.Thousandths))
	}
	return charged
}
