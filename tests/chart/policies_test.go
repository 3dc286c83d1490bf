package chart

import (
	"encoding/json"
	"fmt"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

// checkPlaceholderPolicy runs without the namespace's Pod Security label, which would refuse these first.
func (r *release) checkPlaceholderPolicy() {
	r.EnforcePodSecurity("null")
	defer r.EnforcePodSecurity(`"restricted"`)
	r.Await("the label is gone", func() bool { return r.try(r.Client, &lab.Pod("plain").In(lab.Namespace).Pod) == nil })
	placeholder, signaler := r.placeholders()[0], r.as(userOf("autoscale-signaler"))
	original, err := json.Marshal(corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "other", Namespace: lab.Namespace, Labels: placeholder.Labels}, Spec: placeholder.Spec})
	require.NoError(r.t, err)
	try := func(patch string) error {
		patched, err := strategicpatch.StrategicMergePatch(original, []byte(patch), corev1.Pod{})
		require.NoError(r.t, err, patch)
		var pod corev1.Pod
		require.NoError(r.t, json.Unmarshal(patched, &pod))
		return r.try(signaler, &pod)
	}
	spec := func(fields string) string { return `{"spec":{` + fields + `}}` }
	seat := func(fields string) string { return spec(`"containers":[{"name":"seat",` + fields + `}]`) }

	assert.NoError(r.t, try(spec(`"securityContext":{"runAsUser":1000700000,"seLinuxOptions":{"level":"s0:c26,c5"}}`)), "as OpenShift makes it")
	refused := []string{
		`{"metadata":{"labels":{"app.kubernetes.io/name":"tidemark"}}}`,
		`{"metadata":{"annotations":{"container.apparmor.security.beta.kubernetes.io/seat":"unconfined"}}}`,
		spec(`"priorityClassName":"tidemark-services","priority":null`),
		spec(`"hostNetwork":true`), spec(`"hostPID":true`), spec(`"hostIPC":true`),
		spec(`"volumes":[{"name":"v","hostPath":{"path":"/"}}]`),
		spec(`"volumes":[{"name":"v","nfs":{"server":"s","path":"/"}}]`),
		spec(`"volumes":[{"name":"v","persistentVolumeClaim":{"claimName":"data-tidemark-nats-0"}}]`),
		spec(`"securityContext":{"sysctls":[{"name":"kernel.msgmax","value":"1"}]}`),
		spec(`"securityContext":{"runAsNonRoot":null}`), spec(`"securityContext":{"seccompProfile":null}`),
		spec(`"initContainers":[{"name":"plain","image":"any"}]`),
		seat(`"ports":[{"containerPort":80,"hostPort":80}]`),
		seat(`"livenessProbe":{"tcpSocket":{"host":"other","port":80}}`), seat(`"lifecycle":{"preStop":{"httpGet":{"host":"other","port":80}}}`),
		seat(`"securityContext":{"privileged":true,"allowPrivilegeEscalation":null}`), seat(`"securityContext":{"allowPrivilegeEscalation":null}`),
		seat(`"securityContext":{"capabilities":{"add":["NET_ADMIN"]}}`), seat(`"securityContext":{"capabilities":null}`),
	}
	// An older API server drops procMount.
	if lab.KubernetesMinor() >= 33 {
		refused = append(refused, spec(`"hostUsers":false,"containers":[{"name":"seat","securityContext":{"procMount":"Unmasked"}}]`))
	}
	for _, field := range []string{
		`"runAsUser":0`, `"runAsNonRoot":false`, `"seccompProfile":{"type":"Unconfined"}`, `"appArmorProfile":{"type":"Unconfined"}`,
		`"seLinuxOptions":{"type":"spc_t"}`, `"seLinuxOptions":{"user":"system_u"}`, `"seLinuxOptions":{"role":"system_r"}`,
	} {
		refused = append(refused, spec(`"securityContext":{`+field+`}`), seat(`"securityContext":{`+field+`}`))
	}
	for _, patch := range refused {
		assert.ErrorContains(r.t, try(patch), "denied request: a placeholder ", patch)
	}
}

