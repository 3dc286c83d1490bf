package cores

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

var seeds = flag.Int("seeds", 10, "how many random histories each property test plays")

// history makes random things happen in a world.
type history struct {
	*world
	random *rand.Rand
	names  int
	// fixedLimits keeps to what cannot overdraw a quota or a node behind the core's back.
	fixedLimits bool
	// eventful histories have placeholders and, if preempts, victims: one change then sets off others.
	eventful, preempts bool
	// reservation is those settings, if the history has reservations.
	reservation string
	// ledger is the settings of budgets and of fair sharing, in a history that has those.
	ledger string
	told   []string
}

func forEachHistory(t *testing.T, eventful bool, check func(h *history)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			h := &history{world: newWorld(t), random: rand.New(rand.NewPCG(uint64(seed), 1)), fixedLimits: seed%2 == 0, eventful: eventful, preempts: eventful && seed%4 < 3}
			defer func() {
				if t.Failed() {
					t.Log("\n" + strings.Join(h.told, "\n"))
				}
			}()
			h.tell("queues", h.anyQueues())
			h.tell("settings", "{signal: {grantTimeout: 99h}, reservation: {after: 99h}}")
			if seed%3 == 1 {
				h.ledger = "fairShare: {halfLife: 1h}"
			}
			h.run()
			if h.fixedLimits {
				h.beforeBind = h.requireRoomAndQuota
			}
			check(h)
		})
	}
}

// rule takes it that time passes in eventful histories alone.
func (h *history) rule() *rule {
	if h.eventful {
		return newRule(h.world).withoutLostPods()
	}
	return newRule(h.world)
}

func (h *history) requireRoomAndQuota(pod *cluster.Pod) {
	rule := h.rule()
	require.True(h.t, pod.Placeholder || rule.fitsQuota(pod, *pod.ChargedTo, nobody), "binding %s exceeds a quota", pod.Name)
	if node, exists := h.api.objects[subject{state.KindNode, pod.Node}].(*cluster.Node); exists {
		require.True(h.t, rule.hasRoom(pod, node, nobody), "binding %s overfills %s", pod.Name, pod.Node)
	}
}

func (h *history) tell(verb, rest string) {
	h.told = append(h.told, "> "+verb+" "+rest)
	h.do(verb, rest)
}

func pick[T any](h *history, choices ...T) T { return choices[h.random.IntN(len(choices))] }

func (h *history) anyQueues() string {
	return fmt.Sprintf(`[{name: p, resources: {max: {vcore: %d, memory: 24Gi}}, queues: [{name: x, resources: {max: {vcore: %d}}}, {name: y}],
 limits: [{users: ["*"], maxresources: {vcore: %d}}, {groups: [lab], maxresources: {memory: 8Gi}}]},
 {name: jobs, maxapplications: %d}, {name: open}] with preemption: {enabled: %t}`,
		pick(h, 10, 14, 20), pick(h, 4, 8, 10), pick(h, 5, 8, 10), pick(h, 1, 2, 3), h.preempts)
}

