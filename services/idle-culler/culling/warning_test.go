package culling

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/gpuuse"
	"github.com/tidemark-dev/tidemark/schemas"
)

func (s *fakeServer) use(now time.Time) { s.LastActivity, s.Touched, s.Worked = now, now, now }

func TestAServerThatIsLongOverdueGetsItsWholeNotice(t *testing.T) {
	for policy, want := range map[string][]string{
		"timeout: 1h":                            {"0 idle Idle 10", "10 culled Idle"},
		"timeout: 8m":                            {"0 idle Idle 4", "4 culled Idle"},
		"warnBefore: 25m":                        {"0 idle Idle 25", "25 culled Idle"},
		"warnBefore: 0s":                         {"0 idle Idle 0", "0 culled Idle"},
		"timeout: 9h, maxAge: 12m":               {"0 idle MaxAge 6", "6 culled MaxAge"},
		"overrides: [{gpu: false, timeout: 6m}]": {"0 idle Idle 3", "3 culled Idle"},
	} {
		for _, reach := range []Reach{ReachDirect, ReachOpen} {
			r := newRig(t, policy)
			r.add("ada", reach, 5*time.Hour)
			r.run(time.Hour, r.restart)
			assert.Equal(t, want, r.story("ada"), policy)
		}
	}
}

func TestWhatNeverWaitsNamesNoTimePastEither(t *testing.T) {
	r := newRig(t, "")
	r.source.NeverWait()
	r.add("late", ReachProxy, 5*time.Hour)
	r.add("soon", ReachProxy, 57*time.Minute)
	r.run(time.Hour)
	assert.Equal(t, []string{"0 idle Idle 0", "0 culled Idle"}, r.story("late"))
	assert.Equal(t, []string{"0 idle Idle 3", "3 culled Idle"}, r.story("soon"))
}

func TestUseWithdrawsAWarning(t *testing.T) {
	for _, reach := range reaches {
		for _, hasPackage := range []bool{false, true} {
			r := newRig(t, "")
			ada := r.add("ada", reach, 0)
			ada.hasPackage = hasPackage
			r.run(54*time.Minute + time.Second)
			assert.Equal(t, hasPackage, ada.shows.WarningID != "")
			ada.use(r.now.Add(-30 * time.Second))
			if reach == ReachProxy && hasPackage {
				ada.LastActivity = r.now.Add(-time.Minute) // The hub knows only of the culler's last visit.
			}
			r.run(2 * time.Minute)
			assert.Empty(t, ada.shows.WarningID)
			r.run(2 * time.Hour)
			assert.Equal(t, []string{
				"50 idle Idle 60", "55 resumed: it has been used, or its limit has changed", "105 idle Idle 115", "115 culled Idle",
			}, r.story("ada"), "reach %d", reach)
			assert.Equal(t, hasPackage, ada.shows.Stopping)
			if !hasPackage {
				assert.Equal(t, 2, ada.told, "once for each warning")
			}
		}
	}
}

func TestAWarningWhoseTimePassedUnseenIsGivenAgain(t *testing.T) {
	r := newRig(t, "")
	r.add("ada", ReachDirect, 0)
	r.run(55 * time.Minute)
	r.now = r.now.Add(time.Hour)
	r.restart()
	r.run(time.Hour)
	assert.Equal(t, []string{"50 idle Idle 60", "115 idle Idle 125", "125 culled Idle"}, r.story("ada"))

	r = newRig(t, "")
	ada := r.add("ada", ReachDirect, 0)
	r.run(55 * time.Minute)
	ada.err = errForbidden
	r.run(time.Hour)
	ada.err = nil
	r.run(time.Hour)
	assert.Equal(t, []string{
		"50 idle Idle 60", "66 resumed: its kernels cannot be read: 403 Forbidden", "115 idle Idle 125", "125 culled Idle",
	}, r.story("ada"))
}

func TestKeepRunningWorksAsOftenAsTheOperatorAllows(t *testing.T) {
	const kept = "resumed: its user chose to keep it running for another "
	for policy, want := range map[string][]string{
		"keepRunning: {times: 0}": {"50 idle Idle 60", "60 culled Idle"},
		"keepRunning: {times: 1}": {"50 idle Idle 60", "50 " + kept + "1h", "110 idle Idle 120", "120 culled Idle"},
		"keepRunning: {times: 2, for: 20m}": {
			"50 idle Idle 60", "50 " + kept + "20m", "70 idle Idle 80", "70 " + kept + "20m", "90 idle Idle 100", "100 culled Idle",
		},
		"maxAge: 12h30m": {"20 idle MaxAge 30", "30 culled MaxAge"},
	} {
		r := newRig(t, policy)
		ada := r.add("ada", ReachDirect, 0)
		ada.hasPackage, ada.keeps = true, true
		r.run(4*time.Hour, r.restart)
		assert.Equal(t, want, r.story("ada"), policy)
		assert.Zero(t, ada.shows.ExtensionsLeft, policy)
	}
}

