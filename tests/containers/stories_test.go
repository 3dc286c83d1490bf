//go:build linux

package containers

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

const (
	queues = `
partitions:
  - name: default
    placementrules: [{name: provided}, {name: tag, value: namespace, create: true}]
    queues: [{name: root, submitacl: "*", queues: [{name: small, resources: {max: {vcore: 100m}}}]}]
`
	settings = `
buffers:
  - {name: shell, replicas: 1, requests: {cpu: 10m}, images: [` + shellImage + `]}
  - {name: bare, replicas: 1, requests: {cpu: 10m}, images: [` + bareImage + `, ` + shellImage + `]}
culling: {notebooks: {timeout: 10s, every: 1s}}
`
	notebookCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: notebooks.kubeflow.org}, spec: {
		group: kubeflow.org, scope: Namespaced, names: {kind: Notebook, plural: notebooks},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
)

func TestTheImageArchiveIsAtMost50MiB(t *testing.T) {
	info, err := os.Stat(current().image())
	require.NoError(t, err)
	t.Logf("%.1f MiB", float64(info.Size())/(1<<20))
	assert.LessOrEqual(t, info.Size(), int64(50<<20))
}

func TestFromInstallToUninstall(t *testing.T) {
	s := newStory(t)
	s.apply(notebookCRD)
	s.provideVolume()
	s.step("install over a hand-made configuration", story.installOverConfigMap)
	s.step("helm test", func(s story) { assert.Contains(s.t, s.helm("test", "tidemark", "--logs"), "2 buffers") })
	s.step("mark, reset and bind", story.markResetBind)
	s.step("seats with images", story.seatsAreReady)
	s.step("a seat whose image cannot be pulled", story.warmWithAMissingImage)
	s.step("cull", story.cull)
	s.step("no service has restarted or lacks a permission", story.servicesAreSound)
	s.step("helm test with a service down", story.helmTestFails)
	s.step("uninstall", story.uninstall)
}

// installOverConfigMap does as the refusal says.
func (s story) installOverConfigMap() {
	s.must("kubectl", "--namespace", lab.Namespace, "create", "configmap", "tidemark-config",
		"--from-literal=queues.yaml="+queues, "--from-literal=tidemark.yaml="+settings)
	install := []string{"install", "tidemark", s.pack(current()), "--wait"}
	refusal, err := s.tryHelm(install...)
	require.Error(s.t, err)
	s.t.Chdir(s.t.TempDir())
	for line := range strings.Lines(refusal) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "kubectl ") {
			s.must("sh", "-c", line)
		} else if strings.HasPrefix(line, "--set-file") {
			install = append(install, strings.Fields(line)...)
		}
	}
	s.helm(install...)
	config, err := s.client.CoreV1().ConfigMaps(lab.Namespace).Get(s.t.Context(), "tidemark-config", metav1.GetOptions{})
	require.NoError(s.t, err)
	assert.YAMLEq(s.t, queues, config.Data["queues.yaml"])
	assert.YAMLEq(s.t, settings, config.Data["tidemark.yaml"])
}

// markResetBind lets a label stand for the node that an autoscaler would buy.
func (s story) markResetBind() {
	s.create(tenantPod("waiting", "60m").Queue("root.small").Select("bought", "yes").Label("story", "bind"))
	s.awaitHistory("waiting", lab.Marked)
	s.create(tenantPod("rival", "60m").Queue("root.small").Label("story", "rival"))
	s.awaitHistory("waiting", lab.Marked, lab.QuotaExceeded)
	s.awaitPods(tenants, "story=rival", 1, ready)
	s.awaitSaid("explain waiting -n "+tenants, "until the pod tenants/rival took it")
	s.kubectl("delete pod rival")
	s.awaitHistory("waiting", lab.Marked, lab.QuotaExceeded, lab.Marked)
	s.kubectl("label node " + nodeName + " bought=yes")
	s.awaitHistory("waiting", lab.Marked, lab.QuotaExceeded, lab.Marked, lab.Bound)
	s.awaitPods(tenants, "story=bind", 1, ready)
}