func (h *history) happen() {
	pods, nodes := h.api.pods(), h.api.nodes()
	h.names++
	switch roll := h.random.IntN(100); {
	case h.ledger != "" && roll%8 == 0:
		h.changeLedger()
	case roll < 45:
		options := fmt.Sprintf("cpu=%d memory=%dGi priority=%d user=%s", 1+h.random.IntN(6), 1+h.random.IntN(6), pick(h, 0, 0, 0, 5, 9), pick(h, "ada", "bo", "cy"))
		queue := pick(h, "p.x", "p.x", "p.y", "p.y", "p.y", "jobs", "open", "missing")
		options += pick(h, "", "", " group=lab") + " queue=" + queue
		if queue == "jobs" {
			options += pick(h, "", " app=etl", " app=train")
		}
		if h.eventful && queue != "missing" && h.random.IntN(4) == 0 {
			options += " placeholder=warm"
		}
		if !h.fixedLimits && len(nodes) > 0 && h.random.IntN(8) == 0 {
			options += " on=" + pick(h, nodes...).Name
		}
		h.tell("pod", fmt.Sprintf("p%d %s %s", h.names, options, pick(h, "", "", "{constraints: {nodeSelector: {pool: a}}}", "{constraints: {nodeSelector: {pool: b}}}")))
	case roll < 75 && len(pods) > 0:
		h.tell("end", pick(h, pods...).Name)
	case roll < 82:
		h.tell("node", fmt.Sprintf("n%d cpu=%d memory=8Gi pods=3 pool=%s", h.names, pick(h, 2, 3, 6), pick(h, "a", "a", "b")))
	case roll < 86 && len(nodes) > 0:
		node := *pick(h, nodes...)
		node.Cordoned = !node.Cordoned
		h.told = append(h.told, fmt.Sprint("# cordoned ", node.Name, node.Cordoned))
		h.api.set(state.KindNode, node.Name, &node)
	case roll < 89 && len(nodes) > 0:
		h.tell("remove", pick(h, nodes...).Name)
	case roll < 92 && len(pods) > 0 && !h.fixedLimits:
		h.tell("edit", pick(h, pods...).Name+" queue="+pick(h, "p.x", "p.y", "open"))
	case roll < 96 && !h.fixedLimits:
		h.tell("queues", h.anyQueues())
	default:
		signal := pick(h, "", "", "enabled: false", "disabledQueues: [root.p.y]")
		pools := pick(h, "[]", "[{name: a, nodeSelector: {pool: a}, allocatable: {cpu: 4, memory: 8Gi, pods: 3}}]")
		h.tell("settings", fmt.Sprintf("{signal: {grantTimeout: 99h, poolsComplete: %t, %s}, pools: %s, reservation: {%s}, %s}",
			pools != "[]" && pick(h, true, false), signal, pools, cmp.Or(h.reservation, "after: 99h"), h.ledger))
	}
}

// changeLedger changes the budgets, what they have spent, or what was used lately.
func (h *history) changeLedger() {
	settings := string(h.api.config().Settings)
	switch roll := h.random.IntN(8); {
	case roll == 0 || !strings.Contains(settings, "budgets"):
		rest, _, _ := strings.Cut(strings.TrimSuffix(settings, "}"), ", fairShare")
		h.ledger = fmt.Sprintf(`fairShare: {halfLife: 1h}, budgets: [{name: each, queue: root.p, per: user, period: day, hours: {cpu: %d}},
 {name: all, queue: root.%s, period: week, hours: {memory: %dGi}}]`, pick(h, 2, 2, 4), pick(h, "p.y", "jobs"), pick(h, 0, 1, 1, 1))
		h.tell("settings", rest+", "+h.ledger+"}")
	case roll < 4:
		h.tell("spent", fmt.Sprint("each ", pick(h, 1, 2, 4), pick(h, " ada", " bo", " ada cy")))
	case roll < 6:
		h.tell("spent", fmt.Sprint("all ", pick(h, 1<<29, 1<<30)))
	default:
		h.tell("used", fmt.Sprintf("p.x ada cpu=%d, p.y bo cpu=%d, open cy cpu=1", h.random.IntN(4), h.random.IntN(4)))
	}
}

func (h *history) marked() map[string]bool {
	marked := map[string]bool{}
	for _, pod := range h.api.pods() {
		marked[pod.UID] = pod.Marked()
	}
	return marked
}

func (h *history) requireRule() { h.requireReasons(h.rule()) }

func (h *history) requireReasons(rule *rule) {
	shown := map[string]schemas.Reason{}
	for _, pod := range h.api.pods() {
		if pod.IsAsk() {
			shown[pod.Name] = schemas.Reason(pod.Condition.Reason)
		}
	}
	require.Equal(h.t, rule.reasons(), shown, "the reasons do not follow the rule")
}

