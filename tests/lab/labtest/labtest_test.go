package labtest_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m, lab.Options{}) }

func awaitPhase(c *labtest.Case, name string, phase corev1.PodPhase) {
	c.Await(name+" is "+string(phase), func() bool {
		return slices.ContainsFunc(c.Pods(), func(pod *corev1.Pod) bool { return pod.Name == name && pod.Status.Phase == phase })
	})
}

func TestKubeletsStartFinishEndAndRefuse(t *testing.T) {
	c := labtest.New(t)
	slow := lab.Pod("slow").CPU(3).On("n").StopAfter(time.Hour)
	c.Create(lab.Node("n").CPU(4), slow, lab.Pod("brief").On("n").RunFor(time.Millisecond))
	awaitPhase(c, "slow", corev1.PodRunning)
	awaitPhase(c, "brief", corev1.PodSucceeded)

	c.Delete(slow)
	heir := lab.Pod("heir").On("n")
	c.Create(lab.Pod("excess").CPU(2).On("n"), heir)
	c.AwaitHistory("excess", lab.Bound, lab.Refused)
	awaitPhase(c, "heir", corev1.PodRunning)
	c.Delete(heir)
	c.AwaitState("heir", lab.Deleted)
	assert.Equal(t, lab.Bound, c.State("slow"))
}

func TestTheCloudBuysForAMarkAndGivesBack(t *testing.T) {
	c := labtest.New(t)
	options := lab.QuickScans()
	options.UnneededTime, options.DelayAfterScaleUp = 0, 0
	cloud := c.StartCloud(options, lab.Node("pool").CPU(8).Pool(5, 0))
	wanting := lab.Pod("wanting").CPU(6)
	c.Create(wanting, lab.Pod("silent").CPU(6))
	mark := `{"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable"}]}}`
	_, err := c.Client.CoreV1().Pods(wanting.Namespace).Patch(t.Context(), wanting.Name, types.MergePatchType, []byte(mark), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
	c.Await("a node has joined", func() bool { return len(c.Nodes()) == 1 && cloud.Settled() })

	c.Delete(wanting)
	c.Await("the node is gone", func() bool { return len(c.Nodes()) == 0 })
	assert.Equal(t, []string{"pool-1"}, cloud.Nodes(lab.Ordered))
}

func TestResetLeavesNothingBehind(t *testing.T) {
	// The second round would fail to create whatever the first left.
	for _, round := range []string{"first", "second"} {
		t.Run(round, func(t *testing.T) {
			c := labtest.New(t)
			stubborn := lab.Pod("stubborn").In("team").On("n").StopAfter(time.Hour)
			stubborn.Finalizers = []string{"lab.tidemark.dev/never"}
			c.Create(lab.Node("n"), stubborn)
			_, err := c.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "other"}}, metav1.CreateOptions{})
			require.NoError(t, err)

			scheduler := kubernetes.NewForConfigOrDie(c.ConfigFor(lab.Scheduler)).CoreV1().ConfigMaps(lab.Namespace)
			note := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "note"}}
			_, err = scheduler.Create(t.Context(), note, metav1.CreateOptions{})
			require.NoError(t, err)
			c.Permit("configmaps", false)
			_, err = scheduler.Update(t.Context(), note, metav1.UpdateOptions{})
			require.Error(t, err)
			c.Await("both writes are audited", func() bool { return len(c.Writes("", "")) >= 2 })
			assert.ElementsMatch(t, []lab.Write{
				{Verb: "create", Resource: "configmaps", Name: "note", Code: 201},
				{Verb: "update", Resource: "configmaps", Name: "note", Code: 403},
			}, c.Writes("", ""))
		})
	}
}
