package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

const (
	waitingForVolume lab.State = "WaitingForVolume"
)

func getPod(t *testing.T, c *labtest.Case, name string) *corev1.Pod {
	t.Helper()
	pod, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return pod
}

func conditionOf(t *testing.T, pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	t.Helper()
	at := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	require.GreaterOrEqual(t, at, 0, "pod %s has no condition %s", pod.Name, kind)
	return pod.Status.Conditions[at]
}

func awaitPodEvent(t *testing.T, c *labtest.Case, pod, reason string) (event corev1.Event) {
	t.Helper()
	c.Await(fmt.Sprintf("pod %s has the Event %s", pod, reason), func() bool {
		events, err := c.Client.CoreV1().Events(metav1.NamespaceDefault).List(t.Context(),
			metav1.ListOptions{FieldSelector: "involvedObject.name=" + pod + ",reason=" + reason})
		require.NoError(t, err)
		if len(events.Items) > 0 {
			event = events.Items[0]
		}
		return len(events.Items) > 0
	})
	return event
}

func awaitSelectedNode(t *testing.T, c *labtest.Case, claim, node string) {
	t.Helper()
	c.Await(fmt.Sprintf("claim %s has selected node %s", claim, node), func() bool {
		found, err := c.Client.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).Get(t.Context(), claim, metav1.GetOptions{})
		require.NoError(t, err)
		return found.Annotations[lab.SelectedNodeAnnotation] == node
	})
}

func TestAPodWaitsForItsVolumeUnmarkedAndHoldsUpNoOther(t *testing.T) {
	c := labtest.New(t)
	claim := lab.Claim("home", "disks")
	c.Create(limited(8), lab.Node("only").CPU(4), lab.Raw(lab.StorageClass("disks")), lab.Raw(claim))
	product := c.StartProduct()
	c.Create(inA("notebook", 3).Mount("home"))
	awaitSelectedNode(t, c, "home", "only")

	c.Create(inA("small", 1))
	c.AwaitState("small", lab.Bound)
	c.Create(inA("late", 1))
	c.AwaitState("late", lab.Marked)
	assert.Empty(t, getPod(t, c, "notebook").Spec.NodeName, "bound without its volume")

	// A new core gives the seat back to the notebook, though the marked pod is first in line.
	require.NoError(t, product.Core.Stop())
	require.NoError(t, product.Core.Start())
	require.NoError(t, product.Core.AwaitReady(t.Context()))

	require.NoError(t, c.Provision(t.Context(), claim))
	c.AwaitHistory("notebook", lab.Bound)
	c.AwaitHistory("late", lab.Marked)
}

func TestFailedProvisioningFreesTheSeatAndIsTriedAgain(t *testing.T) {
	c := labtest.New(t)
	claim := lab.Claim("home", "disks")
	c.Create(limited(8), lab.Node("first").Label("name", "first"), lab.Raw(lab.StorageClass("disks")), lab.Raw(claim))
	c.StartProduct()
	c.Create(inA("notebook", 4).Mount("home"))
	awaitSelectedNode(t, c, "home", "first")
	c.Create(inA("rival", 4).Select("name", "first").Tolerate("closed"))
	c.AwaitState("rival", lab.Marked)

	// The taint keeps the notebook from taking the same seat again.
	_, err := c.Client.CoreV1().Nodes().Patch(t.Context(), "first", types.MergePatchType,
		[]byte(`{"spec":{"taints":[{"key":"closed","effect":"NoSchedule"}]}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	c.Create(lab.Node("second"))
	settle(c)
	require.Equal(t, lab.Marked, c.State("rival"), "the seat is held until the provisioner gives up")

	_, err = c.Client.CoreV1().PersistentVolumeClaims(claim.Namespace).Patch(t.Context(), claim.Name, types.MergePatchType,
		fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, lab.SelectedNodeAnnotation), metav1.PatchOptions{})
	require.NoError(t, err)
	c.AwaitState("rival", lab.Bound)
	awaitSelectedNode(t, c, "home", "second")
	require.NoError(t, c.Provision(t.Context(), claim))
	c.AwaitState("notebook", lab.Bound)
	assert.Equal(t, "second", getPod(t, c, "notebook").Spec.NodeName)
}

func TestAnExistingVolumeIsClaimedBeforeThePodIsBound(t *testing.T) {
	c := labtest.New(t)
	class, claim := lab.StorageClass("local"), lab.Claim("data", "local")
	class.Provisioner = "kubernetes.io/no-provisioner"
	c.Create(limited(8), lab.Node("bare"), lab.Node("stocked"), lab.Raw(class), lab.Raw(claim))
	for name, size := range map[string]int{"too-small": 1, "snug": 3, "roomy": 9} {
		volume := lab.Volume(name, "local")
		volume.Spec.Capacity = lab.Gibibytes(size)
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"stocked"}}},
		}}}}
		c.Create(lab.Raw(volume))
	}
	c.StartProduct()
	c.Create(inA("database", 1).Mount("data"))

	var claimed []corev1.PersistentVolume
	c.Await("a volume is claimed", func() bool {
		volumes, err := c.Client.CoreV1().PersistentVolumes().List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		claimed = slices.DeleteFunc(volumes.Items, func(v corev1.PersistentVolume) bool { return v.Spec.ClaimRef == nil })
		return len(claimed) > 0
	})
	require.Len(t, claimed, 1)
	assert.Equal(t, "snug", claimed[0].Name)
	assert.Equal(t, claim.UID, claimed[0].Spec.ClaimRef.UID)
	assert.Contains(t, claimed[0].Annotations, "pv.kubernetes.io/bound-by-controller")
	settle(c)
	assert.Empty(t, getPod(t, c, "database").Spec.NodeName, "bound before its claim")

	require.NoError(t, c.CompleteBinding(t.Context(), &claimed[0]))
	c.AwaitState("database", lab.Bound)
	assert.Equal(t, "stocked", getPod(t, c, "database").Spec.NodeName)
	assert.NotContains(t, c.History("database"), lab.Marked)
}

func TestAPodIsToldWhatIsMissing(t *testing.T) {
	c := labtest.New(t)
	devices := inA("devices", 1)
	devices.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("a-gpu")}}
	c.Create(limited(8), lab.Node("only"), devices, inA("early", 1).Mount("not-yet-made"))
	c.StartProduct()

	blocked := map[string]string{"early": "not-yet-made"}
	// An older API server drops resource claims.
	if lab.KubernetesMinor() >= 34 {
		blocked["devices"] = `claim "a-gpu" does not exist`
	}
	for pod, words := range blocked {
		c.AwaitHistory(pod, lab.Blocked)
		assert.Contains(t, conditionOf(t, getPod(t, c, pod), corev1.PodScheduled).Message, words)
	}

	claim := lab.Claim("not-yet-made", "disks")
	c.Create(lab.Raw(lab.StorageClass("disks")), lab.Raw(claim))
	awaitSelectedNode(t, c, claim.Name, "only")
	c.AwaitState("early", waitingForVolume)
	require.NoError(t, c.Provision(t.Context(), claim))
	c.AwaitState("early", lab.Bound)
	assert.NotContains(t, c.History("early"), lab.Marked)
}
