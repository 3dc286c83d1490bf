package warming

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func labBuffer(keys string) string {
	return "buffers: [{name: lab, pool: lab, requests: {cpu: 1}, " + keys + "}]"
}

const morningClass = `schedule: [{cron: "0 10 * * *", for: 90m, seats: 90}]`

func TestAClassFindsItsSeatsWarmAndBuysNoSecondSet(t *testing.T) {
	w := newWorld(t, labBuffer("images: [example.com/lab:7], "+morningClass))
	w.until(at("09:46"))
	assert.Empty(t, w.seats())
	assert.Equal(t, at("09:47"), w.status("lab").Next.WarmFrom, "a slow boot and a pull ahead of the class")
	w.until(at("09:47"))
	require.Len(t, w.seats(), 90)
	for i := range 3 {
		w.node(fmt.Sprint("n", i))
		w.fill(fmt.Sprint("n", i), 30)
	}
	w.until(at("10:00"))
	assert.Equal(t, 90, w.status("lab").Warm)

	for i := range 80 {
		w.arrive(fmt.Sprint("student-", i), fmt.Sprint("n", i/30))
	}
	w.remove("student-0")
	w.remove("student-1")
	w.user("student-1", "n0")
	w.settle()
	assert.Len(t, w.seats(), 10, "neither leaving nor coming back moves the count")
	assert.Equal(t, 90, w.creates)
	assert.Equal(t, "window, 80 of 90 taken", w.status("lab").Why)

	w.until(at("11:30"))
	assert.Empty(t, w.seats())
	assert.Equal(t, [2]int{0, 90}, [2]int{w.resized[0].From, w.resized[0].To})
	assert.Equal(t, [2]int{10, 0}, [2]int{w.resized[len(w.resized)-1].From, w.resized[len(w.resized)-1].To})
}

func TestARestartInsideAWindowResumesIt(t *testing.T) {
	w := newWorld(t, labBuffer(morningClass))
	w.node("n")
	w.user("earlier", "n")
	w.until(at("10:05"))
	w.fill("n", 90)
	for i := range 5 {
		w.arrive(fmt.Sprint("student-", i), "n")
	}
	seats, events := w.seats(), len(w.resized)
	w.restart(true)
	w.settle()
	assert.Equal(t, seats, w.seats(), "the pods alone tell how many have come")

	w.remove("student-0")
	w.settle()
	w.restart(false)
	w.settle()
	assert.Equal(t, seats, w.seats(), "the status remembers who left")
	assert.Len(t, w.resized, events)
	w.arrive("late", "n")
	assert.Equal(t, 84, w.status("lab").Wanted)
}

func TestOnlyPodsOfTheBuffersKindCountDown(t *testing.T) {
	w := newWorld(t, labBuffer("queue: root.class, "+morningClass))
	w.node("n")
	w.node("elsewhere", func(n *cluster.Node) { n.Labels = nil })
	w.until(at("10:00"))
	in := func(queue string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.Labels = map[string]string{cluster.QueueKey: queue} }
	}
	w.user("other-queue", "n", in("root.classic"))
	w.user("other-pool", "elsewhere", in("root.class"))
	w.user("intolerant", "", in("root.class"), func(p *corev1.Pod) { p.Spec.Tolerations = nil })
	w.user("tiny", "n", in("root.class"), func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = nil })
	w.user("hub-placeholder", "n", in("root.class"), func(p *corev1.Pod) { p.Labels["component"] = "user-placeholder" })
	w.settle()
	assert.Len(t, w.seats(), 90)

	w.user("child-queue", "n", in("root.class.a"))
	w.user("by-rule", "")
	w.publish(state.KindAttempt, string(w.pods["by-rule"].UID), &state.Attempt{Account: cluster.Account{Queue: "root.class"}})
	w.settle()
	assert.Len(t, w.seats(), 88)
	w.remove("by-rule")
	w.settle()
	assert.Len(t, w.seats(), 89, "a pod that never sat down gives its seat back")
}

func TestAQuickerBootDoesNotSendSeatsAway(t *testing.T) {
	w := newWorld(t, labBuffer(morningClass))
	w.until(at("09:55"))
	w.pools = []Pool{w.pools[0]}
	w.pools[0].SlowBoot = time.Minute
	w.settle()
	assert.Len(t, w.seats(), 90)
}

func TestSpareNodesFollowTheMachineType(t *testing.T) {
	w := newWorld(t, labBuffer("nodes: 3"))
	w.settle()
	assert.Len(t, w.seats(), 90)
	w.pools = []Pool{w.pools[0]}
	w.pools[0].Room = cores(70)
	w.settle()
	assert.Len(t, w.seats(), 210)
	assert.Equal(t, 210, w.creates)
	assert.Zero(t, w.status("lab").Warm)
}

