package cores

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// judge is the oracle. It reads the configuration, what pods ask for and where they are bound, and never
// a mark, an attempt or a grant.
type judge struct {
	*timeline
	signal config.Signal
	pools  []config.Pool
	tree   *queues.Tree
	// waiting is the asks that could run, oldest first.
	waiting []*waiter
	// subjectsLeft counts those that have not run to their end. The stream is judged up to lastCall, after the last has.
	subjectsLeft int
	lastCall     time.Time
	// closest is the largest part of its bound that any ask has used.
	closest float64
}

type waiter struct {
	pod     *cluster.Pod
	subject bool
	ahead   int
}

func newJudge(l *timeline) *judge {
	parsed, problems := config.Parse(l.api.config().Queues, l.api.config().Settings)
	require.NotNil(l.t, parsed, "%v", problems)
	return &judge{timeline: l, signal: parsed.Settings.Signal, pools: parsed.Settings.Pools, tree: queues.New(parsed), subjectsLeft: len(l.plot.subjects)}
}

// couldRun reports whether the pod would run if it were alone.
func (j *judge) couldRun(pod *cluster.Pod) bool {
	account, err := j.tree.Assign(pod)
	require.NoError(j.t, err)
	return !slices.ContainsFunc(j.tree.Limits(account), func(limit queues.Limit) bool { return exceeds(pod.Requests, limit) }) &&
		slices.ContainsFunc(j.pools, func(pool config.Pool) bool {
			selected := pod.Constraints == nil || pod.Constraints.NodeSelector == nil || pod.Constraints.NodeSelector["pool"] == pool.Name
			return selected && pod.Requests.FitsIn(pool.Allocatable) && (pool.Min > 0 || j.signal.OnFor(account.Queue))
		})
}

func exceeds(used resources.List, limit queues.Limit) bool {
	return slices.ContainsFunc(limit.Max, func(most resources.Amount) bool { return used.Get(most.Name) > most.Value })
}

func (j *judge) arrived(pod *cluster.Pod, r role) {
	require.Equal(j.t, r != asMisfit, j.couldRun(pod), "the plot is wrong about whether %s could run", pod.Name)
	if r == asMisfit {
		return
	}
	if r == asSubject {
		for _, w := range j.waiting {
			w.ahead++
		}
	}
	j.waiting = append(j.waiting, &waiter{pod: pod, subject: r == asSubject, ahead: max(j.plot.backlog, len(j.waiting))})
}

func (j *judge) boundOf(w *waiter) time.Duration {
	if w.subject && j.plot.preempts {
		return j.plot.preemptorBound()
	}
	return j.plot.bound(w.ahead)
}

func (j *judge) requireNobodyLate() {
	for _, w := range j.waiting {
		waited, bound := j.now.Sub(w.pod.Created), j.boundOf(w)
		j.closest = max(j.closest, float64(waited)/float64(bound))
		if waited > bound {
			verdict := fmt.Sprintf("%s (%v) could run, and still waits after its bound of %s", w.pod.Name, w.pod.Requests, bound)
			j.told = append(j.told, "# "+verdict, "> message "+w.pod.Name)
			j.t.Fatal(verdict)
		}
	}
}

// placed checks a bind before it lands.
func (j *judge) placed(pod *cluster.Pod) {
	j.requireNobodyLate()
	at := slices.IndexFunc(j.waiting, func(w *waiter) bool { return w.pod.UID == pod.UID })
	require.GreaterOrEqual(j.t, at, 0, "%s was bound, though it could never run", pod.Name)
	j.waiting = slices.Delete(j.waiting, at, at+1)

	bound := append(slices.DeleteFunc(j.api.pods(), func(other *cluster.Pod) bool { return other.Node == "" }), pod)
	sum := func(counts func(*cluster.Pod) bool) (used resources.List) {
		for _, other := range bound {
			if counts(other) {
				used = used.Plus(other.Requests)
			}
		}
		return used
	}
	// A retry of a bind whose reply was lost may find its node gone.
	if node := j.api.node(pod.Node); node != nil {
		require.False(j.t, node.NotReady, "%s was bound to %s, which is not ready", pod.Name, pod.Node)
		require.True(j.t, sum(func(other *cluster.Pod) bool { return other.Node == pod.Node }).FitsIn(node.Allocatable), "binding %s overfills %s", pod.Name, pod.Node)
	}
	for _, limit := range j.tree.Limits(*pod.ChargedTo) {
		used := sum(func(other *cluster.Pod) bool {
			return slices.ContainsFunc(j.tree.Limits(*other.ChargedTo), func(l queues.Limit) bool { return l.Scope == limit.Scope })
		})
		require.False(j.t, exceeds(used, limit), "binding %s exceeds the quota of %v", pod.Name, limit.Scope)
	}
	if pod.Constraints != nil {
		for _, use := range pod.Constraints.Claims {
			require.True(j.t, j.api.claim(use.Name).Bound, "%s was bound before its claim", pod.Name)
		}
	}
}

// subjectEnded lets the stream go on for long enough to show a reservation that was left behind, or one that a misfit makes next.
func (j *judge) subjectEnded() {
	if j.subjectsLeft--; j.subjectsLeft == 0 {
		j.lastCall = j.now.Add(j.plot.stay())
		if j.plot.after != never {
			j.lastCall = j.lastCall.Add(j.plot.after)
		}
	}
}

func (j *judge) satisfied() bool {
	return j.subjectsLeft == 0 && j.now.After(j.lastCall) && (len(j.waiting) == 0 || j.waiting[0].pod.Created.After(j.lastCall))
}
