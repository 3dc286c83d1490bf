package culling

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

func TestAWarningComesAheadOnceAndDelaysNothing(t *testing.T) {
	r := newRig(t, "timeout: 1h")
	r.add("ada", ReachDirect, 0)
	r.run(55 * time.Minute)
	assert.Equal(t, start.Add(time.Hour), r.record("ada").Stops)
	r.restart()
	r.run(time.Hour)

	require.Equal(t, []schemas.Name{schemas.NameNotebookIdle, schemas.NameNotebookCulled}, r.eventNames())
	assert.Equal(t, start.Add(50*time.Minute), r.events[0].Time)
	assert.Equal(t, time.Hour, r.stopped["ada"])
	assert.Equal(t, schemas.Resources{"cpu": 1000}, r.events[1].Data.(schemas.NotebookCulled).Freed)
	assert.Len(t, r.notices, 2)
	assert.Nil(t, r.record("ada"))
}

func TestAServerInUseIsNeitherAskedNorRepublished(t *testing.T) {
	r := newRig(t, "timeout: 1h")
	ada := r.add("ada", ReachDirect, 0)
	r.run(5*time.Hour, func() { ada.LastActivity = r.now }, r.restart)
	assert.Zero(t, ada.asked)
	assert.Equal(t, 1, r.writes)
	assert.Equal(t, 1, r.summary.ActiveUsers)
}

func TestTheServersOwnRecordBeatsALateHub(t *testing.T) {
	r := newRig(t, "timeout: 1h")
	ada := r.add("ada", ReachProxy, 2*time.Hour)
	ada.Touched = start.Add(-time.Minute)
	r.run(3 * time.Hour)
	assert.Equal(t, 59*time.Minute, r.stopped["ada"])
	assert.Equal(t, 1, ada.connected, "a kernel is asked itself only just before a stop")
}

func TestAStuckKernelIsStoppedWhateverRestartsOrAsks(t *testing.T) {
	for _, reach := range []Reach{ReachProxy, ReachDirect} {
		r := newRig(t, "keepBusy: 6h")
		r.add("ada", reach, 2*time.Hour).Busy = true
		for range 8 {
			r.run(100 * time.Minute)
			r.restart()
		}
		assert.Equal(t, 6*time.Hour, r.stopped["ada"])
		assert.Equal(t, schemas.CulledBusyTooLong, r.stops["ada"].Cause)
	}
}

func TestACellThatPrintsIsNotStuck(t *testing.T) {
	r := newRig(t, "keepBusy: 2h, activity: kernels")
	ada := r.add("ada", ReachProxy, 0)
	ada.Busy = true
	r.run(10*time.Hour, func() { ada.Worked = r.now.Truncate(90 * time.Minute) })
	assert.Empty(t, r.stopped)
}

func TestLostRecordsCountForTheUser(t *testing.T) {
	for wiped, want := range map[bool]time.Duration{false: 3 * time.Hour, true: 3*time.Hour + 30*time.Minute} {
		r := newRig(t, "busyCpu: 0.5")
		ada := r.add("ada", ReachDirect, 5*time.Hour)
		ada.cores = 2
		r.run(2 * time.Hour)
		ada.cores = 0
		r.run(30 * time.Minute)
		if wiped {
			clear(r.stream)
		}
		r.restart()
		r.run(3 * time.Hour)
		assert.Equal(t, want, r.stopped["ada"])
	}
}

func TestClosingTheLastKernelIsWork(t *testing.T) {
	r := newRig(t, "activity: kernels")
	ada := r.add("ada", ReachProxy, 10*time.Minute)
	r.run(30 * time.Minute)
	ada.Reading = Reading{Touched: r.now}
	r.run(3 * time.Hour)
	assert.Equal(t, 90*time.Minute, r.stopped["ada"])
}

