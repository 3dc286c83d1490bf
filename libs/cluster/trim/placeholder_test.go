package trim

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

func TestTheBufferLabelCountsOnlyAtHome(t *testing.T) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "home", Labels: map[string]string{cluster.BufferLabel: "b"}},
		Spec:       corev1.PodSpec{SchedulerName: cluster.SchedulerName},
	}
	assert.Equal(t, "b", PodFor("home", pod).Buffer)
	assert.False(t, PodFor("elsewhere", pod).Placeholder)

	pod.Labels, pod.Spec.SchedulerName = map[string]string{"component": "user-placeholder"}, "user-scheduler"
	hub := PodFor("home", pod)
	assert.True(t, hub.Placeholder)
	assert.Empty(t, hub.Buffer)
}

func TestAnImageIsPulledEvenIfItCannotStart(t *testing.T) {
	for reason, want := range map[string]bool{"CreateContainerConfigError": true, "ContainerCreating": false, "ErrImagePull": false} {
		pulled, stuck := imagesPulled(&corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
			{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}},
		}}})
		assert.Equal(t, want, pulled, reason)
		assert.Equal(t, reason == "ErrImagePull", stuck != "", reason)
	}
}

func TestAnInitContainerThatWaitsHoldsUpTheSeat(t *testing.T) {
	waiting := func(image, reason string) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{Image: image, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
	}
	for reason, want := range map[string]string{"PodInitializing": "", "ImagePullBackOff": "cannot pull image lab", "CreateContainerError": "cannot start image lab"} {
		pulled, stuck := imagesPulled(&corev1.Pod{Status: corev1.PodStatus{
			InitContainerStatuses: waiting("lab", reason), ContainerStatuses: waiting("pause", "PodInitializing"),
		}})
		assert.False(t, pulled, reason)
		assert.Equal(t, want, stuck, reason)
	}
}

func TestADamagedWarmRequestIsUsableOrSaysWhyNot(t *testing.T) {
	spec := cluster.WarmSpec{FormatVersion: 1, Seats: 2, Expires: time.Unix(2e9, 0).UTC(), Requests: resources.List{{Name: "cpu", Value: 500}}}
	object, err := WarmConfigMap("web", spec)
	require.NoError(t, err)
	assert.Equal(t, spec, WarmRequest(object).Spec)

	text := object.Data[warmRequestFile]
	object.Data[warmRequestFile] = strings.Replace(text, `"formatVersion": 1`, `"formatVersion": 2, "pool": []`, 1)
	assert.Contains(t, WarmRequest(object).Problem, "formatVersion 2")

	random := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		damaged := []byte(text)
		damaged[random.IntN(len(damaged))] = `0-9"{}, x`[random.IntN(9)]
		object.Data[warmRequestFile] = string(damaged)
		request := WarmRequest(object)
		usable := request.Spec.Seats > 0 && len(request.Spec.Requests) > 0 && request.Spec.Requests[0].Value > 0 && !request.Spec.Expires.IsZero()
		require.Equal(t, request.Problem == "", usable, "%s", damaged)
	}
}