func TestShrinkingTakesPendingSeatsAndThenWholeNodes(t *testing.T) {
	w := newWorld(t, labBuffer("replicas: 11"))
	w.settle()
	for node, seats := range map[string]int{"busy": 1, "few": 3, "many": 5} {
		w.node(node)
		w.fill(node, seats)
	}
	w.user("resident", "busy")
	w.configure(labBuffer("replicas: 6"))
	w.settle()
	assert.Len(t, w.seats(), 6)
	assert.Len(t, w.seats("busy", "many"), 6)
}

func TestOutdatedSeatsGoBeforeTheirSuccessorsCome(t *testing.T) {
	w := newWorld(t, labBuffer("replicas: 20"))
	w.settle()
	old := w.seats()
	w.publish(state.KindPriorityClass, cluster.PlaceholderPriorityClass, &cluster.PriorityClass{Name: cluster.PlaceholderPriorityClass, Value: -10})
	for w.step() {
		assert.LessOrEqual(t, len(w.seats()), 20)
	}
	require.Len(t, w.seats(), 20)
	for _, name := range w.seats() {
		assert.NotContains(t, old, name)
		assert.Equal(t, cluster.PlaceholderPriorityClass, w.pods[name].Spec.PriorityClassName)
	}

	w.configure("")
	w.until(at("07:01"))
	assert.Empty(t, w.seats())
	assert.Empty(t, w.warmer.buffers)
	assert.Equal(t, "it was removed", w.resized[len(w.resized)-1].Why)
}

func TestAPlaceholderTakesItsPoolAndLeavesTheUserToOpenShift(t *testing.T) {
	w := newWorld(t, labBuffer("replicas: 1, queue: root.class, images: [example.com/lab:7]")+"\nplaceholders: {image: example.com/pause}")
	w.publish(state.KindNamespace, home, trim.Namespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: home, Annotations: map[string]string{"openshift.io/sa.scc.uid-range": "1000700000/10000"},
	}}))
	w.settle()
	pod := w.pods[w.seats()[0]]
	assert.Nil(t, pod.Spec.SecurityContext.RunAsUser)
	assert.Equal(t, w.pools[0].Selector, pod.Spec.NodeSelector)
	assert.True(t, tolerates(pod.Spec.Tolerations, w.pools[0].Taints))
	assert.Equal(t, []string{"example.com/pause", "example.com/lab:7"}, []string{pod.Spec.Containers[0].Image, pod.Spec.Containers[1].Image})
	assert.Equal(t, "root.class", trim.Pod(pod).Wanted.Queue)
}

func TestImagesArePulledByInitContainersThatRunNothingOfTheirs(t *testing.T) {
	w := newWorld(t, labBuffer("replicas: 1, images: [first, second]"))
	w.warmer.SetInitImage("tidemark:1")
	w.settle()
	spec := w.pods[w.seats()[0]].Spec
	assert.Len(t, spec.Containers, 1, "a container that ends keeps the pod from being Ready")
	var runs []string
	for _, step := range spec.InitContainers {
		runs = append(runs, fmt.Sprint(step.Image, step.Command))
	}
	assert.Equal(t, []string{"tidemark:1[tidemark-true /.tidemark/true]", "first[/.tidemark/true]", "second[/.tidemark/true]"}, runs)
}

func TestOnlyAnotherRepositoryOfTheInitImageReplacesSeats(t *testing.T) {
	w := newWorld(t, labBuffer("replicas: 1, images: [lab]"))
	seatsWith := func(image string) []string {
		w.warmer.SetInitImage(image)
		w.settle()
		return w.seats()
	}
	first := seatsWith("example.com:5000/tidemark")
	require.Len(t, first, 1)
	assert.Equal(t, first, seatsWith("example.com:5000/tidemark:2"))
	assert.Equal(t, first, seatsWith("example.com:5000/tidemark:3@sha256:0123"))
	assert.NotEqual(t, first, seatsWith("example.com:5000/other"))
}

func TestTheInitImageLeavesSeatsWithoutImagesAlone(t *testing.T) {
	w := newWorld(t, labBuffer("replicas: 1"))
	w.settle()
	before := w.seats()
	w.warmer.SetInitImage("tidemark:2")
	w.settle()
	assert.Equal(t, before, w.seats())
}

func TestNewPullSecretsReplaceThePlaceholders(t *testing.T) {
	w := newWorld(t, labBuffer("replicas: 1"))
	w.settle()
	w.warmer.SetPullSecrets([]string{"registry"})
	w.settle()
	require.Len(t, w.seats(), 1)
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "registry"}}, w.pods[w.seats()[0]].Spec.ImagePullSecrets)
}