// With the services settled before each change, the rule holds after each, and each pod is written at most once.
func TestEachChangeFollowsTheRule(t *testing.T) {
	forEachHistory(t, false, func(h *history) {
		hasRoom := h.beforeBind
		h.beforeBind = func(pod *cluster.Pod) {
			hasRoom(pod)
			require.True(h.t, h.ledger == "" || h.rule().hasBudget(pod, *pod.ChargedTo), "%s was bound though its budget is spent", pod.Name)
		}
		for range 100 {
			before := h.marked()
			h.log = nil
			h.happen()
			h.run()
			h.told = append(h.told, h.log...)
			h.requireRule()
			newRule(h.world).requireTurns(before)
			written := map[string]bool{}
			for _, entry := range h.log {
				name, _, _ := strings.Cut(entry, " ")
				require.False(h.t, written[name], "%s was written twice for one change", name)
				written[name] = true
			}
		}
	})
}

// With records delayed, compacted and repeated, writes failing and services dying, the outcome
// must still be one that the rule would leave alone.
func TestAnyHistorySettlesOnTheRule(t *testing.T) {
	forEachHistory(t, true, func(h *history) {
		for range 4 {
			for range 250 {
				h.stumble()
			}
			h.settle()
			h.requireRule()
			h.requireOnlyLiveRecords()
		}
		h.log = nil
		h.wipe()
		h.wait(time.Minute)
		require.Empty(h.t, h.log, "losing the stream rewrote pods")
	})
}

// Reservations that begin, move and lapse amid faults must leave nothing behind: once they have ended, the rule holds.
func TestReservationsLeaveNothingBehind(t *testing.T) {
	forEachHistory(t, true, func(h *history) {
		h.reservation = "after: 1s, timeout: 20s"
		h.tell("settings", "{signal: {grantTimeout: 99h}, reservation: {"+h.reservation+"}}")
		for range 1000 {
			h.stumble()
		}
		h.tell("settings", "{signal: {grantTimeout: 99h}, reservation: {after: 99h}}")
		h.settle()
		for _, pod := range h.api.pods() {
			if strings.Contains(pod.Condition.Message, "reserve") {
				h.tell("end", pod.Name)
			}
		}
		h.settle()
		h.requireRule()
		h.requireOnlyLiveRecords()
		for _, pod := range h.api.pods() {
			require.NotContains(h.t, pod.Condition.Message, "reserv", pod.Name)
		}
	})
}

// settle outwaits every backoff, with the kubelets ending whoever is preempted.
func (h *history) settle() {
	for range 14 {
		h.wait(30 * time.Second)
		h.endLeavingPods()
	}
}

func (h *history) stumble() {
	switch roll := h.random.IntN(200); {
	case roll < 35:
		h.happen()
	case roll < 65:
		h.watch(1 + h.random.IntN(4))
	case roll < 150:
		h.readers[pick(h, services...)].read(h.stream, 1+h.random.IntN(12))
	case roll < 185 && len(h.writes) > 0:
		h.finish(h.random.IntN(len(h.writes)), pick(h, noFault, noFault, noFault, noFault, dropped, replyLost, throttled, refused))
	case roll < 190:
		// A repeat carries the current value, as every record does.
		if record := pick(h, h.stream.records...); h.stream.holds(record) {
			h.stream.publish(record)
		}
	case roll < 196:
		h.now = h.now.Add(time.Duration(h.random.IntN(2000)) * time.Millisecond)
	case roll == 196:
		h.tell("backup", "")
		fallthrough
	case roll < 199:
		h.tell("restart", string(pick(h, services...)))
	default:
		h.tell("wipe", "")
	}
}

// requireOnlyLiveRecords checks that nothing is left on the stream, and so in Redis, for a pod that is no ask.
func (h *history) requireOnlyLiveRecords() {
	for _, record := range h.stream.records {
		switch record.Value.(type) {
		case *state.Attempt, *state.Grant, *state.Signal:
			pod := h.api.pod(record.Key)
			require.True(h.t, !h.stream.holds(record) || pod != nil && pod.IsAsk(), "the %s of %s was left behind", record.Kind, record.Key)
		}
	}
}

