package warming

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestTheCensusAgreesWithALookAtEveryPlaceholder(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(t, "buffers: [{name: a, pool: lab, requests: {cpu: 1}, replicas: 20}]")
			for range 300 {
				w.step()
				for _, b := range w.warmer.buffers {
					w.checkCensus(b)
				}
				w.happen(random)
			}
			w.lagging, w.answer = false, nil
			for _, name := range w.seats() {
				if w.pods[name].DeletionTimestamp != nil {
					w.remove(name)
				}
			}
			w.configure("buffers: []")
			w.until(w.now.Add(time.Hour))
			require.Empty(t, w.warmer.buffers)
		})
	}
}

func (w *world) checkCensus(b *buffer) {
	var current state.BufferStatus
	var pending, bound []*placeholder
	nodes, names, outdated := w.warmer.nodes, map[string]bool{}, 0
	isWarm := func(p *placeholder) bool { return p.Running && nodes[p.Node].state() == usable }
	for _, p := range b.pods {
		names[p.Name] = true
		isCurrent := !p.Terminating && !b.outdates(p.Pod, nodes[p.Node])
		if isCurrent {
			current.Count(p.Pod, isWarm(p))
		}
		switch {
		case p.Terminating || b.writes[p.Name] != nil:
		case !isCurrent:
			outdated++
		case p.Node == "":
			pending = append(pending, p)
		default:
			bound = append(bound, p)
		}
	}
	c := &b.census
	require.Equal(w, current, c.current)
	require.Equal(w, []int{outdated, len(pending), len(bound), current.Marked}, []int{c.outdated.Len(), c.pending.Len(), c.bound.count, c.marked.Len()})
	if len(bound) > 0 {
		first := slices.MinFunc(bound, func(x, y *placeholder) int {
			p, q := nodes[x.Node], nodes[y.Node]
			return cmp.Or(
				(p.occupants-len(p.seats[b.name]))-(q.occupants-len(q.seats[b.name])), len(p.seats[b.name])-len(q.seats[b.name]),
				order.FalseFirst(isWarm(x), isWarm(y)), cmp.Compare(y.Node, x.Node), youngestFirst(x, y),
			)
		})
		require.Equal(w, first.Name, c.bound.first().Name)
	}
	if b.seat != nil {
		number := 0
		for names[b.seat.name(number)] || b.writes[b.seat.name(number)] != nil {
			number++
		}
		require.Equal(w, b.seat.name(number), b.freeName())
	}
}

// happen makes one random thing happen to the world.
func (w *world) happen(random *rand.Rand) {
	node, user := fmt.Sprint("n", random.IntN(4)), fmt.Sprint("user", random.IntN(5))
	switch action := random.IntN(24); {
	case action == 0:
		pool := []string{"lab", "lab", "lab", "missing"}[random.IntN(4)]
		w.configure(fmt.Sprintf("buffers: [{name: a, pool: %s, requests: {cpu: %d}, replicas: %d}, {name: b, pool: lab, requests: {cpu: 1}, replicas: %d}]",
			pool, 1+random.IntN(6)/5, 1+random.IntN(25), 1+random.IntN(12)))
	case action < 3:
		w.node(node, func(n *cluster.Node) { n.Cordoned, n.NotReady = random.IntN(6) == 0, random.IntN(4) == 0 })
	case action == 3:
		w.publish(state.KindNode, node, nil)
	case action < 6 && w.pods[user] == nil:
		w.user(user, node)
	case action < 6:
		w.remove(user)
	case action == 6:
		w.lagging = random.IntN(3) == 0
	case action == 7:
		result := []state.Result{state.Done, state.Done, state.Done, state.Postponed, state.Refused, state.Unknown}[random.IntN(6)]
		w.answer = func(*Write) (state.Result, bool) { return result, result == state.Done || result == state.Unknown }
	case action < 10:
		w.now = w.now.Add(time.Duration(random.IntN(4000)) * time.Millisecond)
	case len(w.seats()) > 0:
		seats := w.seats()
		pod := w.pods[seats[random.IntN(len(seats))]].DeepCopy()
		switch {
		case action == 10:
			w.remove(pod.Name)
			return
		case action == 11:
			pod.DeletionTimestamp = new(metav1.NewTime(w.now))
		case pod.Spec.NodeName != "":
			pod.Status.Phase = corev1.PodRunning
		case action < 16:
			pod.Status.Conditions = []corev1.PodCondition{{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(w.now),
				Reason: []string{"Unschedulable", "QuotaExceeded"}[action%2], Message: pod.Name,
			}}
		default:
			pod.Spec.NodeName, pod.Status.Phase = node, []corev1.PodPhase{corev1.PodPending, corev1.PodRunning}[action%2]
		}
		w.put(pod)
	}
}
