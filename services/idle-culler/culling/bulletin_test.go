package culling

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBulletinsThroughTheProxyAreNoActivityHoweverLateTheHubHears(t *testing.T) {
	for name, c := range map[string]struct {
		every    time.Duration
		restarts bool
	}{"many passes": {10 * time.Second, false}, "restarts": {time.Minute, true}} {
		r := newRig(t, "every: "+c.every.String())
		ada := r.add("ada", ReachProxy, 0)
		ada.hasPackage = true
		for ; r.now.Sub(start) < 2*time.Hour; r.now = r.now.Add(c.every) {
			if r.now.Sub(start)%(5*time.Minute) == 0 {
				ada.heard = ada.LastActivity
			}
			if c.restarts {
				r.restart()
			}
			r.pass()
		}
		assert.Equal(t, []string{"50 idle Idle 60", "60 culled Idle"}, r.story("ada"), name)
	}
}

func TestUseThatABulletinHidesFromTheHubIsStillSeen(t *testing.T) {
	for _, policy := range []string{"", "keepBusy: 0s"} {
		for _, hasPackage := range []bool{false, true} {
			r := newRig(t, policy)
			ada := r.add("ada", ReachProxy, 0)
			ada.hasPackage = hasPackage
			r.run(50 * time.Minute)
			// The culler's visit overwrites hers before the hub has collected it.
			ada.Touched = r.now.Add(-30 * time.Second)
			r.run(3 * time.Hour)
			assert.Equal(t, 110*time.Minute, r.stopped["ada"], "%q, package %v", policy, hasPackage)
		}
	}
}

func TestKeepBusyZeroStopsAServerThatTakesBulletinsAndAnswersNothing(t *testing.T) {
	r := newRig(t, "keepBusy: 0s")
	ada := r.add("ada", ReachProxy, 0)
	ada.hasPackage, ada.err = true, errForbidden
	r.run(2 * time.Hour)
	assert.Equal(t, []string{"50 idle Idle 60", "60 culled Idle"}, r.story("ada"))
}

func TestADashboardThatFailsABulletinIsNotSentOneAfterAnother(t *testing.T) {
	for _, policy := range []string{"", "keepBusy: 0s"} {
		r := newRig(t, policy)
		board := r.add("board", ReachProxy, 0)
		board.Reading, board.tellFails = Reading{NoAPI: true}, &Receipt{}
		r.run(2 * time.Hour)
		assert.Equal(t, 1, board.told, "each would hide a visit")
		assert.Equal(t, time.Hour, r.stopped["board"])
	}
}

func TestOneRefusedBulletinDoesNotCostAUserTheButton(t *testing.T) {
	r := newRig(t, "keepRunning: {times: 1}")
	ada := r.add("ada", ReachDirect, 0)
	ada.hasPackage = true
	r.run(52 * time.Minute)
	ada.tellFails = &Receipt{Ignored: true}
	r.run(time.Minute)
	ada.tellFails, ada.keeps = nil, true
	r.run(2 * time.Hour)
	assert.Equal(t, 2*time.Hour, r.stopped["ada"])
}

func TestBulletinsThatAPassDoesNotReachGoFirstInTheNext(t *testing.T) {
	r := newRig(t, "")
	for _, user := range []string{"a", "b", "c"} {
		r.add(user, ReachDirect, 0).hasPackage = true
	}
	r.servers["a"].tellFails = &Receipt{}
	r.run(51 * time.Minute)
	var order string
	for range 6 {
		first := r.source.Bulletins(r.now)[0]
		r.tell(first)
		order, r.now = order+first.User, r.now.Add(time.Second)
	}
	assert.Equal(t, "abcabc", order)
}
