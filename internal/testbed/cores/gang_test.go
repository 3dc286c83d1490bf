package cores

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// gangHistory adds gangs to a history. Each has the options of its members, to make more of them.
type gangHistory struct {
	*history
	options []string
	// drivers allows gangs that declare members which do not exist yet.
	drivers bool
}

func (h *gangHistory) happen() {
	h.names++
	switch roll := h.random.IntN(100); {
	case roll < 14:
		h.submit()
	case roll < 30 && len(h.options) > 0:
		h.tell("pod", fmt.Sprintf("m%d %s", h.names, pick(h.history, h.options[max(0, len(h.options)-4):]...)))
	case roll < 36:
		h.tell("node", fmt.Sprintf("n%d cpu=%d memory=8Gi pods=4 pool=%s rack=%s", h.names, pick(h.history, 3, 4, 6), pick(h.history, "a", "a", "b"), pick(h.history, "r", "s")))
	case roll < 42 && len(h.members()) > 0:
		for _, pod := range h.members()[pick(h.history, slices.Sorted(maps.Keys(h.members()))...)] {
			h.tell("end", pod.Name)
		}
	default:
		h.history.happen()
	}
}

func (h *gangHistory) submit() {
	name, size := fmt.Sprint("g", h.names), 2+h.random.IntN(3)
	options := fmt.Sprintf("gang=%s/%d", name, size)
	if h.drivers && h.random.IntN(4) == 0 {
		h.tell("podgroup", fmt.Sprintf("%s {size: 1, resources: {cpu: %d000}}", name, 2*size))
		options, size = "podgroup="+name, 2
	}
	options += fmt.Sprintf(" cpu=%d memory=1Gi priority=%d user=%s queue=%s%s%s", pick(h.history, 1, 1, 2), pick(h.history, 0, 0, 5, 9), pick(h.history, "ada", "bo"),
		pick(h.history, "p.x", "p.y", "p.y", "jobs", "open", "open"), pick(h.history, "", "", " topology=rack", " prefer=rack,kubernetes.io/hostname"), pick(h.history, "", "", " pool=a"))
	h.options = append(h.options, options)
	for i := range size - pick(h.history, 0, 0, 0, 1) {
		h.tell("pod", fmt.Sprintf("%s-%d %s", name, i, options))
	}
}

// members returns the pods of each gang that are not leaving, oldest first.
func (w *world) members() map[string][]*cluster.Pod {
	gangs := map[string][]*cluster.Pod{}
	for _, pod := range slices.SortedFunc(slices.Values(w.api.pods()), cluster.CompareAge) {
		if pod.Member != nil && !pod.Terminating {
			gangs[pod.Member.Gang] = append(gangs[pod.Member.Gang], pod)
		}
	}
	return gangs
}

func withNodes(pods []*cluster.Pod) []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *cluster.Pod) bool { return pod.Node == "" })
}

// requireOneAsk checks that the minimum of a gang that has not started shows one reason, and that no other member is marked.
func (h *gangHistory) requireOneAsk(name string, members []*cluster.Pod) {
	size := members[0].Member.Spec.Size
	if size == 0 || len(withNodes(members)) > 0 {
		return
	}
	asking := map[string]int{}
	for _, pod := range members {
		if reason := pod.Condition.Reason; reason != "" && reason != string(schemas.ReasonWaitingForGang) {
			asking[reason]++
		}
	}
	switch {
	case asking[string(schemas.ReasonBlocked)] > 0:
		require.Len(h.t, asking, 1, "some of %s ask beside a member that is blocked", name)
	case len(members) < size:
		require.Empty(h.t, asking, "%s asks, though it is incomplete", name)
	default:
		require.Equal(h.t, []int{size}, slices.Collect(maps.Values(asking)), "the members of %s disagree: %v", name, asking)
	}
}

func (h *gangHistory) requireOneDomain(name string, members []*cluster.Pod) {
	racks := map[string]bool{}
	for _, pod := range withNodes(members) {
		if node := h.api.node(pod.Node); node != nil && pod.Member.Spec.Topology != "" {
			racks[node.Labels["rack"]] = true
		}
	}
	require.LessOrEqual(h.t, len(racks), 1, "%s is in several racks", name)
	require.NotContains(h.t, racks, "", "%s is in no rack", name)
}

// requireNoRoom counts the slots for a waiting gang, all of whose members are alike.
func (h *gangHistory) requireNoRoom(name string, members []*cluster.Pod) {
	rule, pod := h.rule(), members[0]
	size := pod.Member.Spec.Size
	waits := func(other *cluster.Pod) bool {
		return other.Node == "" && other.Condition.Reason != string(schemas.ReasonBlocked)
	}
	if size == 0 || len(members) < size || slices.ContainsFunc(members, func(other *cluster.Pod) bool { return !waits(other) }) {
		return
	}
	account, err := rule.tree.Assign(pod)
	sum := *pod
	if sum.Requests = pod.Requests.Times(int64(size)); err != nil || !rule.fitsQuota(&sum, account, nobody) || !rule.hasBudget(&sum, account) {
		return
	}
	slots := map[string]int{}
	for _, node := range h.api.nodes() {
		domain, labelled := "", true
		if pod.Member.Spec.Topology != "" {
			domain, labelled = node.Labels["rack"]
		}
		for count := int64(1); labelled && !node.Cordoned && allows(pod, node.Labels); count++ {
			if sum.Requests = pod.Requests.Times(count); !rule.hasRoom(&sum, node, func(other *cluster.Pod) bool { return other.Placeholder }) {
				break
			}
			slots[domain]++
		}
		require.Less(h.t, slots[domain], size, "%s waits, though it has room and quota", name)
	}
}

