package culling

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	day       = 24 * time.Hour
	removeAll = "removeUsers: true, removeNamedServers: true, "
)

// abandoned returns "user/name" of what may go now.
func (r *rig) abandoned(account Account) (names []string) {
	for _, leftover := range r.source.Abandoned(account, map[string]bool{"staff": true, "phd": true}, r.now) {
		names = append(names, leftover.User+"/"+leftover.Name)
	}
	return names
}

func away(idle time.Duration, groups ...string) Account {
	return Account{User: "ada", Created: start.Add(-900 * day), LastActivity: start.Add(-idle), Groups: groups}
}

func TestAUserIsRemovedAfterTheLongestTimeThatMayApply(t *testing.T) {
	const overrides = "removeAfter: 168h, overrides: "
	for _, c := range []struct {
		policy string
		groups []string
		after  time.Duration
	}{
		{"removeAfter: 168h", nil, 7 * day},
		{"removeAfter: 168h, maxAge: 12h", nil, 7 * day},
		{"removeAfter: 10m", nil, 70 * time.Minute},
		{overrides + "[{queue: root.lab, timeout: 720h}]", nil, 37 * day},
		{overrides + "[{gpu: true, removeAfter: 720h}]", nil, 30 * day},
		{overrides + "[{gpu: true, removeAfter: 24h}]", nil, 7 * day},
		{overrides + "[{group: phd, removeAfter: 720h}]", nil, 7 * day},
		{overrides + "[{group: phd, removeAfter: 720h}]", []string{"phd"}, 30 * day},
		{overrides + "[{group: phd, removeAfter: 24h}, {gpu: true, removeAfter: 720h}]", []string{"phd"}, day},
		{"removeAfter: 48h, overrides: [{gpu: true, timeout: 47h}, {queue: root.a, timeout: 40h, removeAfter: 30h}]", nil, 70 * time.Hour},
		{overrides + "[{group: of-pods-only, removeAfter: 720h}]", nil, 30 * day},
	} {
		r := newRig(t, removeAll+c.policy)
		assert.Empty(t, r.abandoned(away(c.after-time.Minute, c.groups...)), c.policy)
		assert.Equal(t, []string{"ada/"}, r.abandoned(away(c.after, c.groups...)), c.policy)
	}
}

func TestAnOverrideThatOnlyThePodShowedOutlivesThePod(t *testing.T) {
	r := newRig(t, removeAll+"removeAfter: 2h, overrides: [{group: phd, removeAfter: 5h}]")
	r.add("ada", ReachDirect, 0).Pod.ChargedTo = &cluster.Account{Groups: []string{"phd"}}
	r.run(5*time.Hour-time.Minute, r.restart)
	assert.Empty(t, r.abandoned(away(0)))
	r.run(2 * time.Hour)
	assert.NotEmpty(t, r.abandoned(away(0)))
}

func TestWhatKeepsAnAccount(t *testing.T) {
	for name, change := range map[string]func(*rig, *Account){
		"admin":         func(_ *rig, a *Account) { a.Admin = true },
		"running":       func(_ *rig, a *Account) { a.Running = true },
		"no times":      func(_ *rig, a *Account) { a.Created, a.LastActivity = time.Time{}, time.Time{} },
		"new":           func(_ *rig, a *Account) { a.Created, a.LastActivity = start, time.Time{} },
		"exempt":        func(_ *rig, a *Account) { a.Groups = []string{"staff"} },
		"hidden groups": func(_ *rig, a *Account) { a.GroupsHidden = true },
		"server used":   func(_ *rig, a *Account) { a.Stopped = map[string]time.Time{"gpu": start} },
		"hub down":      func(r *rig, _ *Account) { r.source.Unlisted(errForbidden) },
		"just listed":   func(r *rig, _ *Account) { r.add("ada", ReachDirect, 99*day).Busy = true; r.pass() },
		"just went away": func(r *rig, _ *Account) {
			r.add("ada", ReachDirect, 99*day).Busy = true
			r.pass()
			clear(r.servers)
			r.restart()
			r.pass()
		},
	} {
		r, account := newRig(t, removeAll+"removeAfter: 168h, exempt: {groups: [staff]}"), away(99*day)
		require.NotEmpty(t, r.abandoned(account))
		change(r, &account)
		assert.Empty(t, r.abandoned(account), name)
	}
}

