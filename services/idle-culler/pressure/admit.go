package pressure

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/budgets"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// ask is a pod that waits for Tidemark.
type ask struct {
	pod *cluster.Pod
	kin
	// attempt is nil until the core has tried the ask.
	attempt *state.Attempt
	turn    quota.Turn
	granted bool
	// charged is set once the round has subtracted the ask for those behind it.
	charged bool
	// signals is true if the ask may be marked, and served if a node comes for it once it has quota.
	signals, served bool
	// options has the ask itself, and then what it would be with each other model of GPU.
	options []*ask
}

// kin is equal for asks that fit the same places.
type kin struct {
	shape *placement.Shape
	book  *quota.Book
}

func (a *ask) hasQuota() bool { return a.book.Fits(quota.Ask{Load: quota.LoadOf(a.pod)}) }

func (a *ask) is(prospect state.Prospect) bool {
	return a.attempt != nil && a.attempt.Prospect == prospect
}

// inTurn is the order in which asks are granted, where a standing grant stays among equals.
func inTurn(a, b *ask) int {
	return cmp.Or(quota.CompareRanks(&a.turn, &b.turn), order.TrueFirst(a.granted, b.granted), quota.Compare(&a.turn, &b.turn))
}

// admitAsks finds a relief for each real ask, in turn, that would otherwise stay out.
func (r *round) admitAsks() {
	asks := r.lineUp()
	// A grant reserves nothing, so whoever fits a node now goes before any grant.
	unseated := map[kin]bool{}
	asks = slices.DeleteFunc(asks, func(a *ask) bool {
		if a.isTogether() {
			return false
		}
		r.recount(a)
		unseated[a.kin] = unseated[a.kin] || a.pod.Placeholder || !r.place(a)
		return !unseated[a.kin]
	})
	hopeless := map[kin]bool{}
	for _, a := range asks {
		r.recount(a)
		switch {
		case a.isTogether():
			r.awaitTogether(a)
			continue
		case a.pod.Placeholder || hopeless[a.kin]:
		case len(r.reliefs) > 0 && r.place(a):
			continue
		case a.served && a.hasQuota():
			r.play(change{pod: a.pod, book: a.book, comes: true})
			a.charged = true
		case r.isDecided(a) && len(r.reliefs) < maxReliefs && r.searches < maxSearches:
			r.searches++
			hopeless[a.kin] = !slices.ContainsFunc(a.options, r.relieve)
		}
		r.waiting = append(r.waiting, a)
	}
}

// lineUp places the asks that the core is already placing, and returns the others in turn.
func (r *round) lineUp() (asks []*ask) {
	for _, t := range r.pending.oldestFirst() {
		pod, attempt := t.pod, r.attempts[t.pod.UID]
		if !pod.IsAsk() {
			if pod.IsForeignNominee() {
				r.awaited[pod.Nominated] = true
			}
			continue
		}
		account, err := r.policy.Tree.Assign(pod)
		if attempt != nil {
			account, err = attempt.Account, nil
		}
		switch {
		case err != nil || attempt != nil && attempt.Outcome != state.Waiting && !attempt.Charged():
		case attempt != nil && attempt.Charged():
			r.awaited[attempt.Node] = true
			if !pod.Placeholder {
				r.play(change{r.devices.Count(pod, attempt.Node, devices.AnyModel), attempt.Node, r.open(account), true})
			}
		default:
			a := &ask{pod: pod, kin: kin{book: r.open(account)}, attempt: attempt}
			a.turn = quota.TurnOf(a.book, pod, time.Time{})
			grant := ptr.Deref(r.grants[pod.UID], state.Grant{})
			if attempt != nil {
				a.turn = quota.TurnToGrant(a.book, pod, attempt, grant.Timeouts)
			}
			a.granted = grant.Decision == state.Granted
			a.signals = r.policy.Config.Settings.Signal.OnFor(account.Queue)
			a.served = a.is(state.NodeComing) || a.is(state.NodeJoined) || a.signals && !a.is(state.AtMaximum) && !a.is(state.Doubtful) && !a.is(state.Paused)
			r.aim(a)
			// A hold counts before the core has answered it. Only the core can tell whether a budget spares a member of a gang.
			if !r.policy.Tree.IsHeld(account.Queue) && (a.isTogether() || !r.isOutOfBudget(a)) {
				asks = append(asks, a)
			}
		}
	}
	slices.SortStableFunc(asks, inTurn)
	return asks
}