func TestKeepRunningInTheLastMomentCallsTheStopOff(t *testing.T) {
	r := newRig(t, "")
	ada := r.add("ada", ReachDirect, 0)
	ada.hasPackage = true
	r.run(time.Hour)
	ada.keeps = true
	r.run(time.Minute)
	assert.Empty(t, r.stopped)
	assert.Equal(t, start.Add(2*time.Hour), r.record("ada").Stops)
	assert.Empty(t, ada.shows.WarningID)
}

func TestPressureGivesNotice(t *testing.T) {
	r := newRig(t, "pressureTimeout: 16m")
	r.add("ada", ReachDirect, 30*time.Minute)
	r.add("bob", ReachDirect, 0)
	r.relief = []string{"ada"}
	r.run(3*time.Minute, r.restart)
	r.relief = nil
	r.run(2 * time.Minute)
	r.relief = []string{"ada"}
	r.run(4 * time.Minute)
	r.relief = []string{"ada", "bob"}
	r.run(time.Hour, r.restart)
	assert.Equal(t, []string{
		"0 idle Pressure 8", "3 resumed: its capacity is no longer wanted", "5 idle Pressure 13", "9 idle Pressure 17", "17 culled Pressure",
	}, r.story("ada"))
	assert.Equal(t, []string{"9 idle Pressure 17", "17 culled Pressure"}, r.story("bob"))
}

func TestPressureWarnsInTimeToStopAtItsTimeout(t *testing.T) {
	r := newRig(t, "pressureTimeout: 30m")
	r.add("ada", ReachDirect, 0)
	r.relief = []string{"ada"}
	r.run(time.Hour)
	assert.Equal(t, []string{"20 idle Pressure 30", "30 culled Pressure"}, r.story("ada"))
}

func TestPressureDoesNotReplaceAnEarlierStop(t *testing.T) {
	r := newRig(t, "pressureTimeout: 30m")
	r.add("ada", ReachDirect, 0)
	r.run(55 * time.Minute)
	r.relief = []string{"ada"}
	r.run(time.Hour)
	assert.Equal(t, []string{"50 idle Idle 60", "60 culled Idle"}, r.story("ada"))
}

func TestAnOverrideHoldsBetweenItsDates(t *testing.T) {
	// The rig starts at noon on 2 March in UTC, and the 3rd ends in Tokyo at 15:00 UTC.
	r := newRig(t, "overrides: [{from: 2026-03-03, until: 2026-03-03, timezone: Asia/Tokyo, timeout: 100h}]")
	r.add("before", ReachDirect, 0)
	r.run(150 * time.Minute)
	r.add("during", ReachDirect, 0)
	r.run(30 * time.Hour)
	assert.Equal(t, map[string]time.Duration{"before": time.Hour, "during": 27*time.Hour + defaultNotice}, r.stopped)
}