func TestWhatKeepsAnIdleServer(t *testing.T) {
	for name, c := range map[string]struct {
		policy string
		change func(*rig, *fakeServer)
		status state.ServerStatus
	}{
		"starting":      {"maxAge: 1h", func(_ *rig, s *fakeServer) { s.Starting = true }, state.ServerPending},
		"stopping":      {"maxAge: 1h", func(_ *rig, s *fakeServer) { s.Stopping = true }, state.ServerStopping},
		"exempt user":   {"maxAge: 1h, exempt: {users: [ada]}", func(*rig, *fakeServer) {}, state.ServerExempt},
		"exempt group":  {"exempt: {groups: [staff]}", func(_ *rig, s *fakeServer) { s.Groups = []string{"staff"} }, state.ServerExempt},
		"hidden groups": {"exempt: {groups: [staff]}", func(_ *rig, s *fakeServer) { s.GroupsHidden = true }, state.ServerUnknown},
		"no times":      {"", func(_ *rig, s *fakeServer) { s.Started, s.LastActivity = time.Time{}, time.Time{} }, state.ServerUnknown},
		"future time":   {"", func(_ *rig, s *fakeServer) { s.LastActivity = start.AddDate(1, 0, 0) }, state.ServerActive},
		"may not ask":   {"activity: kernels", func(_ *rig, s *fakeServer) { s.Reach = ReachNone }, state.ServerUnknown},
		"no sample":     {"busyCpu: 1", func(_ *rig, s *fakeServer) { s.Pod.Name = "unsampled" }, state.ServerUnknown},
		"metrics fail":  {"busyCpu: 1", func(r *rig, _ *fakeServer) { r.cpu = func(CPU) CPU { return CPU{Err: errForbidden} } }, state.ServerUnknown},
		"metrics go": {"busyCpu: 1", func(r *rig, _ *fakeServer) {
			r.pass()
			r.cpu = func(CPU) CPU { return CPU{} }
		}, state.ServerUnknown},
	} {
		r := newRig(t, c.policy)
		c.change(r, r.add("ada", ReachDirect, 5*time.Hour))
		r.run(3 * time.Hour)
		assert.Empty(t, r.events, name)
		assert.Equal(t, c.status, r.record("ada").Status, name)
	}
}

func TestOverridesAndAge(t *testing.T) {
	r := newRig(t, `exempt: {groups: [staff]}, overrides: [{gpu: true, timeout: 20m}, {queue: root.Lab, timeout: 3h}, {group: phd, timeout: 2h},
		{queue: root.exam, maxAge: 13h}]`)
	stamp := func(user, queue string, groups ...string) *fakeServer {
		s := r.add(user, ReachDirect, 0)
		s.Pod.ChargedTo = &cluster.Account{Queue: queue, Groups: groups}
		return s
	}
	stamp("interface", "root.lab").Pod.Requests = resources.FromMap(map[string]int64{"vpc.amazonaws.com/pod-eni": 1})
	stamp("gpu", "root.lab").Pod.Requests = resources.FromMap(map[string]int64{"nvidia.com/gpu": 1})
	stamp("child", "root.lab.a")
	stamp("lookalike", "root.labs")
	stamp("stamped", "root.a", "phd")
	stamp("posing", "root.a", "staff")
	stamp("exam", "root.exam").Busy = true
	r.add("member", ReachOpen, 0).Groups = []string{"phd"}
	r.run(4 * time.Hour)
	assert.Equal(t, map[string]time.Duration{
		"gpu": 20 * time.Minute, "interface": 3 * time.Hour, "child": 3 * time.Hour, "lookalike": time.Hour, "stamped": 2 * time.Hour,
		"posing": time.Hour, "exam": time.Hour, "member": 2 * time.Hour,
	}, r.stopped)
	assert.Equal(t, schemas.CulledMaxAge, r.stops["exam"].Cause)
}

