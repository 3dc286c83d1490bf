package e2e

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

const notebookPool = `
pools: [{name: nb, nodeSelector: {pool: nb}, taints: [{key: nb, effect: NoSchedule}], allocatable: {cpu: 4, memory: 64Gi}}]
`

func notebookNode(name string) *lab.NodeBuilder {
	return lab.Node(name).Label("pool", "nb").Taint("nb")
}

func placeholders(c *labtest.Case) []*corev1.Pod {
	return slices.DeleteFunc(c.Pods(), func(pod *corev1.Pod) bool { return pod.Namespace != lab.Namespace })
}

func awaitSeats(c *labtest.Case, want ...lab.State) {
	c.Await("the placeholders are as wanted", func() bool {
		var states []lab.State
		for _, pod := range placeholders(c) {
			states = append(states, lab.StateOf(pod))
		}
		return slices.Equal(slices.Sorted(slices.Values(states)), slices.Sorted(slices.Values(want)))
	})
}

// command describes a run of the CLI by the cluster's administrator.
func command(t *testing.T, c *labtest.Case, up *lab.Service, args ...string) *exec.Cmd {
	program, err := lab.Binary(t.Context(), "tidemark")
	require.NoError(t, err)
	kubeconfig, err := c.Kubeconfig(lab.Admin)
	require.NoError(t, err)
	run := exec.CommandContext(t.Context(), program, args...)
	run.Env = []string{"KUBECONFIG=" + kubeconfig, "TIDEMARK_SERVER=" + up.URL}
	return run
}

func printed(t *testing.T, run *exec.Cmd) string {
	output, err := run.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

// awaitBuffers waits until `tidemark buffers` prints the words, however they are spaced.
func awaitBuffers(t *testing.T, c *labtest.Case, up *lab.Service, words string) {
	var output string
	defer func() { t.Logf("tidemark buffers:\n%s", output) }()
	c.Await("tidemark buffers prints "+words, func() bool {
		output = printed(t, command(t, c, up, "buffers"))
		return strings.Contains(strings.Join(strings.Fields(output), " "), words)
	})
}

func warmRequests(t *testing.T, c *labtest.Case) int {
	list, err := c.Client.CoreV1().ConfigMaps(lab.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: cluster.WarmRequestLabel})
	require.NoError(t, err)
	return len(list.Items)
}

func TestABufferRefillsWithinQuotaAndFollowsItsSettings(t *testing.T) {
	c := labtest.New(t)
	c.Create(notebookNode("n0"), limited(6).Settings(notebookPool+`buffers: [{name: nb, pool: nb, queue: root.a, requests: {cpu: 2}, replicas: 2}]`))
	up := c.StartUp()
	events := c.Subscribe(up.NATS)
	awaitSeats(c, lab.Bound, lab.Bound)
	awaitBuffers(t, c, up, "nb nb 2 cpu 2 2 0 0 0 - spare seats")

	c.Create(inA("first", 2).Tolerate("nb"))
	c.AwaitSeated("first")
	awaitSeats(c, lab.Bound, lab.Marked)
	c.Create(inA("second", 2).Tolerate("nb"))
	c.AwaitSeated("second")
	awaitSeats(c, lab.Marked, lab.QuotaExceeded)
	awaitBuffers(t, c, up, "nb nb 2 cpu 2 0 0 2 1 - spare seats nb: QuotaExceeded")

	c.Create(limited(9).Settings(notebookPool+`buffers: [{name: nb, pool: nb, requests: {cpu: 1}, replicas: 3,
  schedule: [{cron: "0 9 * * *", for: 1s, lead: 0s, timezone: Asia/Tokyo, replicas: 3}]}]`), notebookNode("n1"))
	awaitSeats(c, lab.Bound, lab.Bound, lab.Bound)
	awaitBuffers(t, c, up, "09:00 09:00 09:00 Asia/Tokyo 3, refilled")
	c.Create(limited(9).Settings("buffers: []"))
	awaitSeats(c)
	c.Await("the buffer's sizes were announced", func() bool {
		var sizes []int
		for _, event := range events.Events() {
			var resized schemas.BufferResized
			if event.Type == schemas.NameBufferResized.Type() && json.Unmarshal(event.Data, &resized) == nil {
				sizes = append(sizes, resized.To)
			}
		}
		return slices.Equal(sizes, []int{2, 3, 0})
	})
}

