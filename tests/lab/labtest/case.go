package labtest

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

// Create creates pods, nodes and configurations in order.
func (c *Case) Create(builders ...lab.Builder) {
	c.t.Helper()
	require.NoError(c.t, c.Cluster.Create(c.t.Context(), builders...))
}

// Delete deletes a pod gracefully.
func (c *Case) Delete(pod *lab.PodBuilder) {
	c.t.Helper()
	require.NoError(c.t, c.Cluster.Delete(c.t.Context(), pod))
}

// Finish makes a pod succeed.
func (c *Case) Finish(pod *lab.PodBuilder) {
	c.t.Helper()
	require.NoError(c.t, c.Cluster.Finish(c.t.Context(), pod))
}

// Permit gives the scheduler its permissions on a resource, or takes them away.
func (c *Case) Permit(resource string, allowed bool) {
	c.t.Helper()
	require.NoError(c.t, c.Cluster.Permit(c.t.Context(), resource, allowed))
}

// Writes returns the scheduler's writes. An empty resource or name matches any.
func (c *Case) Writes(resource, name string) []lab.Write {
	c.t.Helper()
	writes, err := c.Cluster.Writes(resource, name)
	require.NoError(c.t, err)
	return writes
}

// StartCloud starts an autoscaler.
func (c *Case) StartCloud(options cloudmodel.Options, pools ...cloudmodel.Pool) *lab.Cloud {
	c.t.Helper()
	cloud, err := c.Cluster.StartCloud(options, pools...)
	require.NoError(c.t, err)
	return cloud
}

// Await waits until something holds.
func (c *Case) Await(what string, holds func() bool) {
	c.t.Helper()
	c.await(func() error {
		if !holds() {
			return fmt.Errorf("not true: %s (pods: %v)", what, c.Tally())
		}
		return nil
	})
}

// EnforcePodSecurity sets the standard of Tidemark's namespace, which is given as JSON. A reset does not undo it.
func (c *Case) EnforcePodSecurity(standard string) {
	c.t.Helper()
	patch := `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":` + standard + `}}}`
	_, err := c.Client.CoreV1().Namespaces().Patch(c.t.Context(), lab.Namespace, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(c.t, err)
}

// AwaitState waits until a pod is in a state.
func (c *Case) AwaitState(pod string, want lab.State) {
	c.t.Helper()
	c.await(func() error {
		if c.State(pod) != want {
			return fmt.Errorf("pod %s is not %s; it went through %v", pod, want, c.History(pod))
		}
		return nil
	})
}

// AwaitHistory waits until a pod has gone through as many states as are given, and requires that it was these.
func (c *Case) AwaitHistory(pod string, want ...lab.State) {
	c.t.Helper()
	c.await(func() error {
		if got := c.History(pod); len(got) < len(want) && slices.Equal(got, want[:len(got)]) {
			return fmt.Errorf("pod %s went through %v, and not yet %v", pod, got, want)
		}
		return nil
	})
	require.Equal(c.t, want, c.History(pod), "the history of pod %s", pod)
}

// AwaitSeated waits until a pod is bound, and requires that it never asked for a node. It may have
// been told of a preemption, if its seat was slow to be vacated.
func (c *Case) AwaitSeated(pod string) {
	c.t.Helper()
	c.AwaitState(pod, lab.Bound)
	require.NotContains(c.t, c.History(pod), lab.Marked, "the history of pod %s", pod)
}

// AwaitTally waits until exactly these pods exist.
func (c *Case) AwaitTally(want lab.Tally) {
	c.t.Helper()
	c.await(func() error {
		if got := c.Tally(); !maps.Equal(got, want) {
			return fmt.Errorf("the pods are %v, not %v", got, want)
		}
		return nil
	})
}

// Stays requires that something holds for a while. It is for showing that nothing happens
// where no later event could prove it.
func (c *Case) Stays(what string, span time.Duration, holds func() bool) {
	c.t.Helper()
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		require.True(c.t, holds(), "did not stay true: %s (pods: %v)", what, c.Tally())
	}
}

func (c *Case) await(check func() error) {
	c.t.Helper()
	require.NoError(c.t, lab.Until(c.t.Context(), check))
}
