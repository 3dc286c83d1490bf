package pressure

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func fullQueue(t *testing.T) *rig {
	r := newRig(t, limits(100, 100, 6, 100), "")
	r.node("n", 64)
	r.server("ada", "n", 2, 20)
	r.server("bo", "n", 2, 40)
	r.server("cy", "n", 2, 30)
	r.server("elsewhere", "n", 8, 90, in("root.lab.b"))
	return r
}

func TestAFullQueueStopsItsLongestIdleServer(t *testing.T) {
	r := fullQueue(t)
	r.expectNothing()
	r.ask("seat", 2, "", state.Denied, placeholder)
	r.expectNothing()
	r.ask("dee", 2, "", state.Denied)
	require.Equal(t, []Relief{{[]string{"bo"}, CauseQuota, "pod hub/dee is waiting, as the quota of queue root.lab.a is full"}}, r.choose())
	r.ask("eve", 2, "", state.Denied)
	r.expect(CauseQuota, []string{"bo"}, []string{"cy"})
}

func TestNothingIsStoppedForAHeldQueue(t *testing.T) {
	r := fullQueue(t)
	r.ask("dee", 2, "", state.Denied)
	r.expect(CauseQuota, []string{"bo"})
	// The core has not answered the hold yet, and the accountant has.
	held := strings.Replace(limits(100, 100, 6, 100), "{name: a,", "{name: a, properties: {tidemark.dev/hold: why},", 1)
	r.put(state.KindConfig, state.Only, &state.Config{Version: "v2", Queues: []byte(held)})
	r.put(state.KindGrant, "dee", &state.Grant{Decision: state.Denied, Attempt: 1, Config: "v2"})
	r.expectNothing()
}

func TestNothingIsStoppedForAnAskThatStaysOut(t *testing.T) {
	r := fullQueue(t)
	r.ask("huge", 7, "", state.Denied)
	r.ask("picky", 2, state.AtMaximum, state.Denied, func(p *cluster.Pod) {
		p.Constraints = &cluster.Constraints{NodeSelector: map[string]string{"pool": "gpu"}}
	})
	r.pod("untried", "", 2)
	r.put(state.KindGrant, r.pod("stale", "", 2).UID, &state.Grant{Decision: state.Denied, Attempt: 1, Config: "v0"})
	r.put(state.KindAttempt, "stale", &state.Attempt{ID: 1, Outcome: state.Waiting, Account: cluster.Account{Queue: "root.lab.a"}})
	r.expectNothing()
}

func TestEveryLimitAndTheGrantsAheadCount(t *testing.T) {
	r := newRig(t, limits(10, 3, 100, 100), "")
	r.node("n", 6)
	r.server("own", "n", 2, 10, of("ada"))
	r.server("other", "n", 2, 50, in("root.lab.b"))
	r.pod("working", "n", 2)
	r.ask("ahead", 3, "", state.Granted)
	r.expectNothing()
	r.ask("second", 3, "", state.Denied, of("ada"))
	r.expect(CauseQuota, []string{"own"})
	r.ask("also-ahead", 1, "", state.Granted)
	r.expect(CauseQuota, []string{"other", "own"})
}

func TestOneLargeServerIsStoppedRatherThanTwoSmall(t *testing.T) {
	r := newRig(t, limits(8, 100, 100, 100), "")
	r.node("n", 64)
	r.server("small-1", "n", 2, 60)
	r.server("small-2", "n", 2, 50)
	r.server("large", "n", 4, 20)
	r.ask("new", 4, "", state.Denied)
	r.expect(CauseQuota, []string{"large"})
}

func TestAReliefNeverCountsOnAnother(t *testing.T) {
	r := newRig(t, limits(6, 100, 100, 100), "")
	r.node("n", 64)
	r.server("large", "n", 4, 60)
	r.server("small", "n", 2, 50)
	r.ask("first", 3, "", state.Denied)
	r.ask("second", 3, "", state.Denied)
	r.expect(CauseQuota, []string{"large"})
}

func TestAnApplicationFreesItsSlotWithItsLastPod(t *testing.T) {
	r := newRig(t, `partitions: [{name: default, placementrules: [{name: provided}], queues: [{name: root, submitacl: "*", queues: [
  {name: lab, queues: [{name: a, maxapplications: 1}]}]}]}]`, "")
	r.node("n", 64)
	pair := func(p *cluster.Pod) { p.Wanted.Application = "hub/pair" }
	r.server("one", "n", 1, 60, pair)
	r.pod("two", "n", 1, pair)
	r.ask("new", 1, "", state.Denied)
	r.expectNothing()
	r.server("two", "n", 1, 30, pair)
	r.expect(CauseQuota, []string{"one", "two"})
}

func TestRoomIsMadeOnlyWhereNoNodeWillCome(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		prospect state.Prospect
		stops    bool
	}{
		"the pool can grow":           {fmt.Sprintf(onePool, 2, 9), "", false},
		"a node has joined":           {fixedSize, state.NodeJoined, false},
		"an unknown pool may grow":    {fmt.Sprintf(onePool, 2, 9), state.Doubtful, false},
		"the only known pool is full": {fmt.Sprintf(onePool, 2, 2), state.Doubtful, true},
		"the pool is at its maximum":  {fmt.Sprintf(onePool, 2, 2), state.AtMaximum, true},
		"signalling is off":           {fixedSize, "", true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, roomy, c.settings)
			r.node("n1", 4)
			r.node("n2", 4)
			r.server("too-little", "n1", 2, 90)
			r.pod("working", "n1", 2)
			r.server("ada", "n2", 2, 20)
			r.server("bo", "n2", 1, 30)
			r.server("cy", "n2", 1, 10)
			if r.ask("new", 3, c.prospect, state.Granted); c.stops {
				r.expect(CauseRoom, []string{"bo", "ada"})
			} else {
				r.expectNothing()
			}
		})
	}
}

