package culling

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

func TestAServerWhosePodIsNotFoundKeepsThePodsProtections(t *testing.T) {
	r := newRig(t, "timeout: 1h, overrides: [{gpu: true, timeout: 24h}]")
	r.add("podless", ReachProxy, 2*time.Hour)
	r.run(3 * time.Hour)
	assert.Empty(t, r.stopped)
}

func TestAPodsOwnGroupsDoNotStandInForHiddenOnes(t *testing.T) {
	r := newRig(t, "timeout: 1h, overrides: [{group: phd, timeout: 24h}]")
	s := r.add("ada", ReachOpen, 2*time.Hour)
	s.GroupsHidden, s.Pod.ChargedTo = true, &cluster.Account{Groups: []string{"students"}}
	r.run(time.Hour)
	assert.Empty(t, r.stopped)
}

func TestAHubThatComesBackGetsTimeToHearOfActivity(t *testing.T) {
	r := newRig(t, "timeout: 1h")
	r.add("ada", ReachDirect, 0)
	r.pass()
	r.source.Unlisted(errors.New("the hub is down"))
	r.now = r.now.Add(2 * time.Hour)
	r.run(time.Hour)
	assert.Equal(t, 2*time.Hour+maxInUse+defaultNotice, r.stopped["ada"])
}

func TestTheGraceAfterAnOutageOutlivesRestarts(t *testing.T) {
	r := newRig(t, "timeout: 1h")
	r.add("ada", ReachDirect, 0)
	r.pass()
	r.source.Unlisted(errors.New("the hub is down"))
	r.source.Review(r.now)
	for _, record := range r.source.TakeEffects().Records {
		r.stream[subject{record.Kind, record.Key}] = record
	}
	r.now = r.now.Add(2 * time.Hour)
	r.run(time.Hour, r.restart)
	assert.Equal(t, 2*time.Hour+maxInUse+defaultNotice, r.stopped["ada"])
}

func TestADoubtKeepsAServerUntilAnExplicitKeepBusyRunsOut(t *testing.T) {
	for name, c := range map[string]struct {
		policy string
		reach  Reach
		change func(*rig, *fakeServer)
		told   string
		// from is when the keepBusy starts.
		from time.Duration
	}{
		"no scope":       {"", ReachNone, func(*rig, *fakeServer) {}, "the scope access:servers", 0},
		"no kernels":     {"activity: kernels,", ReachNone, func(*rig, *fakeServer) {}, "the scope access:servers", 0},
		"no answer":      {"", ReachDirect, func(_ *rig, s *fakeServer) { s.err = errForbidden }, "403", 0},
		"lost Notebook":  {"", ReachOpen, func(r *rig, s *fakeServer) { r.run(20 * time.Minute); s.err = errForbidden }, "403", 20 * time.Minute},
		"metrics fail":   {"", ReachDirect, func(r *rig, _ *fakeServer) { r.cpu = func(CPU) CPU { return CPU{Err: errForbidden} } }, "403", 0},
		"no sample":      {"", ReachDirect, func(r *rig, s *fakeServer) { r.withMetrics(); s.Pod.Name = "other" }, "no sample", 0},
		"two pods":       {"", ReachProxy, func(_ *rig, s *fakeServer) { s.Contested = true }, "several pods", 0},
		"no pod":         {"overrides: [{gpu: true, timeout: 2h}],", ReachProxy, func(*rig, *fakeServer) {}, "needs its pod", 0},
		"groups unknown": {"overrides: [{group: a, timeout: 2h}],", ReachDirect, func(_ *rig, s *fakeServer) { s.GroupsHidden = true }, "read:users:groups", 0},
	} {
		r := newRig(t, c.policy)
		c.change(r, r.add("ada", c.reach, 0))
		r.run(72 * time.Hour)
		assert.Empty(t, r.stopped, name)
		assert.Contains(t, r.problems(true), c.told, name)

		r = newRig(t, c.policy+"keepBusy: 5h")
		c.change(r, r.add("ada", c.reach, 0))
		r.run(6 * time.Hour)
		require.Contains(t, r.stopped, "ada", name)
		assert.WithinRange(t, start.Add(r.stopped["ada"]), start.Add(c.from+5*time.Hour), start.Add(c.from+5*time.Hour+8*time.Minute+defaultNotice), name)
		assert.Equal(t, schemas.CulledBusyTooLong, r.stops["ada"].Cause, name)
	}
}