func TestNoStopWithoutAFreshAnswerOrAListing(t *testing.T) {
	r := newRig(t, "pressureTimeout: 10m, warnBefore: 0s")
	ada := r.add("ada", ReachDirect, 2*time.Hour)
	r.source.Listed([]Server{ada.Server}, CPU{}, start)
	for _, relief := range []string{"", "it admits a pod"} {
		_, confirmed := r.source.Confirm(ada.ID, relief, start)
		assert.False(t, confirmed)
	}
	require.Len(t, r.source.Due(start), 1)
	r.source.Unlisted(errForbidden)
	assert.Empty(t, r.source.Due(start))
	assert.Empty(t, r.source.Candidates(start))
	assert.Equal(t, 1, r.source.Review(start).Unknown)
}

func TestAStopWhoseReplyIsLostIsAnnouncedOnceItShows(t *testing.T) {
	r := newRig(t, "")
	r.add("ada", ReachDirect, 2*time.Hour)
	r.result = state.Unknown
	r.run(defaultNotice + time.Minute)
	require.Contains(t, r.stopped, "ada")
	assert.Equal(t, []schemas.Name{schemas.NameNotebookIdle}, r.eventNames())
	r.run(time.Hour)
	assert.Equal(t, []schemas.Name{schemas.NameNotebookIdle, schemas.NameNotebookCulled}, r.eventNames())
}

func TestPodsAreJoinedOnlyWhereThereIsNoDoubt(t *testing.T) {
	view := NewView(nil)
	set := func(uid, namespace string, terminating bool) {
		view.Apply(state.Record{Kind: state.KindPod, Key: uid, Value: &cluster.Pod{
			UID: uid, Namespace: namespace, Terminating: terminating, Jupyter: &cluster.Jupyter{User: "a@b", Server: "gpu"},
		}})
	}
	join := func(name string) Server {
		server := Server{ID: ID{"a@b", name}}
		view.Join("hub", &server)
		return server
	}
	set("stranger", "elsewhere", false)
	assert.Nil(t, join("gpu").Pod)
	set("old", "hub", false)
	set("new", "hub", false)
	assert.True(t, join("gpu").Contested)
	set("old", "hub", true)
	assert.Equal(t, "new", join("gpu").Pod.UID)
	assert.Nil(t, join("").Pod)
}

// Whatever users do and whatever is lost, no server is stopped within a timeout of its last use,
// and every one is stopped in the end.
func TestRandomDaysNeverStopWork(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, "timeout: 30m, activity: "+[]string{"hub", "kernels"}[seed%2])
		lastUse := map[string]time.Time{}
		for i := range 12 {
			r.add(fmt.Sprint(i), Reach(1+i%3), 0)
			lastUse[fmt.Sprint(i)] = start
		}
		r.run(6*time.Hour, func() {
			for i := range 12 {
				s := r.servers[fmt.Sprint(i)]
				if s == nil {
					continue
				}
				switch roll := random.IntN(60); {
				case roll < 2:
					s.Busy, s.silent = (s.Busy || s.silent) != (roll == 0), false
					s.Worked, s.Touched, lastUse[s.User] = r.now, r.now, r.now
				case roll == 2:
					s.LastActivity = latest(s.LastActivity, s.Touched)
				case roll == 3:
					s.err = errForbidden
				case roll == 4 && s.Busy:
					s.Busy, s.silent, s.Worked, s.Touched = false, true, r.now, r.now
				case roll < 12:
					s.err = nil
				}
				if s.Busy || s.silent {
					lastUse[s.User] = r.now
				}
			}
			if roll := random.IntN(50); roll < 2 {
				if roll == 0 {
					clear(r.stream)
				}
				r.restart()
			}
		})
		for user, at := range r.stopped {
			require.GreaterOrEqual(t, start.Add(at).Sub(lastUse[user]), 30*time.Minute, "seed %d, user %s", seed, user)
		}
		for _, s := range r.servers {
			s.Busy, s.silent, s.err = false, false, nil
		}
		r.run(75*time.Minute + defaultNotice)
		for user := range r.servers {
			require.Fail(t, "a server runs on", "seed %d: %q", seed, r.story(user))
		}
		require.Len(t, r.stream, 1, "only the summary is left")
	}
}
