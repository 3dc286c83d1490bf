package watcher

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func finished(uid string, at time.Time) *corev1.Pod {
	done := pod(uid, "n")
	done.Status.Phase = corev1.PodFailed
	done.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(at)}}}}
	return done
}

func TestAnEndIsToldOnceAndAheadOfTheTombstone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		earlier := time.Now().Add(-time.Hour).UTC()
		foreign := pod("foreign", "n")
		foreign.Spec.SchedulerName = "other"
		r := newRig(t, finished("old", earlier), pod("job", "n"), pod("deleted", "n"), pod("pending", ""), foreign)
		lines := r.start()
		assert.Less(t, slices.Index(lines, "ending old"), slices.Index(lines, "synced"))
		assert.Equal(t, earlier.Add(cluster.HalfSecond), held[cluster.Ending](r, state.KindEnding, "old").Ended)

		pods := r.watch("pods")
		pods.Modify(finished("job", time.Now()))
		for _, gone := range []*corev1.Pod{finished("job", time.Now()), pod("deleted", "n"), pod("pending", ""), foreign} {
			pods.Delete(gone)
		}
		assert.Equal(t, []string{"ending job", "delete pod job", "ending deleted", "delete pod deleted", "delete pod pending", "delete pod foreign"}, r.after(0))
		assert.NotContains(t, r.start(), "ending old")
	})
}

func TestOnlyTheLatestEndingsAreKept(t *testing.T) {
	r := newRig(t)
	e, start := newEndings(r.stream, system, time.Now, nil), time.Unix(1_000_000, 0).UTC()
	for i := range endingsKept {
		e.inherit(strconv.Itoa(i), start.Add(time.Duration(i)*time.Second))
	}
	e.see(pod("new", "n"), true)
	e.see(finished("long ago", start.Add(-time.Hour)), true)
	assert.Equal(t, []string{"ending new", "delete ending 0"}, r.stream.take())
	var beat state.WatcherHeartbeat
	e.stamp(&beat)
	assert.Equal(t, start, beat.EndingsSince)
}

func TestDeletionsThatAListHidesAreAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, missed := newRig(t), watch.NewRaceFreeFake()
		e := newEndings(r.stream, system, time.Now, nil)
		stored := time.Now().Add(-time.Hour)
		e.readHead = func(context.Context) (ledger.Head, error) { return ledger.Head{PodsVersion: "5", RunsAt: stored}, nil }
		listing, listed := context.WithCancel(t.Context())
		_, err := e.before(t.Context(), newStore(r.env, requiredKinds(r.api, system)[0])).replace(listing, source{
			page: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				return &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "9"}}, nil
			},
			watch: func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
				assert.Equal(t, "5", options.ResourceVersion)
				return missed, nil
			},
		})
		require.NoError(t, err)
		listed()
		synctest.Wait()
		stamped := func() state.WatcherHeartbeat {
			beat := state.WatcherHeartbeat{EndingsSince: time.Now()}
			e.stamp(&beat)
			return beat
		}
		deleted, then := pod("p", "n"), time.Now().Add(-time.Minute).UTC()
		deleted.ResourceVersion, deleted.DeletionTimestamp = "7", new(metav1.NewTime(then))
		missed.Delete(deleted)
		assert.Equal(t, []string{"ending p"}, r.after(0))
		assert.Equal(t, then.Add(cluster.HalfSecond), held[cluster.Ending](r, state.KindEnding, "p").Ended)
		assert.Zero(t, stamped().At, "counting waits")
		r.after(replayPause)
		assert.Equal(t, state.WatcherHeartbeat{At: time.Now().UTC(), EndingsSince: stored, PodsVersion: "9"}, stamped())
	})
}