func (r *release) checkPriority() {
	const refused = "only for Tidemark's own pods"
	for name, template := range r.templates() {
		class, err := r.Client.SchedulingV1().PriorityClasses().Get(r.t.Context(), template.Spec.PriorityClassName, metav1.GetOptions{})
		require.NoError(r.t, err)
		assert.Equal(r.t, corev1.PreemptNever, *class.PreemptionPolicy, "a rollout of %s would stop a tenant's pod", name)
	}
	for _, scheduler := range []string{"tidemark", corev1.DefaultSchedulerName} {
		pod := lab.Pod("important").Scheduler(scheduler)
		pod.Spec.PriorityClassName = r.templates()["watcher"].Spec.PriorityClassName
		for _, user := range []string{"ada", "hub", "system:serviceaccount:kube-system:replicaset-controller"} {
			assert.ErrorContains(r.t, r.try(r.as(user), &pod.Pod), refused, user)
		}
		_, err := r.as("ada").AppsV1().Deployments(metav1.NamespaceDefault).Create(r.t.Context(), deploymentOf(pod), dryRun)
		assert.ErrorContains(r.t, err, refused)
	}
	critical := lab.Pod("critical")
	critical.Spec.PriorityClassName = "system-cluster-critical"
	assert.ErrorContains(r.t, r.try(r.as("ada"), &critical.Pod), "not for tenants")
	_, err := r.as("ada").AppsV1().Deployments(metav1.NamespaceDefault).Create(r.t.Context(), deploymentOf(critical), dryRun)
	assert.ErrorContains(r.t, err, "not for tenants")
	assert.NoError(r.t, r.try(r.Client, &critical.Pod))
}

func (r *release) checkMetricsAdmitNobody() {
	policy, err := r.Client.NetworkingV1().NetworkPolicies(lab.Namespace).Get(r.t.Context(), "tidemark-services", metav1.GetOptions{})
	require.NoError(r.t, err)
	assert.Empty(r.t, policy.Spec.Ingress)
	for _, service := range services {
		assert.Contains(r.t, policy.Spec.PodSelector.MatchExpressions[0].Values, service)
	}
	// The console's port is open anyway, so it only has to be found.
	console, err := r.Client.AppsV1().Deployments(lab.Namespace).Get(r.t.Context(), "tidemark-console", metav1.GetOptions{})
	require.NoError(r.t, err)
	assert.Equal(r.t, "true", console.Spec.Template.Labels["tidemark.dev/metrics"])
}

// checkGangKeys uses a tenant of the default namespace.
func (r *release) checkGangKeys(tenant kubernetes.Interface) {
	const refused = "cannot change once it is bound"
	member := lab.Pod("bound-member").On("absent").Label(cluster.GangLabel, "g").Annotate(cluster.GangSizeAnnotation, "1").Annotate("yunikorn.apache.org/task-group-name", "a")
	member.Annotate(cluster.BoundAsGangAnnotation, "g")
	plain, gated := lab.Pod("bound-plain").On("absent"), lab.Pod("gated").Gate("example.com/later")
	r.Create(member, plain, gated)
	edit := func(client kubernetes.Interface, pod *lab.PodBuilder, field, key, value string, subresource ...string) error {
		patch := fmt.Appendf(nil, `{"metadata":{%q:{%q:%s}}}`, field, key, value)
		_, err := client.CoreV1().Pods(pod.Namespace).Patch(r.t.Context(), pod.Name, types.MergePatchType, patch, dryRunPatch, subresource...)
		return err
	}
	for field, keys := range map[string][]string{
		"labels": {cluster.GangLabel, "scheduling.x-k8s.io/pod-group", "kueue.x-k8s.io/pod-group-name", "leaderworkerset.sigs.k8s.io/group-index", "applicationId"},
		"annotations": {cluster.GangSizeAnnotation, cluster.GangTimeoutAnnotation, "scheduling.k8s.io/group-name", "pod-group-name",
			"yunikorn.apache.org/task-groups", "kueue.x-k8s.io/podset-required-topology"},
	} {
		for _, key := range keys {
			assert.ErrorContains(r.t, edit(tenant, member, field, key, `"9"`), refused, key)
			assert.ErrorContains(r.t, edit(tenant, member, field, key, `"9"`, "status"), refused, key)
			assert.NoError(r.t, edit(tenant, gated, field, key, `"9"`), key)
			assert.NoError(r.t, edit(r.Client, member, field, key, `"9"`), key)
		}
	}
	assert.ErrorContains(r.t, edit(tenant, member, "labels", cluster.GangLabel, "null"), refused)
	assert.ErrorContains(r.t, edit(tenant, member, "annotations", cluster.BoundAsGangAnnotation, "null"), "written only by Tidemark")
	assert.ErrorContains(r.t, edit(tenant, plain, "labels", cluster.GangLabel, `"g"`), refused)
	assert.NoError(r.t, edit(tenant, plain, "labels", "applicationId", `"a"`))
	assert.NoError(r.t, edit(tenant, member, "labels", "note", `"mine"`))
	for _, pod := range []*lab.PodBuilder{member, plain, gated} {
		require.NoError(r.t, r.Client.CoreV1().Pods(pod.Namespace).Delete(r.t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
	}
}
