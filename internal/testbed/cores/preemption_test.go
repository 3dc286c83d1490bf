package cores

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

// Every victim comes back, as under a Deployment. Preemption must still end, each victim must have
// been fair game, and no other queue may have been taken below its guarantee.
func TestPreemptionIsJustifiedAndEnds(t *testing.T) {
	forEachHistory(t, true, func(h *history) {
		guaranteed := map[string]int64{"root.a": pick[int64](h, 2, 6, 10), "root.b": pick[int64](h, 3, 8)}
		h.tell("queues", fmt.Sprintf(`[{name: a, resources: {guaranteed: {vcore: %d}, max: {vcore: 12}}}, {name: b, resources: {guaranteed: {vcore: %d}}}, {name: c}]`,
			guaranteed["root.a"], guaranteed["root.b"]))
		for i := range 3 {
			h.tell("node", fmt.Sprintf("n%d cpu=%d", i, 4+h.random.IntN(4)))
		}
		// The pods that the core counted on are bound or nominated by the time that an eviction is checked.
		h.slowest = "evict"
		evictions := 0
		h.beforeEviction = func(victim *cluster.Pod, eviction scheduling.Eviction) {
			evictions++
			asker := h.api.pod(eviction.By.UID)
			if eviction.Cause == schemas.PreemptedByPriority {
				require.Less(h.t, victim.Priority, asker.Priority)
			} else {
				require.LessOrEqual(h.t, victim.Priority, asker.Priority)
				require.LessOrEqual(h.t, h.running(asker.Wanted.Queue)+asker.Requests.Get(resources.CPU), 1000*guaranteed[asker.Wanted.Queue])
			}
			if queue := victim.Wanted.Queue; queue != asker.Wanted.Queue {
				require.GreaterOrEqual(h.t, h.running(queue)+h.nominated(queue)-victim.Requests.Get(resources.CPU), 1000*guaranteed[queue], "%s was taken below its guarantee", queue)
			}
		}
		h.afterEnd = func(pod cluster.Pod) {
			h.names++
			h.tell("pod", fmt.Sprintf("r%d cpu=%dm priority=%d queue=%s", h.names, pod.Requests.Get(resources.CPU), pod.Priority, pod.Wanted.Queue[len("root."):]))
		}
		for range 30 {
			if pods := h.api.pods(); len(pods) > 12 {
				h.tell("end", pick(h, pods...).Name)
			}
			h.names++
			h.tell("pod", fmt.Sprintf("p%d cpu=%d priority=%d queue=%s", h.names, 1+h.random.IntN(4), pick(h, 0, 0, 5, 9), pick(h, "a", "b", "c", "c")))
			h.wait(20 * time.Second)
			h.endLeavingPods()
			h.told, h.log = append(h.told, h.log...), nil
		}
		h.settle()
		settled := evictions
		h.settle()
		require.Equal(h.t, settled, evictions, "preemption goes on with nothing changing")
		for _, pod := range h.api.pods() {
			require.Empty(h.t, pod.Nominated, "%s still waits for victims that have gone", pod.Name)
		}
	})
}

func (h *history) running(queue string) int64 {
	return h.cpuOf(queue, func(pod *cluster.Pod) bool { return pod.Node != "" && !pod.Terminating })
}

func (h *history) nominated(queue string) int64 {
	return h.cpuOf(queue, func(pod *cluster.Pod) bool { return pod.Nominated != "" })
}

func (h *history) cpuOf(queue string, counts func(*cluster.Pod) bool) (cpu int64) {
	for _, pod := range h.api.pods() {
		if pod.Wanted.Queue == queue && counts(pod) {
			cpu += pod.Requests.Get(resources.CPU)
		}
	}
	return cpu
}

// The core dies after its writes have landed and before it hears of them.
func TestASuccessorAnnouncesWhatItsPredecessorDid(t *testing.T) {
	w := newWorld(t)
	play(w, "> node n cpu=3; pod low cpu=2 on=n\n> hold bind; hold evict; pod small cpu=1 priority=9; pod high cpu=2 priority=5\n")
	w.restart(state.Core)
	w.run()

	var told []string
	for _, event := range w.events {
		told = append(told, event.ID)
	}
	require.Equal(t, []string{"small.placed", "low.preempted"}, told)
}
