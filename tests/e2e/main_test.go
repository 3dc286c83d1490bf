// Package e2e tests Tidemark's services as separate processes, on real NATS, Redis and kube-apiserver.
package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

// moment is many times what the services take to act on a change.
const moment = time.Second

func TestMain(m *testing.M) {
	options := lab.DeviceOptions()
	if hasNewerFields() {
		options.FeatureGates["GenericWorkload"] = true
		options.APIServerFlags = append(options.APIServerFlags, "--runtime-config=scheduling.k8s.io/v1beta1=true")
	}
	labtest.Main(m, options)
}

// limited configures root.a with a maximum, beside the unlimited root.free.
func limited(cores int) *lab.ConfigBuilder {
	return lab.Config(lab.Queue("a").MaxCPU(cores), lab.Queue("free"))
}

func inA(name string, cores int) *lab.PodBuilder { return lab.Pod(name).CPU(cores).Queue("root.a") }

var sentinels int

// settle sends a pod through all four services, which shows that they have acted on every earlier pod.
// Its name starts with "sentinel", and it is gone on return.
func settle(c *labtest.Case) {
	sentinels++
	pod := lab.Pod(fmt.Sprint("sentinel-", sentinels)).Queue("root.free").Select("no-such", "node")
	c.Create(pod)
	c.AwaitState(pod.Name, lab.Marked)
	c.Delete(pod)
	c.AwaitState(pod.Name, lab.Deleted)
}

// statusWrites leaves out those for sentinels.
func statusWrites(c *labtest.Case) []lab.Write {
	return slices.DeleteFunc(c.Writes("pods/status", ""), func(w lab.Write) bool { return strings.HasPrefix(w.Name, "sentinel") })
}

func awaitHits(c *labtest.Case, fault *lab.Fault, count int) {
	c.Await(fmt.Sprintf("%d requests have met the fault", count), func() bool { return fault.Hits() >= count })
}

func patchPod(t *testing.T, c *labtest.Case, name, patch string) {
	t.Helper()
	_, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(t, err)
}

// openCRD defines a kind whose objects may hold anything.
func openCRD(group, kind, scope string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec:
  group: %[1]s
  scope: %[4]s
  names: {kind: %[2]s, plural: %[3]s}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`,
		group, kind, strings.ToLower(kind)+"s", scope)
}
