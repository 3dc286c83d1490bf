package scheduling

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// debt is quota that a nominee has been charged, and that leaving pods have yet to free.
type debt struct {
	owner  *tracked
	meter  *quota.Meter
	amount int64
	// withheld is what holds and reservations kept from it on the meter.
	withheld int64
}

// meterDebts is the debts on one meter, oldest first.
type meterDebts struct {
	open    []*debt
	total   int64
	changed bool
}

// debts finds the nominees that wait for quota.
type debts struct {
	byMeter map[*quota.Meter]*meterDebts
	changed []*quota.Meter
}

// open notes each meter that a nominee overdraws.
func (d *debts) open(t *tracked, withheld []int64) {
	for i, meter := range t.Book.Meters {
		owed := &debt{t, meter, t.Load.Requests.Get(meter.Resource), withheld[i]}
		if owed.amount == 0 || meter.Room() >= owed.withheld {
			continue
		}
		if d.byMeter[meter] == nil {
			d.byMeter[meter] = &meterDebts{}
		}
		on := d.byMeter[meter]
		on.open, on.total, t.binding.debts = append(on.open, owed), on.total+owed.amount, append(t.binding.debts, owed)
		d.noteChange(meter)
	}
}

func (d *debts) covered(owed *debt) bool {
	lack := owed.withheld - owed.meter.Room()
	return lack <= 0 || lack <= d.byMeter[owed.meter].total-owed.amount && owed.owner.binding.paid()
}

// settle closes those of a nominee's debts that are covered.
func (d *debts) settle(t *tracked) { d.close(t, d.covered) }

func (d *debts) cancel(t *tracked) { d.close(t, func(*debt) bool { return true }) }

func (d *debts) close(t *tracked, closes func(*debt) bool) {
	t.binding.debts = slices.DeleteFunc(t.binding.debts, func(owed *debt) bool {
		if !closes(owed) {
			return false
		}
		on := d.byMeter[owed.meter]
		on.open, on.total = multimap.Without(on.open, owed), on.total-owed.amount
		if len(on.open) == 0 {
			delete(d.byMeter, owed.meter)
		}
		return true
	})
}

// noteChange is called when the usage of the meters has changed.
func (d *debts) noteChange(meters ...*quota.Meter) {
	for _, meter := range meters {
		if on := d.byMeter[meter]; on != nil && !on.changed {
			on.changed, d.changed = true, append(d.changed, meter)
		}
	}
}

// reviewDebts looks at the nominees that now have their quota, and requeues the newest that never will.
func (s *Scheduler) reviewDebts() {
	d := &s.nominees.debts
	changed := d.changed
	d.changed = nil
	for _, meter := range changed {
		on := d.byMeter[meter]
		if on == nil {
			continue
		}
		on.changed = false
		var hopeless *tracked
		eventually := meter.Room() + meter.Leaving()
		for _, owed := range on.open {
			if d.covered(owed) {
				s.review(owed.owner)
			} else if eventually < owed.withheld {
				hopeless = owed.owner
			}
		}
		if hopeless != nil {
			s.requeue(hopeless)
		}
	}
}

// paysDebt reports whether a nominee or a launch needs the quota of a leaving pod, whoever chose that as a victim.
// To spare it would take the debtor back, and let the one that it has displaced choose the same victim again.
func (s *Scheduler) paysDebt(v *tracked) bool {
	if v.Book == nil || v.Pod.Placeholder || v.Load.Phase != quota.Leaving {
		return false
	}
	return slices.ContainsFunc(v.Book.Meters, func(meter *quota.Meter) bool {
		amount := v.Load.Requests.Get(meter.Resource)
		without := meter.Room() + meter.Leaving() - amount
		lacks := func(owed *debt) bool { return without < owed.withheld }
		owes := func(n *gang) bool { return without < 0 && n.launch.drawsOn(meter) }
		on := s.nominees.debts.byMeter[meter]
		return amount > 0 && (on != nil && slices.ContainsFunc(on.open, lacks) || slices.ContainsFunc(s.gangs.owing, owes))
	})
}