func TestTheFreedNodeMustReallyFit(t *testing.T) {
	r := newRig(t, roomy, fixedSize)
	port := func(p *cluster.Pod) { p.Constraints = &cluster.Constraints{Ports: []cluster.Port{{Number: 80}}} }
	r.node("tainted", 2, func(n *cluster.Node) { n.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}} })
	r.server("on-tainted", "tainted", 2, 90)
	r.node("clashing", 3)
	r.server("beside-port", "clashing", 2, 80)
	r.pod("port", "clashing", 1, port)
	r.ask("new", 2, "", state.SignalOff, port)
	r.expectNothing()
	r.node("spacious", 16)
	r.server("bystander", "spacious", 1, 70)
	r.server("with-port", "spacious", 1, 10, port)
	r.expect(CauseRoom, []string{"with-port"})
}

func TestAPlaceholdersSeatIsTakenFirst(t *testing.T) {
	r := newRig(t, roomy, fixedSize)
	r.node("n", 4)
	r.server("ada", "n", 2, 90)
	r.pod("seat", "n", 2, placeholder)
	r.ask("new", 2, "", state.SignalOff)
	r.expectNothing()
}

func TestNoSecondRoundUntilTheFirstHasBeenSeen(t *testing.T) {
	r := fullQueue(t)
	r.ask("dee", 2, "", state.Denied)
	r.expect(CauseQuota, []string{"bo"})
	r.Stopping("bo", r.now)
	r.ask("eve", 2, "", state.Denied)
	r.expectNothing()

	r.lags = true
	r.put(state.KindPod, "bo", nil)
	r.expectNothing()
	r.lags = false
	r.put(state.KindAttempt, "dee", &state.Attempt{ID: 2, Outcome: state.Placing, Node: "n", Account: cluster.Account{Queue: "root.lab.a"}})
	r.expect(CauseQuota, []string{"cy"})
}

func TestEachReliefOfARoundCanBeCheckedAgainBeforeItsStop(t *testing.T) {
	r := fullQueue(t)
	r.ask("dee", 2, "", state.Denied)
	r.ask("eve", 2, "", state.Denied)
	r.expect(CauseQuota, []string{"bo"}, []string{"cy"})
	r.Stopping("bo", r.now)
	r.idle = []Candidate{{PodUID: "cy", IdleFor: time.Hour}}
	r.expect(CauseQuota, []string{"cy"})
	r.put(state.KindPod, "eve", nil)
	r.expectNothing()
}

func TestAServerThatIsLeavingAnywayCountsAsGoneForAWhile(t *testing.T) {
	r := fullQueue(t)
	r.ask("dee", 2, "", state.Denied)
	r.Stopping("ada", r.now)
	r.expectNothing()
	r.now = r.now.Add(stopPatience)
	r.expect(CauseQuota, []string{"bo"})

	r.pod("cy", "n", 2, func(p *cluster.Pod) { p.Terminating, p.Deadline = true, r.now.Add(30*time.Second) })
	r.expectNothing()
	r.now = r.now.Add(time.Hour)
	r.expect(CauseQuota, []string{"bo"})
}

func TestANewLimitIsCountedAfresh(t *testing.T) {
	r := fullQueue(t)
	r.ask("dee", 2, state.AtMaximum, state.Denied)
	r.expect(CauseQuota, []string{"bo"})
	r.put(state.KindConfig, state.Only, &state.Config{Version: "v2", Queues: []byte(limits(100, 100, 4, 100))})
	r.expect(CauseQuota, []string{"bo", "cy"})
}

func BenchmarkChoose(b *testing.B) {
	r := newRig(b, limits(1e6, 1e6, 1e6, 1e6), fixedSize)
	for n := range 5000 {
		node := r.node(fmt.Sprint("n", n), 30).Name
		for p := range 30 {
			if name := fmt.Sprint(node, "-", p); p < 2 {
				r.server(name, node, 1, n+p)
			} else {
				r.pod(name, node, 1)
			}
		}
	}
	for a := range 100 {
		r.ask(fmt.Sprint("ask", a), 2, "", state.SignalOff)
	}
	for b.Loop() {
		require.Len(b, r.Choose(r.idle, r.now), 100)
	}
}

func TestThoseWhoAreWarnedAreNotExchangedForFewer(t *testing.T) {
	for cause, queues := range map[string]string{CauseQuota: limits(100, 100, 8, 100), CauseRoom: roomy} {
		r := newRig(t, queues, fixedSize)
		r.node("n", 8)
		r.server("ada", "n", 2, 40)
		r.server("bo", "n", 2, 30)
		r.server("large", "n", 4, 10)
		r.ask("dee", 4, "", state.Denied)
		r.expect(cause, []string{"large"})
		r.idle[0].Warned = true
		r.expect(cause, []string{"large"})
		r.idle[1].Warned = true
		r.expect(cause, []string{"ada", "bo"})
	}
}
