// Package accounting is the headroom-accountant's decisions: which waiting asks would fit their
// quota if nodes arrived.
//
// The answer is that of going through the asks by priority, then those already granted, then
// age, and subtracting each one that fits. It is kept up to date without going through them.
// The package is pure: records and the time go in, records come out.
package accounting

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Reads lists the kinds of record that an Accountant needs.
var Reads = []state.Kind{
	state.KindPod, state.KindNamespace, state.KindConfig, state.KindAttempt, state.KindProgress, state.KindGrant,
}

// Effects is what a step wants published.
type Effects struct {
	Records       []state.Record
	Announcements []state.Announcement
	// Next is when to step again though nothing arrives, or the zero time.
	Next time.Time
}

// Accountant is the service's whole state.
type Accountant struct {
	policy quota.Policy
	pods   map[string]*tracked
	// staged holds the attempts that no progress has vouched for yet.
	staged map[string]*state.Attempt

	// position is the last record of the cluster that was applied, and progress the last that the
	// core has decided on. Nothing new is granted until progress reaches gate.
	position, progress, gate uint64
	refunds                  []refund

	lines        map[*quota.Meter]*line
	applications map[string]map[*ask]struct{}
	// incumbents and newcomers hold the asks to be decided: those that had a grant, and the rest.
	incumbents, newcomers *fitindex.Index[*ask]
	tightened, loosened   []*line

	timeouts alarms.Set[*tracked]
	changed  []*tracked
	headroom headroomReport

	census   census
	statuses statusReport
	sampler  sampler
}

// tracked is what the accountant knows under one pod UID.
type tracked struct {
	uid string
	// tenant is nil if the pod is gone, not seen yet, or another scheduler's. So is pod, also once it is bound.
	tenant  *tenant
	pod     *cluster.Pod
	attempt *state.Attempt
	// assumed is the account that the core is binding the pod to.
	assumed *cluster.Account
	usage   *usage
	ask     *ask
	wait    *wait
	// displaced is set on a placeholder that is giving way, and overdue on an ask whose grant timed out.
	displaced, overdue bool
	// running is set while the census counts the pod as such.
	running, changed bool
	// grant is the standing record on STATE.
	grant *state.Grant
}

// New returns an accountant that has seen nothing.
func New() *Accountant {
	return &Accountant{
		pods: map[string]*tracked{}, staged: map[string]*state.Attempt{},
		census: newCensus(), statuses: statusReport{published: map[schemas.Limit]any{}},
		sampler: sampler{catalog: pools.New(), nodes: map[string]machine{}},
	}
}

// Apply takes in a record. An error means that the record changed nothing.
func (a *Accountant) Apply(record state.Record) error {
	if slices.Contains(ReportReads, record.Kind) {
		a.applyForReport(record)
		return nil
	}
	if record.Kind.Publisher() == state.Watcher && record.Kind != state.KindWatcherHeartbeat {
		a.position = max(a.position, record.Sequence)
	}
	switch record.Kind {
	case state.KindPod:
		a.setPod(record.Key, state.ValueOf[cluster.Pod](record))
	case state.KindNamespace:
		a.policy.SetNamespace(record.Key, state.ValueOf[cluster.Namespace](record))
	case state.KindConfig:
		return a.policy.SetConfig(state.ValueOf[state.Config](record))
	case state.KindAttempt:
		a.stage(record.Key, state.ValueOf[state.Attempt](record))
	case state.KindProgress:
		if progress := state.ValueOf[state.Progress](record); progress != nil {
			a.advance(progress.Sequence)
		}
	case state.KindGrant:
		t := a.track(record.Key)
		t.grant = state.ValueOf[state.Grant](record)
		t.overdue = t.grant != nil && t.grant.Overdue
		a.markChanged(t)
	}
	return nil
}

// Step settles the grants and returns what changed.
func (a *Accountant) Step(now time.Time) Effects {
	if a.policy.Reopen() {
		a.recount()
	}
	if a.policy.Ledger == nil {
		return Effects{}
	}
	for t := range a.timeouts.Due(now) {
		t.overdue = true
		a.update(t, 0)
	}
	a.settle()
	effects := Effects{Records: a.publishGrants(now)}
	effects.Announcements, effects.Next = a.reportHeadroom(now)
	effects.Next = alarms.Earliest(effects.Next, a.timeouts.Next())
	return effects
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
	if t.tenant == nil && t.attempt == nil && t.grant == nil && a.pods[t.uid] == t {
		delete(a.pods, t.uid)
	}
}

func (a *Accountant) setPod(uid string, pod *cluster.Pod) {
	if pod != nil && !pod.Managed {
		return
	}
	t := a.track(uid)
	if t.tenant, t.pod = nil, nil; pod != nil {
		t.tenant = tenantOf(pod)
	}
	if pod != nil && pod.Node == "" {
		t.pod = pod
	} else {
		t.assumed = nil
	}
	a.update(t, a.position)
}

// stage holds an attempt back until the core has said that it tried everyone: taking in half of a
// burst would grant out of order. A placement only takes headroom away, so it need not wait.
func (a *Accountant) stage(uid string, attempt *state.Attempt) {
	if attempt == nil || !attempt.Charged() {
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
	if t.attempt = attempt; attempt != nil {
		if t.assumed = nil; attempt.Charged() {
			t.assumed = &attempt.Account
		}
	}
	a.update(t, 0)
}

// setDisplaced stops counting placeholders as soon as a pod has their seat. Counting both for the
// moment that they take to go would reset the marks of other placeholders.
func (a *Accountant) setDisplaced(attempt *state.Attempt, displaced bool) {
	if attempt == nil {
		return
	}
	for _, uid := range attempt.Displaces {
		if t := a.pods[uid]; t != nil {
			t.displaced = displaced
			a.update(t, a.position)
		}
	}
}

func (a *Accountant) advance(progress uint64) {
	a.progress = progress
	if len(a.staged) > 0 {
		for _, uid := range slices.Sorted(maps.Keys(a.staged)) {
			a.setAttempt(uid, a.staged[uid])
		}
		a.staged = map[string]*state.Attempt{}
	}
	if a.policy.Ledger != nil {
		a.clearRefunds()
	}
}

// update brings the pod's usage and ask in line with its records. What it frees is not
// granted until the core has decided up to freedAt.
func (a *Accountant) update(t *tracked, freedAt uint64) {
	if a.policy.Ledger != nil {
		a.updateUsage(t, freedAt)
		a.updateAsk(t)
		a.updateWait(t)
	}
	a.forgetIfUnused(t)
}

// recount files every pod under new limits. It is the only work that visits them all.
func (a *Accountant) recount() {
	a.lines, a.applications = map[*quota.Meter]*line{}, map[string]map[*ask]struct{}{}
	a.incumbents, a.newcomers = fitindex.New(byRankAndAge), fitindex.New(byRankAndAge)
	a.refunds, a.tightened, a.loosened = nil, nil, nil
	a.headroom.reset()
	a.restartCensus()
	a.gate = a.position
	for _, uid := range slices.Sorted(maps.Keys(a.pods)) {
		t := a.pods[uid]
		t.usage, t.ask, t.wait, t.running = nil, nil, nil, false
		a.update(t, 0)
	}
}
