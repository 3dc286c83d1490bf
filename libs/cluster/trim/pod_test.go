package trim

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func fromYAML[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), object))
	return object
}

func managedPod(labels, annotations map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Labels: labels, Annotations: annotations},
		Spec:       corev1.PodSpec{SchedulerName: cluster.SchedulerName},
	}
}

func TestTrimPodCountsRequestsAsTheKubeletDoes(t *testing.T) {
	const one, two, three = "resources: {requests: {cpu: 1}}", "resources: {requests: {cpu: 2}}", "resources: {requests: {cpu: 3}}"
	for text, cpu := range map[string]int64{
		`spec: {containers: [{` + one + `}, {` + two + `}]}`:                                                                     3000,
		`spec: {containers: [{` + one + `}], initContainers: [{` + three + `}, {` + two + `}]}`:                                  3000,
		`spec: {containers: [{` + one + `}], initContainers: [{restartPolicy: Always, ` + two + `}, {` + three + `}]}`:           5000,
		`spec: {containers: [{` + one + `}], overhead: {cpu: 250m, memory: 0}}`:                                                  1250,
		`spec: {containers: [{` + one + `}], ` + three + `}`:                                                                     3000,
		`{spec: {containers: [{name: a, ` + one + `}]}, status: {containerStatuses: [{name: a, ` + two + `}]}}`:                  2000,
		`{spec: {containers: [{name: a, ` + one + `}]}, status: {containerStatuses: [{name: a, allocatedResources: {cpu: 3}}]}}`: 3000,

		`{spec: {containers: [{` + one + `}]}, status: {nodeAllocatableResourceClaimStatuses: [{mapping: [{name: cpu, quantity: 4}]}]}}`: 5000,
	} {
		assert.Equal(t, map[string]int64{"cpu": cpu, "pods": 1}, Pod(fromYAML[corev1.Pod](t, text)).Requests.Map(), text)
	}
}

func TestOnlyAValidTraceParentIsKept(t *testing.T) {
	const ids = "0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331"
	for annotation, want := range map[string]string{
		"00-" + ids + "-01": "00-" + ids + "-01", " 00-" + ids + "-00\n": "00-" + ids + "-00", "01-" + ids + "-01-later": "00-" + ids + "-01",
		"": "", ids: "", "ff-" + ids + "-01": "", "00-" + ids + "-01-more": "", "00-" + strings.ToUpper(ids) + "-01": "",
		"00-00000000000000000000000000000000-b7ad6b7169203331-01": "", "00-0af7651916cd43dd8448eb211c80319c-0000000000000000-01": "",
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{cluster.TraceParentAnnotation: annotation}}}
		assert.Equal(t, want, Pod(pod).CreatorSpan, annotation)
	}
}

func TestTrimPodThroughItsLife(t *testing.T) {
	pod := fromYAML[corev1.Pod](t, `
metadata:
  resourceVersion: "7"
  annotations: {tidemark.dev/marks: "2", tidemark.dev/charged-queue: root.a, tidemark.dev/charged-groups: "x,y"}
spec: {schedulerName: tidemark, priority: 5, nodeSelector: {pool: gpu}}
status:
  nominatedNodeName: n1
  conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: full}]`)
	pending := Pod(pod)
	assert.True(t, pending.IsAsk() && pending.Marked())
	assert.Equal(t, []any{"7", 2, int32(5), "n1"}, []any{pending.Version, pending.Marks, pending.Priority, pending.Nominated})
	assert.Equal(t, &cluster.Constraints{NodeSelector: map[string]string{"pool": "gpu"}}, pending.Constraints)
	assert.Nil(t, pending.ChargedTo, "only a bind stamps")

	pod.Spec.NodeName = "n1"
	assert.False(t, Pod(pod).Marked(), "a late patch can leave the condition on a bound pod")

	scheduled := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(scheduled.Local())}}
	bound := Pod(pod)
	assert.Equal(t, &cluster.Account{Queue: "root.a", Groups: []string{"x", "y"}}, bound.ChargedTo)
	assert.Equal(t, scheduled, bound.Scheduled)
	assert.Nil(t, bound.Constraints)

	pod.ResourceVersion, pod.Status.Phase, pod.Status.PodIP, pod.Status.NominatedNodeName = "8", corev1.PodRunning, "10.0.0.1", ""
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse})
	assert.Equal(t, bound, Pod(pod), "status noise changes nothing")

	pod.Spec.SchedulerName = "default-scheduler"
	assert.Equal(t, &cluster.Pod{Priority: 5, Node: "n1", Requests: bound.Requests}, Pod(pod))

	for _, pod.Status.Phase = range []corev1.PodPhase{corev1.PodSucceeded, corev1.PodFailed} {
		assert.Nil(t, Pod(pod))
	}
}

