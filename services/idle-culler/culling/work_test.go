package culling

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/schemas"
)

var reaches = []Reach{ReachProxy, ReachDirect, ReachOpen}

func TestByDefaultNoWorkExpires(t *testing.T) {
	for _, reach := range reaches {
		r := newRig(t, "")
		r.add("kernel", reach, 0).Busy = true
		r.add("silent", reach, 0).silent = true
		r.add("terminal", reach, 0).Terminal = true
		r.add("idle", reach, 0)
		r.run(72 * time.Hour)
		assert.Equal(t, map[string]time.Duration{"idle": time.Hour}, r.stopped)
		assert.Equal(t, 3, r.summary.ActiveUsers)
		assert.Empty(t, r.summary.Problems)
	}
}

func TestMeasuredWorkOutlastsKeepBusy(t *testing.T) {
	for policy, after := range map[string]time.Duration{"keepBusy: 2h": 2 * time.Hour, "keepBusy: 0s": time.Hour} {
		r := newRig(t, policy).withMetrics()
		ada := r.add("ada", ReachOpen, 0)
		ada.Busy, ada.cores = true, 0.2
		r.run(30*time.Hour, r.restart)
		ada.cores = 0
		r.run(5 * time.Hour)
		assert.Equal(t, 30*time.Hour+after, r.stopped["ada"], "the time counts from the last sample of work")
	}
}

func TestAnOpenTerminalKeepsAServerOnlyWhereNothingMeasuresIt(t *testing.T) {
	r := newRig(t, "").withMetrics()
	r.add("measured", ReachDirect, 0).Terminal = true
	r.add("podless", ReachProxy, 0).Terminal = true
	r.add("waiting", ReachDirect, 0).Busy = true
	r.run(30 * time.Hour)
	assert.Equal(t, map[string]time.Duration{"measured": time.Hour}, r.stopped)

	for _, policy := range []string{"busyCpu: 0", "busyCpu: 0.5"} {
		r = newRig(t, policy)
		r.cpu = func(CPU) CPU { return CPU{} }
		r.add("terminal", ReachDirect, 0).Terminal = true
		r.add("idle", ReachDirect, 0)
		r.run(30 * time.Hour)
		assert.Equal(t, map[string]time.Duration{"idle": time.Hour}, r.stopped)
		assert.Contains(t, r.record("terminal").Why, "terminal")
	}
	assert.Contains(t, r.problems(false), "no metrics API")
}

func TestAServerThatHidesItsWorkIsStoppedOnlyWhereItIsMeasured(t *testing.T) {
	r := newRig(t, "").withMetrics()
	r.add("editor", ReachOpen, 0).Opaque = true
	r.run(3 * time.Hour)
	assert.Equal(t, map[string]time.Duration{"editor": time.Hour}, r.stopped)

	r = newRig(t, "")
	r.add("editor", ReachOpen, 0).Opaque = true
	r.run(30 * time.Hour)
	assert.Empty(t, r.stopped)
	assert.Contains(t, r.record("editor").Why, "nothing measures")
	r.withMetrics().run(2 * time.Hour)
	assert.Contains(t, r.stopped, "editor")
}

func TestACellThatJupyterListsAsIdleIsFoundJustBeforeTheStop(t *testing.T) {
	for _, reach := range reaches {
		r := newRig(t, "")
		ada := r.add("ada", reach, 0)
		ada.silent = true
		r.run(time.Hour)
		assert.Zero(t, ada.connected)
		r.run(270*time.Minute, r.restart)
		require.Empty(t, r.stopped)
		assert.Equal(t, 1, r.summary.ActiveUsers)

		ada.silent, ada.Worked = false, r.now
		r.run(3 * time.Hour)
		assert.WithinRange(t, start.Add(r.stopped["ada"]), start.Add(390*time.Minute), start.Add(390*time.Minute+defaultNotice), "reach %d", reach)
	}
}

func TestAskingAKernelIsNoActivity(t *testing.T) {
	for _, reach := range reaches {
		r := newRig(t, "keepBusy: 5h")
		ada := r.add("ada", reach, 0)
		ada.silent = true
		r.run(10 * time.Hour)
		assert.Equal(t, 6*time.Hour, r.stopped["ada"], "reach %d", reach)
		assert.Equal(t, schemas.CulledBusyTooLong, r.stops["ada"].Cause)
		assert.LessOrEqual(t, ada.connected, 6, "once a timeout")

		r = newRig(t, "dryRun: true")
		r.add("ada", reach, 0)
		r.run(10 * time.Hour)
		assert.Len(t, r.events, 1)
		assert.Equal(t, start.Add(time.Hour), r.events[0].Data.(schemas.NotebookIdle).Stops)
	}
}