// Whatever users, pressure and restarts do, a stop comes after a whole notice, a warning names no time past, and ids differ.
func TestRandomDaysGiveEveryStopItsNotice(t *testing.T) {
	causes := map[schemas.CullCause]bool{}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		r := newRig(t, "timeout: 40m, pressureTimeout: 12m, gpuTimeout: 30m, keepBusy: 1h, maxAge: 15h, activity: "+[]string{"hub", "kernels"}[seed%2])
		for i := range 9 {
			s := r.add(fmt.Sprint(i), Reach(1+i%3), time.Duration(random.IntN(60))*time.Minute)
			if s.hasPackage = random.IntN(2) == 0; s.Pod != nil && i > 5 {
				s.withGPUs(1)
			}
		}
		r.run(4*time.Hour, func() {
			user := fmt.Sprint(random.IntN(9))
			switch s, roll := r.servers[user], random.IntN(20); {
			case s == nil:
			case roll < 8:
				s.use(r.now.Add(-time.Second * 20))
			case roll == 8:
				s.Busy = !s.Busy
			case roll == 9:
				s.err = []error{nil, nil, errForbidden}[random.IntN(3)]
			case roll == 10:
				s.keeps = s.hasPackage && !s.keeps
			case roll == 11:
				r.relief = []string{user, fmt.Sprint(random.IntN(9))}[:random.IntN(3)]
			case roll == 12 && s.gpus != nil:
				s.gpus = &gpuuse.Use{GPUs: 1, Idle: 1 - s.gpus.Idle}
			case roll == 13:
				r.restart()
			}
		})
		since, standing, ids := map[string]time.Time{}, map[string]schemas.NotebookIdle{}, map[string]bool{}
		for _, event := range r.events {
			switch data := event.Data.(type) {
			case schemas.NotebookIdle:
				require.True(t, data.Stops.After(event.Time), "seed %d: %q", seed, r.story(data.User))
				if standing[data.User].Cause != data.Cause {
					since[data.User] = event.Time
				}
				standing[data.User] = data
			case schemas.NotebookResumed:
				require.Equal(t, standing[data.User].Stops, data.Stops, "seed %d: %q", seed, r.story(data.User))
				delete(standing, data.User)
			case schemas.NotebookCulled:
				notice := map[schemas.CullCause]time.Duration{schemas.CulledPressure: 6 * time.Minute}[data.Cause]
				require.Equal(t, data.Cause, standing[data.User].Cause, "seed %d: %q", seed, r.story(data.User))
				require.False(t, event.Time.Before(standing[data.User].Stops), "seed %d: %q", seed, r.story(data.User))
				require.GreaterOrEqual(t, event.Time.Sub(since[data.User]), cmp.Or(notice, defaultNotice), "seed %d: %q", seed, r.story(data.User))
				causes[data.Cause] = true
			}
			require.False(t, ids[event.ID], "seed %d repeats %s", seed, event.ID)
			ids[event.ID] = true
		}
	}
	assert.Len(t, causes, 5)
}

func TestTheWarningOfADryRunIsNoNotice(t *testing.T) {
	r := newRig(t, "dryRun: true")
	r.add("ada", ReachDirect, 0)
	r.run(2 * time.Hour)
	r.policy.DryRun, r.events = false, nil
	r.restart()
	r.run(time.Hour)
	assert.Equal(t, []string{"120 idle Idle 130", "130 culled Idle"}, r.story("ada"))
}

func TestPressureThatComesAndGoesDoesNotKeepAServerPastItsTimeout(t *testing.T) {
	r := newRig(t, "pressureTimeout: 6m")
	r.add("ada", ReachDirect, 0)
	r.run(3*time.Hour, func() {
		if r.relief = nil; r.now.Minute()%4 == 0 {
			r.relief = []string{"ada"}
		}
	})
	assert.WithinRange(t, start.Add(r.stopped["ada"]), start.Add(time.Hour), start.Add(time.Hour+defaultNotice))
}

func TestAServerThatDoesNotAnswerIsNoCandidateUntilItDoes(t *testing.T) {
	for _, reach := range []Reach{ReachDirect, ReachProxy} {
		r := newRig(t, "timeout: 9h, pressureTimeout: 10m")
		ada := r.add("ada", ReachDirect, time.Hour)
		ada.Reach, ada.err, r.relief = reach, errForbidden, []string{"ada"}
		r.pass()
		// The gauge would choose it over those who have been warned in its place.
		r.run(30*time.Minute, func() { require.Empty(t, r.source.Candidates(r.now)) })
		ada.err = nil
		r.run(30 * time.Minute)
		assert.Equal(t, schemas.CulledPressure, r.stops["ada"].Cause)
	}
}

func TestAWarningIsWithdrawnWhenAServerInUseGoesOutOfSight(t *testing.T) {
	r := newRig(t, "gpuTimeout: 30m")
	ada := r.add("ada", ReachDirect, 0).withGPUs(1)
	typing := func() { ada.use(r.now.Add(-20 * time.Second)) }
	r.run(25*time.Minute, typing)
	ada.err = errForbidden
	r.run(2*time.Hour, typing)
	ada.err = nil
	r.run(time.Hour, typing)
	assert.Equal(t, []string{
		"20 idle IdleGPU 30", "36 resumed: its kernels cannot be read: 403 Forbidden", "149 idle IdleGPU 159", "159 culled IdleGPU",
	}, r.story("ada"))
}

func TestWorkOnTheCPUIsNotCalledUseOfTheGPU(t *testing.T) {
	r := newRig(t, "gpuTimeout: 30m")
	ada := r.add("ada", ReachDirect, 0).withGPUs(1)
	r.run(25 * time.Minute)
	ada.Busy = true
	r.run(time.Minute, func() { ada.use(r.now) })
	assert.Equal(t, []string{"20 idle IdleGPU 30", "25 resumed: it is at work"}, r.story("ada"))
}
