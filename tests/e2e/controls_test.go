package e2e

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

// namespaceAdmin returns a kubeconfig and a client of a user with all that Kubernetes' role admin gathers, in the default namespace.
func namespaceAdmin(t *testing.T, c *labtest.Case) (kubeconfig string, client kubernetes.Interface) {
	const user = "ada"
	for _, role := range []string{"view", "edit", "admin"} {
		c.Create(lab.Raw(&rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: user + "-" + role, Namespace: metav1.NamespaceDefault},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:aggregate-to-" + role}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
		}))
	}
	admins, err := c.Kubeconfig(lab.Admin)
	require.NoError(t, err)
	file, err := clientcmd.LoadFromFile(admins)
	require.NoError(t, err)
	file.AuthInfos[string(lab.Admin)].Impersonate, kubeconfig = user, filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*file, kubeconfig))
	rest, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	require.NoError(t, err)
	return kubeconfig, kubernetes.NewForConfigOrDie(rest)
}

// No admission policy is installed here.
func TestOnlyAnOperatorHoldsAndPromotes(t *testing.T) {
	c, queue := labtest.New(t), lab.Queue("a").MaxCPU(1)
	tenants, tenant := namespaceAdmin(t, c)
	pod := func(name string) *lab.PodBuilder { return lab.Pod(name).CPU(1).Queue("root.a") }
	c.Create(lab.Config(queue), lab.Node("n").CPU(4), pod("running"), lab.Pod("foreign").Scheduler("other"))
	up := c.StartUp()
	c.AwaitSeated("running")
	c.Create(pod("a-older"), pod("b-urgent"), pod("c-undone"))
	promote := func(arguments string) (string, error) {
		output, err := command(t, c, up, strings.Fields("promote "+arguments)...).CombinedOutput()
		return string(output), err
	}

	pods, eager := tenant.CoreV1().Pods(metav1.NamespaceDefault), &pod("d-eager").Pod
	promotion := []corev1.PodCondition{trim.PromotionCondition(time.Now().Add(time.Hour))}
	eager.Status.Conditions = promotion
	c.Await("the tenant may create pods", func() bool {
		_, err := pods.Create(t.Context(), eager, metav1.CreateOptions{})
		return err == nil
	})
	c.AwaitState("d-eager", lab.QuotaExceeded)
	c.Await("the tenant has edited the pod", func() bool {
		current, err := pods.Get(t.Context(), "d-eager", metav1.GetOptions{})
		require.NoError(t, err)
		require.Zero(t, trim.Pod(current).Promoted)
		current.Status.Conditions = promotion
		current, err = pods.Update(t.Context(), current, metav1.UpdateOptions{})
		return err == nil && assert.Zero(t, trim.Pod(current).Promoted)
	})
	for arguments, want := range map[string]string{
		"d-eager --kubeconfig " + tenants: "promoting is for operators",
		"running":                         "already bound to the node n",
		"foreign":                         `its scheduler is "other"`,
		"b-urgent -n kube-system":         `the namespace "kube-system" has no pod "b-urgent"`,
	} {
		said, err := promote(arguments)
		assert.Error(t, err, arguments)
		assert.Contains(t, said, want)
	}

	c.Create(lab.Config(queue.Set("properties", map[string]string{config.HoldProperty: "Storage is being moved"})))
	c.AwaitState("b-urgent", lab.State(schemas.ReasonQueueHeld))
	for _, step := range [][2]string{
		{"a-older", "is first in its queue"}, {"pod/b-urgent -n default", "Storage is being moved"}, {"c-undone", "is first"},
		{"c-undone --undo", "is no longer promoted"}, {"c-undone --undo", "is not promoted"},
	} {
		said, err := promote(step[0])
		require.NoError(t, err, said)
		assert.Contains(t, said, step[1])
	}
	// The embedded NATS is lost with the process.
	c.Stop(up)
	c.Delete(pod("running"))
	c.Create(lab.Config(lab.Queue("a").MaxCPU(1)))
	c.StartUp()
	c.AwaitSeated("b-urgent")
	c.Delete(pod("b-urgent"))
	c.AwaitSeated("a-older")
}
