package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/doctor"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestDoctorFollowsAMistakeToItsCureWithAReadOnlyAccount(t *testing.T) {
	c := labtest.New(t)
	binary, err := lab.Binary(t.Context(), "tidemark")
	require.NoError(t, err)
	kubeconfig := kubeconfigAs(t, c, "auditor")
	// The API server learns of roles and classes a moment after they are written.
	await := func(status int, codes ...doctor.Code) (report doctor.Report) {
		t.Helper()
		c.Await("doctor has the expected findings", func() bool {
			command := exec.CommandContext(t.Context(), binary, "doctor", "--kubeconfig", kubeconfig, "-o", "json")
			output, _ := command.Output() // the status is checked below
			report = doctor.Report{}
			require.NoError(t, json.Unmarshal(output, &report))
			var found []doctor.Code
			for _, finding := range report.Findings {
				found = append(found, finding.Code)
			}
			return command.ProcessState.ExitCode() == status && assert.ObjectsAreEqual(codes, found)
		})
		return report
	}
	class := func(value int32) lab.Builder {
		return lab.Raw(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "seats"}, Value: value})
	}
	hubPod := func(name, component string) *lab.PodBuilder {
		return lab.Pod(name).In("uni").Scheduler("uni-user-scheduler").Label("release", "uni").Label("component", component).Request(corev1.ResourceMemory, "1Gi")
	}
	createPlaceholder := func(name string, priority int32) *lab.PodBuilder {
		pod := hubPod(name, "user-placeholder").On("full")
		// Admission refuses the pod until it sees the class with this value.
		pod.Spec.PriorityClassName, pod.Spec.Priority = "seats", &priority
		c.Await("the placeholder is admitted", func() bool { return c.Cluster.Create(t.Context(), pod) == nil })
		return pod
	}
	c.Create(lab.Node("full").CPU(1), class(5), hubPod("jupyter-ada", "singleuser-server"))
	old := createPlaceholder("seat-old", 5)

	assert.Contains(t, await(2).NotChecked[0].Reason, "forbidden")

	role := documentedRole(t)
	c.Create(lab.Raw(role), lab.Raw(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "auditor"}},
	}))
	assert.Contains(t, await(1, doctor.PriorityInverted).Findings[0].Evidence, "Waiting now: 1 user pod (uni/jupyter-ada).")

	require.NoError(t, c.Client.SchedulingV1().PriorityClasses().Delete(t.Context(), "seats", metav1.DeleteOptions{}))
	c.Create(class(-10))
	assert.Equal(t, []string{"kubectl -n uni delete pods -l component=user-placeholder,release=uni"},
		await(1, doctor.PriorityStale).Findings[0].Fix[0].Lines)

	c.Delete(old)
	c.AwaitState(old.Name, lab.Deleted)
	createPlaceholder("seat-new", -10)
	assert.Empty(t, await(0).NotChecked)

	c.Create(lab.Config().Settings("buffers: many"))
	await(1, doctor.InvalidConfig)
}

// kubeconfigAs acts as a user who has no permissions yet.
func kubeconfigAs(t *testing.T, c *labtest.Case, user string) string {
	path, err := c.Kubeconfig(lab.Admin)
	require.NoError(t, err)
	kubeconfig, err := clientcmd.LoadFromFile(path)
	require.NoError(t, err)
	kubeconfig.AuthInfos[string(lab.Admin)].Impersonate = user
	path = filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*kubeconfig, path))
	return path
}

// documentedRole is the role that the manual says is enough.
func documentedRole(t *testing.T) *rbacv1.ClusterRole {
	page, err := os.ReadFile("../../docs/doctor.md")
	require.NoError(t, err)
	_, text, _ := strings.Cut(string(page), "```yaml\n")
	text, _, _ = strings.Cut(text, "```")
	role := new(rbacv1.ClusterRole)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), role))
	for _, rule := range role.Rules {
		require.Subset(t, []string{"get", "list"}, rule.Verbs)
		require.NotContains(t, rule.Resources, "secrets")
	}
	return role
}
