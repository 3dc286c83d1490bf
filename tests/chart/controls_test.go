package chart

import (
	"encoding/json"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

// checkPromoters follows checkTenants, which gives ada and the hub every right in the default namespace.
func (r *release) checkPromoters() {
	t, ctx := r.t, r.t.Context()
	r.Create(lab.Pod("eager").Gate("example.com/later"), lab.Raw(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "operators"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "tidemark-promoter"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "olga"}},
	}))
	write := func(user string, condition corev1.PodCondition) error {
		patch, err := json.Marshal(map[string]any{"status": corev1.PodStatus{Conditions: []corev1.PodCondition{condition}}})
		require.NoError(t, err)
		_, err = r.as(user).CoreV1().Pods(metav1.NamespaceDefault).Patch(ctx, "eager", types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	}
	requireRefusals := func() {
		for _, user := range []string{"ada", "hub"} {
			require.ErrorContains(t, write(user, trim.PromotionCondition(time.Now())), "ClusterRoleBinding to tidemark-promoter", user)
		}
	}
	requireRefusals()
	r.Await("olga may promote", func() bool { return write("olga", trim.PromotionCondition(time.Now())) == nil })
	requireRefusals()
	assert.NoError(t, write(userOf("autoscale-signaler"), corev1.PodCondition{Type: "example.com/Other", Status: corev1.ConditionTrue}))
	require.NoError(t, r.Client.CoreV1().Pods(metav1.NamespaceDefault).Delete(ctx, "eager", *metav1.NewDeleteOptions(0)))
}

// checkCreators follows checkRouting. No controller runs, so it plays their part.
func (r *release) checkCreators() {
	const key, controller = cluster.CreatorAnnotation, "system:serviceaccount:kube-system:replicaset-controller"
	t, ctx := r.t, r.t.Context()
	for _, c := range []struct {
		by, want string
		pod      *lab.PodBuilder
	}{
		{"ada", "ada", lab.Pod("plain")},
		{"ada", "ada", lab.Pod("copied").Annotate(key, "bob")},
		{"ada", "ada", lab.Pod("routed").In("routed").Scheduler("")},
		{"hub", "hub", lab.Pod("unnamed")},
		{"hub", "bob", lab.Pod("notebook").Label("hub.jupyter.org/username", "bob")},
		{controller, "bob", lab.Pod("replica").Annotate(key, "bob")},
		{controller, "", lab.Pod("older-replica")},
	} {
		created, err := r.as(c.by).CoreV1().Pods(c.pod.Namespace).Create(ctx, &c.pod.Pod, dryRun)
		require.NoError(t, err, c.pod.Name)
		assert.Equal(t, c.want, trim.Pod(created).Wanted.User, c.pod.Name)
	}

	ada := r.as("ada")
	pods := ada.CoreV1().Pods(metav1.NamespaceDefault)
	foreign, err := pods.Create(ctx, &lab.Pod("foreign").Scheduler("another").Pod, dryRun)
	require.NoError(t, err)
	assert.Empty(t, foreign.Annotations)
	_, err = pods.Create(ctx, &lab.Pod("stamped").Gate("example.com/later").Pod, metav1.CreateOptions{})
	require.NoError(t, err)
	for _, value := range []string{`null`, `"bob"`} {
		for _, subresources := range [][]string{nil, {"status"}} {
			_, err = pods.Patch(ctx, "stamped", types.MergePatchType, []byte(`{"metadata":{"annotations":{"`+key+`":`+value+`}}}`), dryRunPatch, subresources...)
			assert.ErrorContains(t, err, "cannot change on a pod", value)
		}
	}
	require.NoError(t, pods.Delete(ctx, "stamped", *metav1.NewDeleteOptions(0)))

	job := batchv1.JobSpec{Template: deploymentOf(lab.Pod("job")).Spec.Template}
	job.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	once, err := ada.BatchV1().Jobs(metav1.NamespaceDefault).Create(ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "once"}, Spec: job}, dryRun)
	require.NoError(t, err)
	assert.Equal(t, "ada", once.Spec.Template.Annotations[key])
	daily, err := ada.BatchV1().CronJobs(metav1.NamespaceDefault).Create(ctx, &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Name: "daily"}, Spec: batchv1.CronJobSpec{Schedule: "@daily", JobTemplate: batchv1.JobTemplateSpec{Spec: job}},
	}, dryRun)
	require.NoError(t, err)
	assert.Equal(t, "ada", daily.Spec.JobTemplate.Spec.Template.Annotations[key])
	r.checkCreatorsOfUpdates()
}

func (r *release) checkCreatorsOfUpdates() {
	const key, controller = cluster.CreatorAnnotation, "system:serviceaccount:kube-system:deployment-controller"
	t, ctx := r.t, r.t.Context()
	create := func(by string, pod *lab.PodBuilder) *appsv1.Deployment {
		client := r.as(by, "system:masters")
		if by != controller {
			client = r.as(by)
		}
		created, err := client.AppsV1().Deployments(metav1.NamespaceDefault).Create(ctx, deploymentOf(pod), metav1.CreateOptions{})
		require.NoError(t, err)
		return created
	}
	update := func(by, name, spec string) *corev1.PodTemplateSpec {
		updated, err := r.as(by).AppsV1().Deployments(metav1.NamespaceDefault).Patch(ctx, name, types.MergePatchType, []byte(`{"spec":`+spec+`}`), dryRunPatch)
		require.NoError(t, err, spec)
		return &updated.Spec.Template
	}
	stamp := func(value string) string { return `{"template":{"metadata":{"annotations":` + value + `}}}` }

	own := create("ada", lab.Pod("own")).Spec.Template
	assert.Equal(t, "ada", own.Annotations[key])
	for _, by := range []string{"ada", "hub"} {
		assert.Equal(t, &own, update(by, "own", `{"replicas":3}`), "scaling would restart its pods")
		assert.Equal(t, &own, update(by, "own", stamp(`null`)), "replacing it with its manifest would restart its pods")
	}
	assert.Equal(t, &own, update("ada", "own", stamp(`{"`+key+`":"bob"}`)))
	assert.Equal(t, "bob", update("hub", "own", stamp(`{"`+key+`":"bob"}`)).Annotations[key])

	// A controller's has no stamp, like one from before the policy.
	older := create(controller, lab.Pod("older")).Spec.Template
	assert.Empty(t, older.Annotations)
	assert.Equal(t, &older, update("ada", "older", `{"replicas":3}`), "scaling would restart its pods")
	_, err := r.as("ada").AppsV1().Deployments(metav1.NamespaceDefault).Patch(ctx, "older", types.MergePatchType, []byte(`{"spec":`+stamp(`{"`+key+`":"bob"}`)+`}`), dryRunPatch)
	assert.ErrorContains(t, err, "may name only yourself")

	const move = `{"template":{"spec":{"schedulerName":"tidemark"}}}`
	create("ada", lab.Pod("claimed").Scheduler("another").Annotate(key, "bob"))
	assert.Equal(t, "ada", update("ada", "claimed", move).Annotations[key])
	create("ada", lab.Pod("migrated").Scheduler("another"))
	assert.Empty(t, update("hub", "migrated", move).Annotations, "whoever moves others' workloads did not create them")
}
