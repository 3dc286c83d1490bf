package timekeeping

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// maxNames bounds the resources that are counted though no node has them. A pod that names its own node can request any.
const maxNames = 256

// maxGroupBytes bounds the groups in a row's key. Without it a few thousand pods could make a table too large to be read again.
const maxGroupBytes = 1024

// groupSeparator is not a comma, which an LDAP group has in its name.
const groupSeparator = "\x00"

// pod is what is known under one UID.
type pod struct {
	uid string
	// facts is nil until the pod or its ending is seen. It outlasts them until the next heartbeat, and so does charge.
	facts  *facts
	charge resources.List
	// ended is zero without an ending, and idleSince unless it is a notebook server that is idle.
	ended, idleSince time.Time
	stint            *stint
	// since is the heartbeat at which it got its stint.
	since time.Time
	// These say which records stand.
	hasPod, hasEnding, hasCharge, hasServer bool
	// closed is true once its end has been counted.
	preempted, closed, stale bool
}

// facts is the part of a pod that counting needs, which is a fraction of its size.
type facts struct {
	name                       string
	owner                      unique.Handle[owner]
	node                       string
	requests                   resources.List
	created, started, deadline time.Time
	isAsk                      bool
}

// owner is what many pods have in common.
type owner struct {
	kind                                   ledger.Kind
	namespace, buffer, queue, user, groups string
	// charged is true for the account that a bind recorded, and false for the one that the pod asks for.
	managed, charged bool
}

func factsOf(from *cluster.Pod) *facts {
	account, charged := from.Wanted, from.Node != "" && from.ChargedTo != nil && from.ChargedTo.Queue != ""
	if charged {
		account = *from.ChargedTo
	}
	o := owner{ledger.Pods, from.Namespace, from.Buffer, account.Queue, account.User, strings.Join(account.Groups, groupSeparator), from.Managed, charged}
	if from.Placeholder {
		o.kind = ledger.Warm
	} else if !from.Managed {
		o.kind = ledger.Others
	}
	return &facts{
		name: from.Name, owner: unique.Make(o), node: from.Node, requests: from.Requests, isAsk: from.IsAsk(),
		created: from.Created, started: cmp.Or(from.Scheduled, from.Created), deadline: from.Deadline,
	}
}

func byUID(a, b *pod) int { return strings.Compare(a.uid, b.uid) }

func (k *Timekeeper) edit(uid string, change func(*pod)) {
	p := k.pods[uid]
	if p == nil {
		p = &pod{uid: uid}
		k.pods[uid] = p
	}
	change(p)
	if k.tally != nil {
		k.touch(p)
	} else {
		k.forgetIfUnused(p)
	}
}

func (k *Timekeeper) touch(p *pod) {
	if !p.stale {
		p.stale, k.stale = true, append(k.stale, p)
	}
}

func (k *Timekeeper) forgetIfUnused(p *pod) {
	if !p.hasPod && !p.hasEnding && !p.hasCharge && !p.hasServer {
		delete(k.pods, p.uid)
	}
}

func (p *pod) setPod(record *cluster.Pod) {
	if p.hasPod = record != nil; record != nil && p.ended.IsZero() {
		before := p.facts
		// One that was taken for gone can only have been missing from a list.
		p.facts, p.closed = factsOf(record), false
		// A pod that had no room for its bind's annotations moves no usage by editing its labels.
		if before != nil && before.node != "" && !p.facts.owner.Value().charged {
			p.facts.owner = before.owner
		}
	}
}

func (p *pod) setEnding(ending *cluster.Ending) {
	if p.hasEnding = ending != nil && ending.Pod != nil; p.hasEnding && p.ended.IsZero() {
		p.facts, p.ended, p.preempted = factsOf(ending.Pod), ending.Ended, ending.Preempted
	}
}

func (p *pod) setCharge(charge *state.Charge) {
	if p.hasCharge = charge != nil; charge != nil {
		p.charge = charge.Amounts
	} else if p.hasPod && p.ended.IsZero() {
		p.charge = nil
	}
}

func (p *pod) setServer(server *state.Server) {
	if p.hasServer, p.idleSince = server != nil, (time.Time{}); server != nil && server.Status == state.ServerIdle {
		p.idleSince = server.IdleSince
	}
}