func TestPlaceholdersPassRestrictedPodSecurityAndRecoverFromFaults(t *testing.T) {
	c := labtest.New(t)
	c.EnforcePodSecurity(`"restricted"`)
	defer c.EnforcePodSecurity("null")
	c.Await("the standard is enforced", func() bool {
		_, err := c.Client.CoreV1().Pods(lab.Namespace).Create(t.Context(), &lab.Pod("plain").In(lab.Namespace).Pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "violates PodSecurity")
	})
	none := corev1.ResourceList{corev1.ResourcePods: {}}
	c.Create(lab.Node("n0").Offer("example.com/gpu", "1"), lab.Raw(&corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: lab.Namespace, Name: "no-pods"},
		Spec:       corev1.ResourceQuotaSpec{Hard: none}, Status: corev1.ResourceQuotaStatus{Hard: none, Used: none},
	}), lab.Config().Settings(`buffers: [{name: b, requests: {cpu: 1, example.com/gpu: 1}, images: [example.com/lab], replicas: 1}]`))
	up := c.StartUp()
	awaitBuffers(t, c, up, "is forbidden: exceeded quota: no-pods")

	require.NoError(t, c.Client.CoreV1().ResourceQuotas(lab.Namespace).Delete(t.Context(), "no-pods", metav1.DeleteOptions{}))
	awaitBuffers(t, c, up, "example.com/gpu 1 1 0 0 0 - spare seats")
	failed := placeholders(c)[0]
	_, err := c.Client.CoreV1().Pods(lab.Namespace).Patch(t.Context(), failed.Name, types.MergePatchType,
		[]byte(`{"status":{"phase":"Failed","reason":"Evicted"}}`), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
	c.AwaitLog(up, "a placeholder ended on node n0: Evicted")
	c.Await("the failed placeholder is replaced", func() bool {
		pods := placeholders(c)
		return len(pods) == 1 && pods[0].UID != failed.UID
	})
}

func TestAWarmRequestOutlivesARestartAndIsTakenByTheRollout(t *testing.T) {
	c := labtest.New(t)
	web := func(name string) *lab.PodBuilder {
		return lab.Pod(name).CPU(4).Label("app", "web").Select("pool", "nb").Tolerate("nb")
	}
	template := web("")
	template.Spec.Containers[0].Resources.Requests = nil
	c.Create(notebookNode("n0"), web("web-old"), lab.Raw(&appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "web"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: template.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: template.Spec},
		},
	}))
	up := c.StartUp()
	c.AwaitState("web-old", lab.Bound)

	var output strings.Builder
	waiting := command(t, c, up, "warm", "--like", "deployment/web", "--for", "30m", "--wait")
	waiting.Stdout, waiting.Stderr = &output, &output
	require.NoError(t, waiting.Start())
	awaitSeats(c, lab.Marked)
	seat := placeholders(c)[0].UID
	c.Stop(up)
	c.Start(up)
	c.AwaitReady(up)
	awaitBuffers(t, c, up, "warm.default-web - 4 cpu 1 0 0 1 1 - requested for deployment/web, 0 of 1 taken")
	c.Create(notebookNode("n1"))
	require.NoError(t, waiting.Wait(), "%s", &output)
	t.Log(output.String())
	assert.Contains(t, output.String(), "Warm: 1 seat of 4 cpu as default-web")

	printed(t, command(t, c, up, "warm", "--like", "deploy/web", "--for", "2h", "--wait"))
	assert.Equal(t, seat, placeholders(c)[0].UID, "neither the restart nor more time replaced the seat")
	c.Create(web("web-new"))
	c.AwaitSeated("web-new")
	c.Await("the request is gone", func() bool { return warmRequests(t, c) == 0 })
	awaitSeats(c)
}

func TestAWarmRequestExpiresOrIsCancelled(t *testing.T) {
	c := labtest.New(t)
	c.Create(limited(1).Settings(notebookPool))
	up := c.StartUp()
	t.Log(printed(t, command(t, c, up, "warm", "--pool", "nb", "--requests", "cpu=1,memory=1Gi", "--seats", "2")))
	awaitSeats(c, lab.Marked, lab.Marked)
	refusal, err := command(t, c, up, "warm", "--pool", "nb", "--requests", "cpu=2").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(refusal), "give yours a name")
	assert.Contains(t, printed(t, command(t, c, up, "warm", "nb", "--cancel", "-o", "yaml")), "state: cancelled")
	awaitSeats(c)

	printed(t, command(t, c, up, "warm", "class", "--pool", "nb", "--requests", "cpu=1", "--seats", "2", "--queue", "A"))
	awaitSeats(c, lab.Marked, lab.QuotaExceeded)
	printed(t, command(t, c, up, "warm", "class", "--cancel"))

	for args, want := range map[string]string{
		"--requests cpu=1 --queue a.b":     `queue "root.a.b" is not in queues.yaml`,
		"--pool nb --cancel":               "needs the request's name",
		"nb --cancel":                      "there is no request",
		"--like deployment/nope":           `there is no deployment "nope" in namespace default`,
		"--like job/x":                     "want deployment/NAME",
		"--requests memory=4":              "give it a unit",
		"No_Good --requests cpu=1":         "lowercase letters",
		"--requests cpu=1 --for 2s --wait": "expired before its seats were warm",
	} {
		output, err := command(t, c, up, append([]string{"warm"}, strings.Fields(args)...)...).CombinedOutput()
		require.Error(t, err, args)
		t.Logf("tidemark warm %s\n%s", args, output)
		assert.Contains(t, string(output), want)
	}
	c.Await("the request is gone", func() bool { return warmRequests(t, c) == 0 })
	awaitSeats(c)
}
