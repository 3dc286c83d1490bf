package trim

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

func TestAHugeRequestIsCappedAndBlocksAPendingPod(t *testing.T) {
	const half = `{resources: {requests: {memory: 16Ti}}}`
	for spec, name := range map[string]string{
		`containers: [{resources: {requests: {cpu: 2e15}}}]`:    "cpu",
		`containers: [{resources: {requests: {memory: 1Ei}}}]`:  "memory",
		`containers: [{resources: {requests: {a.io/x: 900E}}}]`: "a.io/x",
		`containers: [` + half + `, ` + half + `]`:              "memory",
		`containers: [` + half + `], overhead: {memory: 7Ei}`:   "memory",
		`resources: {requests: {memory: 7Ei}}`:                  "memory",
	} {
		pod := fromYAML[corev1.Pod](t, `spec: {schedulerName: tidemark, `+spec+`}`)
		set := DaemonSet(&appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: pod.Spec}}})
		require.Equal(t, resources.MaxRequest, set.Requests.Get(name), spec)
		assert.Equal(t, fmt.Sprintf("a request of %s or more", resources.Amount{Name: name, Value: resources.MaxRequest}), Pod(pod).Constraints.Unsupported, spec)
		pod.Spec.NodeName = "n1"
		assert.Equal(t, resources.MaxRequest, Pod(pod).Requests.Get(name), spec)
	}
	assert.Nil(t, Pod(fromYAML[corev1.Pod](t, `spec: {schedulerName: tidemark, containers: [{resources: {requests: {memory: 31Ti}}}]}`)).Constraints)
	assert.EqualValues(t, 1<<50, Node(fromYAML[corev1.Node](t, `status: {allocatable: {memory: 1Pi}}`)).Allocatable.Get("memory"))
}

func TestAPodKeepsABoundedNumberOfResources(t *testing.T) {
	one := resource.MustParse("1")
	pod, requests := managedPod(nil, nil), corev1.ResourceList{"cpu": one, "memory": one, "ephemeral-storage": one}
	pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}
	for i := range maxExtendedResources {
		requests[corev1.ResourceName(fmt.Sprint("a.io/r", i))] = one
	}
	whole := Pod(pod)
	assert.Nil(t, whole.Constraints)

	requests["z.io/last"] = one
	require.Equal(t, whole.Requests, Pod(pod).Requests)
	assert.Equal(t, "more than 128 extended resources", Pod(pod).Constraints.Unsupported)
	pod.Spec.NodeName = "n1"
	assert.Equal(t, whole.Requests, Pod(pod).Requests)
}
