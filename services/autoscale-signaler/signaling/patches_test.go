package signaling

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// rig feeds a Signaler by hand, for what the scripts cannot stage.
type rig struct {
	*Signaler
	clock    time.Time
	inFlight []Patch
	// waits has the events ask.waiting, and ids those of the others.
	waits    []state.Announcement
	chapters []state.Chapter
	ids      []string
	records  []state.Record
}

func newRig() *rig { return &rig{Signaler: New(), clock: time.Date(2030, 1, 7, 8, 0, 0, 0, time.UTC)} }

func (r *rig) show(pod cluster.Pod) {
	r.Apply(state.Record{Kind: state.KindPod, Key: pod.UID, Value: &pod})
}

func (r *rig) decide(uid string, account cluster.Account, decision state.Decision) {
	r.Apply(state.Record{Kind: state.KindAttempt, Key: uid, Value: &state.Attempt{ID: 1, Outcome: state.Waiting, Account: account}})
	r.Apply(state.Record{Kind: state.KindGrant, Key: uid, Value: &state.Grant{Attempt: 1, Decision: decision}})
}

// submit adds pods that are like pod, and are named after it.
func (r *rig) submit(count int, pod cluster.Pod, account cluster.Account, decision state.Decision) {
	stem := pod.Name
	for i := range count {
		pod.Name = fmt.Sprint(stem, i)
		pod.UID, pod.Managed, pod.Version = pod.Name, true, "1"
		r.show(pod)
		r.decide(pod.UID, account, decision)
	}
}

// step returns the names of the pods whose patches started.
func (r *rig) step() (started []string) {
	r.clock = r.clock.Add(time.Second)
	effects := r.Step(r.clock)
	for _, patch := range effects.Patches {
		started = append(started, patch.Pod.Name)
	}
	for _, announcement := range effects.Announcements {
		if _, waits := announcement.Data.(schemas.AskWaiting); waits {
			r.waits = append(r.waits, announcement)
		} else {
			r.ids = append(r.ids, announcement.ID)
		}
	}
	r.inFlight, r.records = append(r.inFlight, effects.Patches...), append(r.records, effects.Records...)
	r.chapters = append(r.chapters, effects.Chapters...)
	return started
}

// land ends the oldest patch in flight.
func (r *rig) land() []string {
	patch := r.inFlight[0]
	r.inFlight = r.inFlight[1:]
	version, _ := strconv.Atoi(patch.Version)
	r.PatchEnded(patch, strconv.Itoa(version+1), r.clock)
	return r.step()
}

var marked = cluster.Condition{Reason: "Unschedulable"}

func TestOneQueuesBacklogDelaysNoPatchOfAnother(t *testing.T) {
	a, b := cluster.Account{Queue: "root.a"}, cluster.Account{Queue: "root.b"}
	r := newRig()
	r.submit(20000, cluster.Pod{Name: "job", Priority: 9}, a, state.Granted)
	r.submit(100, cluster.Pod{Name: "over", Priority: 9}, a, state.Denied)
	require.Len(t, r.step(), 16, "its own explanations take nothing from a queue's marks")
	r.submit(100, cluster.Pod{Name: "reset", Priority: 9, Condition: marked}, a, state.Denied)
	r.step()

	r.submit(1, cluster.Pod{Name: "notebook"}, b, state.Granted)
	r.submit(1, cluster.Pod{Name: "denied"}, b, state.Denied)
	assert.Equal(t, []string{"notebook0", "denied0"}, r.step())
}

func TestNamespacesTakeTurnsWhereThereIsNoAccount(t *testing.T) {
	r := newRig()
	r.submit(100, cluster.Pod{Name: "a", Namespace: "a"}, cluster.Account{}, state.Denied)
	require.Len(t, r.step(), 4)
	r.submit(1, cluster.Pod{Name: "b", Namespace: "b"}, cluster.Account{}, state.Denied)
	assert.Equal(t, []string{"b0"}, r.step())
}

func TestWithinAQueueUrgencyAndPriorityGoFirstThenTurnsThenAge(t *testing.T) {
	ada, bob := cluster.Account{Queue: "root.a", User: "ada"}, cluster.Account{Queue: "root.a", User: "bob"}
	r := newRig()
	r.submit(1, cluster.Pod{Name: "denied", Priority: 9}, ada, state.Denied)
	r.submit(1, cluster.Pod{Name: "young", Created: r.clock}, ada, state.Granted)
	r.submit(2, cluster.Pod{Name: "old"}, ada, state.Granted)
	r.submit(2, cluster.Pod{Name: "bob", Created: r.clock}, bob, state.Granted)
	r.submit(1, cluster.Pod{Name: "high", Priority: 1, Created: r.clock}, bob, state.Granted)
	r.submit(1, cluster.Pod{Name: "reset", Condition: marked}, bob, state.Denied)
	assert.Equal(t, []string{"reset0", "high0", "old0", "bob0", "old1", "bob1", "young0", "denied0"}, r.step())
}

func TestExplanationsGoOnceTheMarksAheadAreWrittenOrGone(t *testing.T) {
	account := cluster.Account{Queue: "root.a"}
	r := newRig()
	r.submit(18, cluster.Pod{Name: "job"}, account, state.Granted)
	r.submit(1, cluster.Pod{Name: "over"}, account, state.Denied)
	r.step()
	require.Equal(t, []string{"job8"}, r.land())
	r.Apply(state.Record{Kind: state.KindPod, Key: "job9"})
	assert.Equal(t, []string{"over0"}, r.step())
}
