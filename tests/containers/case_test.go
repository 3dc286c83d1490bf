//go:build linux

package containers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

// tenants is the namespace of the stories' own pods.
const tenants = "tenants"

// release is a chart, and the image that goes with it.
type release struct{ version, chart, dist string }

func current() release { return release{*version, "../../deploy/helm/tidemark", *dist} }

func earlier() release {
	return release{filepath.Base(*released), filepath.Join(*released, "deploy/helm/tidemark"), filepath.Join(*released, "dist")}
}

func (r release) image() string {
	return filepath.Join(r.dist, fmt.Sprintf("tidemark-%s-image-%s.tar", r.version, runtime.GOARCH))
}

// histories keeps the states that each pod has been through, by its name.
type histories struct {
	mutex  sync.Mutex
	states map[string][]lab.State
}

func (h *histories) record(object any) {
	pod := object.(*corev1.Pod)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	state, past := lab.StateOf(pod), h.states[pod.Name]
	if len(past) == 0 && state != lab.Untouched || len(past) > 0 && state != past[len(past)-1] {
		h.states[pod.Name] = append(past, state)
	}
}

func (h *histories) of(pod string) []lab.State {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Clone(h.states[pod])
}

// story is a test's use of the node. Its methods fail the test.
type story struct {
	*node
	t       *testing.T
	history *histories
}

