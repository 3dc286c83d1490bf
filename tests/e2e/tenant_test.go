package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

// A tenant has a queue, a driver, a class and nodes of its own, so that many can play at once on one Tidemark.
// The names that its methods take are put after its own.
type tenant struct {
	*labtest.Case
	t            *testing.T
	name, driver string
}

// newTenant creates the class NAME.example.com, and a template NAME-one for one of its devices.
func newTenant(t *testing.T, c *labtest.Case, name string) tenant {
	n := tenant{c.For(t), t, name, name + ".example.com"}
	class := lab.DeviceClass(n.driver)
	class.Spec.ExtendedResourceName = new(string(n.gpu()))
	n.Create(lab.Raw(class))
	n.template("one", n.request(1))
	return n
}

// playAll plays each story as a subtest, with a tenant of that name.
func playAll(t *testing.T, c *labtest.Case, stories map[string]func(tenant)) {
	for name, play := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(newTenant(t, c, name))
		})
	}
}

func (n tenant) own(name string) string { return n.name + "-" + name }

// gpu is the extended resource that the class stands for.
func (n tenant) gpu() corev1.ResourceName { return corev1.ResourceName(n.driver + "/gpu") }

func (n tenant) request(count int, selectors ...string) resourcev1.DeviceRequest {
	return lab.DeviceRequest("gpu", n.driver, count, selectors...)
}

func (n tenant) template(name string, requests ...resourcev1.DeviceRequest) {
	n.Create(lab.Raw(lab.ClaimTemplate(n.own(name), requests...)))
}

func (n tenant) node(name string) *lab.NodeBuilder {
	return lab.Node(n.own(name)).CPU(64).Label("tenant", n.name)
}

func (n tenant) slice(node string, devices int) *resourcev1.ResourceSlice {
	return lab.Slice(n.driver, n.own(node), devices)
}

// equip creates a node with so many devices.
func (n tenant) equip(node string, devices int) {
	n.Create(lab.Raw(n.slice(node, devices)), n.node(node))
}

func (n tenant) pod(name string) *lab.PodBuilder {
	return lab.Pod(n.own(name)).Queue("root."+n.name).Select("tenant", n.name)
}

// claimant is a pod with a claim for one device.
func (n tenant) claimant(name string) *lab.PodBuilder { return n.pod(name).ClaimFrom(n.own("one")) }

// run creates pods, and requires that they are bound without asking for a node.
func (n tenant) run(pods ...*lab.PodBuilder) {
	n.t.Helper()
	for _, pod := range pods {
		n.Create(pod)
	}
	for _, pod := range pods {
		n.AwaitSeated(pod.Name)
	}
}

// awaitFirst creates a pod, and requires that this is the first thing that it is told.
func (n tenant) awaitFirst(pod *lab.PodBuilder, state lab.State) {
	n.t.Helper()
	n.Create(pod)
	n.AwaitHistory(pod.Name, state)
}

func (n tenant) nodeOf(pod *lab.PodBuilder) string {
	return getPod(n.t, n.Case, pod.Name).Spec.NodeName
}

// claimOf returns the pod's first claim, or nil if it has none yet.
func (n tenant) claimOf(pod *lab.PodBuilder) *resourcev1.ResourceClaim {
	n.t.Helper()
	names := lab.ClaimNames(getPod(n.t, n.Case, pod.Name))
	if len(names) == 0 {
		return nil
	}
	claim, err := n.Client.ResourceV1().ResourceClaims(pod.Namespace).Get(n.t.Context(), names[0], metav1.GetOptions{})
	require.NoError(n.t, err)
	return claim
}

// awaitAllocation returns the pod's first claim once it is allocated.
func (n tenant) awaitAllocation(pod *lab.PodBuilder) (claim *resourcev1.ResourceClaim) {
	n.t.Helper()
	n.Await("the claim of "+pod.Name+" is allocated", func() bool {
		claim = n.claimOf(pod)
		return claim != nil && claim.Status.Allocation != nil
	})
	return claim
}

// victims returns those of the pods that Tidemark has asked the API server to delete.
func (n tenant) victims(pods ...*lab.PodBuilder) (names []string) {
	for _, pod := range pods {
		if len(n.Writes("pods", pod.Name)) > 0 {
			names = append(names, pod.Name)
		}
	}
	return names
}

// queuesFor gives each story a queue, which is unlimited unless it is among those given. There is also root.free.
func queuesFor(stories map[string]func(tenant), given ...lab.QueueBuilder) *lab.ConfigBuilder {
	queues := map[string]lab.QueueBuilder{"free": lab.Queue("free")}
	for name := range stories {
		queues[name] = lab.Queue(name)
	}
	for _, queue := range given {
		queues[queue["name"].(string)] = queue
	}
	return lab.Config(slices.Collect(maps.Values(queues))...)
}

func atMost(name, resource, amount string) lab.QueueBuilder {
	return lab.Queue(name).Set("resources", map[string]any{"max": map[string]string{resource: amount}})
}
