package watcher

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

var (
	podsResource = corev1.SchemeGroupVersion.WithResource("pods")
	errForbidden = apierrors.NewForbidden(corev1.Resource("things"), "", errors.New("no role"))
)

func syncRequest(id string) state.Record {
	return state.Record{Kind: state.KindSyncRequest, Key: state.Only, Value: &state.SyncRequest{ID: id}}
}

func TestHeartbeatsFrameTheFirstList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, pod("a", ""), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "ns"}})
		lines := r.start()
		require.Len(t, lines, 6)
		assert.Equal(t, "unsynced", lines[0])
		assert.ElementsMatch(t, []string{"pod a", "node n", "namespace ns", "config current"}, lines[1:5])
		assert.Equal(t, "synced", lines[5])
		assert.True(t, r.worker.Ready())

		list := r.calls("list", "pods")[0].(clienttesting.ListActionImpl).ListOptions
		assert.Equal(t, metav1.ListOptions{Limit: pageSize}, list)
		assert.Nil(t, r.calls("watch", "pods")[0].(clienttesting.WatchActionImpl).ListOptions.SendInitialEvents)

		time.Sleep(2 * time.Second)
		synctest.Wait()
		assert.Equal(t, slices.Repeat([]string{"synced"}, 4), r.stream.take())
		r.stop()
		assert.Equal(t, []string{"unsynced"}, r.after(time.Minute))
	})
}

func TestNextTermPublishesOnlyTheDifference(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, pod("same", "n"), pod("gone", "n"), pod("bound", ""))
		r.start()
		require.NoError(t, r.api.Tracker().Delete(podsResource, "ns", "pod-gone"))
		require.NoError(t, r.api.Tracker().Update(podsResource, pod("bound", "n"), "ns"))
		assert.Equal(t, []string{"unsynced", "pod bound", "delete pod gone", "synced"}, r.start())
	})
}

func TestSyncRequestIsEchoedBehindTheBindsThatTheWatchMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, pod("a", ""))
		r.start()
		lagging := r.watch("pods")
		require.NoError(t, r.api.Tracker().Update(podsResource, pod("a", "n"), "ns"))

		r.worker.Apply(syncRequest("one"))
		assert.Equal(t, []string{"unsynced", "pod a", "unsynced one", "synced one"}, r.after(0))
		assert.True(t, lagging.IsStopped())
		assert.Equal(t, "n", held[cluster.Pod](r, state.KindPod, "a").Node)
		assert.Len(t, r.calls("list", "nodes"), 1)

		r.fail("list pods", errForbidden)
		r.worker.Apply(syncRequest("two"))
		r.worker.Apply(syncRequest("three"))
		assert.Equal(t, []string{"unsynced one"}, r.after(time.Minute))
		r.fail("list pods", nil)
		assert.Equal(t, []string{"unsynced three", "synced three"}, r.after(5*time.Second))
	})
}

func TestWhereListsAreSlowALaterEventAnswersASyncRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.start()
		r.worker.pods.barrier.lastList.Store(int64(2 * bookmarkWatch))
		r.api.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "100"}}, nil
		})
		show := func(name, version string) {
			bound := pod(name, "n")
			bound.ResourceVersion = version
			r.watch("pods").Modify(bound)
		}

		r.worker.Apply(syncRequest("busy"))
		show("before", "99")
		assert.NotContains(t, r.after(slowList/2), "synced busy")
		show("after", "101")
		assert.Equal(t, []string{"pod after", "synced busy"}, r.after(barrierPoll))
		assert.False(t, r.watch("pods").IsStopped())

		r.worker.pods.barrier.seen.Store(new("99"))
		r.worker.Apply(syncRequest("quiet"))
		lines := r.after(3 * time.Second)
		assert.Contains(t, lines, "delete pod after", "it falls back to a list")
		assert.Equal(t, "synced quiet", lines[len(lines)-1])
		assert.Equal(t, new("100"), r.worker.pods.barrier.seen.Load(), "a list ends what the last watch proved")
	})
}

func TestStandingRequestIsAnsweredByTheFirstList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		lines := r.start(syncRequest("standing"))
		assert.Equal(t, "synced standing", lines[len(lines)-1])
		assert.Len(t, r.calls("list", "pods"), 1)
	})
}

func TestOnlyAFailingWatchUnsyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.start()
		r.after(time.Minute)
		r.watch("nodes").Stop()
		assert.Equal(t, []string{"synced"}, r.after(time.Minute), "a renewal")
		assert.Len(t, r.calls("list", "nodes"), 1)

		r.fail("watch nodes", syscall.ECONNREFUSED)
		r.watch("nodes").Stop()
		assert.Equal(t, []string{"unsynced"}, r.after(time.Minute))
		assert.False(t, r.worker.Ready())
		require.NoError(t, r.api.Tracker().Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "meanwhile"}}))
		r.fail("watch nodes", nil)
		assert.Equal(t, []string{"node meanwhile", "synced"}, r.after(5*time.Second))
		assert.Equal(t, 1, r.logged("cannot watch nodes"))
		assert.Equal(t, 1, r.logged("can watch nodes again"))

		require.NoError(t, r.api.Tracker().Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "missed"}}))
		r.watch("nodes").Error(&apierrors.NewResourceExpired("too old").ErrStatus)
		assert.Equal(t, []string{"unsynced", "node missed", "synced"}, r.after(5*time.Second))
	})
}

