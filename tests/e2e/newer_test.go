package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

// hasNewerFields reports whether the API server keeps the fields that this file is about.
func hasNewerFields() bool { return lab.KubernetesMinor() >= 37 }

func newerCase(t *testing.T) *labtest.Case {
	if !hasNewerFields() {
		t.Skip("make test-versions runs this")
	}
	c := labtest.New(t)
	c.Create(lab.Node("node"))
	return c
}

func requireReason(t *testing.T, c *labtest.Case, name string, state lab.State, message string) {
	t.Helper()
	c.AwaitState(name, state)
	assert.Contains(t, conditionOf(t, getPod(t, c, name), corev1.PodScheduled).Message, message)
}

func patchNodeStatus(t *testing.T, c *labtest.Case, status string) {
	_, err := c.Client.CoreV1().Nodes().Patch(t.Context(), "node", types.MergePatchType, []byte(`{"status":`+status+`}`), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
}

func TestAPodWaitsUntilANodeDeclaresItsFeature(t *testing.T) {
	c := newerCase(t)
	c.StartUp()
	pod := lab.Pod("restarts")
	pod.Spec.Containers[0].RestartPolicy = new(corev1.ContainerRestartPolicyNever)
	pod.Spec.Containers[0].RestartPolicyRules = []corev1.ContainerRestartRule{{
		Action:    corev1.ContainerRestartRuleActionRestartAllContainers,
		ExitCodes: &corev1.ContainerRestartRuleOnExitCodes{Operator: corev1.ContainerRestartRuleOnExitCodesOpIn, Values: []int32{1}},
	}}
	c.Create(pod)
	requireReason(t, c, pod.Name, lab.Marked, "RestartAllContainersOnContainerExits")

	patchNodeStatus(t, c, `{"declaredFeatures":["RestartAllContainersOnContainerExits"]}`)
	c.AwaitHistory(pod.Name, lab.Marked, lab.Bound)
}

func TestAPodWaitsUntilItsDriverHasRegistered(t *testing.T) {
	c := newerCase(t)
	claim, volume := lab.Claim("data", ""), lab.Volume("data", "")
	claim.Spec.VolumeName, claim.Annotations = volume.Name, map[string]string{lab.BindCompletedAnnotation: "yes"}
	c.Create(lab.Raw(claim), lab.Raw(volume), lab.Raw(&storagev1.CSIDriver{
		ObjectMeta: metav1.ObjectMeta{Name: lab.Driver}, Spec: storagev1.CSIDriverSpec{PreventPodSchedulingIfMissing: new(true)},
	}))
	c.StartUp()
	c.Create(lab.Pod("mounts").Mount(claim.Name))
	c.AwaitHistory("mounts", lab.Marked)

	c.Create(lab.Raw(&storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: "node"}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: lab.Driver, NodeID: "node"}}},
	}))
	c.AwaitHistory("mounts", lab.Marked, lab.Bound)
}