// isOutOfBudget does not wait for the core to say so, since a server that is stopped in vain cannot be brought back.
func (r *round) isOutOfBudget(a *ask) bool {
	return r.spent.Stopping(budgets.AccountFor(a.pod, a.book.Account), a.pod.Charges()) != nil
}

// recount is for an ask whose claims one ahead of it may have been given meanwhile.
func (r *round) recount(a *ask) {
	if a.pod.Devices != nil && len(r.assumed) > 0 {
		r.aim(a)
	}
}

// isDecided reports whether the services agree that the ask is left out. Only a mark needs the accountant.
func (r *round) isDecided(a *ask) bool {
	grant := r.grants[a.pod.UID]
	return a.attempt != nil && (!a.served || grant != nil && grant.Decision == state.Denied && grant.Attempt == a.attempt.ID && grant.Config == r.policy.Version)
}

// place assumes an ask on a node, if it has quota and fits one.
func (r *round) place(a *ask) bool {
	for _, option := range a.options {
		if node := r.nodeFor(option); node != nil {
			r.awaited[node.Name] = true
			r.play(change{r.devices.Count(option.pod, node.Name, devices.AnyModel), node.Name, a.book, true})
			return true
		}
	}
	return false
}

func (r *round) nodeFor(a *ask) *placement.Node {
	if !a.hasQuota() {
		return nil
	}
	return r.cluster.FindWhere(a.shape, func(node *placement.Node) bool {
		return a.pod.Requests.FitsIn(node.Free().Minus(r.catalog.ArrivalOf(node.Name).Reserved))
	})
}

// admits reports whether the ask would now run, or be given a node.
func (r *round) admits(a *ask) bool { return a.served && a.hasQuota() || r.nodeFor(a) != nil }

// relieve offers the fewest servers that admit the ask, if any do.
func (r *round) relieve(a *ask) bool {
	var needs []need
	var short *quota.Meter
	for meter, lack := range a.book.Short(quota.Ask{Load: quota.LoadOf(a.pod)}) {
		needs, short = append(needs, r.quotaNeed(meter, lack)), cmp.Or(short, meter)
	}
	admits := func(servers []*server) bool { return r.without(servers, func() bool { return r.admits(a) }) }

	// To exchange those who are warned, even for fewer, would alarm someone else and start the notice again.
	var best []*server
	if len(r.servers) > 0 && r.servers[0].warned {
		best = r.fewestToAdmit(a, needs, admits, warnedOf)
	}
	if best == nil {
		best = r.fewestToAdmit(a, needs, admits, func(all []*server) []*server { return all })
	}
	// A costly claim may have been turned down only for lack of time, and need fewer stops or none.
	if best == nil || !r.standsAlone(best, admits) || r.cluster.Undecided(a.shape) {
		return false
	}

	from := len(r.changes)
	for _, s := range best {
		r.play(s.departure())
	}
	cause, message := CauseRoom, "no node has room for it and its pool cannot grow"
	if short != nil {
		cause, message = CauseQuota, "the quota of "+short.Scope.Limit.String()+" is full"
	} else if !a.signals {
		message = "no node has room for it and asking for nodes is turned off"
	}
	if !r.place(a) {
		r.play(change{pod: a.pod, book: a.book, comes: true})
	}
	r.relieved = append(r.relieved, r.changes[from:]...)
	r.offer(best, cause, fmt.Sprintf("pod %s/%s is waiting, as %s", a.pod.Namespace, a.pod.Name, message))
	return true
}

// warnedOf takes servers in the order of their places.
func warnedOf(servers []*server) []*server {
	if end := slices.IndexFunc(servers, func(s *server) bool { return !s.warned }); end >= 0 {
		return servers[:end]
	}
	return servers
}