func TestNoStopOnJupytersWordAlone(t *testing.T) {
	r := newRig(t, "pressureTimeout: 10m, warnBefore: 0s")
	ada := r.add("ada", ReachDirect, 2*time.Hour)
	r.source.Listed([]Server{ada.Server}, CPU{}, start)
	question, _ := r.source.Looked(ada.Server, true, start)
	r.ask(question)
	for _, relief := range []string{"", "pod other/secret is waiting"} {
		_, confirmed := r.source.Confirm(ada.ID, relief, start)
		assert.False(t, confirmed)
	}
	question, needed := r.source.Verify(ada.ID, true, start)
	require.True(t, needed)
	r.ask(question)
	stop, confirmed := r.source.Confirm(ada.ID, "pod other/secret is waiting", start)
	require.True(t, confirmed)

	r.source.Stopped(stop, r.result, start)
	effects := r.source.TakeEffects()
	assert.Contains(t, effects.Announcements[1].Data.(schemas.NotebookCulled).Message, "other/secret")
	require.Len(t, effects.Notices, 2)
	for _, notice := range effects.Notices {
		assert.NotContains(t, notice.Message, "secret", "the owner can read an Event")
	}
}

func TestADryRunConnectsToNoKernel(t *testing.T) {
	r := newRig(t, "dryRun: true")
	ada := r.add("ada", ReachDirect, 0)
	r.run(3 * time.Hour)
	assert.Zero(t, ada.connected)
	assert.Contains(t, r.stops["ada"].Message, "unless a kernel proves busy")
}

func TestAServerWhosePodIsNotFoundIsKeptWhereCPUIsMeasured(t *testing.T) {
	r := newRig(t, "timeout: 1h").withMetrics()
	r.add("ada", ReachProxy, 0)
	r.run(3 * time.Hour)
	assert.Empty(t, r.stops)
	assert.Contains(t, r.problems(true), "namespace")
}

func TestADashboardGoesByWhatTheHubKnows(t *testing.T) {
	for _, activity := range []string{"hub", "kernels"} {
		r := newRig(t, "activity: "+activity)
		board := r.add("board", ReachProxy, 0)
		board.Reading = Reading{NoAPI: true}
		r.run(3*time.Hour, func() {
			board.LastActivity = latest(board.LastActivity, r.now.Truncate(20*time.Minute).Add(-time.Second*30))
		}, r.restart)
		assert.Empty(t, r.events, activity)
		r.run(3 * time.Hour)
		assert.Equal(t, 220*time.Minute, r.stopped["board"], activity)
		assert.False(t, r.stops["board"].AtRest, "nothing shows that its storage is not in use")
		assert.LessOrEqual(t, board.asked, 2, activity)
	}
}

func TestADashboardThatComputesIsKept(t *testing.T) {
	r := newRig(t, "busyCpu: 0.1")
	board := r.add("board", ReachDirect, 5*time.Hour)
	board.Reading, board.cores = Reading{NoAPI: true}, 1
	r.run(5 * time.Hour)
	assert.Empty(t, r.events)
}

func TestAJupyterServerDoesNotTurnIntoADashboard(t *testing.T) {
	r := newRig(t, "")
	ada := r.add("ada", ReachDirect, 0)
	r.run(55 * time.Minute)
	ada.Reading = Reading{NoAPI: true}
	r.restart()
	r.run(5 * time.Hour)
	assert.Empty(t, r.stopped)
	assert.Contains(t, r.problems(true), "stopped answering as Jupyter does")
}

func TestADashboardThatWasDownIsAskedAgain(t *testing.T) {
	r := newRig(t, "")
	board := r.add("board", ReachProxy, 5*time.Hour)
	board.Reading = Reading{NoAPI: true}
	r.run(5 * time.Minute)
	board.err = errForbidden
	r.run(time.Hour)
	board.err = nil
	r.run(time.Hour)
	assert.Contains(t, r.stopped, "board")
}

func TestKeepBusyEndsASilentCellInTime(t *testing.T) {
	r := newRig(t, "activity: kernels, keepBusy: 90m")
	r.add("ada", ReachDirect, 0).silent = true
	r.run(6 * time.Hour)
	assert.Equal(t, 150*time.Minute, r.stopped["ada"])
}