func TestKeepBusyEndsADoubtNoSoonerThanAnyRuleThatMayApply(t *testing.T) {
	r := newRig(t, "keepBusy: 0s, overrides: [{gpu: true, timeout: 3h}]")
	r.add("podless", ReachProxy, 0)
	r.run(4 * time.Hour)
	assert.Equal(t, 3*time.Hour, r.stopped["podless"])

	r = newRig(t, "keepBusy: 0s, exempt: {groups: [staff]}")
	r.add("ada", ReachDirect, 0).GroupsHidden = true
	r.run(4 * time.Hour)
	assert.Empty(t, r.stopped)
	assert.Equal(t, []string{scopeGroups}, r.summary.MissingScopes)
}

func TestTheStockBehaviourIsThereOnRequest(t *testing.T) {
	r := newRig(t, "keepBusy: 0s")
	r.source.Lacks([]string{ScopeAccess, ScopeTokens, "delete:users"})
	r.add("unseen", ReachNone, 0)
	working := r.add("working", ReachDirect, 0)
	working.Busy = true
	r.add("notebook", ReachOpen, 0).Terminal = true
	r.run(2*time.Hour, func() { assert.Empty(t, r.summary.Problems) })
	assert.Equal(t, map[string]time.Duration{"unseen": time.Hour, "working": time.Hour, "notebook": time.Hour}, r.stopped)
	assert.Equal(t, schemas.CulledIdle, r.stops["working"].Cause)
	assert.Zero(t, working.asked)
}

func TestAMissingScopeIsNamedBeforeAnyServerNeedsIt(t *testing.T) {
	r := newRig(t, "exempt: {users: [staff]}")
	r.add("staff", ReachNone, 0)
	r.pass()
	assert.Empty(t, r.summary.Problems, "a token need not reach those who are exempt")

	r.source.Lacks([]string{ScopeTokens, "delete:users", scopeGroups})
	r.pass()
	assert.Equal(t, []string{ScopeTokens}, r.summary.MissingScopes)
	assert.Contains(t, r.problems(true), "the scope tokens")
}

func TestOnlyTheSelectedNotebooksAreCulled(t *testing.T) {
	names := func(selection string) (names []string) {
		parsed, problems := config.Parse(nil, []byte("culling: {notebooks: {"+selection+"}}"))
		require.Empty(t, problems.String())
		view := NewView(parsed.Settings.Culling.Notebooks)
		for _, pool := range []string{"in", "out"} {
			view.Apply(state.Record{Kind: state.KindNode, Key: pool, Value: &cluster.Node{Name: pool, Labels: map[string]string{"pool": pool}}})
			for _, namespace := range []string{"a", "b"} {
				key := namespace + "/" + pool
				view.Apply(state.Record{Kind: state.KindNotebook, Key: key, Value: &cluster.Notebook{Namespace: namespace, Name: pool}})
				view.Apply(state.Record{Kind: state.KindPod, Key: key, Value: &cluster.Pod{Namespace: namespace, Node: pool, Jupyter: &cluster.Jupyter{Notebook: pool}}})
			}
		}
		for _, server := range view.Notebooks() {
			names = append(names, server.Name)
		}
		return names
	}
	assert.Equal(t, []string{"a/in", "a/out", "b/in", "b/out"}, names(""))
	assert.Equal(t, []string{"a/in", "b/in"}, names("nodeSelector: {pool: in}"))
	assert.Equal(t, []string{"b/in", "b/out"}, names("namespaces: [b]"))
	assert.Equal(t, []string{"b/in"}, names("namespaces: [b], nodeSelector: {pool: in}"))
}