// fewestToAdmit looks only at the servers that narrow leaves of each list.
func (r *round) fewestToAdmit(a *ask, quotaNeeds []need, admits func([]*server) bool, narrow func([]*server) []*server) []*server {
	var helpers []*server
	if len(quotaNeeds) > 0 {
		helpers = narrow(r.helpers(a, quotaNeeds))
		best := r.fewest(helpers, quotaNeeds, len(helpers), func(servers []*server) bool { return r.without(servers, a.hasQuota) })
		if best == nil || admits(best) {
			return best
		}
	}
	return r.fewestForRoom(a, helpers, quotaNeeds, admits, narrow)
}

// standsAlone reports whether a set would work even if the round's other reliefs were not carried out.
func (r *round) standsAlone(servers []*server, admits func([]*server) bool) bool {
	defer r.rewind(len(r.changes))
	for _, c := range slices.Backward(r.relieved) {
		r.play(c.reversed())
	}
	return admits(servers)
}

// helpers returns the servers that free some of the quota that the ask lacks, longest idle first.
// Of those that free the same, it keeps only as many as could be of use.
func (r *round) helpers(a *ask, needs []need) []*server {
	var all []*server
	for meter := range a.book.Short(quota.Ask{Load: quota.LoadOf(a.pod)}) {
		all = append(all, r.byMeter[meter]...)
	}
	slices.SortFunc(all, byPlace)
	seen := map[string]int64{}
	return slices.DeleteFunc(slices.Compact(all), func(s *server) bool {
		var useful int64
		for _, n := range needs {
			if gives := n.gives(s); gives > 0 {
				useful = max(useful, (n.lack+gives-1)/gives)
			}
		}
		if useful > 0 && s.book.Account.Application != "" {
			// An application's slot is freed only with its last pod.
			return false
		}
		if len(r.sharings[s.pod.UID]) > 0 {
			// So is a shared claim's charge.
			return false
		}
		key := likeness(s, needs)
		seen[key]++
		return seen[key] > useful
	})
}

// fewestForRoom returns the fewest servers that free both the quota and room on one node.
func (r *round) fewestForRoom(a *ask, helpers []*server, quotaNeeds []need, admits func([]*server) bool, narrow func([]*server) []*server) (best []*server) {
	for _, name := range r.hosting {
		node, hosted := r.cluster.Node(name), narrow(r.byNode[name])
		if node == nil || len(hosted) == 0 || !a.shape.Class.Admits(node) || !r.mayMakeRoom(a, name) {
			continue
		}
		limit := cmp.Or(len(best), len(r.servers))
		if best != nil && len(helpers) == 0 && hosted[0].place > best[0].place {
			// These have been idle for less long, so they win only by being fewer.
			limit--
			if limit == 0 {
				continue
			}
		}
		needs := slices.Clone(quotaNeeds)
		for _, amount := range a.pod.Requests {
			if lack := amount.Value + r.catalog.ArrivalOf(name).Reserved.Get(amount.Name) - node.Free().Get(amount.Name); lack > 0 {
				needs = append(needs, roomNeed(name, amount.Name, lack))
			}
		}
		from := slices.Concat(helpers, hosted)
		slices.SortFunc(from, byPlace)
		found := r.fewest(slices.Compact(from), needs, limit, admits)
		if found != nil && (best == nil || cmp.Or(cmp.Compare(len(found), len(best)), slices.CompareFunc(found, best, byPlace)) < 0) {
			best = found
		}
	}
	return best
}

// mayMakeRoom keeps an ask for which a node may yet come from taking room, unless the pool of that node is at its maximum.
func (r *round) mayMakeRoom(a *ask, node string) bool {
	if phase, _ := r.catalog.PhaseOf(node); phase != pools.Usable {
		return false
	}
	pool := r.catalog.PoolOf(node)
	return !a.signals || !a.is(state.Doubtful) || !a.hasQuota() || pool != nil && pool.Full()
}