// requireMarksFitQuota adds up the marked pods, so that a gang which is granted in part would show.
func (h *gangHistory) requireMarksFitQuota() {
	rule := h.rule()
	for _, pod := range h.api.pods() {
		if account, err := rule.tree.Assign(pod); pod.Marked() && pod.IsAsk() && !pod.Placeholder {
			require.NoError(h.t, err)
			require.True(h.t, rule.fitsQuota(pod, account, nobody), "%s is marked beyond its quota", pod.Name)
			rule.counted = append(rule.counted, charge{pod, account})
		}
	}
}

// With the services settled before each change, a gang starts whole or not at all, as soon as it can.
func TestEachChangeKeepsGangsWhole(t *testing.T) {
	forEachHistory(t, false, func(base *history) {
		h := &gangHistory{history: base}
		h.fixedLimits, h.beforeBind = true, h.requireRoomAndQuota
		for range 70 {
			before := h.members()
			h.log = nil
			h.happen()
			h.run()
			h.told = append(h.told, h.log...)
			kept := slices.ContainsFunc(slices.Collect(maps.Values(h.gangs())), func(gang *state.Gang) bool { return len(gang.Kept) > 0 })
			reserved := slices.ContainsFunc(h.api.pods(), func(pod *cluster.Pod) bool { return strings.Contains(pod.Condition.Message, "kept for") })
			for name, members := range h.members() {
				if bound := len(withNodes(members)); len(withNodes(before[name])) == 0 && bound > 0 {
					require.GreaterOrEqual(h.t, bound, members[0].Member.Spec.Size, "%s started in part", name)
					first := withNodes(members)[0]
					require.True(h.t, h.rule().hasBudget(first, *first.ChargedTo), "%s started though its budget is spent", name)
				}
				h.requireOneAsk(name, members)
				h.requireOneDomain(name, members)
				if !kept && !reserved {
					h.requireNoRoom(name, members)
				}
			}
			if !kept {
				h.requireMarksFitQuota()
			}
		}
	})
}

// With records delayed, writes failing, services dying and members preempted, no gang stays part-bound beyond its timeout.
func TestNoGangIsLeftPartBound(t *testing.T) {
	forEachHistory(t, true, func(base *history) { requireNoGangPartBound(base, false) })
}

func requireNoGangPartBound(base *history, controlled bool) {
	h := &gangHistory{history: base, drivers: true}
	h.reservation = pick(base, "after: 99h", "after: 1s, timeout: 20s")
	for range 3 {
		for i := range 400 {
			if controlled {
				h.control(i)
			}
			if h.random.IntN(6) == 0 {
				h.happen()
			} else {
				h.stumble()
			}
		}
		h.tell("settings", "{signal: {grantTimeout: 99h}, reservation: {after: 99h}, gangs: {timeout: 1m}}")
		if controlled {
			h.settle()
			h.requireHeldAsksSaySo()
			h.hold("none")
		}
		h.settle()
		h.requireOnlyLiveRecords()
		records := h.gangs()
		for name, members := range h.members() {
			h.requireOneAsk(name, members)
			if record := records[name]; record != nil {
				require.Empty(h.t, record.Kept, "%s keeps quota beyond its timeout", name)
			}
			running := slices.DeleteFunc(withNodes(members), func(pod *cluster.Pod) bool { return h.api.node(pod.Node) == nil })
			// What was lost while the stream was away cannot be told from what succeeded, unless a member waits.
			if len(running) > 0 && len(running) < members[0].Member.Spec.Size {
				require.Len(h.t, withNodes(members), len(members), "%s is part-bound", name)
				require.Equal(h.t, schemas.GangRunning, records[name].Phase, name)
			}
		}
	}
	for _, pod := range h.api.pods() {
		h.tell("end", pod.Name)
	}
	h.settle()
	require.Empty(h.t, h.gangs())
	// Nothing is left reserved or kept: a pod as large as each node runs there.
	for _, node := range h.api.nodes() {
		if !node.Cordoned {
			h.tell("pod", fmt.Sprintf("whole-%s cpu=%dm queue=open {constraints: {nodeSelector: {kubernetes.io/hostname: %[1]s}}}", node.Name, node.Allocatable.Get(resources.CPU)))
		}
	}
	h.run()
	require.Len(h.t, withNodes(h.api.pods()), len(h.api.pods()))
}
