package chart

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

var (
	dryRun      = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	dryRunPatch = metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
)

func (r *release) try(client kubernetes.Interface, pod *corev1.Pod) error {
	_, err := client.CoreV1().Pods(pod.Namespace).Create(r.t.Context(), pod, dryRun)
	return err
}

func (r *release) checkRBAC() {
	// Each key is a namespace, a verb and a resource.
	for action, want := range map[string][]string{
		"default create pods/binding":       {"scheduler-core"},
		"default delete pods":               {"scheduler-core"},
		"default patch pods/status":         {"scheduler-core", "autoscale-signaler"},
		"default list pods":                 {"watcher"},
		"default create pods":               nil,
		"default patch pods":                nil,
		"default create pods/exec":          nil,
		"default get secrets":               nil,
		"default list configmaps":           nil,
		"tidemark-system create pods":       {"autoscale-signaler"},
		"tidemark-system get secrets":       nil,
		"tidemark-system list secrets":      nil,
		"tidemark-system update configmaps": nil,
		"tidemark-system update leases":     nil,

		"default watch resourceclaims":          {"watcher"},
		"default watch resourceslices":          {"watcher"},
		"default watch devicetaintrules":        {"watcher"},
		"default get resourceclaims":            {"scheduler-core"},
		"default patch resourceclaims":          {"scheduler-core"},
		"default create resourceclaims":         {"scheduler-core"},
		"default delete resourceclaims":         {"scheduler-core"},
		"default update resourceclaims/status":  {"scheduler-core"},
		"default patch resourceclaims/status":   {"scheduler-core"},
		"default update resourceclaims/binding": {"scheduler-core"},
		"default patch resourceclaims/binding":  {"scheduler-core"},
		"default update resourceclaims/driver":  nil,
		"default create resourceslices":         nil,
	} {
		words := strings.Fields(action)
		attributes := &authorizationv1.ResourceAttributes{Namespace: words[0], Verb: words[1], Name: "another"}
		switch attributes.Resource, attributes.Subresource, _ = strings.Cut(words[2], "/"); attributes.Resource {
		case "leases":
			attributes.Group = "coordination.k8s.io"
		case "resourceclaims", "resourceslices", "devicetaintrules":
			attributes.Group = "resource.k8s.io"
		}
		allowed := slices.DeleteFunc(append([]string{"console"}, services...), func(service string) bool {
			question := authorizationv1.SubjectAccessReviewSpec{User: userOf(service), ResourceAttributes: attributes}
			answer, err := r.Client.AuthorizationV1().SubjectAccessReviews().Create(r.t.Context(), &authorizationv1.SubjectAccessReview{Spec: question}, metav1.CreateOptions{})
			require.NoError(r.t, err)
			return !answer.Status.Allowed
		})
		assert.ElementsMatch(r.t, want, allowed, action)
	}

	placeholder := r.placeholders()[0]
	for why, change := range map[string]func(*corev1.Pod){
		"only placeholders": func(p *corev1.Pod) { p.Labels = nil },
		"no ServiceAccount": func(p *corev1.Pod) { p.Spec.ServiceAccountName = "tidemark-scheduler-core" },
		"no Secret":         func(p *corev1.Pod) { p.Spec.Containers[0].Env = r.templates()["redis"].Spec.Containers[0].Env },
		"uses no Secret": func(p *corev1.Pod) {
			p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "v", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "any"}}})
		},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "other", Namespace: lab.Namespace, Labels: placeholder.Labels}, Spec: *placeholder.Spec.DeepCopy()}
		change(pod)
		assert.ErrorContains(r.t, r.try(r.as(userOf("autoscale-signaler")), pod), why)
	}
	assert.NoError(r.t, r.as(userOf("autoscale-signaler")).CoreV1().Pods(lab.Namespace).Delete(r.t.Context(), placeholder.Name, metav1.DeleteOptions{DryRun: dryRun.DryRun}))
}

func (r *release) checkPodSecurity() {
	assert.ErrorContains(r.t, r.try(r.Client, &lab.Pod("plain").In(lab.Namespace).Pod), "violates PodSecurity")
	require.Len(r.t, r.templates(), len(services)+4)
	for name, template := range r.templates() {
		assert.NoError(r.t, r.try(r.Client, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: lab.Namespace}, Spec: template.Spec}))
		assert.Equal(r.t, corev1.DefaultSchedulerName, template.Spec.SchedulerName)
	}
}

// tenant returns ada, of the group physics. She and the hub may do anything in the namespace.
func (r *release) tenant(namespace string) kubernetes.Interface {
	meta := metav1.ObjectMeta{Name: "tenants", Namespace: namespace}
	all := []string{"*"}
	r.Create(lab.Raw(&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: all, Resources: all, Verbs: all}}}),
		lab.Raw(&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, Subjects: []rbacv1.Subject{
			{Kind: rbacv1.UserKind, Name: "ada"}, {Kind: rbacv1.UserKind, Name: "hub"},
		}}))
	ada := r.as("ada", "physics")
	r.Await("ada may create pods", func() bool { return r.try(ada, &lab.Pod("plain").In(namespace).Pod) == nil })
	return ada
}