// settle files a pod that has been followed up to the heartbeat.
func (k *Timekeeper) settle(p *pod) {
	node := p.facts.node
	switch {
	case !p.hasPod || !p.ended.IsZero():
		k.onNode.Remove(node, p)
		p.facts, p.charge, p.closed = nil, nil, true
	case node != "":
		k.onNode.Add(node, p)
		// Only time tells that it is lost with its node.
		if n := k.nodes.byName[node]; p.stint != nil && !p.facts.deadline.IsZero() && n != nil && n.notReady {
			k.touch(p)
		}
	}
}

func (k *Timekeeper) courseOf(p *pod, now time.Time) course {
	f, o := p.facts, p.facts.owner.Value()
	c := course{id: p.uid, created: f.created, ended: p.ended, since: p.since, preempted: p.preempted, idleSince: p.idleSince, gone: !p.hasPod && p.ended.IsZero()}
	account := k.accountOf(f.owner)
	s := &stint{Run: ledger.Run{Key: account.key}, kept: o.managed && f.node != ""}
	if f.node == "" {
		if f.isAsk && o.kind == ledger.Pods {
			s.waiting, c.stint = true, s
		}
		return c
	}
	c.started = f.started
	n := k.nodes.byName[f.node]
	lost := n == nil || n.stint == nil || n.notReady && !f.deadline.IsZero() && f.deadline.Before(now)
	if lost && p.ended.IsZero() {
		c.gone = true
		return c
	}
	if s.Amounts = p.charge; s.Amounts == nil {
		s.Amounts = k.nodes.devices.ChargesOn(f.requests, f.node)
	}
	s.Amounts, s.Node, s.Deadline, s.idle = k.countable(n.limit(s.Amounts, f.requests, o.charged)), f.node, f.deadline, !p.idleSince.IsZero()
	if n != nil && n.stint != nil {
		s.placeOn(&n.stint.Run)
	}
	s.guarantor, s.use, c.stint = account.guarantor, k.gauging.uses[p.uid], s
	return c
}

// account is where an owner's pods are counted.
type account struct {
	key       ledger.Key
	guarantor *guarantor
}

func (k *Timekeeper) accountOf(o unique.Handle[owner]) account {
	a, known := k.accounts[o]
	if !known {
		if a.key = k.keyOf(o.Value()); a.key.Kind == ledger.Pods {
			a.guarantor = guarantorOf(k.policy.Tree.Queue(a.key.Queue))
		}
		k.accounts[o] = a
	}
	return a
}

func (k *Timekeeper) keyOf(o owner) ledger.Key {
	key := ledger.Key{Kind: o.kind, Namespace: o.namespace}
	if !o.managed {
		return key
	}
	asking := cluster.Pod{Namespace: o.namespace, Buffer: o.buffer, Wanted: cluster.Account{Queue: o.queue, User: o.user}}
	if o.groups != "" {
		asking.Wanted.Groups = strings.Split(o.groups, groupSeparator)
	}
	if o.charged {
		asking.ChargedTo = &asking.Wanted
	}
	account := k.policy.Tree.AccountOf(&asking)
	if key.Queue = strings.ToLower(account.Queue); o.buffer == "" {
		key.User, key.Group = account.User, joinGroups(account.Groups)
	}
	return key
}

func joinGroups(groups []string) string {
	groups, size := slices.Sorted(slices.Values(groups)), 0
	for at, group := range groups {
		if size += len(group) + 1; size > maxGroupBytes {
			groups = append(groups[:at], ledger.Overflow)
			break
		}
	}
	return strings.Join(groups, ",")
}

func (k *Timekeeper) countable(amounts resources.List) resources.List {
	unknown := func(a resources.Amount) bool {
		if len(k.names) < maxNames {
			k.names[a.Name] = true
		}
		return !k.names[a.Name] && !k.nodes.names[a.Name]
	}
	if slices.ContainsFunc(amounts, unknown) {
		return slices.DeleteFunc(slices.Clone(amounts), unknown)
	}
	return amounts
}

// Running yields, in no order, Tidemark's real pods that are being counted on a node.
func (k *Timekeeper) Running() iter.Seq2[schemas.Pod, *ledger.Run] {
	return func(yield func(schemas.Pod, *ledger.Run) bool) {
		for _, p := range k.pods {
			if s := p.stint; s != nil && s.kept && s.Key.Kind == ledger.Pods && !yield(schemas.Pod{Namespace: s.Key.Namespace, Name: p.facts.name, UID: p.uid}, &s.Run) {
				return
			}
		}
	}
}
