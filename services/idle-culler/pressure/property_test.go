package pressure

import (
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const seeds = 400

// world is a random cluster that the scheduler has settled, and the rule worked out the slow way.
type world struct {
	*rig
	lab, user int64
	queue     map[string]int64
	grows     bool
	nodes     []*cluster.Node
	running   []*cluster.Pod
	// granted holds the asks that wait for a node, and refused those that get nothing.
	granted, refused []*cluster.Pod
}

func newWorld(t *testing.T, seed uint64, asks int) *world {
	random := rand.New(rand.NewPCG(seed, 1))
	between := func(low, high int64) int64 { return low + random.Int64N(high-low+1) }
	w := &world{lab: between(8, 30), user: between(4, 8), grows: random.IntN(2) == 0}
	w.queue = map[string]int64{"root.lab.a": between(4, w.lab), "root.lab.b": between(4, w.lab)}
	w.rig = newRig(t, limits(w.lab, w.user, w.queue["root.lab.a"], w.queue["root.lab.b"]), "")
	for i := range between(1, 3) {
		w.nodes = append(w.nodes, w.node(fmt.Sprint("n", i), between(4, 8)))
	}
	for i := 0; i < 60 && len(w.refused) < asks; i++ {
		pod := &cluster.Pod{
			UID: fmt.Sprint("p", i), Name: fmt.Sprint("p", i), Namespace: "hub", Managed: true, Created: noon.Add(time.Duration(i - 60)),
			Requests: size(between(1, 2)+between(0, 2)*int64(min(i/4, 1)), between(1, 5), 1),
			Wanted:   cluster.Account{Queue: "root.lab." + string(rune('a'+random.IntN(2))), User: fmt.Sprint("u", random.IntN(4))},
		}
		switch node := w.nodeFor(pod, nil); {
		case node != "" && w.hasQuota(pod, nil, nil):
			if len(w.granted) > 0 {
				continue // It could take the quota of a grant.
			}
			pod.Node, w.running = node, append(w.running, pod)
			if random.IntN(4) > 0 {
				w.idle = append(w.idle, Candidate{PodUID: pod.UID, IdleFor: time.Duration(random.Int64N(1 << 40))})
			}
		case w.admits(pod, nil):
			w.granted = append(w.granted, pod)
			w.judge(pod, "", state.Granted)
		case w.grows:
			w.refused = append(w.refused, pod)
			w.judge(pod, "", state.Denied)
		default:
			w.refused = append(w.refused, pod)
			w.judge(pod, state.AtMaximum, state.Denied)
		}
		w.put(state.KindPod, pod.UID, pod)
	}
	slices.SortFunc(w.idle, func(a, b Candidate) int { return int(b.IdleFor - a.IdleFor) })
	return w
}

func (w *world) nodeFor(pod *cluster.Pod, stopped []string) string {
	for _, node := range w.nodes {
		free := node.Allocatable
		for _, other := range w.running {
			if other.Node == node.Name && !slices.Contains(stopped, other.UID) {
				free = free.Minus(other.Requests)
			}
		}
		if pod.Requests.FitsIn(free) {
			return node.Name
		}
	}
	return ""
}

func (w *world) hasQuota(pod *cluster.Pod, stopped []string, ahead []*cluster.Pod) bool {
	var lab, user, queue int64
	for _, other := range slices.Concat(w.running, ahead, []*cluster.Pod{pod}) {
		if cores := other.Requests.Get(resources.CPU) / 1000; !slices.Contains(stopped, other.UID) {
			if lab += cores; other.Wanted.User == pod.Wanted.User {
				user += cores
			}
			if other.Wanted.Queue == pod.Wanted.Queue {
				queue += cores
			}
		}
	}
	return lab <= w.lab && user <= w.user && queue <= w.queue[pod.Wanted.Queue]
}

func (w *world) admits(pod *cluster.Pod, stopped []string) bool {
	return w.hasQuota(pod, stopped, w.granted) && (w.grows || w.nodeFor(pod, stopped) != "")
}

// best tries every set of servers.
func (w *world) best(pod *cluster.Pod) (best []string) {
	var bestPlaces []int
	for set := uint(1); set < 1<<len(w.idle); set++ {
		if best != nil && bits.OnesCount(set) > len(best) {
			continue
		}
		var stopped []string
		var places []int
		for i, candidate := range w.idle {
			if set>>i&1 == 1 {
				stopped, places = append(stopped, candidate.PodUID), append(places, i)
			}
		}
		if w.admits(pod, stopped) && (best == nil || len(stopped) < len(best) || slices.Compare(places, bestPlaces) < 0) {
			best, bestPlaces = stopped, places
		}
	}
	return best
}

func TestTheChoiceIsTheBestOfAllSets(t *testing.T) {
	sizes := map[int]int{}
	for seed := range uint64(seeds) {
		w := newWorld(t, seed, 1)
		require.Len(t, w.refused, 1, "seed %d", seed)
		var got []string
		for _, relief := range w.choose() {
			got = append(got, relief.PodUIDs...)
		}
		require.Equal(t, w.best(w.refused[0]), got, "seed %d", seed)
		sizes[len(got)]++
	}
	require.Subset(t, slices.Collect(maps.Keys(sizes)), []int{0, 1, 2, 3}, "the worlds must call for sets of several sizes")
}

func TestNoServerIsStoppedInVainForAnAsk(t *testing.T) {
	most := 0
	for seed := range uint64(seeds) {
		w := newWorld(t, seed, 5)
		reliefs, taken := w.choose(), map[string]bool{}
		most = max(most, len(reliefs))
		for _, relief := range reliefs {
			at := slices.IndexFunc(w.refused, func(pod *cluster.Pod) bool { return strings.Contains(relief.Message, "/"+pod.Name+" ") })
			require.GreaterOrEqual(t, at, 0, "seed %d: %s", seed, relief.Message)
			require.True(t, w.admits(w.refused[at], relief.PodUIDs), "seed %d: %v", seed, relief)
			for _, uid := range append(relief.PodUIDs, w.refused[at].UID) {
				require.False(t, taken[uid], "seed %d: %s is in two reliefs", seed, uid)
				taken[uid] = true
			}
			for _, uid := range relief.PodUIDs {
				require.True(t, slices.ContainsFunc(w.idle, func(c Candidate) bool { return c.PodUID == uid }), "seed %d", seed)
			}
		}
	}
	require.Greater(t, most, 2)
}

// removable tries every set of five-core nodes, on which bare pods and placeholders of one core run.
func removable(nodes []*cluster.Node, pods []*cluster.Pod, stopped []string) (most int) {
	for set := uint(0); set < 1<<len(nodes); set++ {
		room, allowed := 5*(len(nodes)-bits.OnesCount(set)), true
		for n, node := range nodes {
			on := slices.DeleteFunc(slices.Clone(pods), func(p *cluster.Pod) bool { return p.Node != node.Name || slices.Contains(stopped, p.UID) })
			if room -= len(on); set>>n&1 == 1 {
				allowed = allowed && len(on) <= 2 && !slices.ContainsFunc(on, func(p *cluster.Pod) bool { return !p.Placeholder })
			}
		}
		if allowed && room >= 0 {
			most = max(most, bits.OnesCount(set))
		}
	}
	return most
}

func TestEveryEmptiedNodeIsOneMoreThatCanBeRemoved(t *testing.T) {
	emptied := 0
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 2))
		least := random.IntN(3)
		r := newRig(t, roomy, fmt.Sprintf(onePool, least, 9))
		var nodes []*cluster.Node
		var pods []*cluster.Pod
		for n := range 2 + random.IntN(4) {
			nodes = append(nodes, r.node(fmt.Sprint("n", n), 5))
			for range random.IntN(6) {
				name, node := fmt.Sprint("p", len(pods)), nodes[n].Name
				switch kind := random.IntN(8); {
				case kind < 5:
					pods = append(pods, r.server(name, node, 1, random.IntN(100)))
				case kind < 6:
					pods = append(pods, r.pod(name, node, 1))
				default:
					pods = append(pods, r.pod(name, node, 1, placeholder))
				}
			}
		}
		removed := func(stopped []string) int { return min(removable(nodes, pods, stopped), max(0, len(nodes)-least)) }
		var stopped []string
		reliefs := r.choose()
		for _, relief := range reliefs {
			stopped = append(stopped, relief.PodUIDs...)
		}
		require.GreaterOrEqual(t, removed(stopped), removed(nil)+len(reliefs), "seed %d: %v", seed, reliefs)
		emptied += len(reliefs)
	}
	require.Greater(t, emptied, seeds/4)
}