func TestWithoutRemoveAfterNothingIsRemovedAndThatIsSaid(t *testing.T) {
	r := newRig(t, removeAll)
	r.add("ada", ReachDirect, 0).Name = "gpu"
	r.run(2 * time.Hour)
	require.Contains(t, r.stops, "ada")
	assert.False(t, r.stops["ada"].Removes)
	assert.Empty(t, r.abandoned(away(800*day)))
	assert.Contains(t, r.problems(false), "removeAfter")
}

func TestANamedServerOutlivesItsStopUntilRemoveAfter(t *testing.T) {
	r := newRig(t, "removeNamedServers: true, removeAfter: 24h")
	r.add("ada", ReachDirect, 0).Name = "gpu"
	r.run(day - time.Minute)
	account := away(0)
	account.Running, account.Stopped = true, map[string]time.Time{"": start, "gpu": start, "never-started": {}}
	assert.False(t, r.stops["ada"].Removes)
	assert.Empty(t, r.abandoned(account))
	r.run(time.Minute)
	assert.Equal(t, []string{"ada/gpu"}, r.abandoned(account))
}

// The hub hears nothing of a silent job, so by its word the user has long been away.
func TestTheTimeToRemovalStartsWhenSilentWorkEnds(t *testing.T) {
	for _, policy := range []string{"maxAge: 60h", "keepBusy: 47h"} {
		r := newRig(t, removeAll+"removeAfter: 24h, "+policy)
		ada := r.add("ada", ReachDirect, 0)
		ada.Name, ada.Busy = "gpu", true
		r.run(3*day-time.Hour, r.restart)
		require.InDelta(t, 48, r.stopped["ada"].Hours(), 0.5, policy)
		account := away(0)
		account.Stopped = map[string]time.Time{"gpu": start}
		assert.False(t, r.stops["ada"].Removes, policy)
		assert.Empty(t, r.abandoned(account), policy)
		r.run(3 * time.Hour)
		assert.Equal(t, []string{"ada/"}, r.abandoned(account), policy)
		assert.Equal(t, []subject{{state.KindCullSource, "hub"}}, slices.Collect(maps.Keys(r.stream)), "the record has gone")
	}
}

func TestTheStockRulesRemoveOnlyWhatWasSeenAtRest(t *testing.T) {
	for _, policy := range []string{"maxAge: 1h", "keepBusy: 0s", "keepBusy: 1m"} {
		for name, c := range map[string]struct {
			change  func(*fakeServer)
			removed bool
		}{
			"idle":      {func(*fakeServer) {}, true},
			"busy":      {func(s *fakeServer) { s.Busy = true }, false},
			"silent":    {func(s *fakeServer) { s.silent = true }, false},
			"terminal":  {func(s *fakeServer) { s.Terminal = true }, false},
			"no scope":  {func(s *fakeServer) { s.Reach = ReachNone }, false},
			"no answer": {func(s *fakeServer) { s.err = errForbidden }, false},
		} {
			r := newRig(t, policy)
			r.removal = Removal{Users: true, NamedServers: true, Stock: true}
			r.restart()
			ada := r.add("ada", ReachProxy, 2*time.Hour)
			ada.Name = "gpu"
			c.change(ada)
			r.run(5 * time.Hour)
			require.Contains(t, r.stops, "ada", "%s: %s", policy, name)
			assert.Equal(t, c.removed, r.stops["ada"].Removes, "%s: %s", policy, name)
			assert.Equal(t, c.removed, r.stops["ada"].AtRest, "%s: %s", policy, name)
		}
	}
}