func TestAnUnknownPoolKeepsWhatItHasAndMakesNothing(t *testing.T) {
	w := newWorld(t, labBuffer("replicas: 2"))
	w.settle()
	w.pools = nil
	w.remove(w.seats()[0])
	w.settle()
	assert.Len(t, w.seats(), 1)
	assert.Contains(t, w.status("lab").Problem, `pool "lab" is neither`)
}

func TestASeatIsWarmOnlyOnAReadyNodeWithItsImages(t *testing.T) {
	w := newWorld(t, labBuffer("replicas: 5"))
	w.settle()
	w.node("good")
	w.node("down", func(n *cluster.Node) { n.NotReady = true })
	w.node("cordoned", func(n *cluster.Node) { n.Cordoned = true })
	w.fill("good", 2)
	w.fill("down", 1)
	pulling, marked := w.pods[w.seats("good")[0]], w.pods[w.seats("")[0]]
	pulling.Status = corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
		Image: "example.com/typo", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}},
	}}}
	marked.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.NewTime(w.now),
	}}
	w.put(pulling)
	w.put(marked)
	w.bind(w.seats("")[1], "cordoned")
	w.settle()
	status := w.status("lab")
	assert.Equal(t, []int{3, 1, 2, 1}, []int{status.Bound, status.Warm, status.Pending, status.Marked})
	assert.Equal(t, at("07:06"), status.Due)
	assert.Equal(t, "cannot pull image example.com/typo", status.Problem)
	assert.Empty(t, w.seats("cordoned"))
}

func TestRefusalsBackOffAndSayWhy(t *testing.T) {
	w := newWorld(t, labBuffer("replicas: 50"))
	tries := 0
	w.answer = func(*Write) (state.Result, bool) { tries++; return state.Refused, false }
	w.until(at("07:10"))
	assert.Less(t, tries, 30)
	assert.Equal(t, "the webhook says no", w.status("lab").Problem)
	w.answer = nil
	w.until(at("07:11"))
	assert.Len(t, w.seats(), 50)
	assert.Empty(t, w.status("lab").Problem)
}

func TestARequestEndsWhenItsSeatsAreTakenOrItsTimeIsUp(t *testing.T) {
	w := newWorld(t, "")
	web := func(p *corev1.Pod) { p.Labels = map[string]string{"app": "web"} }
	w.node("n")
	w.user("old", "n", web)
	like := &cluster.Workload{
		Name: "deployment/web", Namespace: "hub", Existing: []string{string(w.pods["old"].UID)},
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
	}
	w.request("web", cluster.WarmSpec{Seats: 2, Requests: cores(1), Expires: at("08:00"), Like: like})
	w.request("idle", cluster.WarmSpec{Seats: 1, Requests: cores(8), Expires: at("07:30")})
	w.user("stranger", "n")
	w.user("new-1", "n", web)
	w.until(at("07:29"))
	w.restart(true)
	w.settle()
	assert.Len(t, w.seats(), 2)
	assert.Equal(t, "requested for deployment/web, 1 of 2 taken", w.status("warm.web").Why)

	w.user("new-2", "n", web)
	w.until(at("07:31"))
	assert.Empty(t, w.seats())
	assert.Empty(t, w.warmer.buffers, "both ConfigMaps were deleted")
}

// Whatever the watcher's lag, the replies that are lost and the restarts, a buffer never holds more
// than the most that it wanted, and ends with exactly what it wants.
func TestSeatsAreNeverDoubled(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		wanted := 1 + random.IntN(20)
		most := wanted
		w := newWorld(t, labBuffer(fmt.Sprint("replicas: ", wanted)))
		w.node("n")
		w.settle()
		w.answer = func(*Write) (state.Result, bool) {
			result := state.Result(max(0, random.IntN(10)-6))
			return result, result == state.Done || result == state.Unknown && random.IntN(2) == 0
		}
		for range 120 {
			switch seats := w.seats(); random.IntN(8) {
			case 0:
				w.restart(random.IntN(2) == 0)
			case 1:
				w.lagging = !w.lagging
			case 2:
				wanted = random.IntN(20)
				most = max(most, wanted)
				w.configure(labBuffer(fmt.Sprint("replicas: ", wanted)))
			case 3:
				w.fill("n", len(w.seats(""))/2)
			case 4:
				if len(seats) > 0 {
					w.remove(seats[random.IntN(len(seats))])
				}
			default:
				w.now = w.now.Add(time.Duration(random.IntN(4000)) * time.Millisecond)
			}
			w.step()
			require.LessOrEqual(t, len(w.seats()), most, "seed %d", seed)
		}
		w.answer, w.lagging = nil, false
		w.until(w.now.Add(2 * time.Minute))
		require.Len(t, w.seats(), wanted, "seed %d", seed)
		require.Equal(t, wanted, w.status("lab").Bound+w.status("lab").Pending, "seed %d", seed)
	}
}
