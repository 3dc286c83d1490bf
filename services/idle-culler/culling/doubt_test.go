package culling

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/libs/cluster"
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
	s.GroupsHidden, s.Pod.Stamp = true, &cluster.Account{Groups: []string{"students"}}
	r.run(time.Hour)
	assert.Empty(t, r.stopped)
}

func TestAHubThatComesBackGetsTimeToHearOfActivity(t *testing.T) {
	r := newRig(t, "timeout: 1h")
	r.add("ada", ReachNone, 0)
	r.pass()
	r.source.Unlisted(errors.New("the hub is down"))
	r.now = r.now.Add(2 * time.Hour)
	r.run(time.Hour)
	assert.Equal(t, 2*time.Hour+maxInUse, r.stopped["ada"])
}

func TestTheGraceAfterAnOutageOutlivesRestarts(t *testing.T) {
	r := newRig(t, "timeout: 1h")
	r.add("ada", ReachNone, 0)
	r.pass()
	r.source.Unlisted(errors.New("the hub is down"))
	r.source.Review(r.now)
	for _, record := range r.source.TakeEffects().Records {
		r.stream[subject{record.Kind, record.Key}] = record
	}
	r.now = r.now.Add(2 * time.Hour)
	r.run(time.Hour, r.restart)
	assert.Equal(t, 2*time.Hour+maxInUse, r.stopped["ada"])
}
