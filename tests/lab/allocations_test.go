package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestADeviceIsGivenTwiceOnlyWhileAnotherClaimHasIt(t *testing.T) {
	holding := func(name string) *resourcev1.ResourceClaim {
		claim := ResourceClaim(name)
		claim.UID = types.UID(name)
		claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
			Results: []resourcev1.DeviceRequestAllocationResult{{Driver: "d", Pool: "p", Device: "gpu-0"}},
		}}
		return claim
	}
	var allocations Allocations
	allocations.Observe(holding("first"), false)
	allocations.Observe(holding("first"), false)
	allocations.Observe(holding("first"), true)
	allocations.Observe(holding("second"), false)
	assert.Empty(t, allocations.GivenTwice())

	allocations.Observe(holding("third"), false)
	assert.Equal(t, []string{"d/p/gpu-0 to third"}, allocations.GivenTwice())
	assert.Equal(t, 1, allocations.Taken())
}
