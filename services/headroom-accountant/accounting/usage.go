package accounting

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Usage is a bound or assumed pod, as it was charged.
type Usage struct {
	Load  quota.Load
	Book  *quota.Book
	Bound bool
	// Note is the Observer's to use, which saves it a map of every pod.
	Note  any
	owner *tracked
}

// Pod names the pod.
func (u *Usage) Pod() schemas.Pod { return u.owner.ref() }

// refund is quota that was freed but that the core may not know of yet. The core may be about
// to place a waiting ask in the room that came with it, so it is not granted to anyone until then.
// It does count in favour of a grant that already stands.
type refund struct {
	sequence    uint64
	book        *quota.Book
	amounts     []int64
	placeholder bool
}

// chargeOf says whose quota the pod uses, and how. The account is nil if it uses none.
func (a *Accountant) chargeOf(t *tracked) (account *cluster.Account, load quota.Load) {
	if t.summary == nil {
		return nil, load
	}
	account, load = t.assumed, t.summary.load
	load.Requests = t.charges(load.Requests)
	if node := t.summary.node(); node != "" {
		account, load.Phase = new(t.summary.accountIn(a.policy.Tree)), a.departures.Phase(t, node)
	}
	if load.Phase == quota.Lost || load.Placeholder && (t.displaced || load.Phase != quota.Staying) {
		return nil, load
	}
	return account, load
}

func (a *Accountant) updateUsage(t *tracked, freedAt uint64) {
	account, load := a.chargeOf(t)
	bound := t.summary.node() != ""
	if old := t.usage; old != nil {
		if account != nil && old.Book.Account.Equal(*account) && old.Load.Placeholder == load.Placeholder && slices.Equal(old.Load.Requests, load.Requests) {
			if bound && !old.Bound {
				old.Bound = true
				a.observer.Bound(old)
			}
			if old.Load.Phase != load.Phase {
				old.Book.Refund(old.Load)
				old.Load = load
				a.count(old)
			}
			return
		}
		a.observer.Refunded(old)
		a.refund(old, freedAt)
		t.usage = nil
	}
	if account != nil {
		t.usage = &Usage{Load: load, Book: a.policy.Books.Open(*account), Bound: bound, owner: t}
		a.observer.Charged(t.usage)
		a.charge(t.usage)
	}
}

// count loosens the lines too: another share may let a grant move, and another victim may allow one.
func (a *Accountant) count(u *Usage) {
	u.Book.Charge(u.Load)
	a.reweigh(u.Book)
	for _, meter := range u.Book.Meters {
		if line := a.lines[meter]; line != nil {
			a.tighten(line, u.Pod())
			a.loosen(line)
		}
	}
}

func (a *Accountant) charge(u *Usage) {
	starts := startsApplication(u)
	a.count(u)
	for _, meter := range u.Book.Meters {
		a.observer.LimitChanged(meter.Scope)
	}
	if starts {
		a.reconsiderApplication(u.Book.Account.Application, func(*ask) bool { return true })
	}
}

func (a *Accountant) refund(u *Usage, freedAt uint64) {
	u.Book.Refund(u.Load)
	a.reweigh(u.Book)
	if len(u.Book.Meters) == 0 {
		a.policy.Books.Close(u.Book)
		return
	}
	r := refund{sequence: freedAt, book: u.Book, placeholder: u.Load.Placeholder, amounts: make([]int64, len(u.Book.Meters))}
	for i, meter := range u.Book.Meters {
		r.amounts[i] = meter.Demand(u.Load, u.Book.Account.Application)
		a.line(meter).addUnseen(r.amounts[i], r.placeholder)
		a.observer.LimitChanged(meter.Scope)
	}
	if freedAt <= a.progress {
		a.clear(r)
	} else {
		a.refunds = append(a.refunds, r)
	}
	if startsApplication(u) {
		a.reconsiderApplication(u.Book.Account.Application, func(*ask) bool { return true })
	}
}

// startsApplication reports whether a pod that is not charged would take a slot for a named application.
func startsApplication(u *Usage) bool {
	application := u.Book.Account.Application
	return application != "" && slices.ContainsFunc(u.Book.Meters, func(m *quota.Meter) bool {
		return m.Resource == quota.Applications && m.Demand(u.Load, application) > 0
	})
}

func (a *Accountant) clearRefunds() {
	for len(a.refunds) > 0 && a.refunds[0].sequence <= a.progress {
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
	a.policy.Books.Close(r.book)
}
