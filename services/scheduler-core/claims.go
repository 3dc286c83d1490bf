package core

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Of the pods that reserve one claim at once, one wins each round. These pauses spread them over up to two seconds.
var claimBackoff = wait.Backoff{Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1, Steps: 12}

// writeClaims allocates a pod's claims and reserves them for it, and stops at the first that fails. It may be repeated.
// After a refusal, the claim that failed has no allocation from this call. The claims before it keep theirs.
func writeClaims(ctx context.Context, client kubernetes.Interface, pod schemas.Pod, writes []cluster.ClaimWrite) error {
	for _, w := range writes {
		write := writeClaim
		if len(w.Extended) > 0 {
			write = writeExtendedClaim
		}
		if err := write(ctx, claimClient{client, w.Namespace, w.Name}, pod, w); err != nil {
			return err
		}
	}
	return nil
}

func writeClaim(ctx context.Context, c claimClient, pod schemas.Pod, w cluster.ClaimWrite) error {
	untouched := !w.Protected && !w.Allocated
	return retry.RetryOnConflict(claimBackoff, func() (err error) {
		var claim *resourcev1.ResourceClaim
		if untouched {
			claim, err = c.protectUntouched(ctx, w.UID)
		}
		if !untouched || apierrors.IsInvalid(err) {
			claim, err = c.get(ctx)
		}
		untouched = false
		if err == nil && string(claim.UID) == w.UID {
			err = reserveClaim(ctx, c, claim, pod, w)
		} else if err == nil {
			return c.deleted()
		}
		if apierrors.IsNotFound(err) {
			return c.deleted()
		}
		return err
	})
}

// reserveClaim writes what a claim lacks, provided that it is still as it was read.
func reserveClaim(ctx context.Context, c claimClient, claim *resourcev1.ResourceClaim, pod schemas.Pod, w cluster.ClaimWrite) (err error) {
	held := claim.Status.Allocation
	switch {
	case claim.DeletionTimestamp != nil:
		return overtaken("the resource claim %q is being deleted", c.name)
	case held == nil && w.Allocated:
		return overtaken("the resource claim %q is no longer allocated", c.name)
	case held != nil && !slices.Equal(devicesOf(held), devicesOf(&w.Allocation)):
		return overtaken("the resource claim %q was given other devices", c.name)
	case slices.ContainsFunc(claim.Status.ReservedFor, func(r resourcev1.ResourceClaimConsumerReference) bool { return string(r.UID) == pod.UID }):
		return nil
	case held == nil:
		// Without the finalizer, which a write of the status cannot add, no controller would release the devices.
		if !slices.Contains(claim.Finalizers, resourcev1.Finalizer) {
			if claim, err = c.setFinalizers(ctx, claim, append(claim.Finalizers, resourcev1.Finalizer)); err != nil {
				return err
			}
		}
		claim.Status.Allocation = &w.Allocation
		if devices.HasBindingConditions(&w.Allocation) {
			claim.Status.Allocation.AllocationTimestamp = new(metav1.Now())
		}
	}
	claim.Status.ReservedFor = append(claim.Status.ReservedFor,
		resourcev1.ResourceClaimConsumerReference{Resource: string(corev1.ResourcePods), Name: pod.Name, UID: types.UID(pod.UID)})
	return c.updateStatus(ctx, claim)
}

func devicesOf(allocation *resourcev1.AllocationResult) (names []string) {
	for _, result := range allocation.Devices.Results {
		names = append(names, result.Driver+"/"+result.Pool+"/"+result.Device)
	}
	slices.Sort(names)
	return names
}

// releaseClaim takes back an allocation. A claim that is gone needs nothing, and one that has changed is left alone with a refusal.
func releaseClaim(ctx context.Context, client kubernetes.Interface, pod schemas.Pod, release cluster.ClaimRelease) error {
	c := claimClient{client, release.Namespace, release.Name}
	seen := &metav1.ObjectMeta{UID: types.UID(release.UID), ResourceVersion: release.Version}
	if release.Extended {
		if err := detachExtendedClaim(ctx, c, pod, seen); err != nil {
			return err
		}
	}
	claim, err := c.clearStatus(ctx, seen)
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case apierrors.IsConflict(err):
		return c.changed()
	case err != nil || !release.Extended:
		return err
	}
	return c.remove(ctx, claim)
}