func deploymentOf(pod *lab.PodBuilder) *appsv1.Deployment {
	pod.Label("app", pod.Name)
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Name}},
		Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
	}}
}

func (r *release) checkTenants() {
	const refused = "ValidatingAdmissionPolicy 'tidemark-accounts'.* denied request: [a-z.]+/"
	t, ctx, ada := r.t, r.t.Context(), r.tenant(metav1.NamespaceDefault)
	deployments := ada.AppsV1().Deployments(metav1.NamespaceDefault)
	for _, forged := range []*lab.PodBuilder{
		lab.Pod("user-label").User("bob"),
		lab.Pod("user-annotation").Annotate(cluster.UserKey, "bob"),
		lab.Pod("hub-label").Label("hub.jupyter.org/username", "bob"),
		lab.Pod("hub-annotation").Annotate("hub.jupyter.org/username", "bob"),
		lab.Pod("groups").Annotate(cluster.GroupsAnnotation, "physics, staff"),
		lab.Pod("yunikorn").Annotate("yunikorn.apache.org/user.info", `{"user":"bob"}`),
		lab.Pod("stamp").Annotate(cluster.ChargedQueueAnnotation, "root.other"),
		lab.Pod("marks").Annotate(cluster.MarksAnnotation, "7"),
		lab.Pod("bound-as-gang").Annotate(cluster.BoundAsGangAnnotation, "g"),
	} {
		assert.Regexp(t, refused, r.try(ada, &forged.Pod), forged.Name)
		assert.NoError(t, r.try(r.as("hub"), &forged.Pod), forged.Name)
		assert.NoError(t, r.try(r.as("system:serviceaccount:kube-system:replicaset-controller"), &forged.Pod), forged.Name)
		_, err := deployments.Create(ctx, deploymentOf(forged), dryRun)
		assert.Regexp(t, refused, err, forged.Name)

		job := batchv1.JobSpec{Template: deploymentOf(forged).Spec.Template}
		job.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		_, err = ada.BatchV1().CronJobs(metav1.NamespaceDefault).Create(ctx, &batchv1.CronJob{
			ObjectMeta: metav1.ObjectMeta{Name: forged.Name}, Spec: batchv1.CronJobSpec{Schedule: "@daily", JobTemplate: batchv1.JobTemplateSpec{Spec: job}},
		}, dryRun)
		assert.Regexp(t, refused, err, forged.Name)
	}
	assert.NoError(t, r.try(ada, &lab.Pod("honest").User("ada").Annotate(cluster.GroupsAnnotation, " physics,").Pod))

	_, err := deployments.Create(ctx, deploymentOf(lab.Pod("moved").User("bob").Scheduler("another")), metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = deployments.Patch(ctx, "moved", types.MergePatchType, []byte(`{"spec":{"template":{"spec":{"schedulerName":"tidemark"}}}}`), dryRunPatch)
	assert.Regexp(t, refused, err)

	annotate := func(key, value string, subresources ...string) error {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, key, value)
		_, err := ada.CoreV1().Pods(metav1.NamespaceDefault).Patch(ctx, "waiting", types.MergePatchType, patch, dryRunPatch, subresources...)
		return err
	}
	for _, key := range []string{cluster.ChargedQueueAnnotation, cluster.ChargedUserAnnotation, cluster.ChargedGroupsAnnotation, cluster.ChargedApplicationAnnotation, cluster.MarksAnnotation, cluster.ReasonsAnnotation, cluster.DeniedByAnnotation} {
		assert.Regexp(t, refused, annotate(key, `"9"`), key)
		assert.Regexp(t, refused, annotate(key, "null"), key)
		assert.Regexp(t, refused, annotate(key, `"9"`, "status"), key)
	}
	assert.NoError(t, annotate("note", `"mine"`))
	r.checkGangKeys(ada)
}

func (r *release) checkRouting() {
	r.Create(lab.Raw(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "routed"}}))
	ada := r.tenant("routed")
	daemon := lab.Pod("daemon").In("routed").Scheduler("")
	daemon.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", UID: "1"}}
	for pod, want := range map[*lab.PodBuilder]string{
		lab.Pod("unchanged").In("routed").Scheduler(""):     cluster.SchedulerName,
		lab.Pod("chosen").In("routed").Scheduler("another"): "another",
		lab.Pod("elsewhere").Scheduler(""):                  corev1.DefaultSchedulerName,
		daemon:                                              corev1.DefaultSchedulerName,
	} {
		created, err := ada.CoreV1().Pods(pod.Namespace).Create(r.t.Context(), &pod.Pod, dryRun)
		require.NoError(r.t, err)
		assert.Equal(r.t, want, created.Spec.SchedulerName, pod.Name)
	}
	forged := lab.Pod("forged").In("routed").Scheduler("").User("bob")
	assert.ErrorContains(r.t, r.try(ada, &forged.Pod), "only yourself")
	_, err := ada.AppsV1().Deployments("routed").Create(r.t.Context(), deploymentOf(forged), dryRun)
	assert.ErrorContains(r.t, err, "only yourself")
}
