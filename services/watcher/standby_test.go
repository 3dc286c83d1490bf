package watcher

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func podAt(uid, node, version string) *corev1.Pod {
	p := pod(uid, node)
	p.ResourceVersion, p.CreationTimestamp.Time = version, time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	return p
}

// podsAre fixes what a list of pods gives.
func (r *rig) podsAre(version string, pods ...*corev1.Pod) {
	list := &corev1.PodList{}
	list.ResourceVersion = version
	for _, p := range pods {
		list.Items = append(list.Items, *p)
	}
	r.api.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, list, nil })
}

// standBy starts a standby for the next term, in a cluster whose pods take long to list.
func (r *rig) standBy() {
	r.env.standby = newStandby(r.t.Context(), r.env.kube, system, r.env.log).(*standby)
	r.t.Cleanup(r.env.standby.Close)
	synctest.Wait()
	require.True(r.t, r.env.standby.Ready())
	r.env.standby.shadows[state.KindPod].feed.barrier.lastList.Store(int64(2 * slowList))
}

func (r *rig) fullListsOfPods() (count int) {
	for _, call := range r.calls("list", "pods") {
		if call.(clienttesting.ListActionImpl).ListOptions.Limit > 1 {
			count++
		}
	}
	return count
}

func (r *rig) podsWatchedFrom() string {
	watches := r.calls("watch", "pods")
	return watches[len(watches)-1].(clienttesting.WatchActionImpl).ListOptions.ResourceVersion
}

func TestStandbyThatAgreesWithTheStreamGoesOnWithoutAList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.podsAre("10", podAt("listed", "n", "9"))
		r.start()
		r.after(300 * time.Millisecond)
		r.watch("pods").Add(podAt("arrived", "", "11"))
		r.after(0)
		created := held[cluster.Pod](r, state.KindPod, "arrived").Created
		require.NotZero(t, created.Nanosecond())

		r.podsAre("12", podAt("listed", "n", "9"), podAt("arrived", "", "11"))
		r.standBy()
		answered := state.Record{Kind: state.KindWatcherHeartbeat, Value: &state.WatcherHeartbeat{Answered: "old"}}
		assert.Equal(t, []string{"unsynced", "unsynced old", "synced old"}, r.start(answered, syncRequest("old")))
		assert.Equal(t, 2, r.fullListsOfPods(), "the first term's and the standby's")
		assert.Equal(t, "12", r.podsWatchedFrom())

		r.watch("pods").Modify(podAt("arrived", "n", "13"))
		assert.Equal(t, []string{"pod arrived"}, r.after(0))
		assert.Equal(t, created, held[cluster.Pod](r, state.KindPod, "arrived").Created)
	})
}

func TestStandbyThatIsBehindNeverUnbindsAPod(t *testing.T) {
	for name, catchesUp := range map[string]bool{"its watch catches up": true, "its watch is silent": false} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.podsAre("10", podAt("a", "", "9"), podAt("gone", "n", "8"))
			r.start()
			leaders := r.watch("pods")
			r.standBy()
			standbys := r.watch("pods")
			leaders.Modify(podAt("a", "n", "11"))
			r.after(0)

			r.podsAre("13", podAt("a", "n", "11"), podAt("new", "", "13"))
			assert.Equal(t, []string{"unsynced"}, r.start(), name)
			want := []string{"pod new", "delete pod gone", "synced"}
			if catchesUp {
				want = slices.Insert(want, 2, "ending gone")
				standbys.Modify(podAt("a", "n", "11"))
				standbys.Delete(podAt("gone", "n", "12"))
				standbys.Add(podAt("new", "", "13"))
			}
			assert.Equal(t, want, r.after(10*time.Second), name)
			assert.Equal(t, catchesUp, r.fullListsOfPods() == 2, name)
			assert.Equal(t, "13", r.podsWatchedFrom(), name)
		})
	}
}

func TestStandbyAnswersARequestThatTheLastLeaderDidNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.podsAre("10")
		r.start()
		r.standBy()
		r.podsAre("11", podAt("a", "n", "11"))
		lines := append(r.start(syncRequest("open")), r.after(10*time.Second)...)
		assert.Equal(t, []string{"pod a", "unsynced open", "synced open"}, lines[len(lines)-3:])
	})
}

func TestFailedWatchOfALargeKindIsResumedBehindTheBarrier(t *testing.T) {
	lost := apierrors.NewInternalError(errWatchCut)
	for name, test := range map[string]struct {
		failure      *apierrors.StatusError
		fresh, event string
		lists        int
	}{
		"it catches up":       {lost, "20", "21", 1},
		"it does not":         {lost, "20", "19", 2},
		"etcd was restored":   {lost, "5", "21", 2},
		"its version expired": {apierrors.NewResourceExpired("too old"), "20", "21", 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.podsAre("10")
			r.start()
			r.worker.pods.barrier.lastList.Store(int64(2 * slowList))
			r.podsAre(test.fresh)
			r.watch("pods").Error(&test.failure.ErrStatus)
			assert.Equal(t, []string{"unsynced"}, r.after(0), name)
			r.watch("pods").Add(podAt("a", "n", test.event))
			assert.Contains(t, r.after(10*time.Second), "synced", name)
			assert.Equal(t, test.lists, r.fullListsOfPods(), name)
		})
	}
}
