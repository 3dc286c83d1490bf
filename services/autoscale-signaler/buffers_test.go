package signaler

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestAPlaceholderThatEndedNamesTheImageThatFailed(t *testing.T) {
	ended := func(image string, code int32, message string) corev1.ContainerStatus {
		return corev1.ContainerStatus{Image: image, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: message}}}
	}
	status := corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{ended("tidemark", 0, "")}}
	assert.Equal(t, "its image exited", whyEnded(status))
	status.InitContainerStatuses = append(status.InitContainerStatuses, ended("lab", 128, "exec format error"))
	assert.Equal(t, "image lab failed: exec format error", whyEnded(status))
	status.Reason = "Evicted"
	assert.Equal(t, "Evicted", whyEnded(status))
}
