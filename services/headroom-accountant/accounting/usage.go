package accounting

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/schemas"
)

// usage is a bound or assumed pod, as it was charged.
type usage struct {
	load quota.Load
	book *quota.Book
	// The census keeps a list of each user's pods.
	owner          *tracked
	previous, next *usage
}

// refund is quota that was freed but that the core may not know of yet. The core may be about
// to place a waiting ask in that very seat, so it is not granted to anyone until then.
// It does count in favour of a grant that already stands.
type refund struct {
	position    uint64
	book        *quota.Book
	amounts     []int64
	placeholder bool
}

func (a *Accountant) updateUsage(t *tracked, freedAt uint64) {
	var account *cluster.Account
	if pod := t.tenant; pod != nil && (!pod.load.Placeholder || !t.displaced && !pod.load.Leaving) {
		if account = t.assumed; pod.bound {
			account = new(pod.accountIn(a.policy.Tree))
		}
	}
	if old := t.usage; old != nil {
		if account != nil && old.book.Account.Equal(*account) && old.load.Placeholder == t.tenant.load.Placeholder && slices.Equal(old.load.Requests, t.tenant.load.Requests) {
			a.census.noteBind(t)
			return
		}
		a.census.refund(t)
		a.refund(old, freedAt)
		t.usage = nil
	}
	if account != nil {
		t.usage = &usage{load: t.tenant.load, book: a.policy.Ledger.Open(*account)}
		a.census.charge(t)
		a.charge(t.usage, t.ref())
	}
}

func (a *Accountant) charge(u *usage, pod schemas.Pod) {
	starts := startsApplication(u)
	u.book.Charge(u.load)
	for _, meter := range u.book.Meters {
		a.headroom.touch(meter.Scope)
		if line := a.lines[meter]; line != nil {
			a.tighten(line, pod)
		}
	}
	if starts {
		a.reconsiderApplication(u.book.Account.Application, func(*ask) bool { return true })
	}
}

func (a *Accountant) refund(u *usage, freedAt uint64) {
	u.book.Refund(u.load)
	if len(u.book.Meters) == 0 {
		a.policy.Ledger.Close(u.book)
		return
	}
	r := refund{position: freedAt, book: u.book, placeholder: u.load.Placeholder, amounts: make([]int64, len(u.book.Meters))}
	for i, meter := range u.book.Meters {
		r.amounts[i] = meter.Demand(u.load, u.book.Account.Application)
		a.line(meter).addUnseen(r.amounts[i], r.placeholder)
		a.headroom.touch(meter.Scope)
	}
	if freedAt <= a.progress {
		a.clear(r)
	} else {
		a.refunds = append(a.refunds, r)
	}
	if startsApplication(u) {
		a.reconsiderApplication(u.book.Account.Application, func(*ask) bool { return true })
	}
}

// startsApplication reports whether a pod that is not charged would take a slot for a named application.
func startsApplication(u *usage) bool {
	application := u.book.Account.Application
	return application != "" && slices.ContainsFunc(u.book.Meters, func(m *quota.Meter) bool {
		return m.Resource == quota.Applications && m.Demand(u.load, application) > 0
	})
}

func (a *Accountant) clearRefunds() {
	for len(a.refunds) > 0 && a.refunds[0].position <= a.progress {
		a.clear(a.refunds[0])
		a.refunds = a.refunds[1:]
	}
}

func (a *Accountant) clear(r refund) {
	for i, meter := range r.book.Meters {
		line := a.line(meter)
		line.addUnseen(-r.amounts[i], r.placeholder)
		a.loosen(line)
	}
	a.policy.Ledger.Close(r.book)
}
