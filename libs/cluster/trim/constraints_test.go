package trim

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func TestABoundPodKeepsOnlyWhatLimitsOthers(t *testing.T) {
	pod := fromYAML[corev1.Pod](t, `
metadata: {name: p}
spec:
  schedulerName: tidemark
  nodeSelector: {pool: gpu}
  tolerations: [{operator: Exists}]
  topologySpreadConstraints: [{topologyKey: zone}]
  containers: [{image: lab, ports: [{containerPort: 1}, {hostPort: 80, protocol: TCP, hostIP: 0.0.0.0}]}]
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
  volumes: [{emptyDir: {}}, {name: tmp, ephemeral: {}}, {persistentVolumeClaim: {claimName: home}}, {persistentVolumeClaim: {claimName: home}}]`)
	kept := &cluster.Constraints{Ports: []cluster.Port{{Number: 80}}, AntiAffinity: []cluster.PodTerm{{TopologyKey: "zone"}}, Claims: []cluster.ClaimUse{{Name: "p-tmp", Ephemeral: true}, {Name: "home"}}}
	assert.Equal(t, []cluster.Image{cluster.ImageOf("lab")}, Pod(pod).Constraints.Images)
	pod.Spec.NodeName = "n"
	assert.Equal(t, kept, Pod(pod).Constraints)
}

func TestTrimPodKeepsWhatPreemptionReads(t *testing.T) {
	pod := Pod(fromYAML[corev1.Pod](t, `
metadata:
  deletionTimestamp: "2026-01-01T00:00:00Z"
  ownerReferences: [{kind: DaemonSet, controller: true}]
  annotations: {yunikorn.apache.org/allow-preemption: "false", yunikorn.apache.org/task-group-name: workers}
spec: {schedulerName: tidemark, preemptionPolicy: Never, priorityClassName: high}`))
	assert.Equal(t, []any{true, true, true, "high", new(false), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)},
		[]any{pod.PerNode, pod.InGang, pod.NeverPreempts, pod.PriorityClass, pod.AllowPreemption, pod.Deadline})
}

func TestABudgetThatIsOutOfDateAllowsNothing(t *testing.T) {
	budget := fromYAML[policyv1.PodDisruptionBudget](t, `{metadata: {generation: 1}, status: {observedGeneration: 1, disruptionsAllowed: 2}}`)
	assert.EqualValues(t, 2, DisruptionBudget(budget).Allowed)
	budget.Generation++
	assert.Zero(t, DisruptionBudget(budget).Allowed)
}

func TestImagesAreNamedAsTheKubeletDoesAndBounded(t *testing.T) {
	for written, reported := range map[string]string{
		"python":                     "docker.io/library/python:latest",
		"registry.example:5000/lab":  "registry.example:5000/lab:latest",
		"jupyter/lab:4@sha256:0123f": "docker.io/jupyter/lab@sha256:0123f",
	} {
		assert.Equal(t, cluster.ImageOf(reported), cluster.ImageOf(written), written)
	}
	assert.NotEqual(t, cluster.ImageOf("python:3"), cluster.ImageOf("python"))

	var node corev1.Node
	for i := range 2 * maxNodeImages {
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprint("image", i)}})
	}
	assert.Len(t, Node(&node).Images, maxNodeImages)
}