func TestAWatchResumesWhereItWasUnlessItFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.start()
		resumedAt := func() string {
			watches := r.calls("watch", "nodes")
			return watches[len(watches)-1].(clienttesting.WatchActionImpl).ListOptions.ResourceVersion
		}
		r.watch("nodes").Action(watch.Bookmark, &corev1.Node{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7"}})
		r.watch("nodes").Stop()
		assert.Empty(t, r.after(0))
		assert.Equal(t, "7", resumedAt())

		overloaded := apierrors.NewTooManyRequests("busy", 1)
		r.fail("watch nodes", overloaded)
		r.watch("nodes").Error(&overloaded.ErrStatus)
		assert.Contains(t, r.after(time.Minute), "unsynced")
		assert.Less(t, len(r.calls("watch", "nodes")), 40, "it backs off")
		r.fail("watch nodes", nil)
		assert.Equal(t, []string{"synced"}, r.after(10*time.Second))
		assert.Equal(t, "7", resumedAt())
		assert.Len(t, r.calls("list", "nodes"), 1, "an overloaded server is spared the list")

		r.watch("nodes").Stop()
		r.after(0)
		r.watch("nodes").Stop()
		assert.Equal(t, []string{"unsynced", "synced"}, r.after(5*time.Second), "a watch that ends at once has failed")
		assert.Len(t, r.calls("list", "nodes"), 2)
	})
}

func TestListWithoutAWatchIsNeverSynced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.fail("watch namespaces", errForbidden)
		assert.NotContains(t, append(r.start(), r.after(time.Minute)...), "synced")
		assert.Equal(t, 1, r.logged("a permission is missing"))
		assert.Len(t, r.calls("list", "namespaces"), 1)
		assert.Equal(t, "namespaces", r.worker.Awaits())

		require.NoError(t, r.api.Tracker().Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "meanwhile"}}))
		r.fail("watch namespaces", nil)
		assert.Equal(t, []string{"namespace meanwhile", "synced"}, r.after(10*time.Second))
	})
}

func TestForbiddenListIsNamedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.fail("list nodes", errForbidden)
		assert.NotContains(t, append(r.start(), r.after(time.Minute)...), "synced")
		assert.Equal(t, 1, r.logged("cannot watch nodes: a permission is missing: things is forbidden"))
		assert.Equal(t, 1, r.logged("WARN"))
	})
}

func TestRenewalThatHangsUnsyncs(t *testing.T) {
	stream, now := newRig(t).stream, time.Unix(1e9, 0)
	beat := newHeartbeat(stream, func() time.Time { return now })
	beat.up("pods")
	beat.renewing("pods")
	now = now.Add(renewalGrace)
	beat.beat()
	beat.beat()
	assert.Equal(t, []string{"unsynced", "synced", "unsynced"}, stream.take())
}

func TestBurstKeepsItsOrderThroughBindsAndTerms(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, 0, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.start()
			second := time.Now().Add(skew)
			var burst []*corev1.Pod
			for i := range 9 {
				arriving := pod(fmt.Sprint(9-i), "")
				arriving.CreationTimestamp = metav1.NewTime(second)
				burst = append(burst, arriving)
				require.NoError(t, r.api.Tracker().Add(arriving))
				r.watch("pods").Add(arriving)
				r.after(time.Duration(i%2) * 400 * time.Millisecond)
			}
			created := func() (times []time.Time) {
				for _, p := range burst {
					times = append(times, held[cluster.Pod](r, state.KindPod, string(p.UID)).Created)
				}
				return times
			}
			first := created()
			for i, at := range first {
				assert.Equal(t, second.Unix(), at.Unix())
				assert.True(t, i == 0 || at.After(first[i-1]), "pod %d with a skew of %v", i, skew)
			}

			bound := burst[0].DeepCopy()
			bound.Spec.NodeName = "n"
			require.NoError(t, r.api.Tracker().Update(podsResource, bound, "ns"))
			r.watch("pods").Modify(bound)
			assert.Equal(t, []string{"pod 9"}, r.after(0))
			assert.Equal(t, []string{"unsynced", "synced"}, r.start())
			assert.Equal(t, first, created())

			for _, p := range burst {
				r.watch("pods").Delete(p)
			}
			r.after(0)
			assert.Empty(t, r.worker.arrivals.offsets)
		})
	}
}