// newStory makes the two namespaces, with restricted Pod Security in Tidemark's, and removes them afterwards.
func newStory(t *testing.T) story {
	s := story{theNode, t, &histories{states: map[string][]lab.State{}}}
	s.apply(`{apiVersion: v1, kind: List, items: [
		{apiVersion: v1, kind: Namespace, metadata: {name: ` + tenants + `}},
		{apiVersion: v1, kind: Namespace, metadata: {name: ` + lab.Namespace + `, labels: {pod-security.kubernetes.io/enforce: restricted}}}]}`)
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		if t.Failed() {
			s.describe(ctx)
		}
		_, uninstallErr := run(ctx, nil, "helm", "uninstall", "tidemark", "--namespace", lab.Namespace, "--ignore-not-found")
		_, deleteErr := run(ctx, nil, "kubectl", "delete", "namespace", tenants, lab.Namespace, "--timeout", patience.String())
		assert.NoError(t, uninstallErr)
		assert.NoError(t, deleteErr)
	})
	pods := informers.NewSharedInformerFactory(s.client, 0).Core().V1().Pods().Informer()
	_, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: s.history.record, UpdateFunc: func(_, pod any) { s.history.record(pod) }})
	require.NoError(t, err)
	go pods.RunWithContext(t.Context())
	require.True(t, cache.WaitForCacheSync(t.Context().Done(), pods.HasSynced))
	s.await(func() error {
		_, err := s.client.CoreV1().ServiceAccounts(tenants).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	return s
}

// step runs a part of a story, and ends the story if it fails, since the next part builds on it.
func (s story) step(name string, part func(story)) {
	if !s.t.Run(name, func(t *testing.T) { part(story{s.node, t, s.history}) }) {
		s.t.FailNow()
	}
}

func (s story) describe(ctx context.Context) {
	for _, command := range []string{
		"get pods --all-namespaces --output=wide", "get events --all-namespaces --field-selector=type=Warning",
		"logs --namespace=" + lab.Namespace + " --selector=app.kubernetes.io/name=tidemark --prefix --tail=15 --ignore-errors",
	} {
		said, _ := run(ctx, nil, strings.Fields("kubectl "+command)...)
		s.t.Log(said)
	}
}

func (s story) await(check func() error) {
	s.t.Helper()
	require.NoError(s.t, s.until(s.t.Context(), check))
}

func (s story) try(words ...string) (string, error) { return run(s.t.Context(), nil, words...) }

func (s story) must(words ...string) string {
	s.t.Helper()
	said, err := s.try(words...)
	require.NoError(s.t, err)
	return said
}

func (s story) kubectl(command string) string {
	s.t.Helper()
	return s.must(strings.Fields("kubectl --namespace=" + tenants + " " + command)...)
}

// apply takes YAML in flow style.
func (s story) apply(object string) {
	s.t.Helper()
	// Without the marker kubectl would take it for JSON.
	_, err := run(s.t.Context(), strings.NewReader("---\n"+strings.ReplaceAll(object, "\t", " ")), "kubectl", "apply", "--filename=-")
	require.NoError(s.t, err)
}

func (s story) tryHelm(args ...string) (string, error) {
	return s.try(slices.Concat([]string{"helm"}, args, []string{"--namespace", lab.Namespace, "--timeout", patience.String()})...)
}

func (s story) helm(args ...string) string {
	s.t.Helper()
	said, err := s.tryHelm(args...)
	require.NoError(s.t, err)
	return said
}

// pack packages a release's chart as `make dist` does.
func (s story) pack(r release) string {
	dir := s.t.TempDir()
	s.must("helm", "package", r.chart, "--destination", dir, "--version", "0.0.0-"+r.version, "--app-version", r.version)
	return filepath.Join(dir, "tidemark-0.0.0-"+r.version+".tgz")
}

func (s story) write(text string) string {
	path := filepath.Join(s.t.TempDir(), "file.yaml")
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// tidemark runs the command line, which finds the console through the API server's service proxy.
func (s story) tidemark(command string) (string, error) {
	return s.try(append([]string{filepath.Join(*dist, "linux-"+runtime.GOARCH, "tidemark")}, strings.Fields(command)...)...)
}

// awaitSaid waits for a command of Tidemark's to succeed and to print a text.
func (s story) awaitSaid(command, text string) {
	s.t.Helper()
	s.await(func() error {
		said, err := s.tidemark(command)
		if err == nil && !strings.Contains(said, text) {
			err = fmt.Errorf("tidemark %s does not say %q:\n%s", command, text, said)
		}
		return err
	})
}

// tenantPod starts a pod that idles until it is deleted.
func tenantPod(name, cpu string) *lab.PodBuilder {
	pod := lab.Pod(name).In(tenants).Request(corev1.ResourceCPU, cpu)
	pod.Spec.Containers[0].Image = shellImage
	return pod
}

func (s story) create(pod *lab.PodBuilder) {
	s.t.Helper()
	_, err := s.client.CoreV1().Pods(pod.Namespace).Create(s.t.Context(), &pod.Pod, metav1.CreateOptions{})
	require.NoError(s.t, err)
}

func (s story) awaitHistory(pod string, want ...lab.State) {
	s.t.Helper()
	s.await(func() error {
		if got := s.history.of(pod); len(got) < len(want) {
			return fmt.Errorf("%s has been %v, want %v", pod, got, want)
		}
		return nil
	})
	require.Equal(s.t, want, s.history.of(pod), pod)
}

func (s story) pods(namespace, selector string) []corev1.Pod {
	s.t.Helper()
	list, err := s.client.CoreV1().Pods(namespace).List(s.t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(s.t, err)
	return list.Items
}

func ready(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// awaitPods waits until a selector finds exactly count pods, all of which are as wanted.
func (s story) awaitPods(namespace, selector string, count int, wanted func(corev1.Pod) bool) (pods []corev1.Pod) {
	s.t.Helper()
	s.await(func() error {
		if pods = s.pods(namespace, selector); len(pods) != count {
			return fmt.Errorf("%q finds %d pods, want %d", selector, len(pods), count)
		}
		for _, pod := range pods {
			if !wanted(pod) {
				return fmt.Errorf("%s is not as wanted: %s", pod.Name, &pod.Status)
			}
		}
		return nil
	})
	return pods
}

func seatsOf(buffer string) string { return cluster.BufferLabel + "=" + buffer }
