package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

const (
	tick = 100 * time.Millisecond
	// Jobs share four nodes. Their two queues add up to more, so both room and quota run short.
	sharedNodes, nodeCores = 4, 8
	liveJobs               = 30
	// The roomy node has space for all that is sent to it, so nothing there is ever preempted with cause.
	roomy, roomyCores, liveGuests = "roomy", 64, 6
	urgent                        = "urgent"
	warmSeats                     = 2
	idleTimeout                   = 5 * time.Second

	// roleLabel tells the observer what may happen to a pod, and endedAnnotation that its owner ended it.
	roleLabel, endedAnnotation = "role", "ended-by-owner"
	// A standing pod fits no node and shares its queue with no other kind, so its verdict never changes.
	job, guest, standing, working, idle = "job", "guest", "standing", "working", "idle"
)

var (
	queueCores = map[string]int{"root.a": 20, "root.b": 20, "root.still": 25}
	userCores  = map[string]int{"root.b": 10}
)

// load keeps creating and ending pods. While it is held, the cluster stays as it is.
type load struct {
	c      *labtest.Case
	hub    *lab.Hub
	random *rand.Rand
	held   sync.Mutex
	made   int
	// noGangs is guarded by held.
	noGangs bool
}

// furnish creates what is there from the start.
func furnish(t *testing.T, c *labtest.Case, seed uint64) *load {
	hub, err := c.StartHub()
	require.NoError(t, err)
	l := &load{c: c, hub: hub, random: rand.New(rand.NewPCG(seed, 1))}
	c.Create(
		l.config(false),
		lab.Raw(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: urgent}, Value: 100}),
		lab.Node(roomy).CPU(roomyCores).Label(roomy, "yes").Taint(roomy),
	)
	for i := range sharedNodes {
		c.Create(lab.Node(fmt.Sprint("shared-", i)).CPU(nodeCores))
	}
	for i := range gangNodes {
		c.Create(lab.Node(fmt.Sprint("gangs-", i)).CPU(nodeCores).Label(member, "yes").Taint(member))
	}
	// This gang loses no member, so nothing may stop it.
	c.Create(onRoomy(inGang(lab.Pod("whole"), "whole"), working).Copies(gangSize)...)
	c.Create(lab.Pod(standing).Label(roleLabel, standing).CPU(10).Queue("root.still").Copies(4)...)
	for _, user := range []string{"typing", "computing"} {
		require.NoError(t, hub.Spawn(t.Context(), onRoomy(lab.Server(user), working)))
	}
	hub.Set(lab.Computing, "computing")
	return l
}

// config leaves out, for the last release, the keys that it would refuse.
func (l *load) config(forLastRelease bool) *lab.ConfigBuilder {
	// Either timer would change what a standing pod says in a long run.
	settings := l.hub.Settings(fmt.Sprintf("timeout: %s, every: 1s", idleTimeout)) + "signal: {grantTimeout: 24h}\n" +
		fmt.Sprintf("buffers: [{name: warm, queue: root.open, requests: {cpu: 1}, replicas: %d}]\n", warmSeats)
	if !forLastRelease {
		settings += fmt.Sprintf("reservation: {after: 24h}\ngangs: {timeout: %s}\n", gangTimeout)
	}
	return lab.Config(
		lab.Queue("a").MaxCPU(queueCores["root.a"]), lab.Queue("b").MaxCPU(queueCores["root.b"]).MaxCPUPerUser(userCores["root.b"]),
		lab.Queue("still").MaxCPU(queueCores["root.still"]), lab.Queue("open"),
	).Settings(settings)
}

func onRoomy(pod *lab.PodBuilder, role string) *lab.PodBuilder {
	return pod.Label(roleLabel, role).Queue("root.open").Select(roomy, "yes").Tolerate(roomy)
}

// start takes a step at each interval until the test ends. A step that fails, as during an outage, is dropped.
func (l *load) start(t *testing.T, interval time.Duration) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ticks := time.Tick(interval); t.Context().Err() == nil; <-ticks {
			if l.held.TryLock() {
				l.step(t.Context())
				l.held.Unlock()
			}
		}
	})
}

func (l *load) step(ctx context.Context) {
	byRole := map[string][]*corev1.Pod{}
	for _, pod := range l.c.Pods() {
		byRole[pod.Labels[roleLabel]] = append(byRole[pod.Labels[roleLabel]], pod)
	}
	switch roll := l.random.IntN(20); {
	case roll == 0 && len(byRole[idle]) < liveGuests:
		l.made++
		user := fmt.Sprint(idle, l.made)
		_ = l.hub.Spawn(ctx, onRoomy(lab.Server(user), idle)) // Its pod may exist even so.
		l.hub.Set(lab.Away, user)
	case roll < 4:
		l.replace(ctx, byRole[guest], liveGuests, onRoomy(l.newPod(guest), guest))
	case roll < 7 && !l.noGangs:
		l.changeGangs(ctx, byRole[member])
	default:
		pod := l.newPod(job).CPU([]int{1, 1, 2, 2, 3, 4, nodeCores + 1}[l.random.IntN(7)])
		l.replace(ctx, byRole[job], liveJobs, pod.Queue([]string{"root.a", "root.b"}[l.random.IntN(2)]).User(fmt.Sprint("u", l.random.IntN(3))))
	}
}

func (l *load) newPod(role string) *lab.PodBuilder {
	l.made++
	pod := lab.Pod(fmt.Sprint(role, "-", l.made)).Label(roleLabel, role).StopAfter(time.Duration(l.random.IntN(300)) * time.Millisecond)
	if l.random.IntN(4) == 0 {
		pod.Spec.PriorityClassName = urgent
	}
	return pod
}

// replace adds a pod, or ends one, the more likely the closer they are to their most.
func (l *load) replace(ctx context.Context, live []*corev1.Pod, most int, next *lab.PodBuilder) {
	if len(live) < most/2+l.random.IntN(most/2+1) {
		_ = l.c.Cluster.Create(ctx, next)
		return
	}
	slices.SortFunc(live, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	l.end(ctx, live[l.random.IntN(len(live))], l.random.IntN(2) == 0)
}

// end deletes a pod as its owner. One that runs may succeed first.
func (l *load) end(ctx context.Context, live *corev1.Pod, succeeds bool) {
	pod := &lab.PodBuilder{Pod: *live}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"yes"}}}`, endedAnnotation)
	if _, err := l.c.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return
	}
	if pod.Status.Phase == corev1.PodRunning && succeeds {
		_ = l.c.Cluster.Finish(ctx, pod)
	}
	_ = l.c.Cluster.Delete(ctx, pod)
}

// pause waits, and reports whether the context is still alive.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
