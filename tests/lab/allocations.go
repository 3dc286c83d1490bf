package lab

import (
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Allocations follows every version of every claim, and notes each device that is given twice.
// The API server would not refuse that. Shares of a device, and admin access, are left out.
type Allocations struct {
	mutex   sync.Mutex
	held    map[types.UID][]string
	holders map[string]int
	doubled []string
}

// WatchAllocations follows the claims until Close.
func (c *Cluster) WatchAllocations(ctx context.Context) (*Allocations, error) {
	allocations := &Allocations{}
	claims := informer(c.Client.ResourceV1().RESTClient(), "resourceclaims", &resourcev1.ResourceClaim{})
	if err := observe(claims, allocations.Observe); err != nil {
		return nil, err
	}
	c.background.Go(func() { claims.RunWithContext(c.lifetime) })
	return allocations, Until(ctx, func() error {
		if !claims.HasSynced() {
			return errors.New("the claims have not been listed")
		}
		return nil
	})
}

// Observe takes in the next version of a claim.
func (a *Allocations) Observe(claim *resourcev1.ResourceClaim, gone bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.held == nil {
		a.held, a.holders = map[types.UID][]string{}, map[string]int{}
	}
	for _, device := range a.held[claim.UID] {
		a.holders[device]--
	}
	delete(a.held, claim.UID)
	if gone || claim.Status.Allocation == nil {
		return
	}
	for _, result := range claim.Status.Allocation.Devices.Results {
		if result.ShareID != nil || ptr.Deref(result.AdminAccess, false) {
			continue
		}
		device := result.Driver + "/" + result.Pool + "/" + result.Device
		a.held[claim.UID] = append(a.held[claim.UID], device)
		if a.holders[device]++; a.holders[device] > 1 {
			a.doubled = append(a.doubled, device+" to "+claim.Name)
		}
	}
}

// Taken counts the devices that are allocated now.
func (a *Allocations) Taken() (count int) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, holders := range a.holders {
		count += min(holders, 1)
	}
	return count
}

// GivenTwice names each device that a claim got while it was taken.
func (a *Allocations) GivenTwice() []string {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return slices.Clone(a.doubled)
}

// ReservedFor reports whether a claim is allocated and reserved for a pod, without which no kubelet starts it.
func ReservedFor(claim *resourcev1.ResourceClaim, pod *corev1.Pod) bool {
	return claim.Status.Allocation != nil &&
		slices.ContainsFunc(claim.Status.ReservedFor, func(consumer resourcev1.ResourceClaimConsumerReference) bool { return consumer.UID == pod.UID })
}
