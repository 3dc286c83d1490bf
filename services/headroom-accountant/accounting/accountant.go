// Package accounting is the headroom-accountant's decisions: which waiting asks would fit their
// quota if nodes arrived.
//
// The answer is that of going through the asks in the order of package quota and subtracting each
// one that fits, except that a standing grant moves only for a good reason (see quota.MayTakeGrant).
// It is kept up to date without going through them.
// The package is pure: records and the time go in, records come out.
package accounting

import (
	"maps"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/lineup"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// coreFirst gives the core time to place a pod in the quota of a lost one, before that quota is granted.
const coreFirst = 2 * time.Second

// Reads lists the kinds of record that an Accountant needs.
var Reads = []state.Kind{
	state.KindPod, state.KindNode, state.KindNamespace, state.KindConfig, state.KindAttempt, state.KindProgress, state.KindGrant, state.KindGang, state.KindCharge,
	state.KindRecentUse,
}

// Effects is what a step wants published.
type Effects struct {
	Records []state.Record
	// Next is when to step again though nothing arrives, or the zero time.
	Next time.Time
}

// Accountant is the service's whole state.
type Accountant struct {
	policy quota.Policy
	pods   map[string]*tracked
	// The nodes matter for the size of the cluster, and for the pods that are lost with them.
	allocatable map[string]resources.List
	capacity    resources.Tally
	devices     resources.List
	departures  quota.Departures[*tracked]
	// staged has the attempts that no progress has vouched for yet.
	staged        map[string]*state.Attempt
	stagedGangs   map[string]*state.Gang
	stagedCharges map[string]*state.Charge
	// followers has the other waiting members of each lead's gang.
	followers multimap.Sets[string, *tracked]

	// sequence is the last record of the cluster that was applied, and progress the last that the
	// core has decided on. Nothing new is granted until progress reaches gate.
	sequence, progress, gate uint64
	refunds                  []refund

	lines        map[*quota.Meter]*line
	applications multimap.Sets[string, *ask]
	// incumbents and newcomers are the asks to be decided: those that had a grant, and the rest.
	incumbents, newcomers *lineup.Ready[*ask]
	tightened, loosened   []*line
	rebalances            alarms.Set[*line]

	timeouts alarms.Set[*tracked]
	restored []restoredTimeouts
	changed  []*tracked
	observer Observer
	// leading is set by the first Step that could count.
	leading bool
}

// tracked is what the accountant knows under one pod UID.
type tracked struct {
	uid string
	// summary is nil if the pod is gone, not seen yet, or another scheduler's. So is pod, also once it is bound.
	summary *summary
	pod     *cluster.Pod
	attempt *state.Attempt
	// charge is nil where the pod is charged what it requests.
	charge *state.Charge
	// assumed is the account that the core is binding the pod to.
	assumed *cluster.Account
	usage   *Usage
	ask     *ask
	wait    *Wait
	// displaced is set on a placeholder that is giving way.
	displaced, changed bool
	// grant is the standing record on STATE.
	grant *state.Grant
	// timedOut is nil until a grant of the ask has timed out.
	timedOut *state.Timeouts
}

func (t *tracked) timeouts() state.Timeouts { return ptr.Deref(t.timedOut, state.Timeouts{}) }

// New returns an accountant that has seen nothing.
func New() *Accountant {
	return &Accountant{
		pods: map[string]*tracked{}, allocatable: map[string]resources.List{}, departures: quota.Departures[*tracked]{Lag: coreFirst},
		staged: map[string]*state.Attempt{}, stagedGangs: map[string]*state.Gang{}, stagedCharges: map[string]*state.Charge{}, followers: multimap.Sets[string, *tracked]{}, observer: unobserved{},
	}
}

// Apply takes in a record, and ignores kinds that are not in Reads. An error means that the record changed nothing.
func (a *Accountant) Apply(record state.Record) error {
	if record.Kind.Publisher() == state.Watcher && slices.Contains(Reads, record.Kind) {
		a.sequence = max(a.sequence, record.Sequence)
	}
	switch record.Kind {
	case state.KindPod:
		a.setPod(record.Key, state.ValueOf[cluster.Pod](record))
	case state.KindNode:
		a.setNode(record.Key, state.ValueOf[cluster.Node](record))
	case state.KindNamespace:
		a.policy.SetNamespace(record.Key, state.ValueOf[cluster.Namespace](record))
	case state.KindConfig:
		return a.policy.SetConfig(state.ValueOf[state.Config](record))
	case state.KindAttempt:
		a.stage(record.Key, state.ValueOf[state.Attempt](record))
	case state.KindCharge:
		a.stagedCharges[record.Key] = state.ValueOf[state.Charge](record)
	case state.KindGang:
		a.stagedGangs[record.Key] = state.ValueOf[state.Gang](record)
	case state.KindProgress:
		if progress := state.ValueOf[state.Progress](record); progress != nil {
			a.setDevices(progress.Devices)
			a.advance(progress.Sequence)
		}
	case state.KindRecentUse:
		// No line is looked at again, so a page by itself moves no grant.
		if reordered := a.policy.SetRecentUse(record.Key, state.ValueOf[state.RecentUse](record)); reordered {
			a.incumbents.ReweighAll()
			a.newcomers.ReweighAll()
		}
	case state.KindGrant:
		a.adopt(a.track(record.Key), state.ValueOf[state.Grant](record))
	}
	return nil
}

// Follow counts what has been applied and decides nothing, which leaves little to do for the first Step.
// It is for a standby: the grants are applied after the last call.
func (a *Accountant) Follow(now time.Time) {
	a.countUntil(now)
	a.trimTightened()
	a.offerLoosened(now)
	for _, t := range a.changed {
		t.changed = false
	}
	a.changed = nil
}

// adopt takes over a predecessor's grant.
func (a *Accountant) adopt(t *tracked, grant *state.Grant) {
	t.grant = grant
	if grant != nil && grant.Timeouts != (state.Timeouts{}) {
		t.timedOut = new(grant.Timeouts)
	}
	a.markChanged(t)
	if k := t.ask; k != nil && a.policy.Books != nil && (k.incumbent != k.hadGrant() || t.timedOut != nil) {
		a.dropAsk(k)
		a.update(t, 0)
	}
}

func (a *Accountant) countUntil(now time.Time) {
	for _, t := range a.departures.Advance(now) {
		a.update(t, a.sequence)
	}
	if reopened := a.policy.Reopen(); reopened {
		a.recount()
	}
}

// Step settles the grants and returns what changed.
func (a *Accountant) Step(now time.Time) Effects {
	a.countUntil(now)
	if a.policy.Books == nil {
		return Effects{}
	}
	if !a.leading {
		a.leading, a.gate = true, a.sequence
	}
	if resized := a.policy.Books.SetCapacity(a.capacity.View()); resized {
		a.incumbents.ReweighAll()
		a.newcomers.ReweighAll()
	}
	a.recall(now)
	for t := range a.timeouts.Due(now) {
		a.timeOut(t, now)
	}
	a.settle(now)
	records := a.publishGrants(now)
	return Effects{Records: records, Next: alarms.Earliest(a.timeouts.Next(), a.departures.Next(), a.rebalances.Next())}
}

func (a *Accountant) track(uid string) *tracked {
	t := a.pods[uid]
	if t == nil {
		t = &tracked{uid: uid}
		a.pods[uid] = t
	}
	return t
}

func (a *Accountant) forgetIfUnused(t *tracked) {
	if t.summary == nil && t.attempt == nil && t.grant == nil && t.charge == nil && a.pods[t.uid] == t {
		delete(a.pods, t.uid)
	}
}

func (a *Accountant) setNode(name string, node *cluster.Node) {
	a.departures.SetNode(name, node)
	a.capacity.Subtract(a.allocatable[name])
	delete(a.allocatable, name)
	if node != nil {
		a.allocatable[name] = node.Allocatable
		a.capacity.Add(node.Allocatable)
	}
}

func (a *Accountant) setPod(uid string, pod *cluster.Pod) {
	if pod != nil && !pod.Managed {
		return
	}
	t := a.track(uid)
	was := t.summary.node()
	if was != "" && (pod == nil || pod.Node != was) {
		a.departures.Remove(t, was)
	}
	switch {
	case pod == nil || pod.Node == "":
	case pod.Node == was:
		a.departures.Update(t, pod)
	default:
		a.departures.Add(t, pod, pod.Node)
	}
	t.summary, t.pod = nil, nil
	if pod != nil {
		t.summary = summaryOf(pod)
	}
	if pod != nil && pod.Node == "" {
		t.pod = pod
	} else {
		t.assumed = nil
	}
	a.update(t, a.sequence)
}

// stage keeps an attempt back until the core has said that it tried everyone: taking in half of a
// burst would grant out of order. A placement only takes headroom away, so it need not wait,
// unless it is of a member of a gang: the first would free the grant of them all.
func (a *Accountant) stage(uid string, attempt *state.Attempt) {
	if t := a.pods[uid]; attempt == nil || !attempt.Charged() || t != nil && t.pod != nil && t.pod.Member != nil {
		a.staged[uid] = attempt
		return
	}
	delete(a.staged, uid)
	a.setAttempt(uid, attempt)
}

func (a *Accountant) setAttempt(uid string, attempt *state.Attempt) {
	t := a.track(uid)
	a.setDisplaced(t.attempt, false)
	a.setDisplaced(attempt, true)
	// A tombstone leaves the charge: it follows a bind, whose record a slow reader may not have yet.
	a.followers.Remove(t.lead(), t)
	if t.attempt = attempt; t.lead() != "" {
		a.followers.Add(t.lead(), t)
	}
	if attempt != nil {
		t.assumed = nil
		if attempt.Charged() {
			t.assumed = &attempt.Account
		}
	}
	a.update(t, 0)
}

// setDisplaced stops counting placeholders as soon as a pod has their room. Counting both for the
// moment that they take to go would reset the marks of other placeholders.
func (a *Accountant) setDisplaced(attempt *state.Attempt, displaced bool) {
	if attempt == nil {
		return
	}
	for _, uid := range attempt.Displaces {
		if t := a.pods[uid]; t != nil {
			t.displaced = displaced
			a.update(t, a.sequence)
		}
	}
}

func (a *Accountant) advance(progress uint64) {
	a.progress = progress
	a.setCharges()
	a.keepForGangs()
	if len(a.staged) > 0 {
		for _, uid := range slices.Sorted(maps.Keys(a.staged)) {
			a.setAttempt(uid, a.staged[uid])
		}
		a.staged = map[string]*state.Attempt{}
	}
	if a.policy.Books != nil {
		a.clearRefunds()
	}
}

// update brings the pod's usage and ask in line with its records. What it frees is not
// granted until the core has decided up to freedAt.
func (a *Accountant) update(t *tracked, freedAt uint64) {
	if a.policy.Books != nil {
		a.updateUsage(t, freedAt)
		a.updateAsk(t)
		a.updateWait(t)
	}
	a.forgetIfUnused(t)
}

// recount counts every pod under new limits. It is the only work that visits them all.
func (a *Accountant) recount() {
	a.lines, a.applications = map[*quota.Meter]*line{}, multimap.Sets[string, *ask]{}
	a.incumbents, a.newcomers = &lineup.Ready[*ask]{}, &lineup.Ready[*ask]{}
	a.refunds, a.tightened, a.loosened, a.rebalances = nil, nil, nil, alarms.Set[*line]{}
	a.observer.Recounting()
	a.gate = a.sequence
	for _, uid := range slices.Sorted(maps.Keys(a.pods)) {
		t := a.pods[uid]
		t.usage, t.ask, t.wait = nil, nil, nil
		a.update(t, 0)
	}
}
