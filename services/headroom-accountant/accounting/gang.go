package accounting

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// The members of a gang that wait together are one ask, under their lead. The others follow: each has a copy of its grant.

// lead is the UID of the member whose grant the pod follows, or "".
func (t *tracked) lead() string {
	if a := t.attempt; a != nil && a.Outcome == state.Waiting && a.Gang != nil && a.Gang.Lead != t.uid {
		return a.Gang.Lead
	}
	return ""
}

// asking is the pod as it is granted: with its charges, which for a lead are the sum of its gang's.
func (t *tracked) asking() *cluster.Pod {
	gang := t.attempt.Gang
	if gang == nil && t.charge == nil {
		return t.pod
	}
	asking := *t.pod
	if asking.Requests = t.charges(asking.Requests); gang != nil {
		asking.Requests, asking.Priority = gang.Requests, gang.Priority
	}
	return &asking
}

// deciding returns the ask whose decision holds for the pod, or nil.
func (a *Accountant) deciding(t *tracked) *ask {
	if lead := a.pods[t.lead()]; lead != nil {
		return lead.ask
	}
	return t.ask
}

// markFollowers has the followers of each changed lead looked at after it.
func (a *Accountant) markFollowers() (followers []*tracked) {
	for _, t := range a.changed {
		for follower := range a.followers[t.uid] {
			a.markChanged(follower)
		}
	}
	a.changed = slices.DeleteFunc(a.changed, func(t *tracked) bool {
		follows := t.lead() != "" && t.pod != nil && t.pod.IsAsk()
		if follows {
			followers = append(followers, t)
		}
		return follows
	})
	slices.SortFunc(followers, func(x, y *tracked) int { return strings.Compare(x.uid, y.uid) })
	return followers
}

// follow returns the record of a follower's grant, if that has changed. While its lead is undecided, it keeps what it has.
func (a *Accountant) follow(t *tracked) (record state.Record, changed bool) {
	t.changed = false
	k := a.deciding(t)
	if k == nil || k.decision == "" || k.owner.grant == nil {
		return record, false
	}
	grant := *k.owner.grant
	grant.Attempt = t.attempt.ID
	if a.updateWait(t); t.grant != nil && *t.grant == grant {
		return record, false
	}
	// It may lead next, and the gang's timeouts must not start again then.
	t.grant, t.timedOut = &grant, nil
	if grant.Timeouts != (state.Timeouts{}) {
		t.timedOut = new(grant.Timeouts)
	}
	return state.Record{Kind: state.KindGrant, Key: t.uid, Value: t.grant}, true
}

// keepForGangs charges the quota that the core keeps for members which have no node, as if it were one pod that is being bound.
// It waits for the progress as the members' attempts do, so that quota which passes from one to the other is never free or used twice.
func (a *Accountant) keepForGangs() {
	for _, key := range slices.Sorted(maps.Keys(a.stagedGangs)) {
		gang := a.stagedGangs[key]
		if a.pods[key] == nil && (gang == nil || len(gang.Kept) == 0) {
			continue
		}
		t := a.track(key)
		t.summary, t.assumed = nil, nil
		if gang != nil && len(gang.Kept) > 0 {
			t.summary, t.assumed = summaryOf(&cluster.Pod{Namespace: gang.Namespace, Name: gang.Name}), &gang.Account
			t.summary.load = quota.Load{Requests: gang.Kept, Priority: gang.Priority}
		}
		a.update(t, 0)
	}
	clear(a.stagedGangs)
}
