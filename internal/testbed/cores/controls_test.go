package cores

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/schemas"
)

// hold holds the queue whose name starts so, in place of any other.
func (h *history) hold(name string) {
	const hold = "properties: {tidemark.dev/hold: why}, "
	queues := strings.ReplaceAll(string(h.api.config().Queues), hold, "")
	name = "name: " + name
	h.told = append(h.told, "# holding "+name)
	h.api.configure([]byte(strings.Replace(queues, name, hold+name, 1)), h.api.config().Settings)
}

func (h *history) asks() []*cluster.Pod {
	return slices.DeleteFunc(h.api.pods(), func(pod *cluster.Pod) bool { return !pod.IsAsk() || pod.Placeholder })
}

// control is what an operator does at a step of a history.
func (h *history) control(step int) {
	if step%40 == 0 {
		h.hold(pick(h, "p,", "x,", "open", "none", "none"))
	} else if asks := h.asks(); step%15 == 0 && len(asks) > 0 {
		h.tell(pick(h, "promote", "promote", "unpromote"), pick(h, asks...).Name)
	}
}

func (h *history) requireHeldAsksSaySo() {
	tree := h.rule().tree
	for _, pod := range h.asks() {
		if account, err := tree.Assign(pod); err == nil {
			require.Equal(h.t, tree.IsHeld(account.Queue), pod.Condition.Reason == string(schemas.ReasonQueueHeld), "%s: %s", pod.Name, pod.Condition.Message)
		}
	}
}

func TestControlsLeaveNoGangPartBound(t *testing.T) {
	forEachHistory(t, true, func(h *history) { requireNoGangPartBound(h, true) })
}

// Holds and promotions that come and go amid faults leave nothing behind, and no grant goes round while they stand.
func TestControlsSettleOnTheRule(t *testing.T) {
	forEachHistory(t, true, func(h *history) {
		for i := range 600 {
			h.stumble()
			h.control(i)
		}
		h.settle()
		h.log = nil
		h.wipe()
		h.wait(time.Minute)
		require.Empty(h.t, h.log, "losing the stream rewrote pods")
		for _, pod := range h.api.pods() {
			h.tell("unpromote", pod.Name)
		}
		h.settle()
		h.requireRule()
		h.requireOnlyLiveRecords()
	})
}

// Of pods of one size, none starts, and none is marked, ahead of one of its queue that was promoted later.
// One that reserves may, since another queue's later reservation stops the promoted pod and not it.
func TestAPromotedPodIsFirstInItsQueue(t *testing.T) {
	forEachHistory(t, true, func(h *history) {
		h.tell("queues", fmt.Sprintf(`[{name: p, resources: {max: {vcore: 4}}, queues: [{name: a, properties: {application.sort.policy: %s}},
 {name: b, properties: {application.sort.priority: %s}}]}] with preemption: {enabled: false}`, pick(h, "fifo", "fair"), pick(h, "enabled", "disabled")))
		h.tell("settings", "{signal: {grantTimeout: 99h}, reservation: {after: "+pick(h, "1s", "99h")+"}}")
		h.tell("node", "n cpu=2")
		requireNotPassed := func(pod *cluster.Pod, waits func(*cluster.Pod) bool) {
			if strings.Contains(h.api.pod(pod.Name).Condition.Message, "reserve") {
				return
			}
			for _, other := range h.asks() {
				passed := other.Wanted.Queue == pod.Wanted.Queue && other.Promoted.After(pod.Promoted) && waits(other)
				require.False(h.t, passed, "%s passed %s", pod.Name, other.Name)
			}
		}
		h.beforeBind = func(pod *cluster.Pod) { requireNotPassed(pod, func(*cluster.Pod) bool { return true }) }
		for i := range 80 {
			switch asks, roll := h.asks(), h.random.IntN(10); {
			case roll < 4 || len(asks) == 0:
				h.tell("pod", fmt.Sprintf("p%d cpu=1 priority=%d queue=p.%s user=%s", i, pick(h, 0, 0, 5, 9), pick(h, "a", "b"), pick(h, "ada", "bo")))
			case roll < 7:
				h.tell(pick(h, "promote", "promote", "unpromote"), pick(h, asks...).Name)
			default:
				running := slices.DeleteFunc(h.api.pods(), (*cluster.Pod).IsAsk)
				h.tell("end", pick(h, running...).Name)
			}
			h.log = nil
			h.tell("wait", "3s")
			h.told = append(h.told, h.log...)
			for _, pod := range h.asks() {
				if pod.Marked() {
					requireNotPassed(pod, func(other *cluster.Pod) bool { return !other.Marked() })
				}
			}
		}
	})
}