func TestWantedAccountTakesTheFirstMatch(t *testing.T) {
	labels := map[string]string{
		cluster.QueueKey: "q1", yuniKornQueue: "q3", "queue": "q5",
		cluster.UserKey: "u1", jupyterHubUser: "u5",
		yuniKornApplication: "a1", "applicationId": "a3", "spark-app-selector": "a4",
	}
	annotations := map[string]string{
		cluster.QueueKey: "q2", yuniKornQueue: "q4",
		cluster.UserKey: " u2\n", yuniKornUserInfo: `{"user": "u3", "groups": ["g3"]}`, jupyterHubUser: "u4",
		cluster.GroupsAnnotation: "g2, g1,,g2", yuniKornApplication: "a2",
	}
	next := func(want cluster.Account, dropLabels, dropAnnotations []string) {
		t.Helper()
		assert.Equal(t, want, Pod(managedPod(labels, annotations)).Wanted)
		for _, key := range dropLabels {
			delete(labels, key)
		}
		for _, key := range dropAnnotations {
			delete(annotations, key)
		}
	}
	next(cluster.Account{Queue: "q1", User: "u1", Groups: []string{"g2", "g1"}, Application: "ns/a1"}, []string{cluster.QueueKey, cluster.UserKey, yuniKornApplication}, []string{cluster.GroupsAnnotation})
	next(cluster.Account{Queue: "q2", User: "u2", Groups: []string{"g3"}, Application: "ns/a2"}, nil, []string{cluster.QueueKey, cluster.UserKey, yuniKornApplication})
	next(cluster.Account{Queue: "q3", User: "u3", Groups: []string{"g3"}, Application: "ns/a3"}, []string{yuniKornQueue, "applicationId"}, nil)
	annotations[yuniKornUserInfo] = `{"user": "u3", "groups": 7}`
	next(cluster.Account{Queue: "q4", User: "u4", Application: "ns/a4"}, []string{"spark-app-selector"}, []string{yuniKornQueue, jupyterHubUser})
	next(cluster.Account{Queue: "q5", User: "u5"}, nil, nil)
}

func TestAnyAccountIsBoundedAndSurvivesItsStamp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "é", ",", "%", "%2C", " ", "/", strings.Repeat("世", 200)}
	text := func() (text string) {
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 100 {
		groups := make([]string, random.IntN(2*maxGroups))
		for i := range groups {
			groups[i] = text()
		}
		info, err := json.Marshal(map[string]any{"user": text(), "groups": groups})
		require.NoError(t, err)
		wanted := wantedAccount(managedPod(nil, map[string]string{cluster.QueueKey: "q" + text(), yuniKornUserInfo: string(info), yuniKornApplication: text()}))
		require.LessOrEqual(t, len(wanted.Groups), maxGroups)
		for _, name := range append([]string{wanted.User}, wanted.Groups...) {
			require.True(t, len(name) <= maxNameLength && utf8.ValidString(name), name)
		}
		require.Equal(t, &wanted, chargedAccount(ChargedAnnotations(wanted)))
	}
	long := strings.Repeat("a", maxNameLength)
	assert.NotEqual(t, shorten(long+"1", maxNameLength), shorten(long+"2", maxNameLength))
}

func TestTrimNodeIgnoresHeartbeats(t *testing.T) {
	node := fromYAML[corev1.Node](t, `
spec: {unschedulable: true, taints: [{key: gpu, effect: NoExecute}]}
status: {allocatable: {cpu: 2}}`)
	before := Node(node)
	assert.True(t, before.Cordoned)
	assert.False(t, before.NotReady)
	assert.Equal(t, map[string]int64{"cpu": 2000}, before.Allocatable.Map())

	node.Spec.Taints[0].TimeAdded = new(metav1.Now())
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now()}}
	assert.Equal(t, before, Node(node))
	node.Status.Conditions[0].Status = corev1.ConditionUnknown
	assert.True(t, Node(node).NotReady)
}

func TestTrimNamespaceKeepsOnlyYuniKornAnnotations(t *testing.T) {
	namespace := fromYAML[corev1.Namespace](t, `metadata: {name: a, annotations: {yunikorn.apache.org/parentqueue: root.b, owner: c}}`)
	assert.Equal(t, &cluster.Namespace{Name: "a", Annotations: map[string]string{"yunikorn.apache.org/parentqueue": "root.b"}}, Namespace(namespace))
}

func TestAnyPodNamesThePodThatOwnsIt(t *testing.T) {
	const others = `{apiVersion: batch/v1, kind: Job, uid: job, controller: true}, {apiVersion: example.com/v1, kind: Pod, uid: namesake}`
	for _, spec := range []string{`{}`, `{nodeName: n1}`, `{schedulerName: tidemark}`, `{schedulerName: tidemark, nodeName: n1}`} {
		owner := func(references string) string {
			return Pod(fromYAML[corev1.Pod](t, `{metadata: {ownerReferences: [`+references+`]}, spec: `+spec+`}`)).OwnerPod
		}
		assert.Empty(t, owner(others), spec)
		assert.Equal(t, "driver", owner(others+`, {apiVersion: v1, kind: Pod, uid: driver}, {apiVersion: v1, kind: Pod, uid: second}`), spec)
		assert.Equal(t, "driver", owner(`{apiVersion: v1, kind: Pod, uid: first}, {apiVersion: v1, kind: Pod, uid: driver, controller: true}`), spec)
		assert.LessOrEqual(t, len(owner(`{apiVersion: v1, kind: Pod, uid: `+strings.Repeat("u", 5000)+`}`)), maxNameLength, spec)
	}
}
