package labtest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// Devices is a case in which the claim controller runs.
type Devices struct {
	*Case
	Controller  *lab.Process
	Allocations *lab.Allocations
}

// NewWithDevices is New with the claim controller. The test fails if a device is ever given twice,
// and is skipped on a Kubernetes without the API.
func NewWithDevices(t *testing.T) Devices {
	t.Helper()
	if !lab.HasDevices() {
		t.Skip("this Kubernetes does not serve resource.k8s.io/v1")
	}
	c := New(t)
	// In 1.34 the claim of an extended resource is released only once it is collected with its pod.
	controller, err := c.StartClaimController(t.Context(), c.dir, "garbage-collector-controller")
	Need(t, err)
	t.Cleanup(func() {
		assert.NoError(t, controller.Crashed())
		controller.Kill()
	})
	allocations, err := c.WatchAllocations(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.Empty(t, allocations.GivenTwice(), "devices were given twice") })
	return Devices{c, controller, allocations}
}

// StartUp also waits for the controller, since a pod whose claim is long in coming is told so.
func (d Devices) StartUp(flags ...string) *lab.Service {
	d.t.Helper()
	up := d.Case.StartUp(flags...)
	require.NoError(d.t, lab.AwaitClaimController(d.t.Context(), d.Controller))
	return up
}
