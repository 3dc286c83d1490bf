package signaler

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/signaling"
)

func TestTheWatcherReadsBackWhatAPatchWrites(t *testing.T) {
	pod := corev1.Pod{Spec: corev1.PodSpec{SchedulerName: cluster.SchedulerName}}
	since := time.Date(2030, 1, 7, 8, 0, 0, 0, time.UTC)
	for _, patch := range []signaling.Patch{
		{Condition: cluster.Condition{Reason: "QuotaExceeded", Message: "No headroom.", Since: since, DeniedBy: "root.lab/ada/"}},
		{Condition: cluster.Condition{Reason: "Unschedulable", Message: "No room.", Since: since}, Marks: 1, Reasons: 2},
	} {
		body, err := json.Marshal(statusPatch(patch))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(body, &pod))
		assert.Equal(t, patch.Condition, trim.Pod(&pod).Condition)
		assert.Equal(t, patch.Marks, trim.Pod(&pod).Marks)
		assert.Equal(t, patch.Reasons, trim.Pod(&pod).Reasons)
	}
}

// annotationRefuser is an API server that answers a patch of annotations with an error.
type annotationRefuser struct {
	coreclient.PodInterface
	err error
	got []corev1.Pod
}

func (s *annotationRefuser) Patch(_ context.Context, _ string, _ types.PatchType, body []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Pod, error) {
	var pod corev1.Pod
	if err := json.Unmarshal(body, &pod); err != nil {
		return nil, err
	}
	if s.got = append(s.got, pod); len(pod.Annotations) > 0 {
		return nil, s.err
	}
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "8"}}, nil
}

func TestAConditionLandsWithoutAnnotationsThatAreRefused(t *testing.T) {
	pods, why := corev1.Resource("pods"), errors.New("no")
	for _, patch := range []signaling.Patch{
		{Version: "7", Condition: cluster.Condition{Reason: "QuotaExceeded", DeniedBy: "root.lab/ada/"}},
		{Version: "7", Condition: cluster.Condition{Reason: "Unschedulable"}, Marks: 1},
		{Version: "7", Condition: cluster.Condition{Reason: "Blocked"}, Reasons: 1},
	} {
		for _, refusal := range []error{apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "p", nil), apierrors.NewForbidden(pods, "p", why), apierrors.NewBadRequest("denied")} {
			server := &annotationRefuser{err: refusal}
			version, err := writeStatus(t.Context(), server, patch)
			require.NoError(t, err)
			assert.Equal(t, "8", version)
			server.got[0].Annotations = nil
			assert.Equal(t, server.got[0], server.got[1], "the preconditions and the status are the same")
		}
		for _, other := range []error{apierrors.NewConflict(pods, "p", why), apierrors.NewTooManyRequests("", 1), context.DeadlineExceeded} {
			_, err := writeStatus(t.Context(), &annotationRefuser{err: other}, patch)
			assert.ErrorIs(t, err, other)
		}
	}
}