func (s story) seatsAreReady() {
	for buffer, images := range map[string][]string{"shell": {shellImage}, "bare": {bareImage, shellImage}} {
		seat := s.awaitPods(lab.Namespace, seatsOf(buffer), 1, ready)[0]
		var started []string
		for _, container := range seat.Status.InitContainerStatuses {
			started = append(started, container.Image)
		}
		assert.Subset(s.t, started, images)
		events, err := s.client.CoreV1().Events(lab.Namespace).List(s.t.Context(), metav1.ListOptions{FieldSelector: "reason=Failed,involvedObject.name=" + seat.Name})
		require.NoError(s.t, err)
		assert.Empty(s.t, events.Items)
		s.awaitSaid("buffers "+buffer+" -o yaml", "warm: 1")
	}
}

func (s story) warmWithAMissingImage() {
	// The runtime cannot reach this or any other registry.
	said, err := s.tidemark("warm typo --requests cpu=10m --image localhost/typo:1 --wait --timeout " + patience.String())
	require.Error(s.t, err)
	assert.Contains(s.t, said, "cannot pull image localhost/typo:1")
	s.awaitPods(lab.Namespace, seatsOf("warm.typo"), 0, nil)
}

// cull has busybox serve a fixed list of kernels, where Jupyter would.
func (s story) cull() {
	for name, state := range map[string]string{"working": "busy", "resting": "idle"} {
		s.apply(`{apiVersion: kubeflow.org/v1, kind: Notebook, metadata: {namespace: ` + tenants + `, name: ` + name + `}}`)
		pod := tenantPod(name+"-0", "10m").Label("notebook-name", name)
		pod.Spec.TerminationGracePeriodSeconds = new(int64(0))
		pod.Spec.Containers[0].Command = []string{"sh", "-ec", fmt.Sprintf(`mkdir -p %[1]s
			echo '[{"execution_state": %[2]q, "last_activity": "2020-01-01T00:00:00Z"}]' > %[1]s/kernels
			exec httpd -f -p 8888 -h /www`, "/www/notebook/"+tenants+"/"+name+"/api", state)}
		s.create(pod)
	}
	stopped := func(name string) bool {
		return strings.Contains(s.kubectl("get notebook "+name+" --output=jsonpath={.metadata.annotations}"), cluster.NotebookStopAnnotation)
	}
	s.awaitPods(tenants, "notebook-name", 2, ready)
	s.await(func() error {
		if !stopped("resting") {
			return errors.New("the idle notebook is not stopped")
		}
		return nil
	})
	assert.False(s.t, stopped("working"))
}

func (s story) servicesAreSound() {
	for _, pod := range s.awaitPods(lab.Namespace, "app.kubernetes.io/name=tidemark,app.kubernetes.io/component!=test", 8, ready) {
		assert.Zero(s.t, pod.Status.ContainerStatuses[0].RestartCount, pod.Name)
		log, err := s.client.CoreV1().Pods(lab.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(s.t.Context())
		require.NoError(s.t, err)
		assert.NotRegexp(s.t, "(?i)forbidden|violation|permission|NOAUTH|WRONGPASS|panic", string(log), pod.Name)
	}
}

func (s story) helmTestFails() {
	s.kubectl("scale --namespace=" + lab.Namespace + " deployment/tidemark-scheduler-core --replicas=0")
	s.await(func() error {
		if said, _ := s.tidemark("status"); !strings.Contains(said, "stale") {
			return errors.New(said)
		}
		return nil
	})
	said, err := s.tryHelm("test", "tidemark", "--logs")
	require.Error(s.t, err)
	assert.Contains(s.t, said, "scheduler-core")
}

// uninstall takes the placeholders and all that is outside the namespace, and no tenant's pod.
func (s story) uninstall() {
	s.helm("uninstall", "tidemark", "--wait")
	s.awaitPods(lab.Namespace, "app.kubernetes.io/component!=test", 0, nil)
	assert.Empty(s.t, s.kubectl("get --output=name --selector=app.kubernetes.io/name=tidemark "+
		"flowschemas,prioritylevelconfigurations,priorityclasses,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings"))
	s.awaitPods(tenants, "story=bind", 1, ready)
}
