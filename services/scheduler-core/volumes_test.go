package core

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func claimsAndAVolume() *fake.Clientset {
	return fake.NewSimpleClientset(
		&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "home", UID: "1"}},
		&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "rival", UID: "2"}},
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk", UID: "3"}},
	)
}

func TestOnlyOurOwnSelectedNodeIsWrittenAndUndone(t *testing.T) {
	ctx, client := t.Context(), claimsAndAVolume()
	selected := func() string {
		claim, err := client.CoreV1().PersistentVolumeClaims("ns").Get(ctx, "home", metav1.GetOptions{})
		require.NoError(t, err)
		return claim.Annotations[cluster.SelectedNodeAnnotation]
	}
	ours := placement.VolumeWrite{Namespace: "ns", Claim: "home", ClaimUID: "1", Node: "a"}
	otherNode, otherClaim := ours, ours
	otherNode.Node, otherClaim.ClaimUID = "b", "0"

	require.NoError(t, writeVolume(ctx, client, ours))
	require.NoError(t, writeVolume(ctx, client, ours))
	for _, other := range []placement.VolumeWrite{otherNode, otherClaim} {
		assert.Equal(t, state.Refused, service.ResultOf(writeVolume(ctx, client, other)))
		require.NoError(t, undoVolume(ctx, client, other))
		assert.Equal(t, "a", selected())
	}
	require.NoError(t, undoVolume(ctx, client, ours))
	assert.Empty(t, selected())
}

func TestAVolumeIsEarmarkedForOneClaim(t *testing.T) {
	ctx, client := t.Context(), claimsAndAVolume()
	write := placement.VolumeWrite{Namespace: "ns", Claim: "home", ClaimUID: "1", Volume: "disk", VolumeUID: "3", Node: "a"}
	require.NoError(t, writeVolume(ctx, client, write))
	require.NoError(t, writeVolume(ctx, client, write))
	write.Claim, write.ClaimUID = "rival", "2"
	assert.Equal(t, state.Refused, service.ResultOf(writeVolume(ctx, client, write)))

	volume, err := client.CoreV1().PersistentVolumes().Get(ctx, "disk", metav1.GetOptions{})
	require.NoError(t, err)
	assert.EqualValues(t, "1", volume.Spec.ClaimRef.UID)
	assert.Equal(t, "yes", volume.Annotations[cluster.BoundByControllerAnnotation])
}