// A consumer that drops repeats by id must end up believing exactly the marks that stand.
func TestEventsTellWhichMarksStand(t *testing.T) {
	forEachHistory(t, true, func(h *history) {
		for range 600 {
			stream := h.stream
			h.stumble()
			if h.stream != stream {
				// What ended while the stream was away is lost with it.
				h.events = nil
			}
		}
		h.settle()
		h.requireEventsTellTheMarks()
	})
}

func (h *history) requireEventsTellTheMarks() {
	standing, seen := map[string]int{}, map[string]bool{}
	for _, event := range h.events {
		if seen[event.ID] {
			continue
		}
		seen[event.ID] = true
		switch data := event.Data.(type) {
		case schemas.ScaleUpRequested:
			require.NotContains(h.t, standing, data.Pod.UID, "marked twice in a row")
			standing[data.Pod.UID] = data.Mark
		case schemas.ScaleUpRetracted:
			delete(standing, data.Pod.UID)
		case schemas.ScaleUpFulfilled:
			delete(standing, data.Pod.UID)
		}
	}
	want := map[string]int{}
	for _, pod := range h.api.pods() {
		if pod.Marked() {
			want[pod.UID] = pod.Marks
		}
	}
	require.Equal(h.t, want, standing, "the events do not tell which marks stand")
	h.checkWaits()
}

// checkWaits requires that ask.waiting has told every pod's reason, and that no id stands for two.
func (h *history) checkWaits() {
	byID, last := map[string]schemas.Reason{}, map[string]schemas.Reason{}
	for _, event := range h.events {
		if waiting, is := event.Data.(schemas.AskWaiting); is && byID[event.ID] == "" {
			byID[event.ID], last[waiting.Pod.UID] = waiting.Reason, waiting.Reason
		} else if is {
			require.Equal(h.t, byID[event.ID], waiting.Reason, event.ID)
		}
	}
	for _, pod := range h.api.pods() {
		if pod.IsAsk() && pod.Condition.Reason != "" {
			require.EqualValues(h.t, pod.Condition.Reason, last[pod.UID], pod.Name)
		}
	}
}

// Few sizes, so that asks share groups, and pods that outlast reservations. The services must settle after
// each change, and every ask must run once the pods in its way end.
func TestReservationsOfLikeAsksSettle(t *testing.T) {
	forEachHistory(t, true, func(h *history) {
		h.tell("queues", fmt.Sprintf(`[{name: p, resources: {max: {vcore: %d}}, queues: [{name: a, resources: {guaranteed: {vcore: 2}}},
 {name: b, properties: {application.sort.policy: %s}, limits: [{users: ["*"], maxresources: {vcore: 8}}]}]}]`, pick(h, 9, 12, 99), pick(h, "fifo", "fair")))
		h.tell("settings", fmt.Sprintf("{signal: {enabled: %t, grantTimeout: 3m}, reservation: {after: 1m, timeout: 2m}}", pick(h, true, false)))
		for i := range 3 {
			h.tell("node", fmt.Sprintf("n%d cpu=4", i))
		}
		running := func() []*cluster.Pod {
			return slices.DeleteFunc(h.api.pods(), func(pod *cluster.Pod) bool { return pod.Node == "" })
		}
		for i := range 80 {
			if pods := running(); len(pods) > 0 && (len(h.api.pods()) > 16 || h.random.IntN(3) == 0) {
				h.tell("end", pick(h, pods...).Name)
			} else {
				h.tell("pod", fmt.Sprintf("p%d cpu=%d priority=%d queue=p.%s user=%s%s", i, pick(h, 1, 1, 1, 2, 4, 4), pick(h, 0, 0, 0, 0, 5),
					pick(h, "a", "b", "b", "b"), pick(h, "ada", "ada", "bo"), pick(h, "", "", "", " app=etl")))
			}
			h.tell("wait", pick(h, "1s", "50s", "3m"))
			h.endLeavingPods()
		}
		for pods := running(); len(pods) > 0; pods = running() {
			h.tell("end", pods[0].Name)
			h.run()
			h.endLeavingPods()
		}
		require.Empty(h.t, h.api.pods())
	})
}
