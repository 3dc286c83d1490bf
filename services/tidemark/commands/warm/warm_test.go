package warm

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

const home = "tidemark-system"

// requesterFor describes a request whose name was not typed.
func requesterFor(client *fake.Clientset, seats int, like workloadRef) *requester {
	name := requestName(like, "")
	spec := cluster.WarmSpec{Seats: seats, Requests: resources.List{{Name: resources.CPU, Value: 1000}}, Expires: time.Now().Add(30 * time.Minute)}
	if like.name != "" {
		spec.Like = &cluster.Workload{Name: like.kind + "/" + like.name, Namespace: like.namespace, Selector: &metav1.LabelSelector{}}
	}
	return &requester{
		client: client, home: home, storage: configMaps{client.CoreV1().ConfigMaps(home)}, notes: cli.NewPrinter(io.Discard), like: like,
		request: &warmResult{Name: name, Buffer: cluster.WarmBuffer(name), Spec: spec},
	}
}

// storedSeats is 0 if the request does not exist.
func storedSeats(t *testing.T, w *requester) int {
	stored, err := w.client.CoreV1().ConfigMaps(home).Get(t.Context(), trim.WarmConfigMapName(w.request.Name), metav1.GetOptions{})
	if err != nil {
		return 0
	}
	return trim.WarmRequest(stored).Spec.Seats
}

func TestOnlyItsNameOrItsWorkloadChangesARequest(t *testing.T) {
	web := workloadRef{"deployment", "a-b", "web"}
	for name, likes := range map[string][2]workloadRef{
		"two without a name": {}, "another namespace": {web, {"deployment", "a", "b-web"}}, "another kind": {web, {"statefulset", "a-b", "web"}},
	} {
		client := fake.NewClientset()
		first, second := requesterFor(client, 20, likes[0]), requesterFor(client, 1, likes[1])
		require.NoError(t, first.store(t.Context()))
		assert.ErrorContains(t, second.store(t.Context()), "give yours a name", name)
		assert.ErrorContains(t, second.cancel(t.Context()), "by its name", name)
		assert.Equal(t, 20, storedSeats(t, first), name)

		second.named = true
		require.NoError(t, second.store(t.Context()))
		assert.Equal(t, 1, storedSeats(t, first), name)
	}
	client := fake.NewClientset()
	for _, seats := range []int{1, 2} {
		again := requesterFor(client, seats, web)
		require.NoError(t, again.store(t.Context()))
		assert.Equal(t, seats, storedSeats(t, again))
	}
	assert.NoError(t, requesterFor(client, 1, web).cancel(t.Context()))
}

func TestAWaitEndsSoonIfAnImageCannotBePulled(t *testing.T) {
	for warm, wantLeft := range map[bool]int{false: 0, true: 2} {
		synctest.Test(t, func(t *testing.T) {
			client := fake.NewClientset(&corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: "n"}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
			})
			w := requesterFor(client, 2, workloadRef{})
			require.NoError(t, w.store(t.Context()))
			seat := func(name string, status corev1.PodStatus) {
				require.NoError(t, client.Tracker().Add(&corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: name, Labels: map[string]string{cluster.BufferLabel: w.request.Buffer}},
					Spec:       corev1.PodSpec{SchedulerName: cluster.SchedulerName, NodeName: "n"}, Status: status,
				}))
			}
			seat("stuck", corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
				Image: "example.com/private", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}},
			}}})
			if warm {
				seat("warm", corev1.PodStatus{Phase: corev1.PodRunning})
			}
			began := time.Now()
			assert.ErrorContains(t, w.wait(t.Context(), 0), "cannot pull image example.com/private")
			assert.Equal(t, pullPatience, time.Since(began))
			assert.Equal(t, wantLeft, storedSeats(t, w))
		})
	}
}

func TestAWorkloadWithNoPodsIsBoundedByTheQueueThatTheyWouldGet(t *testing.T) {
	client := fake.NewClientset(&appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "search", Name: "ranker"},
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{}, Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{SchedulerName: cluster.SchedulerName}}},
	})
	rules, err := readQueueRules(t.Context(), client, home)
	require.NoError(t, err)
	spec, err := workloadRef{"deployment", "search", "ranker"}.spec(t.Context(), client, rules, cli.NewPrinter(io.Discard))
	require.NoError(t, err)
	assert.Equal(t, "root.search", spec.Queue)
}
